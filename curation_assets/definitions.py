"""A recipe as Dagster definitions."""

import os
from pathlib import Path

import dagster as dg

from curation_assets.experiments.recording import experiment_specs
from curation_assets.orchestration.assets import recipe_asset, session_resource, stage_asset
from curation_assets.orchestration.jobs import SESSION, update_job
from curation_assets.orchestration.outline import Outline
from curation_assets.sensors.edits import recipe_sensor
from curation_assets.sensors.snapshots import snapshot_schedule, snapshot_sensor


def build_definitions(recipe: str | Path, store: str | Path = "data") -> dg.Definitions:
    """A recipe's assets, checks, job, sensors and schedule, ready for `Definitions.merge`.

    A broken recipe gives the definitions of the last valid one. Those are kept in its store, and `store` (relative to
    the recipe) says where that is while the file cannot even be parsed.
    """
    recipe = Path(recipe).absolute()
    outline = Outline.last_good(recipe, recipe.parent / store)
    session, (file, is_valid) = session_resource(recipe), recipe_asset(outline, recipe)
    job = update_job(outline, outline.assets, session)
    return dg.Definitions(
        assets=[file, *(stage_asset(outline, key) for key in outline.assets), *experiment_specs(outline, recipe)],
        asset_checks=[is_valid],
        jobs=[job],
        sensors=[snapshot_sensor(recipe, outline, job), recipe_sensor(recipe, outline, job)],
        schedules=[snapshot_schedule(recipe, outline, job)] if outline.automation.schedule else [],
        resources={outline.name(SESSION): session},
    )


@dg.definitions
def served() -> dg.Definitions:
    """What `curate ui` and workspace.yaml load: the recipe that CURATE_RECIPE names, or else the sample in data/."""
    recipe = os.environ.get("CURATE_RECIPE")
    if recipe is None:
        from curation_assets.sample.writing import write_sample

        recipe = str(write_sample(Path("data/sample").absolute(), store=".."))
    definitions = build_definitions(recipe, os.environ.get("CURATE_STORE", ".."))
    # The steps of a run share one pool of workers, which is where the parallelism is.
    return dg.Definitions.merge(definitions, dg.Definitions(executor=dg.in_process_executor))
