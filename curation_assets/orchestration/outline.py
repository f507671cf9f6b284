"""All that Dagster shows of a recipe, as plain data, so that the last good one outlives a broken edit."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from curation_assets.engine.checks import declared_checks, invariants
from curation_assets.engine.graph import Graph
from curation_assets.engine.pipeline import Pipeline
from curation_assets.orchestration.inputs import Listings, StampsNote, list_sources
from curation_assets.recipe.operating import Automation, Operating
from curation_assets.resources.errors import CurateError
from curation_assets.resources.hashing import digest
from curation_assets.resources.locations import Location
from curation_assets.resources.store import Store
from curation_assets.stages.read.settings import Reading
from curation_assets.stages.read.snapshots import ONLY_SNAPSHOT

# Three assets that no stage declares.
RECIPE, INPUT_FILES, CORPUS_VERSION = "recipe", "input_files", "corpus_version"
IS_VALID, MATCHES_RECIPE = "is_valid", "matches_recipe"
UPDATE, RECIPE_SENSOR = "update_corpus", "recipe_sensor"

# These have the sources' files among their own arguments, while a code version must follow from the recipe alone.
_ADDRESSED_BY_INPUTS = {"takedowns"}
_MATCHES_RECIPE = {MATCHES_RECIPE: "`curate plan` calls it up to date, in every snapshot."}


@dataclass(frozen=True)
class AssetOutline:
    description: str
    group: str
    kind: str
    parents: list[str]
    """Without those that another implies: nearly all assets read `documents`, which would hide the flow."""
    source: str | None
    """The source by whose snapshots it is partitioned."""
    settings: dict[str, Any]
    checks: dict[str, str]
    invariants: list[str]
    """The checks that stop what follows the asset."""
    stages: list[str]
    """For a decider, the stages in whose name it drops documents."""
    code_version: str
    """It covers the parents' too, since Dagster's own staleness reaches only one hop."""


@dataclass(frozen=True)
class Outline:
    assets: dict[str, AssetOutline] = field(default_factory=dict)
    """Parents come before their children, and `corpus_version` is last."""
    automation: Automation = field(default_factory=Automation)

    @classmethod
    def of(cls, graph: Graph) -> "Outline":
        assets: dict[str, AssetOutline] = {}
        ancestors: dict[str, set[str]] = {}
        groups = _groups(graph)
        for key, asset in graph.assets.items():
            ancestors[key] = {above for parent in asset.parents for above in (parent, *ancestors[parent])}
            source, settings = asset.partitioned_by, asset.settings(None)
            if source and key == graph.flows[source].layout.documents:
                reading = graph.flows[source].settings(Reading)
                settings = {"path": reading.path, "snapshots": list(reading.snapshots)} | settings
            own = asset.version if key in _ADDRESSED_BY_INPUTS else asset.identity
            version = digest(own, settings, [assets[parent].code_version for parent in asset.parents])[:16]
            parents = [one for one in asset.parents if not any(one in ancestors[other] for other in asset.parents)]
            # Dagster overlooks a parent's new or removed partition. By this edge it sees that the inputs changed.
            if not source and any(assets[above].source for above in ancestors[key]):
                parents.append(INPUT_FILES)
            rules = graph.flows[source].layout.deciders.get(key, []) if source else []
            assets[key] = AssetOutline(
                description=asset.description,
                group=groups[key],
                kind=_kind(graph, key),
                parents=parents,
                source=source,
                settings=settings,
                checks=declared_checks(graph, key) | _MATCHES_RECIPE,
                invariants=sorted(invariants(graph, key)),
                stages=list(dict.fromkeys(rule.stage for rule in rules)),
                code_version=version,
            )
        leaves = [key for key in assets if not any(key in above for above in ancestors.values())]
        return cls(assets | {CORPUS_VERSION: _corpus_version(assets, leaves)}, graph.settings(Operating).automation)

    @classmethod
    def read(cls, pipeline: Pipeline, listings: Listings) -> "Outline":
        """Without reading any source's files."""
        recipe_file, store = pipeline.recipe_file, pipeline.store
        names = {source: list(its) or [ONLY_SNAPSHOT] for source, its in listings.items()}
        outline = cls.of(Graph(recipe_file, store, {source: {n: [] for n in its} for source, its in names.items()}))
        record = {"assets": {k: asdict(a) for k, a in outline.assets.items()}, "automation": dict(outline.automation)}
        if store.local.record(name := _last_good(recipe_file.path)) != record:
            store.local.put_record(name, record)
        return outline

    @classmethod
    def last_good(cls, recipe: Path, store: Location) -> "Outline":
        """`store` is where to look if the recipe is too broken to say."""
        try:
            pipeline = Pipeline(recipe)
            return cls.read(pipeline, list_sources(pipeline.recipe_file, pipeline.store))
        except (CurateError, OSError):
            with suppress(CurateError):
                store = Pipeline(recipe).recipe_file.store
        if (record := Store(store).local.record(_last_good(recipe))) is None:
            return cls()
        try:
            assets = {key: AssetOutline(**asset) for key, asset in record["assets"].items()}
            return cls(assets, Automation(**record["automation"]))
        except (TypeError, ValueError):  # Another version of curate wrote it.
            return cls()

    def path(self, key: str) -> list[str]:
        """An asset's key in Dagster."""
        path = key.split("/")
        if key in self._clashing:
            path[-1] += f"_{digest(key)[:4]}"
        return [*filter(None, [self.automation.prefix]), *path]

    @cached_property
    def _clashing(self) -> set[str]:
        """Within a step, Dagster takes `a-b` for `a_b`."""
        plain = {key: re.sub("[-.]", "_", key) for key in self.assets}
        counts = Counter(plain.values())
        return {key for key, name in plain.items() if counts[name] > 1 and name != key}

    def name(self, text: str) -> str:
        """For a step, job, group or sensor. Dagster allows fewer characters than a recipe, and two must not merge."""
        plain = "__".join(self.path(text))
        safe = re.sub(r"\W", "_", plain, flags=re.ASCII)
        return safe if safe == plain and "__" not in text else f"{safe}_{digest(text)[:4]}"

    def partitions(self, source: str) -> str:
        return self.name(f"{source}/snapshots")

    def built_inputs(self, store: Store) -> StampsNote:
        """The files from which the current version was made."""
        return StampsNote(store, self.name("built"))

    def hashed_inputs(self, store: Store) -> StampsNote:
        """The files that the last run on this machine listed, and so has hashed."""
        return StampsNote(store.local, self.name("hashed"))


