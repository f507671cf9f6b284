"""A recipe with its store and workers: what Dagster and `Project` both plan and build through."""

from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from curation_assets.engine.conditions import require_known_columns
from curation_assets.engine.graph import Graph
from curation_assets.engine.migration import open_store
from curation_assets.engine.planner import Planned, Planner
from curation_assets.engine.versions import Versions
from curation_assets.recipe.loading import RecipeFile
from curation_assets.recipe.plugins import call_with
from curation_assets.recipe.schema import Cluster
from curation_assets.resources.store import Store
from curation_assets.resources.workers import Workers

Names = str | Iterable[str]


def listed(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


class Pipeline:
    """The recipe is read once; the inputs are listed anew for each plan and run."""

    def __init__(
        self,
        recipe: str | Path | Mapping[str, Any] | RecipeFile = "recipe.yaml",
        overrides: Names = (),
        *,
        folder: str | Path = ".",
    ) -> None:
        """`recipe` is a file, a folder with a recipe.yaml, or a dict whose paths start at `folder`.

        `overrides` are as for `--set`.
        """
        if isinstance(recipe, Mapping):
            recipe = RecipeFile.of(recipe, Path(folder).expanduser(), listed(overrides))
        elif not isinstance(recipe, RecipeFile):
            path = Path(folder) / Path(recipe).expanduser()
            recipe = RecipeFile.read(path / "recipe.yaml" if path.is_dir() else path, listed(overrides))
        self.recipe_file = recipe

    @cached_property
    def store(self) -> Store:
        return open_store(self.recipe_file)

    @property
    def versions(self) -> Versions:
        return Versions(self.store, self.recipe_file.name, self.recipe_file.settings_digest)

    def planner(self, snapshots: Names = ()) -> Planner:
        """`snapshots` are those that the run is limited to."""
        return Planner(Graph(self.recipe_file, self.store, focus=listed(snapshots)))

    def plan(self, assets: Names = (), snapshots: Names = ()) -> list[Planned]:
        planner, current = self.planner(snapshots), self.versions.current()
        with self.recipe_file.located():
            require_known_columns(planner)
        targets = planner.targets(listed(assets), listed(snapshots))
        return planner.plan(targets, current.addresses if current else {})

    def workers(self, given: int | Workers | None = None) -> AbstractContextManager[Workers]:
        """The workers given, which stay open; else new ones, so many or as the recipe says."""
        chosen = self.recipe_file.recipe.workers if given is None else given
        workers: Workers
        if isinstance(chosen, Cluster):
            from curation_assets.resources.cluster import DaskWorkers

            workers = DaskWorkers(chosen.dask)
        else:
            workers = chosen if isinstance(chosen, Workers) else Workers(chosen)
        workers.caller = partial(call_with, plugins) if (plugins := self.recipe_file.plugins) else None
        return nullcontext(workers) if workers is chosen else workers
