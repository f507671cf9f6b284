"""Preparing the step in a run that Dagster launched: it reads the recipe, takes the lock and starts the workers."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import dagster as dg

from curation_assets.engine.artifact import Check
from curation_assets.engine.asset import Node
from curation_assets.engine.builder import Builder, prepare_worker
from curation_assets.engine.graph import Graph
from curation_assets.engine.pipeline import Pipeline
from curation_assets.engine.planner import Planner
from curation_assets.orchestration.inputs import list_sources
from curation_assets.orchestration.liveness import alive, live_runs
from curation_assets.orchestration.outline import CORPUS_VERSION, IS_VALID, RECIPE, Outline
from curation_assets.orchestration.partitions import partitioned_inputs
from curation_assets.orchestration.progress import forwarding
from curation_assets.orchestration.reporting import SHARDS, evaluation
from curation_assets.orchestration.step import Step
from curation_assets.resources.errors import CurateError, RecipeError


def build_launched(recipe: Path, loaded: Outline, context: dg.AssetExecutionContext) -> Iterator[Any]:
    request, instance = context.op_execution_context.op_config, context.instance
    try:
        pipeline = Pipeline(recipe, request["set"])
        recipe_file, store = pipeline.recipe_file, pipeline.store
        live_runs(instance, store)
        with (
            alive(store, context.run.run_id, goes_on=True),
            forwarding(context.log),
            store.locked(),
            pipeline.workers() as workers,
        ):
            workers.warm_up(prepare_worker)  # While this process plans.
            try:
                listings = partitioned_inputs(recipe_file, list_sources(recipe_file, store), instance)
                planner = Planner(Graph(recipe_file, store, listings))
            except RecipeError as error:
                yield evaluation(loaded, RECIPE, IS_VALID, Check(False, str(error)))
                raise
            selected = _selected(context, loaded, planner.graph)
            forced = set(_nodes(request["force"]))
            named = [node for node in selected if node.asset not in (RECIPE, CORPUS_VERSION)]
            named += [*_nodes(request["only"]), *forced]
            if gone := sorted(map(str, set(named).difference(planner.targets()))):
                raise CurateError(f"{gone[0]} is not in the recipe and its inputs any more")
            # New shards without a version would be read by no command.
            whole = {Node(SHARDS), Node(CORPUS_VERSION)}.intersection(selected)
            outline, planner = Outline.of(planner.graph), planner if whole else _focused(planner, named)
            nodes = planner.with_ancestors(planner.targets() if whole else named)
            step = Step(context, Builder(planner, workers), outline, pipeline.versions, selected)
            yield from step.run(nodes, forced)
    except CurateError as error:  # Its message says all, and a traceback would bury it.
        raise dg.Failure(str(error), allow_retries=False) from None


def _focused(planner: Planner, named: Sequence[Node]) -> Planner:
    """Limited to the snapshots of a backfill, if otherwise it would have to read others."""
    graph, snapshots = planner.graph, {node.snapshot for node in named}
    others = (node for node in planner.with_ancestors(named) if node.snapshot not in {None, *snapshots})
    if None in snapshots or all(map(planner.artifact, others)):
        return planner
    return Planner(Graph(graph.recipe_file, graph.store, graph.listings, sorted(filter(None, snapshots))))


def _selected(context: dg.AssetExecutionContext, loaded: Outline, graph: Graph) -> set[Node]:
    """A partitioned asset that is launched without partitions stands for all of them."""
    nodes = set()
    for key in (RECIPE, *loaded.assets):
        if dg.AssetKey(loaded.path(key)) not in context.selected_asset_keys:
            continue
        if key == RECIPE or not loaded.assets[key].source or key not in graph.assets:
            nodes.add(Node(key))
        elif context.has_partition_key or context.has_partition_key_range:
            nodes.update(Node(key, snapshot) for snapshot in context.partition_keys)
        else:
            nodes.update(graph.nodes(key))
    return nodes


def _nodes(snapshots: Mapping[str, Sequence[str]]) -> list[Node]:
    return [node for key, names in snapshots.items() for node in [Node(key, name) for name in names] or [Node(key)]]
