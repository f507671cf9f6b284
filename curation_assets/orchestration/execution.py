"""The way from `curate run` into Dagster."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from curation_assets.engine.asset import Node
from curation_assets.engine.builder import Builder, prepare_worker
from curation_assets.engine.pipeline import Pipeline
from curation_assets.engine.planner import Planner
from curation_assets.orchestration.home import is_reported, note_reported
from curation_assets.orchestration.inputs import stamps_of
from curation_assets.orchestration.outline import Outline
from curation_assets.orchestration.staleness import unfocused
from curation_assets.recipe.operating import Operating
from curation_assets.resources.hashing import digest


def through_dagster(builder: Builder, nodes: Sequence[Node], forced: set[Node]) -> None:
    """Build the nodes in a run on the UI's instance, which also learns of those that the store already had."""
    planner, recipe_file = builder.planner, builder.planner.graph.recipe_file
    whole = unfocused(planner)
    outline = Outline.of(whole.graph)
    if forced or not all(map(planner.artifact, nodes)):
        builder.workers.warm_up(prepare_worker)  # While this process imports Dagster.
    elif recipe_file.is_trial or is_reported(planner.store, _state(whole, outline)):
        return
    with _without_collecting():
        from curation_assets.orchestration.runs import run_update

    run_update(builder, outline, Pipeline(recipe_file).versions, nodes, forced)
    if not recipe_file.is_trial:
        note_reported(planner.store, _state(unfocused(planner), outline))


@contextmanager
def _without_collecting() -> Iterator[None]:
    """A third of the time to import Dagster goes on looking for garbage among objects that all stay."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _state(planner: Planner, outline: Outline) -> str:
    """A digest of all that decides what Dagster is told."""
    return digest(
        [(outline.path(key), asset.code_version) for key, asset in outline.assets.items()],
        [(str(node), found and found.digest) for node in planner.targets() for found in [planner.artifact(node)]],
        planner.graph.settings(Operating).checks.model_dump(),
        stamps_of(planner.graph.listings),
    )
