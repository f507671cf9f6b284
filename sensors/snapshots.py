"""Taking in snapshots: as they arrive, or on a timetable."""

from pathlib import Path

import dagster as dg

from curation_assets.orchestration.outline import UPDATE, Outline
from curation_assets.resources.errors import CurateError
from curation_assets.sensors.arrivals import observe
from curation_assets.sensors.launching import launch
from curation_assets.sensors.poll import Poll


def snapshot_sensor(recipe: Path, loaded: Outline) -> dg.SensorDefinition:
    @dg.sensor(
        name=loaded.name("snapshot_sensor"),
        job_name=loaded.name(UPDATE),
        minimum_interval_seconds=loaded.automation.poll_seconds,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def sensor(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """Gives each complete snapshot a partition, and updates the corpus when snapshots come, change or go."""
        return _take_in(recipe, loaded, context.instance, wanted=loaded.automation.follows_snapshots)

    return sensor


def snapshot_schedule(recipe: Path, loaded: Outline) -> dg.ScheduleDefinition:
    return dg.ScheduleDefinition(
        name=loaded.name("snapshot_schedule"),
        description="Updates the corpus if snapshots have come, changed or gone.",
        job_name=loaded.name(UPDATE),
        cron_schedule=loaded.automation.schedule,
        execution_timezone=loaded.automation.timezone,
        execution_fn=lambda context: _take_in(recipe, loaded, context.instance, wanted=True),
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )


def _take_in(
    recipe: Path, loaded: Outline, instance: dg.DagsterInstance, wanted: bool
) -> dg.RunRequest | dg.SkipReason:
    try:
        poll = Poll.of(recipe)
    except (CurateError, OSError) as error:
        return dg.SkipReason(str(error))
    if poll.is_busy(instance):
        return dg.SkipReason("Waiting for the run in progress.")
    arrivals, outline = observe(poll, instance), poll.outline
    if outline.assets.keys() != loaded.assets.keys():
        return dg.SkipReason("Waiting for the edited recipe to be loaded.")
    built = outline.built_inputs(poll.pipeline.store).read()
    if not wanted or (not arrivals.obstacles and arrivals.complete == built):
        unfinished = f" Not complete yet: {', '.join(arrivals.unfinished)}." if arrivals.unfinished else ""
        return dg.SkipReason(("No news." if wanted else "`automation.on_snapshot` is off.") + unfinished)
    return launch(instance, outline, arrivals, "snapshots")
