"""Gathering documents into the parts of the `documents` asset."""

from datetime import datetime
from functools import cache
from typing import Any, NamedTuple

import polars as pl

from curation_assets.engine.artifact import Part, Stats
from curation_assets.engine.deciding import document_part
from curation_assets.resources.hashing import digest
from curation_assets.resources.store import Store
from curation_assets.takedowns.erasure import Erasure

PART_BYTES = 16 * 2**20
_ROW_BYTES = 100
# Rows become columns this many at a time, while they are in the cache and before the garbage collector walks them.
_BATCH_ROWS = 500
POLICIES = "site_policies"
FILES = "files"

_DATE = pl.Datetime("us", "UTC")
EXTRA_COLUMNS: dict[str, Any] = {
    "read_error": pl.String,
    "captured": _DATE,
    "robots": pl.List(pl.String),
    "tdm_reservation": pl.String,
    "licence_links": pl.List(pl.String),
    "page_types": pl.List(pl.String),
}
_SCHEMA = {
    "key": pl.Int64,
    "record": pl.Int64,
    **dict.fromkeys(["file", "id", "url", "text", "fields", "stage", "reason"], pl.String),
    **EXTRA_COLUMNS,
}
_POLICY_SCHEMA: dict[str, Any] = {**dict.fromkeys(["file", "host", "kind", "body"], pl.String), "captured": _DATE}


class Stored(NamedTuple):
    """One row of `documents`."""

    key: int
    record: int
    file: str
    id: str
    url: str | None = None
    text: bytes | None = None
    fields: bytes | None = None
    stage: str | None = None
    reason: str | None = None
    read_error: str | None = None
    captured: datetime | None = None
    robots: list[str] | None = None
    tdm_reservation: str | None = None
    licence_links: list[str] | None = None
    page_types: list[str] | None = None
    """It is empty for a page that declares no type, and null for a document that is no page."""


def part_prefix(source: str, snapshot: str, label: str) -> str:
    """What the names of a task's parts begin with."""
    return digest(source, snapshot, label)[:20]


class PartWriter:
    """Stores a part whenever one is full, so a task's memory does not grow with its file."""

    def __init__(self, store: Store, source: str, snapshot: str, label: str, erasure: Erasure) -> None:
        self._store, self._source, self._snapshot, self._erasure = store, source, snapshot, erasure
        self._name = part_prefix(source, snapshot, label)
        self._parts: dict[str, Part] = {}
        self._rows: list[Stored] = []
        self._batches: list[Any] = []
        self._policies: list[tuple[Any, ...]] = []
        self._size = 0

    def add(self, row: Stored) -> None:
        size = len(row.text or b"")
        self._make_room(size + len(row.fields or b"") + len(row.url or "") + _ROW_BYTES * (size < _ROW_BYTES))
        self._rows.append(row)
        if len(self._rows) == _BATCH_ROWS:
            self._batches.append(_batch(self._rows))
            self._rows = []

    def add_policy(self, file: str, host: str, kind: str, body: str, captured: datetime | None) -> None:
        self._make_room(len(body) + _ROW_BYTES)
        self._policies.append((file, host, kind, body, captured))

    def finish(self, counts: Stats) -> dict[str, Part]:
        """The last part carries the task's counts."""
        self._flush(counts)
        return self._parts

    def _make_room(self, size: int) -> None:
        if self._size and self._size + size > PART_BYTES:
            self._flush({})
        self._size += size

    def _flush(self, counts: Stats) -> None:
        import pyarrow as pa

        # Each form of the rows is let go before the next is made, since one text may be 64 MiB.
        self._batches.append(_batch(self._rows))
        self._rows = []
        table = pl.DataFrame(pa.Table.from_batches(self._batches))
        table = table.with_columns(source=pl.lit(self._source), snapshot=pl.lit(self._snapshot))
        beside = {POLICIES: pl.DataFrame(self._policies, _POLICY_SCHEMA, orient="row")} if self._policies else {}
        is_huge = self._size > PART_BYTES
        self._batches, self._policies, self._size = [], [], 0
        self._parts[f"{self._name}-{len(self._parts)}"] = store_part(self._store, table, counts, beside, self._erasure)
        if is_huge:  # Arrow would keep this memory, which later stages cannot use, since they allocate through Polars.
            del table
            pa.default_memory_pool().release_unused()


def store_part(
    store: Store, table: pl.DataFrame, counts: Stats, beside: dict[str, pl.DataFrame], erasure: Erasure | None = None
) -> Part:
    """Every part of `documents` is stored through here."""
    return document_part(
        store, (erasure or Erasure.of(store)).withhold(table.select("source", "snapshot", *_SCHEMA)), counts, **beside
    )


def read_part(store: Store, part: Part) -> tuple[pl.DataFrame, dict[str, pl.DataFrame]]:
    """What `store_part` was given: the documents, and the tables beside them."""
    tables = {name: store.read(table) for name, table in part.tables.items() if name != FILES}
    return tables.pop("rows").with_columns(tables.pop("text")["text"]).select(*_SCHEMA), tables


@cache
def _arrow_schema() -> Any:
    return pl.Schema(_SCHEMA).to_frame().to_arrow(compat_level=pl.CompatLevel.oldest()).schema


def _batch(rows: list[Stored]) -> Any:
    import pyarrow as pa

    columns = zip(*rows, strict=True) if rows else [()] * len(_SCHEMA)
    arrays = [
        pa.nulls(len(rows), field.type) if column == (None,) * len(rows) else pa.array(column, field.type)
        for field, column in zip(_arrow_schema(), columns, strict=True)
    ]
    return pa.RecordBatch.from_arrays(arrays, schema=_arrow_schema())
