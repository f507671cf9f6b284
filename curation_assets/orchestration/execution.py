"""`curate run` as one Dagster run."""

from collections.abc import Iterable, Sequence

from curation_assets.engine.asset import Node
from curation_assets.engine.builder import Builder, prepare_worker
from curation_assets.engine.checks import node_checks
from curation_assets.engine.planner import Planner
from curation_assets.orchestration.ledger import Ledger
from curation_assets.orchestration.listings import note_built
from curation_assets.orchestration.outline import Outline
from curation_assets.resources.hashing import digest


def through_dagster(builder: Builder, nodes: Sequence[Node], forced: set[Node]) -> None:
    """Build the nodes in a run on the UI's instance, which also learns of those that the store already had."""
    planner, graph = builder.planner, builder.planner.graph
    outline, ledger = Outline.of(graph), Ledger(planner.store)
    missing = {node for node in nodes if node in forced or not planner.artifact(node)}
    known, trial = ledger.known(), bool(graph.recipe_file.overrides)
    stamps = {} if trial else _stamps(planner, outline, (node for node in nodes if node not in missing))
    news = {name for name, stamp in stamps.items() if known.get(name) != stamp}
    pending = [node for node in nodes if node in missing or str(node) in news]
    if missing:
        builder.workers.warm_up(prepare_worker)  # While this process imports Dagster.
    if pending or ledger.unfinished_run():
        from curation_assets.orchestration.jobs import run_in_process

        run_in_process(builder, outline, pending, forced, settled=set(nodes) - set(pending))
        ledger.remember(known if trial else known | _stamps(planner, outline, nodes))
    if not trial and all(map(planner.artifact, planner.targets())):
        note_built(graph)


def _stamps(planner: Planner, outline: Outline, nodes: Iterable[Node]) -> dict[str, str]:
    """For each built node, a digest of all that Dagster is told of it."""
    snapshots = {source: digest(flow.snapshots) for source, flow in planner.graph.flows.items()}
    return {
        str(node): digest(
            outline.path(node.asset),
            outline.assets[node.asset].code_version,
            planner.built(*node).digest,
            node_checks(planner, node),
            snapshots.get(outline.assets[node.asset].source or ""),
        )
        for node in nodes
    }
