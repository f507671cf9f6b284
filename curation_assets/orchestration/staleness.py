"""The check `matches_recipe`: what `curate plan` says of an asset. Dagster calls every partitioned asset fresh."""

from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass

from curation_assets.engine.asset import Node
from curation_assets.engine.graph import Graph
from curation_assets.engine.planner import Planner
from curation_assets.engine.versions import Version

REMEDY = "To clear this, materialize corpus_version, or use `curate run`."
_MOST_CAUSES = 8
_NEW = "not built yet"


@dataclass(frozen=True)
class Outdated:
    snapshots: list[str]
    causes: list[str]
    """Each names the asset where the change enters, which may lie far upstream."""

    def __str__(self) -> str:
        causes = self.causes[:_MOST_CAUSES]
        if more := len(self.causes) - len(causes):
            causes.append(f"and {more} more, which `curate plan` lists")
        where = f" in {', '.join(self.snapshots)}" if self.snapshots else ""
        return "\n".join([f"Out of date{where}, because of:", *(f"  {cause}" for cause in causes), REMEDY])


def unfocused(planner: Planner) -> Planner:
    """A run that is limited to some snapshots plans with less than `curate plan` does, which is what the UI shows."""
    graph = planner.graph
    return Planner(Graph(graph.recipe_file, graph.store, graph.listings)) if graph.focus else planner


def outdated(planner: Planner, current: Version | None, unread: Container[Node] = ()) -> dict[str, Outdated]:
    """By asset, with reasons told against the current version. The planner has not seen the files of `unread`."""
    causes: dict[Node, dict[str, None]] = {}
    for step in planner.plan(planner.targets(), current.addresses if current else {}):
        if step.status == "up to date":
            continue
        node = step.node
        inherited = {cause: None for parent in planner.parents(node) for cause in causes.get(parent, ())}
        if node in unread:
            causes[node] = {f"{node}: its files are new or have changed": None}
        elif step.status == "may run" or (step.reasons == (_NEW,) and inherited):
            causes[node] = inherited
        else:
            name = str(node) if step.reasons == (_NEW,) else node.asset
            causes[node] = dict.fromkeys(f"{name}: {reason}" for reason in step.reasons) | inherited
    by_asset: dict[str, list[Node]] = {}
    for node in causes:
        by_asset.setdefault(node.asset, []).append(node)
    return {key: _merged(nodes, causes) for key, nodes in by_asset.items()}


def _merged(nodes: list[Node], causes: Mapping[Node, Iterable[str]]) -> Outdated:
    snapshots = [node.snapshot for node in nodes if node.snapshot is not None]
    return Outdated(snapshots, list(dict.fromkeys(cause for node in nodes for cause in causes[node])))
