"""A recipe with its store and workers: what Dagster and `Project` both plan and build through."""

from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from pathlib import Path

from curation_assets.engine.graph import Graph
from curation_assets.engine.migration import open_store
from curation_assets.engine.planner import Planned, Planner
from curation_assets.engine.versions import Versions
from curation_assets.recipe.loading import RecipeFile
from curation_assets.recipe.schema import Cluster
from curation_assets.resources.store import Store
from curation_assets.resources.workers import Workers

Names = str | Iterable[str]


def listed(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


class Pipeline:
    """The recipe is read once; the inputs are listed anew for each plan and run."""

    def __init__(self, recipe: str | Path | RecipeFile = "recipe.yaml", overrides: Names = ()) -> None:
        """`recipe` is a file, or a folder with a recipe.yaml; `overrides` are as for `--set`."""
        if not isinstance(recipe, RecipeFile):
            path = Path(recipe).expanduser()
            recipe = RecipeFile.read(path / "recipe.yaml" if path.is_dir() else path, listed(overrides))
        self.recipe_file = recipe

    @cached_property
    def store(self) -> Store:
        return open_store(self.recipe_file)

    @property
    def versions(self) -> Versions:
        return Versions(self.store, self.recipe_file.name)

    def planner(self) -> Planner:
        return Planner(Graph(self.recipe_file, self.store))

    def plan(self, assets: Names = (), snapshots: Names = ()) -> list[Planned]:
        planner, current = self.planner(), self.versions.current()
        targets = planner.targets(listed(assets), listed(snapshots))
        return planner.plan(targets, current.addresses if current else {})

    def workers(self, given: int | Workers | None = None) -> AbstractContextManager[Workers]:
        """The workers given, which stay open; else new ones, so many or as the recipe says."""
        chosen = self.recipe_file.recipe.workers if given is None else given
        if isinstance(chosen, Cluster):
            from curation_assets.resources.cluster import DaskWorkers

            return DaskWorkers(chosen.dask)
        return nullcontext(chosen) if isinstance(chosen, Workers) else Workers(chosen)
