"""The events after which Dagster shows what the planner says. Runs and the recipe's sensor both report through this."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from typing import Any

import dagster as dg

from curation_assets.engine.artifact import Check
from curation_assets.engine.asset import Node
from curation_assets.engine.builder import Built
from curation_assets.engine.checks import node_checks
from curation_assets.engine.planner import Planner
from curation_assets.engine.versions import Version, Versions
from curation_assets.orchestration.history import History, Tags
from curation_assets.orchestration.inputs import Stamps, inputs_version
from curation_assets.orchestration.metadata import describe, describe_contents, describe_version, optional, verbatim
from curation_assets.orchestration.outline import CORPUS_VERSION, INPUT_FILES, IS_VALID, MATCHES_RECIPE, RECIPE, Outline
from curation_assets.orchestration.staleness import Outdated, outdated
from curation_assets.orchestration.token_rate import token_rate
from curation_assets.recipe.loading import RecipeFile
from curation_assets.resources.hashing import digest

DATA_VERSION, CODE_VERSION = "dagster/data_version", "dagster/code_version"
INPUT_VERSION, INPUT_EVENT = "dagster/input_data_version/", "dagster/input_event_pointer/"
SHARDS = "shards"
_PASSED_LISTED = 10
_LATEST_SNAPSHOTS = 3


class Reporter:
    def __init__(
        self,
        instance: dg.DagsterInstance,
        outline: Outline,
        planner: Planner,
        versions: Versions,
        stamps: Stamps,
        results: Mapping[Node, Built] = {},
    ) -> None:
        """`results` are those of the run at work, if there is one."""
        self.history, self.outline, self.planner, self.results = History(instance), outline, planner, results
        self.stamps, self._inputs_version, self._versions = stamps, inputs_version(stamps), versions
        self.version: Version | None = None
        """The current version, once `find_version` has seen that it is the recipe's."""
        self._current = versions.current()
        self._token_rates: dict[str, float | None] = {}
        self._shown: dict[str, dict[str | None, Tags]] = {}

    def key(self, name: str) -> dg.AssetKey:
        return dg.AssetKey(self.outline.path(name))

    def find_version(self) -> None:
        self._current = current = self._versions.current()
        planner = self.planner
        built = {
            node: found and found.manifest.address for node in planner.targets() for found in [planner.artifact(node)]
        }
        self.version = current if current and current.addresses == built else None
        if self.version:
            self.outline.built_inputs(planner.store).write(self.stamps)

    def news(self) -> Iterator[Node]:
        """The nodes that are up to date, and that Dagster shows otherwise: as missing, stale or failed."""
        nodes = [node for node in self.planner.targets() if self.planner.artifact(node)]
        return filter(self.is_news, nodes + [Node(CORPUS_VERSION)] * bool(self.version))

    def is_news(self, node: Node) -> bool:
        return not self._tags(node).items() <= self._shown_of(node.asset).get(node.snapshot, {}).items()

    def materialisation(
        self, node: Node, contents: bool = True, more: Mapping[str, Any] = {}
    ) -> dg.AssetMaterialization:
        self._shown_of(node.asset)[node.snapshot] = tags = self._tags(node)
        metadata = {**self.metadata(node, contents), **more}
        return dg.AssetMaterialization(self.key(node.asset), None, metadata, node.snapshot, tags)

    def metadata(self, node: Node, contents: bool = True) -> dict[str, Any]:
        shown = describe_version(self.version) if self.version and node.asset in (SHARDS, CORPUS_VERSION) else {}
        if node.asset == CORPUS_VERSION:
            return shown
        asset, artifact, built = self.outline.assets[node.asset], self.planner.built(*node), self.results.get(node)
        built = built if built and built.artifact == artifact else Built(artifact, computed=False)
        if asset.source and asset.kind in ("reader", "decider") and self._token_rates.get(asset.source) is None:
            with optional(shown, "tokens"):
                self._token_rates[asset.source] = token_rate(self.planner, node, self._current)
        shown |= describe(self.planner, node, built, self._token_rates.get(asset.source or ""))
        if contents:
            shown |= {"settings": dg.MetadataValue.json(asset.settings), **describe_contents(self.planner, node)}
        return shown

    def materialisations(self, nodes: Iterable[Node]) -> Iterator[dg.AssetMaterialization]:
        nodes = list(nodes)
        lasts = latest_snapshots(nodes)
        return (self.materialisation(node, contents=node in lasts) for node in nodes)

    def input_files(self) -> list[dg.AssetMaterialization]:
        """A new data version of this asset is what makes whole-corpus assets stale when a snapshot comes or goes."""
        key, tags = self.key(INPUT_FILES), {DATA_VERSION: self._inputs_version}
        if self.history.materialised(key).get(None) == tags:
            return []
        snapshots = {f"snapshots of {source}": len(its) for source, its in self.stamps.items()}
        return [dg.AssetMaterialization(key, metadata=snapshots, tags=tags)]

    def checks(self, unread: Container[Node] = ()) -> list[dg.AssetCheckEvaluation]:
        """Of every asset that has ever been materialised."""
        stale = outdated(self.planner, self._current, unread)
        if self.version is None:
            causes = [cause for asset in stale.values() for cause in asset.causes]
            stale[CORPUS_VERSION] = Outdated([], list(dict.fromkeys(causes)) or ["another version is current"])
        keys = [key for key in self.outline.assets if self._shown_of(key) or key not in stale]
        return [result for key in keys for result in self.checks_of(key, stale.get(key))]

    def checks_of(self, key: str, stale: Outdated | None = None) -> list[dg.AssetCheckEvaluation]:
        """Each over all built snapshots at once, since Dagster shows only a check's latest result."""
        nodes = [] if key == CORPUS_VERSION else filter(self.planner.artifact, self.planner.graph.nodes(key))
        found = {node.snapshot: node_checks(self.planner, node) for node in nodes}
        results = [
            evaluation(self.outline, key, name, _summed((at, its[name]) for at, its in found.items() if name in its))
            for name in self.outline.assets[key].checks
            if found and name != MATCHES_RECIPE
        ]
        matches = Check(stale is None, str(stale or "Up to date."))
        snapshots = {"snapshots": dg.MetadataValue.json(stale.snapshots)} if stale and stale.snapshots else {}
        return [*results, evaluation(self.outline, key, MATCHES_RECIPE, matches, snapshots)]

    def _shown_of(self, key: str) -> dict[str | None, Tags]:
        if key not in self._shown:
            self._shown[key] = self.history.materialised(self.key(key), bool(self.outline.assets[key].source))
        return self._shown[key]

    def _tags(self, node: Node) -> dict[str, str]:
        """Versions and provenance, from which Dagster tells what is stale."""
        asset, version = self.outline.assets[node.asset], self.version
        if node.asset == CORPUS_VERSION:
            assert version is not None
            own, parents = version.id, [parent for parent in version.addresses if parent.asset in asset.parents]
        else:
            own, parents = self.planner.built(*node).digest, self.planner.parents(node)
        tags = {DATA_VERSION: own, CODE_VERSION: asset.code_version}
        if version and node.asset == SHARDS:
            tags["curate/version"] = version.id
        for key in asset.parents:
            read = [self.planner.built(*parent).digest for parent in parents if parent.asset == key]
            read, name = read or [self._inputs_version], self.key(key).to_user_string()
            tags |= {INPUT_VERSION + name: read[0] if len(read) == 1 else digest(read), INPUT_EVENT + name: "NULL"}
        return tags


