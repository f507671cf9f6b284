"""All that Dagster shows of a recipe, as plain data, so that the last good one outlives a broken edit."""

import re
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from curation_assets.engine.checks import declared_checks
from curation_assets.engine.graph import Graph
from curation_assets.orchestration.listings import list_sources
from curation_assets.recipe.loading import RecipeFile
from curation_assets.recipe.operating import Automation, Operating
from curation_assets.resources.errors import CurateError
from curation_assets.resources.hashing import digest
from curation_assets.resources.store import Store
from curation_assets.stages.read.settings import Reading
from curation_assets.stages.read.snapshots import ONLY_SNAPSHOT

_LAST_GOOD = "dagster/outline"
# These have the sources' files among their own arguments, while a code version must follow from the recipe alone.
_ADDRESSED_BY_INPUTS = {"takedowns"}


@dataclass(frozen=True)
class AssetOutline:
    description: str
    group: str
    parents: list[str]
    """Without those that another implies: nearly all assets read `documents`, which would hide the flow."""
    source: str | None
    """The source by whose snapshots it is partitioned."""
    settings: dict[str, Any]
    checks: dict[str, str]
    code_version: str
    """It covers the parents' too, since Dagster's own staleness reaches only one hop."""


@dataclass(frozen=True)
class Outline:
    assets: dict[str, AssetOutline] = field(default_factory=dict)
    automation: Automation = field(default_factory=Automation)

    @classmethod
    def of(cls, graph: Graph) -> "Outline":
        assets: dict[str, AssetOutline] = {}
        ancestors: dict[str, set[str]] = {}
        for key, asset in graph.assets.items():
            ancestors[key] = {above for parent in asset.parents for above in (parent, *ancestors[parent])}
        groups = _groups(graph)
        for key, asset in graph.assets.items():
            source, settings = asset.partitioned_by, asset.settings(None)
            if source and key == graph.flows[source].layout.documents:
                reading = graph.flows[source].settings(Reading)
                settings = {"path": reading.path, "snapshots": list(reading.snapshots)} | settings
            own = asset.version if key in _ADDRESSED_BY_INPUTS else asset.identity
            version = digest(own, settings, [assets[parent].code_version for parent in asset.parents])[:16]
            parents = [one for one in asset.parents if not any(one in ancestors[other] for other in asset.parents)]
            checks = declared_checks(graph, key)
            assets[key] = AssetOutline(asset.description, groups[key], parents, source, settings, checks, version)
        return cls(assets, graph.settings(Operating).automation)

    @classmethod
    def read(cls, recipe: Path) -> "Outline":
        """Of the recipe as it is now, without reading any source's files."""
        recipe_file = RecipeFile.read(recipe)
        store = Store.open(recipe_file.store)
        names = {
            source: list(listing) or [ONLY_SNAPSHOT] for source, listing in list_sources(recipe_file, store).items()
        }
        outline = cls.of(Graph(recipe_file, store, {source: {n: [] for n in its} for source, its in names.items()}))
        record = {"assets": {k: asdict(a) for k, a in outline.assets.items()}, "automation": dict(outline.automation)}
        if store.record(_LAST_GOOD) != record:
            store.put_record(_LAST_GOOD, record)
        return outline

    @classmethod
    def last_good(cls, recipe: Path, store: Path) -> "Outline":
        """`store` is where to look if the recipe is too broken to say."""
        try:
            return cls.read(recipe)
        except (CurateError, OSError):
            with suppress(CurateError):
                store = RecipeFile.read(recipe).store
        if (record := Store(store).record(_LAST_GOOD)) is None:
            return cls()
        assets = {key: AssetOutline(**asset) for key, asset in record["assets"].items()}
        return cls(assets, Automation(**record["automation"]))

    def path(self, key: str) -> list[str]:
        """An asset's key in Dagster."""
        return [*filter(None, [self.automation.prefix]), *key.split("/")]

    def name(self, text: str) -> str:
        """For a step, job, group or sensor. Dagster allows fewer characters than a recipe, and two must not merge."""
        plain = "__".join(self.path(text))
        safe = re.sub(r"\W", "_", plain, flags=re.ASCII)
        return safe if safe == plain and "__" not in text else f"{safe}_{digest(text)[:4]}"

    def partitions(self, source: str) -> str:
        return self.name(f"{source}/snapshots")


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
