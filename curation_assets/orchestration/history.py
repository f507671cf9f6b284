"""What Dagster shows of an asset and its checks, read from its history."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import dagster as dg

Tags = Mapping[str, str]


@dataclass(frozen=True)
class History:
    instance: dg.DagsterInstance

    def materialised(self, key: dg.AssetKey, partitioned: bool = False) -> dict[str | None, Tags]:
        """The tags of each partition's latest materialisation. One that a run has planned since then has none."""
        if not partitioned:
            latest = self._latest([key]).get(key)
            event = latest.asset_materialization if latest else None
            if latest is None or event is None:
                return {}
            planned = self.instance.get_latest_planned_materialization_info(key)
            return {None: {} if planned and planned.storage_id > latest.storage_id else event.tags or {}}
        ids = self.instance.get_latest_storage_id_by_partition(key, dg.DagsterEventType.ASSET_MATERIALIZATION)
        if not ids:
            return {}
        plans = self.instance.get_latest_storage_id_by_partition(key, dg.DagsterEventType.ASSET_MATERIALIZATION_PLANNED)
        wanted = dg.AssetRecordsFilter(key, storage_ids=list(ids.values()))
        events = (
            record.asset_materialization for record in self.instance.fetch_materializations(wanted, len(ids)).records
        )
        return {
            name: {} if plans.get(name, 0) > ids[name] else event.tags or {}
            for event in events
            if event and (name := event.partition)
        }

    def unshown(self, results: Iterable[dg.AssetCheckEvaluation]) -> list[dg.AssetCheckEvaluation]:
        """The results that the UI does not show yet. It hides one that is older than the latest materialisation."""
        wanted = {result.asset_check_key: result for result in results}
        if not wanted:
            return []
        latest = self._latest({key.asset_key for key in wanted})
        for key, record in self.instance.event_log_storage.get_latest_asset_check_execution_by_key(
            list(wanted)
        ).items():
            old = record.event.asset_check_evaluation if record.event else None
            made = latest.get(key.asset_key)
            visible = made is None or made.run_id == record.run_id or made.timestamp < record.create_timestamp
            if (
                key in wanted
                and old
                and visible
                and (old.passed, old.description) == (wanted[key].passed, wanted[key].description)
            ):
                del wanted[key]
        return list(wanted.values())

    def _latest(self, keys: Iterable[dg.AssetKey]) -> dict[dg.AssetKey, dg.EventLogRecord]:
        entries = (record.asset_entry for record in self.instance.get_asset_records(list(keys)))
        return {entry.asset_key: found for entry in entries if (found := entry.last_materialization_record)}
