"""A command's work as a run in this process, which the UI can list, terminate and re-execute."""

import signal
import threading
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import dagster as dg

from curation_assets.engine.asset import Node
from curation_assets.engine.builder import Builder
from curation_assets.engine.versions import Versions
from curation_assets.orchestration.assets import STEP, asset_definitions
from curation_assets.orchestration.home import COMMAND_TAG
from curation_assets.orchestration.inputs import stamps_of
from curation_assets.orchestration.instance import DamagedHistoryError, open_instance
from curation_assets.orchestration.internals import execute_as_launched
from curation_assets.orchestration.liveness import alive, live_runs
from curation_assets.orchestration.outline import RECIPE, RECIPE_SENSOR, UPDATE, Outline
from curation_assets.orchestration.progress import every, forwarding
from curation_assets.orchestration.reporting import Reporter
from curation_assets.orchestration.staleness import unfocused
from curation_assets.orchestration.step import STOPPED, Step
from curation_assets.resources.errors import CurateError
from curation_assets.resources.store import Store

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
_POLL_SECONDS = 0.5


def run_update(
    builder: Builder, outline: Outline, versions: Versions, nodes: Sequence[Node], forced: set[Node]
) -> None:
    """`curate run`, as a run of `update_corpus`. The caller holds the store's lock."""
    try:
        _update(builder, outline, versions, nodes, forced)
    except DamagedHistoryError:
        _update(builder, outline, versions, nodes, forced)


def _update(builder: Builder, outline: Outline, versions: Versions, nodes: Sequence[Node], forced: set[Node]) -> None:
    planner, recipe_file = builder.planner, builder.planner.graph.recipe_file
    whole = len(nodes) == len(planner.targets()) and not recipe_file.is_trial

    def build(context: dg.AssetExecutionContext) -> Iterator[Any]:
        keys = (RECIPE, *outline.assets)
        selected = {Node(key) for key in keys if dg.AssetKey(outline.path(key)) in context.selected_asset_keys}
        with forwarding(context.log), cancellable(context):
            yield from Step(context, builder, outline, versions, selected).run(nodes, forced)

    with open_instance(planner.store) as instance:
        live_runs(instance, planner.store)
        if not forced and all(map(planner.artifact, nodes)) and not _has_news(instance, builder, outline, versions):
            return
        parents = set() if whole else {parent for node in nodes for parent in planner.parents(node)}
        # The request is in the run's configuration, so that re-executing the run repeats it.
        request = {
            "only": _by_asset([] if whole else [node for node in nodes if node not in parents]),
            "force": _by_asset(forced),
            "set": [*recipe_file.overrides],
        }
        job = asset_definitions(outline, recipe_file.path, build).resolve_job_def(outline.name(UPDATE))
        tags = {COMMAND_TAG: "run"} | ({"curate/set": " ".join(recipe_file.overrides)} if recipe_file.overrides else {})
        config = {"ops": {outline.name(STEP): {"config": request}}}
        # A run must select some asset, and Dagster shows each as failed if the run fails before materialising it.
        selection = [] if whole else [dg.AssetKey(outline.path(RECIPE))]
        execute(job, instance, planner.store, outline, tags, config, selection)


def _has_news(instance: dg.DagsterInstance, builder: Builder, outline: Outline, versions: Versions) -> bool:
    planner = unfocused(builder.planner)
    versions.record(planner)
    reporter = Reporter(instance, outline, planner, versions, stamps_of(planner.graph.listings))
    reporter.find_version()
    known = {source: instance.get_dynamic_partitions(outline.partitions(source)) for source in planner.graph.flows}
    moved = any(set(known[source]) != set(flow.snapshots) for source, flow in planner.graph.flows.items())
    return bool(moved or reporter.input_files() or any(reporter.news()) or reporter.history.unshown(reporter.checks()))


def _by_asset(nodes: Iterable[Node]) -> dict[str, list[str]]:
    snapshots: dict[str, list[str]] = {}
    for node in nodes:
        snapshots.setdefault(node.asset, []).extend(filter(None, [node.snapshot]))
    return snapshots


def execute(
    job: dg.JobDefinition,
    instance: dg.DagsterInstance,
    store: Store,
    outline: Outline,
    tags: Mapping[str, str],
    config: Mapping[str, Any] = {},
    selection: Sequence[dg.AssetKey] = (),
) -> None:
    """Quietly, and so that the run never stays open. A step's error comes out as itself."""
    run_id, terminated = str(uuid.uuid4()), threading.Event()
    caller = threading.current_thread()

    def obey() -> None:
        """The UI cannot signal this process, so it only marks the run."""
        if not terminated.is_set() and (run := instance.get_run_by_id(run_id)) and run.status in STOPPED:
            terminated.set()
            if caller is threading.main_thread() and caller.ident and run_id not in _INTERRUPTED:
                signal.pthread_kill(caller.ident, signal.SIGINT)

    try:
        with alive(store, run_id), _keeping_sigterm(), every(_POLL_SECONDS, obey):
            run = {"run_id": run_id, "run_config": {**_QUIET, **config}, "tags": tags}
            execute_as_launched(job, instance, outline.name(RECIPE_SENSOR), selection, **run)
    except (dg.DagsterExecutionInterruptedError, KeyboardInterrupt) as error:
        if (stopped := instance.get_run_by_id(run_id)) and not stopped.is_finished:  # Interrupted outside its step.
            instance.report_run_canceled(stopped)
        if terminated.is_set() and run_id not in _INTERRUPTED:
            raise CurateError("the run was terminated in Dagster. The next one resumes where it stopped.") from None
        raise error if isinstance(error, KeyboardInterrupt) else KeyboardInterrupt from None


_INTERRUPTED: set[str] = set()
"""The runs that Ctrl-C stopped."""


@contextmanager
def cancellable(context: dg.OpExecutionContext | dg.AssetExecutionContext) -> Iterator[None]:
    """So that Ctrl-C in a step leaves the run cancelled, and not failed."""
    try:
        yield
    except (dg.DagsterExecutionInterruptedError, KeyboardInterrupt):
        if (run := context.instance.get_run_by_id(context.run.run_id)) and run.status not in STOPPED:
            _INTERRUPTED.add(run.run_id)
            context.instance.report_run_canceling(run)
        raise


@contextmanager
def _keeping_sigterm() -> Iterator[None]:
    """Dagster makes SIGTERM a copy of SIGINT, and leaves it so."""
    before = signal.getsignal(signal.SIGTERM)
    try:
        yield
    finally:
        if signal.getsignal(signal.SIGTERM) != before:
            signal.signal(signal.SIGTERM, before)
