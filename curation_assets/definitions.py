"""A recipe as Dagster definitions."""

import os
from functools import partial
from pathlib import Path

import dagster as dg

from curation_assets.experiments.recording import experiment_specs
from curation_assets.orchestration.assets import asset_definitions
from curation_assets.orchestration.launched import build_launched
from curation_assets.orchestration.outline import Outline
from curation_assets.resources.locations import locate
from curation_assets.sensors.edits import recipe_sensor
from curation_assets.sensors.snapshots import snapshot_schedule, snapshot_sensor


def build_definitions(recipe: str | Path, store: str | Path = "data") -> dg.Definitions:
    """A recipe's assets, checks, job, sensors and schedule, ready for `Definitions.merge`.

    A broken recipe gives the definitions of the last valid one. Those are kept with its store, and `store` (a URL, or
    relative to the recipe) says where that is while the file cannot even be parsed.
    """
    recipe = Path(recipe).absolute()
    outline = Outline.last_good(recipe, locate(str(store), recipe.parent))
    automation = dg.Definitions(
        assets=experiment_specs(outline, recipe),
        sensors=[snapshot_sensor(recipe, outline), recipe_sensor(recipe, outline)],
        schedules=[snapshot_schedule(recipe, outline)] if outline.automation.schedule else [],
    )
    return dg.Definitions.merge(
        asset_definitions(outline, recipe, partial(build_launched, recipe, outline)), automation
    )


@dg.definitions
def served() -> dg.Definitions:
    """What `curate ui` and workspace.yaml load: the recipe that CURATE_RECIPE names, or else the sample in data/."""
    recipe = os.environ.get("CURATE_RECIPE")
    if recipe is None:
        from curation_assets.sample.writing import write_sample

        recipe = str(write_sample(Path("data/sample").absolute(), store=".."))
    definitions = build_definitions(recipe, os.environ.get("CURATE_STORE", ".."))
    # A run has one step, so a process of its own would only add the time to start it.
    return dg.Definitions.merge(definitions, dg.Definitions(executor=dg.in_process_executor))
