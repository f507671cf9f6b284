"""Keeping the UI true between runs: redrawing the graph, flagging what is out of date, and rebuilding it if asked."""

import json
import time
from pathlib import Path

import dagster as dg

from curation_assets.engine.artifact import Check
from curation_assets.engine.asset import Node
from curation_assets.engine.graph import Graph
from curation_assets.engine.planner import Planner
from curation_assets.orchestration.history import History
from curation_assets.orchestration.inputs import Listings, stamps_of
from curation_assets.orchestration.internals import reload_definitions
from curation_assets.orchestration.outline import CORPUS_VERSION, IS_VALID, RECIPE, RECIPE_SENSOR, UPDATE, Outline
from curation_assets.orchestration.partitions import IncompleteError, partitioned_inputs, sync_partitions
from curation_assets.orchestration.reporting import CODE_VERSION, Reporter, evaluation, recipe_materialisation
from curation_assets.orchestration.validity import VALID, validity
from curation_assets.resources.errors import CurateError
from curation_assets.resources.hashing import digest
from curation_assets.sensors.arrivals import observe
from curation_assets.sensors.launching import launch
from curation_assets.sensors.poll import Poll

_SLOWEST_POLL_SECONDS = 15
# A tick must end within a minute, so a snapshot with more new bytes than this is left for a run to hash.
MOST_HASHED_BYTES = 256 * 2**20
# While nothing is seen to change, planning takes at most this share of a core.
_PLANNING_SHARE = 0.1

Event = dg.AssetMaterialization | dg.AssetCheckEvaluation


def recipe_sensor(recipe: Path, loaded: Outline) -> dg.SensorDefinition:
    @dg.sensor(
        name=loaded.name(RECIPE_SENSOR),
        job_name=loaded.name(UPDATE),
        minimum_interval_seconds=min(loaded.automation.poll_seconds, _SLOWEST_POLL_SECONDS),
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def sensor(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        """Shows what `curate plan` says, redraws the graph after an edit, and with `automation.on_edit` rebuilds."""
        try:
            poll = Poll.of(recipe)
            if poll.outline != loaded and not reload_definitions(context):
                context.log.warning("The recipe has changed: reload this code location to redraw the graph.")
            return _tick(context, poll, loaded)
        except (CurateError, OSError) as error:
            check = VALID if isinstance(error, IncompleteError) else Check(False, str(error))
            events = History(context.instance).unshown([evaluation(loaded, RECIPE, IS_VALID, check)])
            return dg.SensorResult(skip_reason=str(error), asset_events=list(events), cursor="")

    return sensor


def _tick(context: dg.SensorEvaluationContext, poll: Poll, loaded: Outline) -> dg.SensorResult:
    instance, pipeline, outline, started = context.instance, poll.pipeline, poll.outline, time.process_time()
    listings = partitioned_inputs(pipeline.recipe_file, poll.listings, instance)
    busy, runs = poll.is_busy(instance), [(run.run_id, run.status.value) for run in instance.get_runs(limit=1)]
    state = digest(pipeline.recipe_file.text, repr(outline), stamps_of(listings), runs)
    seen, rests_until = json.loads(context.cursor or '["", 0]')
    if seen == state and time.time() < rests_until:
        return dg.SensorResult(skip_reason="Nothing has changed.")

    planner, unread = _plan(poll, listings)
    reporter = Reporter(instance, outline, planner, pipeline.versions, stamps_of(listings))
    valid, events = validity(planner, outline, reporter.stamps), list[Event]()
    text = recipe_materialisation(outline, pipeline.recipe_file)
    if not busy and reporter.history.materialised(text.asset_key).get(None) != text.tags:
        events.append(text)
    checks = [evaluation(outline, RECIPE, IS_VALID, valid)]
    verdict: dg.RunRequest | dg.SkipReason = dg.SkipReason("Waiting for the run in progress, which reports for itself.")
    if not busy:
        sync_partitions(instance, outline, planner.graph, planner.graph.flows.keys() - poll.listings.keys())
        reporter.find_version()
        events += [*reporter.input_files(), *reporter.materialisations(reporter.news())]
        checks += reporter.checks(unread)
        verdict = dg.SkipReason("The corpus is up to date." if reporter.version else "The corpus is out of date.")
        if outline.automation.on_edit and outline.assets.keys() == loaded.assets.keys() and _is_edited(poll, reporter):
            verdict = launch(instance, outline, observe(poll, instance), "recipe")
    # A new materialisation hides its asset's earlier results.
    renewed = {event.asset_key for event in events}
    events += [check for check in checks if check.asset_key in renewed]
    events += reporter.history.unshown(check for check in checks if check.asset_key not in renewed)
    cursor = json.dumps([state, 0 if events else time.time() + (time.process_time() - started) / _PLANNING_SHARE])
    if isinstance(verdict, dg.RunRequest):
        return dg.SensorResult([verdict], asset_events=events, cursor=cursor)
    return dg.SensorResult(skip_reason=verdict if valid.passed else valid.message, asset_events=events, cursor=cursor)


def _plan(poll: Poll, listings: Listings) -> tuple[Planner, set[Node]]:
    """With the `documents` of the snapshots that are too large to hash now. To the planner they have no files."""
    store = poll.pipeline.store
    hashed, unread = poll.outline.hashed_inputs(store).read(), set()
    for source, stamps in stamps_of(listings).items():
        for snapshot, files in listings[source].items():
            is_large = sum(file.size or 0 for file in files if not file.is_remote) > MOST_HASHED_BYTES
            if is_large and hashed.get(source, {}).get(snapshot) != stamps[snapshot]:
                unread.add((source, snapshot))
    readable = {
        source: {snapshot: [] if (source, snapshot) in unread else files for snapshot, files in listing.items()}
        for source, listing in listings.items()
    }
    graph = Graph(poll.pipeline.recipe_file, store, readable)
    return Planner(graph), {Node(graph.flows[source].layout.documents, snapshot) for source, snapshot in unread}


def _is_edited(poll: Poll, reporter: Reporter) -> bool:
    """Whether there is a corpus, and it was made under another recipe. New files alone are the other sensor's."""
    if reporter.version or not poll.pipeline.versions.current():
        return False
    latest = reporter.history.instance.get_latest_materialization_event(reporter.key(CORPUS_VERSION))
    tags = latest.asset_materialization.tags if latest and latest.asset_materialization else None
    return (tags or {}).get(CODE_VERSION) != poll.outline.assets[CORPUS_VERSION].code_version
