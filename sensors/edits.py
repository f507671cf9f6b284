"""Following edits of the recipe: redrawing the graph, flagging what is out of date, and rebuilding it if asked."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import dagster as dg
from dagster._core.errors import DagsterUserCodeUnreachableError
from dagster._core.remote_origin import GrpcServerCodeLocationOrigin

from curation_assets.engine.artifact import Check
from curation_assets.orchestration.assets import IS_VALID, RECIPE, read_outline
from curation_assets.orchestration.history import MATCHES_RECIPE, matches_recipe, recorded
from curation_assets.orchestration.instance import is_busy
from curation_assets.orchestration.outline import Outline
from curation_assets.orchestration.session import evaluation
from curation_assets.project import Project
from curation_assets.resources.hashing import digest
from curation_assets.sensors.arrivals import observe
from curation_assets.sensors.launching import launch

_SLOWEST_POLL_SECONDS = 15


def recipe_sensor(recipe: Path, loaded: Outline, job: dg.JobDefinition) -> dg.SensorDefinition:
    @dg.sensor(
        name=loaded.name("recipe_sensor"),
        job=job,
        minimum_interval_seconds=min(loaded.automation.poll_seconds, _SLOWEST_POLL_SECONDS),
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def sensor(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        """Redraws the graph after an edit, flags the affected assets, and with `automation.on_edit` rebuilds them."""
        instance, (outline, validity) = context.instance, read_outline(recipe)
        checks = {(RECIPE, IS_VALID): validity}
        if outline is None:
            return dg.SensorResult(skip_reason=validity.message, asset_events=_news(instance, loaded, checks))
        project = Project(recipe)
        busy = is_busy(instance, project.store)
        built = {key: history for key in outline.assets if (history := recorded(instance, outline, key))}
        checks |= {(key, MATCHES_RECIPE): matches_recipe(outline.assets[key], built[key]) for key in built}
        events: list[dg.AssetCheckEvaluation | dg.AssetMaterialization] = [
            *_new_text(instance, outline, project.recipe_file.text),
            *_news(instance, outline, checks),
        ]
        stale = [key for (key, _), check in checks.items() if not check.passed]
        verdict: dg.RunRequest | dg.SkipReason = dg.SkipReason(f"Out of date: {', '.join(stale) or 'nothing'}.")
        if outline != loaded:
            _reload(context)
        edited = stale or (built and (len(built) < len(outline.assets) or _has_lost_assets(project, outline)))
        if edited and outline.automation.on_edit and outline.assets.keys() == loaded.assets.keys() and not busy:
            verdict = launch(instance, outline, observe(project, outline, instance), "recipe")
        if isinstance(verdict, dg.RunRequest):
            return dg.SensorResult([verdict], asset_events=events)
        return dg.SensorResult(skip_reason=verdict, asset_events=events)

    return sensor


def _has_lost_assets(project: Project, outline: Outline) -> bool:
    """Switching a last stage off outdates no asset, yet makes another corpus."""
    current = project.versions.current()
    return current is not None and any(node.asset not in outline.assets for node in current.addresses)


def _new_text(instance: dg.DagsterInstance, outline: Outline, text: str) -> list[dg.AssetMaterialization]:
    """Each valid edit is a materialisation of the asset `recipe`."""
    event = dg.AssetMaterialization(outline.path(RECIPE), metadata={"digest": digest(text)})
    latest = instance.get_latest_materialization_event(event.asset_key)
    same = latest and latest.asset_materialization and latest.asset_materialization.metadata == event.metadata
    return [] if same else [event]


def _news(
    instance: dg.DagsterInstance, outline: Outline, checks: Mapping[tuple[str, str], Check]
) -> list[dg.AssetCheckEvaluation]:
    """The results that differ from those on record."""
    results = [evaluation(outline.path(key), name, check) for (key, name), check in checks.items()]
    latest = instance.event_log_storage.get_latest_asset_check_execution_by_key([r.asset_check_key for r in results])
    shown = {key: record.event and record.event.asset_check_evaluation for key, record in latest.items()}
    return [r for r in results if not (old := shown.get(r.asset_check_key)) or old.description != r.description]


def _reload(context: dg.SensorEvaluationContext) -> None:
    """`curate ui`, `dagster dev` and `dagster code-server start` all have a server that reloads on request."""
    origin = context.code_location_origin
    with suppress(DagsterUserCodeUnreachableError):
        if isinstance(origin, GrpcServerCodeLocationOrigin):
            origin.create_client().reload_code(timeout=context.instance.code_server_reload_timeout)
            return
    context.log.warning("The recipe has changed: reload this code location to redraw the graph.")
