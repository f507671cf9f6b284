"""Where the store holds taken-down documents, and entering new takedowns in it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

import polars as pl

from curation_assets.engine.artifact import Part
from curation_assets.engine.keys import source_offset
from curation_assets.engine.layout import Layout
from curation_assets.engine.maintenance import stored_parts
from curation_assets.engine.selection import Batch, Selection
from curation_assets.engine.versions import Version, Versions
from curation_assets.resources.errors import CurateError, DamagedError
from curation_assets.resources.store import Store
from curation_assets.resources.workers import Workers
from curation_assets.takedowns import takedown_list
from curation_assets.takedowns.sketches import sketch
from curation_assets.takedowns.takedown_list import MATCHED, NAMES, Takedown, distinct, matches, named

ASSET = "takedowns"
ADDED = "added"
"""The sketches made as each takedown was entered, which are as much part of it as its value."""

HELD = pl.Schema(
    {
        "key": pl.Int64(),
        **dict.fromkeys([*NAMES, "takedown", "match"], pl.String()),
        "extracted_hash": pl.UInt64(),
        "extracted_bytes": pl.UInt32(),
    }
)


def every_document(layout: Layout) -> Selection:
    """Dropped ones too: a taken-down copy still condemns the one that survived in its place."""
    link = ["duplicate_of", "duplicate_kind"] if "duplicate_of" in layout.columns else []
    return layout.select(*NAMES, "extracted_text", *link, dropped=True)


def _each(workers: Workers, function: Callable[[Any], pl.DataFrame], tasks: Sequence[Any]) -> list[pl.DataFrame]:
    results = dict(workers.map(function, tasks))
    return [results[index] for index in range(len(tasks))]


def sketches_of_named(workers: Workers, batches: Sequence[Batch], takedowns: Sequence[Takedown]) -> pl.DataFrame:
    """Of the documents that the takedowns name, and of those that dedup kept as their duplicates."""
    takedowns = [takedown for takedown in takedowns if takedown.kind != "text"]
    if not takedowns or not batches:
        return distinct([])
    wanted = pl.concat(_each(workers, partial(_named_keys, takedowns), batches)).unique()
    return distinct(_each(workers, partial(_sketch_part, wanted), batches) if len(wanted) else [])


def _named_keys(takedowns: Sequence[Takedown], batch: Batch) -> pl.DataFrame:
    documents = batch.read([name for name in batch.selection.columns if name != "extracted_text"])
    found = named(documents, takedowns)
    own = documents[found["row"]].with_columns(found["takedown"])
    keys = [own.select("takedown", "key")]
    if "duplicate_of" in own:  # A duplicate by repository or by a field need not share any text.
        copies = own.filter(pl.col("duplicate_kind").is_in(["exact", "near"]))
        keys.append(copies.select("takedown", key="duplicate_of"))
    return pl.concat(keys).drop_nulls()


def _sketch_part(wanted: pl.DataFrame, batch: Batch) -> pl.DataFrame:
    wanted = wanted.join(batch.read([]), "key")
    if wanted.is_empty():
        return distinct([])
    texts = wanted.join(batch.read(["extracted_text"], wanted["key"]), "key")
    return sketch(texts["takedown"], texts["extracted_text"])


def sketches_of_texts(takedowns: Sequence[Takedown]) -> pl.DataFrame:
    texts = {str(takedown): takedown.text for takedown in takedowns if takedown.text}
    return sketch(pl.Series(list(texts)), pl.Series(list(texts.values()), dtype=pl.String), passage=True)


def sketches_in_store(store: Store, workers: Workers, takedowns: Sequence[Takedown]) -> pl.DataFrame:
    """Of the texts given, and of the documents named in all that was ever read."""
    # A key means something only within its version, so the links to duplicates are followed version by version.
    corpora = [_batches(version, every_document) for version in Versions(store).all()]
    different = {tuple(batch.digest for batch in batches): batches for batches in corpora}
    found = [sketches_of_named(workers, batches, takedowns) for batches in different.values()]
    recorded = {_checksum(batch) for batches in corpora for batch in batches}
    unfinished = [batch for name, batch in _read_parts(store).items() if name not in recorded]
    alone = _each(workers, partial(_sketch_alone, takedowns), unfinished)
    return distinct([sketches_of_texts(takedowns), *found, *alone])


def _sketch_alone(takedowns: Sequence[Takedown], batch: Batch) -> pl.DataFrame:
    return _sketch_part(_named_keys(takedowns, batch), batch)


def _batches(version: Version, select: Callable[[Layout], Selection]) -> list[Batch]:
    return [batch for layout in version.layouts.values() for batch in version.batches(select(layout))]


def _read_parts(store: Store) -> dict[str, Batch]:
    """Every stored part of any `documents`, also those of runs that never finished."""
    parts = (part for part in stored_parts(store) if "text" in part.tables)
    layout = Layout("", columns=dict.fromkeys(HELD, "/documents"))
    selection = layout.select(*MATCHED, "extracted_bytes", dropped=True)
    whole = (part for part in parts if all(store.path(table).exists() for table in part.tables.values()))
    batches = (Batch.of_documents(store, selection, part) for part in whole)
    return {_checksum(batch): batch for batch in batches}


def _part(batch: Batch) -> Part:
    return batch.results[batch.selection.documents]


def _checksum(batch: Batch) -> str:
    return _part(batch).tables["text"].checksum + _part(batch).tables["rows"].checksum


def enter(store: Store, workers: Workers, takedowns: Iterable[Takedown], note: str = "") -> list[Takedown]:
    """Add to the store's list, under its lock. Returns those that were new."""
    known = takedown_list.stored(store)
    now = datetime.now(UTC).isoformat(timespec="seconds")
    new = [replace(takedown, added=now, note=note) for takedown in sorted(set(takedowns) - set(known))]
    if new:
        takedown_list.add_sketches(store, ADDED, sketches_in_store(store, workers, new))
        takedown_list.save(store, [*known, *new])
    return new