def _last_good(recipe: Path) -> str:
    return f"dagster/outlines/{digest(recipe.name)}"


def _corpus_version(assets: dict[str, AssetOutline], leaves: list[str]) -> AssetOutline:
    return AssetOutline(
        description="The version that `curate sql` and `curate export` read. Materialising it updates every asset.",
        group="corpus",
        kind="version",
        parents=[*leaves, INPUT_FILES],
        source=None,
        settings={},
        checks={MATCHES_RECIPE: "The current version is the one that the recipe and its inputs give."},
        invariants=[],
        stages=[],
        code_version=digest([assets[key].code_version for key in leaves])[:16],
    )


def _kind(graph: Graph, key: str) -> str:
    """The label under its node in the graph."""
    for flow in graph.flows.values():
        if key in flow.layout.deciders:
            return "reader" if key == flow.layout.documents else "decider"
        if key in flow.layout.columns.values():
            return "measurer"
    return ""


def _groups(graph: Graph) -> dict[str, str]:
    """By source. What only one source uses, such as its classifier, is in that source's group."""
    groups: dict[str, str] = {}
    for key in reversed(graph.assets):
        source, slash, _ = key.partition("/")
        users = {group for child, group in groups.items() if key in graph.assets[child].parents} - {"corpus"}
        if slash and source in graph.flows:
            users = {source}
        groups[key] = "corpus" if not users else "shared" if len(users) > 1 else users.pop()
    return groups
