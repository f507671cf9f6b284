"""Finding single documents in a version, without reading the whole of it."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import polars as pl

from curation_assets.engine.selection import Batch
from curation_assets.engine.versions import Version
from curation_assets.resources.store import Table


@dataclass(frozen=True)
class Place:
    source: str
    snapshot: str
    part: str
    key: int

    def batch(self, version: Version, *columns: str) -> Batch:
        selection = version.layouts[self.source].select(*columns, dropped=True)
        [batch] = selection.batches(version.artifact, self.snapshot, [self.part])
        return batch


def locate(version: Version, condition: pl.Expr, limit: int | None = None) -> list[Place]:
    """The documents that meet a condition over `key`, `id`, `url`, `file` and `record`."""
    parts = [
        (source, snapshot, name, part.tables["rows"])
        for source, layout in version.layouts.items()
        for snapshot in layout.snapshots
        for name, part in version.artifact(layout.documents, snapshot).parts.items()
    ]

    def keys_in(table: Table) -> list[int]:
        rows = pl.scan_parquet(version.store.read_bytes(table))
        return rows.filter(condition).select("key").collect()["key"].to_list()

    with ThreadPoolExecutor(8) as threads:
        found = zip(parts, threads.map(keys_in, (part[3] for part in parts)), strict=True)
        return [Place(*part[:3], key) for part, keys in found for key in keys][:limit]


def locate_keys(version: Version, keys: Iterable[int]) -> list[Place]:
    return locate(version, pl.col("key").is_in(list(keys)))


def dropped_in(version: Version, batch: Batch) -> pl.DataFrame:
    """`key`, `stage` and `reason` for the dropped documents of a batch's part."""
    parts = (version.artifact(key, batch.snapshot).parts[batch.part] for key in version.layouts[batch.source].deciders)
    tables = (version.store.read(part.tables["rows"], ["key", "stage", "reason"]) for part in parts)
    return pl.concat((table.drop_nulls("stage") for table in tables), rechunk=True)


def verdicts(version: Version, batch: Batch) -> pl.DataFrame:
    """The same for every document of the part, with nulls for those that are kept."""
    first = version.store.read(batch.results[batch.selection.documents].tables["rows"], ["key"])
    dropped = dropped_in(version, batch)
    # The part's keys are in order, so a search does what a join would in twice the time.
    rows = pl.repeat(None, len(first), dtype=pl.UInt32, eager=True)
    rows.scatter(first["key"].search_sorted(dropped["key"]), pl.int_range(len(dropped), dtype=pl.UInt32, eager=True))
    return first.hstack(dropped.select(pl.col("stage", "reason").gather(rows)))
