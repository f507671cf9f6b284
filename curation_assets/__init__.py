"""Turn web crawls and text collections into pretraining data. In a notebook, start from `Project`."""

from typing import TYPE_CHECKING, Any

from curation_assets.resources.errors import CurateError, DamagedError, RecipeError

if TYPE_CHECKING:
    from curation_assets.project import Project

__all__ = ["CurateError", "DamagedError", "Project", "RecipeError"]


def __getattr__(name: str) -> Any:
    """Imported on demand, which keeps `curate --help` instant."""
    if name != "Project":
        raise AttributeError(name)
    from curation_assets.project import Project

    return Project