class Holdings:
    """The taken-down documents of every version. Each stored part is scanned once."""

    def __init__(self, store: Store, workers: Workers, takedowns: Sequence[Takedown]) -> None:
        self.versions = Versions(store).all()
        remembered = takedown_list.read_sketches(takedown_list.sketch_files(store).values(), takedowns)
        self.sketches = distinct([remembered, sketches_in_store(store, workers, takedowns)])
        batches = _read_parts(store)
        for batch in (batch for version in self.versions for batch in _batches(version, Layout.select)):
            if _checksum(batch) not in batches:
                raise DamagedError(store.path(_part(batch).tables["text"]))
        found = _each(workers, partial(_held, takedowns, self.sketches), list(batches.values()))
        if any(map(len, found)):
            parents = _with_origin(pl.concat(found)).select("origin", "takedown", parent="id")
            rewritings = _each(workers, partial(_rewritings, parents), list(batches.values()))
            found = [pl.concat(both).unique("key", keep="last") for both in zip(found, rewritings, strict=True)]
        self.scanned = {store.path(table) for batch in batches.values() for table in _part(batch).tables.values()}
        self._found = dict(zip(batches, found, strict=True))

    def stored(self) -> pl.DataFrame:
        """All that the store has read, whether a corpus kept it or not."""
        return pl.concat([HELD.to_frame(), *self._found.values()]).unique().sort("source", "id", "key")

    def in_part(self, batch: Batch) -> pl.DataFrame:
        return self._found[_checksum(batch)]

    def in_corpus(self, version: Version) -> pl.DataFrame:
        batches = _batches(version, Layout.select)
        kept = (self.in_part(batch).join(batch.read(), "key") for batch in batches if len(self.in_part(batch)))
        return pl.concat([HELD.to_frame(), *kept])


def refuse_if_held(version: Version, workers: Workers) -> None:
    """For commands that pass a corpus on. Only takedowns that are newer than the version cost a scan."""
    applied = {row for artifact in version.artifacts(ASSET) for row in artifact.table("listed").iter_rows()}
    later = [each for each in takedown_list.stored(version.store) if (each.kind, each.value) not in applied]
    if later and len(held := Holdings(version.store, workers, later).in_corpus(version)):
        raise CurateError(
            f"version {version.id} holds {len(held):,} documents that have since been taken down "
            f"({held['takedown'][0]}): `curate run` builds a version without them"
        )


def _held(takedowns: Sequence[Takedown], sketches: pl.DataFrame, batch: Batch) -> pl.DataFrame:
    documents = batch.read()
    return documents.hstack(matches(documents, takedowns, sketches)).drop_nulls("takedown").select(*HELD)


def _with_origin(documents: pl.DataFrame) -> pl.DataFrame:
    offsets = {source: source_offset(source) for source in documents["source"].unique()}
    return documents.with_columns(
        origin=pl.col("key") - pl.col("source").replace_strict(offsets, return_dtype=pl.Int64)
    )


def _rewritings(parents: pl.DataFrame, batch: Batch) -> pl.DataFrame:
    """A rewriting has its parent's key, shifted to its own source, and the id `SOURCE:PARENT`."""
    documents = _with_origin(batch.read([*NAMES, "extracted_hash", "extracted_bytes"])).join(parents, "origin")
    own = documents.filter(pl.col("id") == pl.col("source") + ":" + pl.col("parent"))
    return own.with_columns(match=pl.lit("rewriting")).select(*HELD)
