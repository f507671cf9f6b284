"""The one step that builds, whoever launched the run: the command line, a sensor, the schedule or a button."""

from collections.abc import Collection, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import dagster as dg

from curation_assets.engine.asset import Node
from curation_assets.engine.builder import Builder, Built
from curation_assets.engine.planner import Planner
from curation_assets.engine.versions import Versions
from curation_assets.orchestration.inputs import stamps_of
from curation_assets.orchestration.internals import report_planned
from curation_assets.orchestration.metadata import describe_sample
from curation_assets.orchestration.outline import CORPUS_VERSION, IS_VALID, RECIPE, Outline
from curation_assets.orchestration.partitions import sync_partitions
from curation_assets.orchestration.progress import Watcher
from curation_assets.orchestration.reporting import (
    DATA_VERSION,
    SHARDS,
    Reporter,
    evaluation,
    latest_snapshots,
    recipe_materialisation,
)
from curation_assets.orchestration.staleness import unfocused
from curation_assets.orchestration.validity import VALID, note_failures, validity
from curation_assets.resources.errors import CurateError
from curation_assets.takedowns.screen import Screen

STOPPED = (dg.DagsterRunStatus.CANCELING, dg.DagsterRunStatus.CANCELED)


@dataclass
class Step:
    """Its caller holds the store's lock."""

    context: dg.AssetExecutionContext
    builder: Builder
    outline: Outline
    versions: Versions
    selected: Collection[Node]
    """The run's own assets and partitions. Dagster expects each to be materialised, even if it is reused."""
    _answered: set[Node | dg.AssetCheckKey] = field(default_factory=set)
    _unsampled: list[Node] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._reporter = self._new_reporter(self.builder.planner)

    def _new_reporter(self, planner: Planner) -> Reporter:
        stamps = stamps_of(planner.graph.listings)
        return Reporter(self.context.instance, self.outline, planner, self.versions, stamps, self.builder.results)

    def run(self, nodes: Sequence[Node], forced: set[Node]) -> Iterator[Any]:
        """It yields only outputs. An interrupt that comes while Dagster has control would not reach the build."""
        with closing(self._events(nodes, forced)) as events:
            for event in events:
                if isinstance(event, dg.MaterializeResult | dg.AssetCheckResult):
                    yield event
                else:
                    self.context.log_event(event)

    def _events(self, nodes: Sequence[Node], forced: set[Node]) -> Generator[Any, None, None]:
        planner, instance = self.builder.planner, self.context.instance
        recipe_file = planner.graph.recipe_file
        if Node(RECIPE) in self.selected:
            yield self._result(Node(RECIPE), recipe_materialisation(self.outline, recipe_file))
        if recipe_file.is_trial:
            yield from self._try(nodes, forced)
            return
        sync_partitions(instance, self.outline, planner.graph, planner.graph.flows)
        self.outline.hashed_inputs(planner.store).write(self._reporter.stamps)
        yield from self._reporter.input_files()
        try:
            yield from self._build(nodes, forced)
        except Exception as error:
            self._record(str(error) if isinstance(error, CurateError) else repr(error))
            yield from self._settle(failed=True)
            raise
        self._record()
        yield from self._late_samples()
        yield from self._settle(failed=False)

    def _try(self, nodes: Sequence[Node], forced: set[Node]) -> Iterator[Any]:
        """A run with `--set` only observes assets: their materialisations follow the recipe's file."""
        watcher, latest = Watcher(self.context.log, lambda node: None), latest_snapshots(nodes)
        with watcher.watching(self.builder), closing(self._results(nodes, forced)) as results:
            for node, built in results:
                watcher.finish(node)
                if built.computed:
                    sample = self._sample(node) if node in latest else {}
                    metadata = self._reporter.metadata(node, node in latest) | sample
                    yield dg.AssetObservation(self._reporter.key(node.asset), None, metadata, node.snapshot)
        self._record()
        yield from self._checks([evaluation(self.outline, RECIPE, IS_VALID, VALID)])

    def _build(self, nodes: Sequence[Node], forced: set[Node]) -> Iterator[Any]:
        watcher, planner, reporter = Watcher(self.context.log, self._announce), self.builder.planner, self._reporter
        missing = [node for node in nodes if node in forced or not planner.artifact(node)]
        latest = latest_snapshots(missing) | latest_snapshots(nodes)
        left = {key: set(planner.graph.nodes(key)) for key in planner.graph.assets}
        changed = set()
        with watcher.watching(self.builder), closing(self._results(nodes, forced)) as results:
            for node, built in results:
                was_slow = watcher.finish(node)
                if node.asset == SHARDS:  # It shows the corpus version, which is recorded last.
                    continue
                if planner.graph.focus and node.snapshot is None:  # It may have read only this run's snapshots.
                    continue
                if self._is_owed(node) or built.computed or was_slow or reporter.is_news(node):
                    changed.add(node.asset)
                    in_full = was_slow or node in latest
                    sample = self._sample(node) if in_full else {}
                    yield self._result(node, reporter.materialisation(node, in_full, sample))
                left[node.asset].discard(node)
                if node.asset in changed and not left[node.asset]:
                    yield from self._checks(reporter.checks_of(node.asset))

    def _results(self, nodes: Sequence[Node], forced: set[Node]) -> Generator[tuple[Node, Built], None, None]:
        """Closing this stops the builds that are running."""
        yield from self.builder.build_many(nodes, forced)

    def _sample(self, node: Node) -> dict[str, Any]:
        """Only a run quotes documents, since a purge can delete a run's events and no others."""
        if self._screen.is_pending:  # The copies of a page that is newly taken down are not known yet.
            self._unsampled.append(node)
            return {}
        return describe_sample(self.builder.planner, node, self._screen)

    def _late_samples(self) -> Iterator[dg.AssetMaterialization]:
        """As second materialisations, since an asset's page would not show an observation's metadata."""
        planner, reporter = self._reporter.planner, self._reporter
        if self._unsampled and not (screen := Screen.of(planner.graph.recipe_file, planner.store)).is_pending:
            for node in filter(planner.artifact, self._unsampled):
                if sample := describe_sample(planner, node, screen):
                    yield reporter.materialisation(node, True, sample)

    @cached_property
    def _screen(self) -> Screen:
        return Screen.of(self.builder.planner.graph.recipe_file, self.builder.planner.store)

    def _record(self, failure: str | None = None) -> None:
        """A run that was terminated just as it ended must not become current."""
        if (run := self.context.instance.get_run_by_id(self.context.run.run_id)) and run.status in STOPPED:
            raise dg.DagsterExecutionInterruptedError
        if (whole := unfocused(self.builder.planner)) is not self.builder.planner:
            self._reporter = self._new_reporter(whole)
        self.versions.record(whole, failure)

    def _settle(self, *, failed: bool) -> Iterator[Any]:
        """Report what is left, also beyond the run's own nodes: an edit that changes no survivor stops early."""
        reporter, planner, failures = self._reporter, self._reporter.planner, self.builder.failures
        reporter.find_version()
        for node, error in failures.items():
            self.context.log.error("%s failed: %s", node, error)
            if not planner.artifact(node):
                self._announce(node)
        # These are in the store, unreported. One that broke an invariant is shown with its failed check.
        held = [node for node in self.builder.results if node.asset == SHARDS or node in failures]
        for node in [*filter(planner.artifact, held), *[Node(CORPUS_VERSION)] * bool(reporter.version)]:
            if self._is_owed(node) or (node in held and self.builder.results[node].computed):
                event = reporter.materialisation(node)
                yield event if failed else self._result(node, event)  # An output would let later steps start.
        yield from reporter.materialisations(reporter.news())
        note_failures(planner, self.outline, reporter.stamps, failures)
        valid = evaluation(self.outline, RECIPE, IS_VALID, validity(planner, self.outline, reporter.stamps))
        results, waiting = [*reporter.checks(), valid], self.context.selected_asset_check_keys - self._answered
        yield from self._checks(result for result in results if result.asset_check_key in waiting)
        yield from reporter.history.unshown(result for result in results if result.asset_check_key not in waiting)

    def _is_owed(self, node: Node) -> bool:
        return node in self.selected and node not in self._answered

    def _result(
        self, node: Node, event: dg.AssetMaterialization
    ) -> dg.MaterializeResult[Any] | dg.AssetMaterialization:
        """As an output where it can be, for the steps that follow. A range of partitions would share one version."""
        if not self._is_owed(node) or (node.snapshot is not None and not self.context.has_partition_key):
            return event
        self._answered.add(node)
        version = dg.DataVersion((event.tags or {})[DATA_VERSION])
        return dg.MaterializeResult(
            asset_key=event.asset_key, metadata=event.metadata, data_version=version, tags=event.tags
        )

    def _checks(self, results: Iterable[dg.AssetCheckEvaluation]) -> Iterator[Any]:
        for result in results:
            if (key := result.asset_check_key) in self._answered or key not in self.context.selected_asset_check_keys:
                yield result
                continue
            self._answered.add(key)
            yield dg.AssetCheckResult(
                passed=result.passed,
                asset_key=key.asset_key,
                check_name=key.name,
                metadata=result.metadata,
                severity=result.severity,
                description=result.description,
            )

    def _announce(self, node: Node) -> None:
        report_planned(self.context, self._reporter.key(node.asset), node.snapshot)
