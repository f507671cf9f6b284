"""An asset's checks: those that its stage reports, and for deciders those that follow from the counts."""

from collections.abc import Callable, Iterable, Sequence
from statistics import median

from curation_assets.engine.artifact import Artifact, Check, Stats
from curation_assets.engine.asset import Node
from curation_assets.engine.graph import Graph
from curation_assets.engine.layout import Layout
from curation_assets.engine.planner import Planner
from curation_assets.engine.versions import Version
from curation_assets.recipe.operating import Checks, Operating

_EARLIER_SNAPSHOTS = 5
# Among fewer documents, chance alone moves a rate by ten points.
_ENOUGH_DOCUMENTS = 100


def declared_checks(graph: Graph, key: str) -> dict[str, str]:
    """Each check's description, by name."""
    checks, deciders = dict(graph.assets[key].checks), _deciders(graph, key)
    if key in deciders:
        checks["counts_add_up"] = "Each document that the decider before kept is either kept or dropped here."
        checks["keep_rate_steady"] = "The keep rate is within `checks.max_keep_rate_jump` of earlier snapshots'."
    if [key] == deciders[-1:]:
        checks["keep_rate_in_bounds"] = "The share of the input that the source keeps is within the recipe's bounds."
    return checks


def node_checks(planner: Planner, node: Node) -> dict[str, Check]:
    """Of a node that is built."""
    graph = planner.graph
    flow = graph.flows.get(graph.assets[node.asset].partitioned_by or "")
    return _checks(node, flow.layout if flow else None, graph.settings(Operating).checks, planner.artifact)


def version_checks(version: Version) -> dict[Node, dict[str, Check]]:
    bounds = Checks(**version.record["recipe"]["checks"])
    layouts = {key: layout for layout in version.layouts.values() for key in layout.deciders}
    return {
        node: _checks(node, layouts.get(node.asset), bounds, lambda other: version.artifact(*other))
        for node in version.addresses
    }


def _checks(
    node: Node, layout: Layout | None, bounds: Checks, find: Callable[[Node], Artifact | None]
) -> dict[str, Check]:
    def stats(key: str) -> Stats:
        found = find(Node(key, node.snapshot))
        assert found is not None
        return found.stats

    artifact = find(node)
    assert artifact is not None
    checks = dict(artifact.manifest.checks)
    if layout is None or node.asset not in layout.deciders:
        return checks
    deciders = list(layout.deciders)
    place = deciders.index(node.asset)
    checks["counts_add_up"] = counts_add_up(artifact.stats, stats(deciders[place - 1]) if place else None)
    earlier = layout.snapshots[: layout.snapshots.index(node.snapshot or "")][-_EARLIER_SNAPSHOTS:]
    checks["keep_rate_steady"] = _steady(artifact, [find(Node(node.asset, name)) for name in earlier], bounds)
    if node.asset == deciders[-1]:
        checks["keep_rate_in_bounds"] = _in_bounds(artifact.stats, stats(deciders[0]), bounds)
    return checks


def failed_checks(planner: Planner, nodes: Iterable[Node]) -> dict[str, str]:
    """The message of each, under `asset[snapshot]: check`."""
    checks = ((node, name, check) for node in nodes for name, check in node_checks(planner, node).items())
    return {f"{node}: {name}": check.message for node, name, check in checks if not check.passed}


def asset_checks(planner: Planner, key: str) -> dict[str, Check]:
    """Over all built snapshots at once, since Dagster shows only a check's latest result."""
    results = {node: node_checks(planner, node) for node in planner.graph.nodes(key) if planner.artifact(node)}
    checks = {}
    for name in declared_checks(planner.graph, key):
        found = [(node.snapshot, its[name]) for node, its in results.items() if name in its]
        failed = [(snapshot, check) for snapshot, check in found if not check.passed]
        lines = [f"{snapshot}: {check.message}" if snapshot else check.message for snapshot, check in failed or found]
        checks[name] = Check(not failed, "\n".join(lines[-10:]) or "nothing to check")
    return checks


def counts_add_up(stats: Stats, before: Stats | None) -> Check:
    entered, kept = stats["in"], stats["kept"]
    dropped = sum(count for reasons in stats["dropped"].values() for count in reasons.values())
    if before is not None and before["kept"] != entered:
        return Check(False, f"{before['kept']:,} documents were kept before, and {entered:,} came in")
    return Check(entered == kept + dropped, f"{entered:,} came in, {kept:,} were kept and {dropped:,} dropped")


def _in_bounds(final: Stats, read: Stats, bounds: Checks) -> Check:
    low, high, rate = bounds.min_keep_rate, bounds.max_keep_rate, final["kept"] / max(1, read["in"])
    return Check(low <= rate <= high, f"{rate:.1%} of {read['in']:,} documents kept; bounds {low:.1%} to {high:.1%}")


def _steady(artifact: Artifact, before: Sequence[Artifact | None], bounds: Checks) -> Check:
    def rate(found: Artifact | None) -> float | None:
        return found.stats["kept"] / found.stats["in"] if found and found.stats["in"] >= _ENOUGH_DOCUMENTS else None

    earlier = [found for found in map(rate, before) if found is not None]
    if (own := rate(artifact)) is None or not earlier:
        return Check(True, f"no comparison: it takes two snapshots of {_ENOUGH_DOCUMENTS} documents")
    usual, limit = median(earlier), bounds.max_keep_rate_jump
    return Check(abs(own - usual) <= limit, f"{own:.1%} kept, against {usual:.1%} in the snapshots before")


def _deciders(graph: Graph, key: str) -> list[str]:
    source = graph.assets[key].partitioned_by
    return list(graph.flows[source].layout.deciders) if source else []
