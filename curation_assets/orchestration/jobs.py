"""The job `update_corpus`: a step for each asset, over all its snapshots.

A run of Dagster's own asset job has one partition. This one takes any number in a single run, with the whole-corpus
assets once at the end. `curate run`, the sensors and the schedule all launch it.
"""

import signal
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import dagster as dg

from curation_assets.engine.asset import Node
from curation_assets.engine.builder import Builder
from curation_assets.orchestration.instance import fail_killed_run, open_instance
from curation_assets.orchestration.ledger import Ledger
from curation_assets.orchestration.outline import Outline
from curation_assets.orchestration.session import Session
from curation_assets.resources.store import Store

UPDATE = "update_corpus"
SESSION = "curate"


def update_job(outline: Outline, keys: Iterable[str], provider: dg.ResourceDefinition) -> dg.JobDefinition:
    steps = {outline.name(key): key for key in keys}
    resource = outline.name(SESSION)

    @dg.op(
        name=outline.name("update_asset"),
        ins={"parents": dg.In(dg.Nothing)},
        out=dg.Out(dg.Nothing),
        required_resource_keys={resource},
    )
    def update_asset(context: dg.OpExecutionContext) -> Iterator[Any]:
        """Bring one asset up to date, in every snapshot."""
        session: Session = getattr(context.resources, resource)
        key = steps[context.op_handle.name]
        with cancellable(context):
            yield from session.update(context, [node for node in session.nodes if node.asset == key])
        yield dg.Output(None)

    @dg.job(
        name=outline.name(UPDATE),
        executor_def=dg.in_process_executor,
        resource_defs={resource: provider, "io_manager": dg.mem_io_manager},
    )
    def update_corpus() -> None:
        """Bring every asset up to date, in every snapshot. What the store already has is reused."""
        done: dict[str, Any] = {}
        for step, key in steps.items():
            parents = [done[parent] for parent in outline.assets[key].parents if parent in done]
            done[key] = update_asset.alias(step)(**({"parents": parents} if parents else {}))

    return update_corpus


def run_in_process(
    builder: Builder, outline: Outline, nodes: Sequence[Node], forced: set[Node], settled: set[Node]
) -> None:
    """For the holder of the store's lock. A step's error comes out as itself."""
    store, overrides = builder.planner.store, builder.planner.graph.recipe_file.overrides
    with open_instance(store) as instance:
        fail_killed_run(instance, store)
        if not nodes:
            return
        session = Session(builder, outline, instance, list(nodes), forced, settled)
        if not session.is_trial:
            session.sync_partitions()
        provider = dg.ResourceDefinition.hardcoded_resource(session)
        job = update_job(outline, dict.fromkeys(node.asset for node in nodes), provider)
        tags = {"curate/command": "run"} | ({"curate/set": " ".join(overrides)} if overrides else {})
        execute(job, instance, store, tags)


def execute(job: dg.JobDefinition, instance: dg.DagsterInstance, store: Store, tags: dict[str, str]) -> None:
    """In this process, quietly, and so that the run never stays open."""
    run_id, quiet = str(uuid.uuid4()), {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
    Ledger(store).note_run(run_id)
    try:
        with _keeping_sigterm():
            job.execute_in_process(quiet, instance, run_id=run_id, tags=tags)
    except dg.DagsterExecutionInterruptedError:
        raise KeyboardInterrupt from None
    finally:
        if (run := instance.get_run_by_id(run_id)) and not run.is_finished:  # Interrupted between two steps.
            instance.report_run_canceled(run)
        Ledger(store).clear_run()  # Not reached if the history cannot be written: the next run then closes this one.


@contextmanager
def cancellable(context: dg.OpExecutionContext) -> Iterator[None]:
    """So that Ctrl-C in a step leaves the run cancelled, and not failed."""
    try:
        yield
    except (dg.DagsterExecutionInterruptedError, KeyboardInterrupt):
        context.instance.report_run_canceling(context.run)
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