def latest_snapshots(nodes: Sequence[Node]) -> set[Node]:
    """Each asset's last few. Reading samples from every one of many small snapshots would take longer than the run."""
    by_asset: dict[str, list[Node]] = {}
    for node in nodes:
        by_asset.setdefault(node.asset, []).append(node)
    return {node for its in by_asset.values() for node in its[-_LATEST_SNAPSHOTS:]}


def recipe_materialisation(outline: Outline, recipe_file: RecipeFile) -> dg.AssetMaterialization:
    """Each valid edit is one."""
    tags = {DATA_VERSION: digest(recipe_file.text)}
    return dg.AssetMaterialization(
        outline.path(RECIPE), None, {"file": dg.MetadataValue.path(recipe_file.path)}, tags=tags
    )


def evaluation(
    outline: Outline, key: str, name: str, check: Check, metadata: Mapping[str, Any] = {}
) -> dg.AssetCheckEvaluation:
    """Drift only warns, since the corpus is still what the recipe asks for."""
    blocking = key in outline.assets and name in outline.assets[key].invariants
    return dg.AssetCheckEvaluation(
        dg.AssetKey(outline.path(key)),
        name,
        check.passed,
        metadata=metadata,
        severity=dg.AssetCheckSeverity.ERROR if blocking or name == IS_VALID else dg.AssetCheckSeverity.WARN,
        description=verbatim(check.message),
        blocking=blocking,
    )


def _summed(results: Iterable[tuple[str | None, Check]]) -> Check:
    """It names every snapshot that fails; or, if none does, the last few."""
    lines = [(check.passed, f"{name}: {check.message}" if name else check.message) for name, check in results]
    if failed := [line for passed, line in lines if not passed]:
        return Check(False, "\n".join(failed))
    head = [f"All {len(lines)} snapshots pass. The last ones:"] if len(lines) > _PASSED_LISTED else []
    return Check(True, "\n".join(head + [line for _, line in lines[-_PASSED_LISTED:]]) or "There is nothing to check.")
