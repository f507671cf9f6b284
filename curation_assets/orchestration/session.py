"""Building nodes inside a Dagster run, and telling Dagster of each."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

import dagster as dg
from dagster._core.definitions import data_version as tags
from dagster._core.events import AssetMaterializationPlannedData

from curation_assets.engine.artifact import Check
from curation_assets.engine.asset import Node
from curation_assets.engine.builder import Builder
from curation_assets.engine.checks import asset_checks
from curation_assets.orchestration.history import MATCHES_RECIPE, matches_recipe, recorded
from curation_assets.orchestration.metadata import describe, verbatim
from curation_assets.orchestration.outline import Outline

Event = dg.AssetMaterialization | dg.AssetObservation | dg.AssetCheckEvaluation


@dataclass
class Session:
    """One run's frozen recipe and listing, workers and lock, which all its steps share."""

    builder: Builder
    outline: Outline
    instance: dg.DagsterInstance
    nodes: list[Node]
    """What the job `update_corpus` is to bring up to date."""
    forced: set[Node] = field(default_factory=set)
    settled: set[Node] = field(default_factory=set)
    """Nodes that are built, and that Dagster knows as they are."""

    @property
    def is_trial(self) -> bool:
        """A run with `--set` only observes assets: their materialisations follow the recipe's file."""
        return bool(self.builder.planner.graph.recipe_file.overrides)

    def sync_partitions(self) -> None:
        for source, flow in self.builder.planner.graph.flows.items():
            name = self.outline.partitions(source)
            self.instance.add_dynamic_partitions(name, flow.snapshots)
            for gone in set(self.instance.get_dynamic_partitions(name)) - set(flow.snapshots):
                self.instance.delete_dynamic_partition(name, gone)

    def update(self, context: dg.OpExecutionContext, targets: Iterable[Node]) -> Iterator[Event]:
        """Bring nodes up to date, parents first. One found in the store is reported if that is news to Dagster."""
        planner = self.builder.planner
        nodes = [node for node in planner.with_ancestors(targets) if node not in self.settled]
        for key, group in groupby(nodes, lambda node: node.asset):
            known, version = recorded(self.instance, self.outline, key), self.outline.assets[key].code_version
            path, changed = self.outline.path(key), False
            for node in group:
                found = None if node in self.forced else planner.artifact(node)
                if found is None and not self.is_trial:
                    self._announce(context, node)
                self.builder.build(node, force=node in self.forced)
                self.settled.add(node)
                if self.is_trial:
                    if found is None:
                        yield dg.AssetObservation(path, partition=node.snapshot, metadata=self.metadata(node))
                elif found is None or known.get(node.snapshot, ())[:2] != (version, found.digest):
                    changed = True
                    yield dg.AssetMaterialization(path, None, self.metadata(node), node.snapshot, self.tags(node))
            if not self.is_trial and (changed or context.op_handle.name == self.outline.name(key)):
                yield from (evaluation(path, name, check) for name, check in self.checks(key).items())

    def metadata(self, node: Node) -> dict[str, Any]:
        return describe(
            self.builder.planner, node, self.builder.results[node], self.outline.assets[node.asset].settings
        )

    def tags(self, node: Node) -> dict[str, str]:
        """Versions and provenance, which Dagster cannot work out for a step that built its own parents."""
        planner, asset = self.builder.planner, self.outline.assets[node.asset]
        found = {
            tags.DATA_VERSION_TAG: planner.built(*node).digest,
            tags.CODE_VERSION_TAG: asset.code_version,
        }
        inputs = {parent.asset: planner.built(*parent).digest for parent in planner.parents(node)}
        inputs = {parent: inputs[parent] for parent in asset.parents if parent in inputs}
        for parent, digest in inputs.items():
            key = dg.AssetKey(self.outline.path(parent))
            found[tags.get_input_data_version_tag(key)] = digest
            found[tags.get_input_event_pointer_tag(key)] = tags.NULL_EVENT_POINTER
        return found

    def checks(self, key: str) -> dict[str, Check]:
        matches = matches_recipe(self.outline.assets[key], recorded(self.instance, self.outline, key))
        return asset_checks(self.builder.planner, key) | {MATCHES_RECIPE: matches}

    def _announce(self, context: dg.OpExecutionContext, node: Node) -> None:
        """So that the UI shows the snapshot as running, and then as failed if it fails."""
        planned = AssetMaterializationPlannedData(dg.AssetKey(self.outline.path(node.asset)), partition=node.snapshot)
        event = dg.DagsterEvent.build_asset_materialization_planned_event(
            context.job_name, context.op_handle.name, planned
        )
        self.instance.report_dagster_event(event, context.run.run_id)


def outcome(check: Check) -> dict[str, Any]:
    """A check as Dagster's results take it. None blocks, since the corpus is still what the recipe asks for."""
    return {"passed": check.passed, "severity": dg.AssetCheckSeverity.WARN, "description": verbatim(check.message)}


def evaluation(path: list[str], name: str, check: Check) -> dg.AssetCheckEvaluation:
    return dg.AssetCheckEvaluation(dg.AssetKey(path), name, **outcome(check))
