"""What Dagster has on record of an asset, and whether the recipe still agrees."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import dagster as dg
from dagster._core.definitions.data_version import CODE_VERSION_TAG, DATA_VERSION_TAG

from curation_assets.engine.artifact import Check
from curation_assets.engine.planner import changes
from curation_assets.orchestration.outline import AssetOutline, Outline

MATCHES_RECIPE = "matches_recipe"


class Recorded(NamedTuple):
    code_version: str | None
    digest: str | None
    settings: Any


def recorded(instance: dg.DagsterInstance, outline: Outline, key: str) -> dict[str | None, Recorded]:
    """The latest materialisation of each snapshot that has a partition."""
    asset_key, ids = dg.AssetKey(outline.path(key)), None
    if source := outline.assets[key].source:
        latest = instance.get_latest_storage_id_by_partition(asset_key, dg.DagsterEventType.ASSET_MATERIALIZATION)
        ids = [latest[name] for name in instance.get_dynamic_partitions(outline.partitions(source)) if name in latest]
        if not ids:
            return {}
    records = instance.fetch_materializations(dg.AssetRecordsFilter(asset_key, storage_ids=ids), len(ids or [0]))
    found = {}
    for event in filter(None, (record.asset_materialization for record in records.records)):
        tags, settings = event.tags or {}, event.metadata.get("settings")
        found[event.partition] = Recorded(
            tags.get(CODE_VERSION_TAG), tags.get(DATA_VERSION_TAG), settings.value if settings else {}
        )
    return found


def matches_recipe(asset: AssetOutline, history: Mapping[str | None, Recorded]) -> Check:
    """Dagster calls every partitioned asset fresh, so this check is what flags one after an edit."""
    stale = {name: old for name, old in history.items() if old.code_version != asset.code_version}
    if not stale:
        return Check(True, "nothing was built under another recipe")
    reasons = changes(next(iter(stale.values())).settings, asset.settings)
    names = sorted(filter(None, stale))
    where = "" if not names else f" in {', '.join(names)}" if len(names) <= 3 else f" in {len(names)} snapshots"
    return Check(False, f"out of date{where}: " + ("; ".join(reasons) or "its code or something upstream changed"))
