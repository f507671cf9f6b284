"""An asset's checks: those that its stage reports, and for deciders those that follow from the counts."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from statistics import median

from curation_assets.engine.artifact import Artifact, Check, Stats
from curation_assets.engine.asset import Node
from curation_assets.engine.graph import Graph
from curation_assets.engine.layout import Layout
from curation_assets.engine.parts import total
from curation_assets.engine.planner import Planner
from curation_assets.recipe.operating import Checks, Operating
from curation_assets.resources.errors import CurateError

NOT_EMPTY = "corpus_not_empty"

_EARLIER_SNAPSHOTS = 5
# Among fewer documents, chance alone moves a rate by ten points.
_ENOUGH_DOCUMENTS = 100


class InvariantError(CurateError):
    """A result is wrong in a way that must not reach a training run."""

    def __init__(self, node: Node, name: str, message: str) -> None:
        super().__init__(node, name, message)
        self.node, self.name = node, name

    def __str__(self) -> str:
        return f"{self.node} failed the check {self.name}: {self.args[2]}"


def invariants(graph: Graph, key: str) -> dict[str, str]:
    """The descriptions of those checks that fail a run. The others only warn."""
    found, deciders = dict(graph.assets[key].invariants), _deciders(graph, key)
    if key in deciders:
        found["counts_add_up"] = "Each document that the decider before kept is either kept or dropped here."
    if [key] == deciders[-1:]:
        found[NOT_EMPTY] = "Some source keeps a document."
    return found


def broken_invariants(planner: Planner, node: Node) -> list[InvariantError]:
    """Of a node that is built."""
    names = invariants(planner.graph, node.asset)
    checks = node_checks(planner, node).items() if names else ()
    return [InvariantError(node, name, check.message) for name, check in checks if name in names and not check.passed]


def require_invariants(planner: Planner, node: Node) -> None:
    for error in broken_invariants(planner, node):
        raise error


def declared_checks(graph: Graph, key: str) -> dict[str, str]:
    """Each check's description, by name."""
    checks, deciders = invariants(graph, key) | dict(graph.assets[key].checks), _deciders(graph, key)
    if key in deciders:
        checks["keep_rate_steady"] = "The keep rate is within `checks.max_keep_rate_jump` of earlier snapshots'."
    if [key] == deciders[-1:]:
        checks["keep_rate_in_bounds"] = "The share of the input that the source keeps is within the recipe's bounds."
    return checks


def node_checks(planner: Planner, node: Node) -> dict[str, Check]:
    """Of a node that is built."""
    graph = planner.graph
    flow = graph.flows.get(graph.assets[node.asset].partitioned_by or "")
    checks = checks_of(node, flow.layout if flow else None, graph.settings(Operating).checks, planner.artifact)
    if NOT_EMPTY in invariants(graph, node.asset):
        checks[NOT_EMPTY] = _not_empty(planner, node)
    return checks


def _not_empty(planner: Planner, node: Node) -> Check:
    graph = planner.graph
    lasts = (other for flow in graph.flows.values() for other in graph.nodes(next(reversed(flow.layout.deciders))))
    if any(found is None or found.stats["kept"] for found in map(planner.artifact, chain([node], lasts))):
        return Check(True, "the corpus is not empty")
    deciders = (each for flow in graph.flows.values() for key in flow.layout.deciders for each in graph.nodes(key))
    dropped = total(planner.built(*each).stats["dropped"] for each in deciders)
    reasons = sorted(((count, reason) for its in dropped.values() for reason, count in its.items()), reverse=True)
    why = ", ".join(f"{reason} drops {count:,}" for count, reason in reasons[:3]) or "the inputs hold none"
    return Check(False, f"no document is kept: {why}")


def checks_of(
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
