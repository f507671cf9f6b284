"""Taking in snapshots: as they arrive, or on a timetable."""

from pathlib import Path

import dagster as dg

from curation_assets.orchestration.assets import read_outline
from curation_assets.orchestration.instance import is_busy
from curation_assets.orchestration.listings import built_stamps
from curation_assets.orchestration.outline import Outline
from curation_assets.project import Project
from curation_assets.sensors.arrivals import observe
from curation_assets.sensors.launching import launch


def snapshot_sensor(recipe: Path, loaded: Outline, job: dg.JobDefinition) -> dg.SensorDefinition:
    @dg.sensor(
        name=loaded.name("snapshot_sensor"),
        job=job,
        minimum_interval_seconds=loaded.automation.poll_seconds,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def sensor(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """Gives each complete snapshot a partition, and updates the corpus when snapshots come, change or go."""
        return _take_in(recipe, loaded, context.instance, wanted=loaded.automation.follows_snapshots)

    return sensor


def snapshot_schedule(recipe: Path, loaded: Outline, job: dg.JobDefinition) -> dg.ScheduleDefinition:
    return dg.ScheduleDefinition(
        name=loaded.name("snapshot_schedule"),
        description="Updates the corpus if snapshots have come, changed or gone.",
        job=job,
        cron_schedule=loaded.automation.schedule,
        execution_timezone=loaded.automation.timezone,
        execution_fn=lambda context: _take_in(recipe, loaded, context.instance, wanted=True),
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )


def _take_in(
    recipe: Path, loaded: Outline, instance: dg.DagsterInstance, wanted: bool
) -> dg.RunRequest | dg.SkipReason:
    outline, validity = read_outline(recipe)
    if outline is None:
        return dg.SkipReason(validity.message)
    project = Project(recipe)
    if is_busy(instance, project.store):
        return dg.SkipReason("Waiting for the run in progress.")
    arrivals = observe(project, outline, instance)
    if outline.assets.keys() != loaded.assets.keys():
        return dg.SkipReason("Waiting for the edited recipe to be loaded.")
    if not wanted or (not arrivals.obstacles and arrivals.complete == built_stamps(project.store)):
        unfinished = f" Not complete yet: {', '.join(arrivals.unfinished)}." if arrivals.unfinished else ""
        return dg.SkipReason(("No news." if wanted else "`automation.on_snapshot` is off.") + unfinished)
    return launch(instance, outline, arrivals, "snapshots")
