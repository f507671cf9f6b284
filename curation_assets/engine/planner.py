"""The one planner: each node's address, whether the store has it, and if not, why."""

import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from typing import Any, Literal

from curation_assets.engine.artifact import Artifact
from curation_assets.engine.asset import Asset, Node, PerSnapshot, Unhashed, plain
from curation_assets.engine.graph import Graph, matches
from curation_assets.engine.selection import Selection
from curation_assets.resources.errors import RecipeError, nearest
from curation_assets.resources.hashing import digest


@dataclass(frozen=True)
class Planned:
    node: Node
    status: Literal["up to date", "will run", "may run"]
    """A node may run when only its parents are out of date: if they come out the same, it is reused."""
    reasons: tuple[str, ...] = ()


class Planner:
    """It needs no history: a node is up to date when the store has a manifest at its address."""

    def __init__(self, graph: Graph) -> None:
        self.graph, self.store = graph, graph.store
        self.parents = cache(self._parents)
        self._found: dict[Node, Artifact] = {}
        self._missing: set[Node] = set()
        self._damaged: set[str] | None = None
        self._guard = threading.RLock()  # Nodes are built side by side.

    def refresh(self) -> None:
        """Forget all that was found, since the store has changed."""
        with self._guard:
            self._found.clear()
            self._missing.clear()
            self._damaged = None

    def note_built(self, node: Node, artifact: Artifact) -> None:
        with self._guard:
            if artifact.manifest.address in self._marked():
                self.store.delete_record(f"damaged/{artifact.manifest.address}")
                self._marked().remove(artifact.manifest.address)
            self._found[node] = artifact
            self._missing.clear()

    def _marked(self) -> set[str]:
        if self._damaged is None:
            self._damaged = Artifact.damaged(self.store)
        return self._damaged

    def node(self, key: str, snapshot: str | None) -> Node:
        return Node(key, snapshot if self.graph.assets[key].partitioned_by else None)

    def snapshots(self, node: Node, reference: Asset | Selection) -> Sequence[str | None]:
        """The snapshots at which a node reads one of its references."""
        source = reference.partitioned_by if isinstance(reference, Asset) else reference.source
        if isinstance(reference, Selection) and reference.snapshots:
            return reference.snapshots
        if source is None:
            return [None]
        own = source == self.graph.assets[node.asset].partitioned_by
        aligned = isinstance(reference, Selection) and reference.aligned
        return [node.snapshot] if own or aligned else self.graph.flows[source].snapshots

    def _parents(self, node: Node) -> list[Node]:
        nodes = (
            self.node(key, snapshot)
            for reference in self.graph.assets[node.asset].references
            for snapshot in self.snapshots(node, reference)
            for key in ([reference.key] if isinstance(reference, Asset) else reference.assets)
        )
        return list(dict.fromkeys(nodes))

    def built(self, key: str, snapshot: str | None) -> Artifact:
        """A copy, so that its list of parts is let go with it, and not kept until the run ends."""
        artifact = self.artifact(self.node(key, snapshot))
        assert artifact is not None, f"{key} is not built"
        return Artifact(artifact.store, artifact.manifest, artifact.digest)

    def address(self, node: Node) -> str | None:
        """None while a parent is not built."""
        if not all(self.artifact(parent) for parent in self.parents(node)):
            return None
        asset = self.graph.assets[node.asset]
        inputs = [
            (snapshot, self._digest(reference, snapshot))
            for reference in asset.references
            for snapshot in self.snapshots(node, reference)
        ]
        return digest(asset.identity, node.snapshot, plain(asset.arguments, node.snapshot), inputs)

    def identity(self, node: Node) -> str:
        """The hash of its code, settings and models: of all but its selections and per-snapshot arguments."""
        asset = self.graph.assets[node.asset]
        models = (reference for reference in asset.references if isinstance(reference, Asset))
        return digest(
            asset.identity, [self._digest(model, at) for model in models for at in self.snapshots(node, model)]
        )

    def arguments(self, node: Node, without: str = "") -> dict[str, Any]:
        """As its build gets them."""
        asset, built = self.graph.assets[node.asset], cache(self.built)

        def argument(value: Asset | Selection | PerSnapshot | Unhashed) -> Any:
            if isinstance(value, Unhashed):
                return value.value
            if isinstance(value, PerSnapshot):
                return value.values[node.snapshot or ""]
            snapshots = self.snapshots(node, value)
            if isinstance(value, Selection):
                return [batch for snapshot in snapshots for batch in value.batches(parent, snapshot or "")]
            if value.partitioned_by in (None, asset.partitioned_by):
                return parent(value.key, node.snapshot)
            return {snapshot: parent(value.key, snapshot) for snapshot in snapshots}

        def parent(key: str, snapshot: str | None) -> Artifact:
            return built(*self.node(key, snapshot))

        return asset.resolved(argument, without)

    def _digest(self, reference: Asset | Selection, snapshot: str | None) -> str:
        if isinstance(reference, Asset):
            return self.built(reference.key, snapshot).digest
        return reference.digest(lambda key: self.built(key, snapshot).manifest)

    def artifact(self, node: Node) -> Artifact | None:
        with self._guard:
            if node not in self._found and node not in self._missing:
                address = self.address(node)
                found = Artifact.find(self.store, address) if address and address not in self._marked() else None
                if found and (found.manifest.folder is None or self.store.holds(found.manifest.folder)):
                    self._found[node] = found
                else:
                    self._missing.add(node)
            return self._found.get(node)

    def targets(self, assets: Iterable[str] = (), snapshots: Iterable[str] = ()) -> list[Node]:
        """The nodes that users name: by key, source, name in any source, or wildcard. By default, all."""
        keys, assets, snapshots = list(self.graph.assets), list(assets), list(snapshots)
        chosen: set[str] = set()
        for name in assets:
            named = [key for key in keys if key == name] or [
                key for key in keys if any(fnmatchcase(key, pattern) for pattern in (name, f"{name}/*", f"*/{name}"))
            ]
            if not named:
                raise RecipeError(f"no asset is called '{name}'; {nearest(name, keys)}")
            chosen.update(named)
        nodes = [node for key in keys if key in chosen or not assets for node in self.graph.nodes(key)]
        if not snapshots:
            return nodes
        known = sorted({node.snapshot for node in nodes if node.snapshot is not None})
        wanted = {snapshot for name in snapshots for snapshot in _matching(name, known)}
        return [node for node in nodes if node.snapshot in wanted or (assets and node.snapshot is None)]

    def with_ancestors(self, targets: Iterable[Node]) -> list[Node]:
        """In an order in which they can be built."""
        needed, pending = set(), list(targets)
        while pending:
            if (node := pending.pop()) not in needed:
                needed.add(node)
                pending += self.parents(node)
        return [node for key in self.graph.assets for node in self.graph.nodes(key) if node in needed]

    def plan(self, targets: Iterable[Node], before: Mapping[Node, str]) -> list[Planned]:
        """`before` has the addresses of an earlier version, against which changes are told."""
        return [self._planned(node, before.get(node)) for node in self.with_ancestors(targets)]

    def _planned(self, node: Node, address_before: str | None) -> Planned:
        if self.artifact(node):
            return Planned(node, "up to date")
        previous = Artifact.find(self.store, address_before) if address_before else None
        if previous is None:
            return Planned(node, "will run", ("not built yet",))
        asset, old = self.graph.assets[node.asset], previous.manifest
        reasons = changes(old.settings, asset.settings(node.snapshot)) + changes(old.libraries, asset.library_versions)
        waiting = list(dict.fromkeys(parent.asset for parent in self.parents(node) if not self.artifact(parent)))
        if waiting and not reasons:
            return Planned(node, "may run", (f"after {', '.join(waiting)}",))
        if not reasons:
            changed = [name for name, value in self.inputs(node).items() if old.inputs.get(name) != value]
            reasons = [f"{name} changed" for name in changed] or ["its code changed, or its files are gone"]
        return Planned(node, "will run", tuple(reasons))

    def inputs(self, node: Node) -> dict[str, str]:
        """A digest for each parent asset, over the snapshots read."""
        digests: dict[str, list[str]] = {}
        for parent in self.parents(node):
            digests.setdefault(parent.asset, []).append(self.built(*parent).digest)
        return {key: digest(values) for key, values in digests.items()}


def changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    names = (name for name in {**old, **new} if old.get(name) != new.get(name))
    return [f"{name}: {_shown(old.get(name))} -> {_shown(new.get(name))}" for name in names]


def _shown(value: Any) -> str:
    return "none" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _matching(name: str, snapshots: list[str]) -> list[str]:
    found = [name] if name in snapshots else [snapshot for snapshot in snapshots if matches(name, snapshot)]
    if not found:
        raise RecipeError(f"no snapshot matches '{name}'; {nearest(name, snapshots)}")
    return found
