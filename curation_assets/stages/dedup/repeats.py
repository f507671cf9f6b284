"""Cutting out what many documents hold. Lines and passages differ only in what is counted and how it is cut."""

from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray

from curation_assets.engine.artifact import Output
from curation_assets.engine.job import Job
from curation_assets.engine.lsh import DROPPABLE, PARTS
from curation_assets.engine.measuring import edited
from curation_assets.engine.parts import Part
from curation_assets.engine.selection import Batch
from curation_assets.engine.shuffle import (
    Shuffled,
    by_key,
    groups,
    in_one_task_if_small,
    is_repeated,
    parts_beside,
    shuffle,
)
from curation_assets.resources import locations
from curation_assets.resources.locations import Location
from curation_assets.resources.records import read_sealed, seal
from curation_assets.resources.store import Store
from curation_assets.stages.dedup.scope import Against, NumberedBatch, number_documents
from curation_assets.text.edits import edit_column

Mask = NDArray[np.bool_]

_COUNTS = {"hash": pl.UInt64, "document": pl.Int64, "count": pl.UInt32}
_FREQUENT = {"part": pl.UInt32, "hash": pl.UInt64, "keeper": pl.Int64}


class Units(Protocol):
    def find(self, texts: pl.Series) -> pl.DataFrame:
        """Each unit in order, with its `hash` (null if it is never cut), document's `row`, `start` and `end`."""

    def cuts(self, texts: pl.Series, units: pl.DataFrame, unwanted: Mask) -> pl.DataFrame:
        """The `row`, `start` and `end` of what goes, in order and disjoint."""


@dataclass(frozen=True)
class Repeats:
    units: Units
    max_count: int
    keep_first: bool
    text: str
    """The version of the text that the cuts make."""
    signal: str
    within_documents: bool = False


def cut_repeats(job: Job, documents: list[Batch], against: Against, repeats: Repeats) -> Output:
    build = partial(_cut_repeats, documents, against, repeats)
    return in_one_task_if_small(job, len(documents) + 2 * len(against), build)


def _cut_repeats(documents: list[Batch], against: Against, repeats: Repeats, job: Job) -> Output:
    parts = number_documents(job, against, documents)
    # Lines are hashed by Polars, so a build that is resumed under another version of it must start again.
    step, saved = f"polars-{pl.__version__}", job.shared / f"units-{pl.__version__}"
    counts = shuffle(job, f"{step}-counts", partial(_count, saved, repeats.units), parts, _COUNTS)
    frequent = shuffle(job, f"{step}-frequent", partial(_frequent, repeats), counts.partitions(), _FREQUENT)
    counts.delete()
    cut = partial(_cut, job.store, saved, repeats)
    edits = parts_beside(job, f"{step}-cuts", cut, parts, frequent)
    return Output(edits, stats=edits.total())


def _texts(part: NumberedBatch) -> pl.DataFrame:
    return by_key(part.read("text").select("document", "key", "text"))


def _count(saved: Location, units: Units, part: NumberedBatch) -> pl.DataFrame:
    """For each distinct unit of a part, the first `document` that holds it, and the `count` of those that do."""
    documents = _texts(part)
    found = units.find(documents["text"])
    # Lines are small enough to be saved for the cutting. Windows of words are quicker to find again.
    if part.droppable and found.estimated_size() < documents.estimated_size():
        locations.write(saved / str(part.index), seal(found.write_ipc(None).getvalue()))
    found = by_key(found.select("hash", "row").drop_nulls())
    hashes, rows = found["hash"].to_numpy(), found["row"].to_numpy()
    starts, sizes = groups(hashes)
    # Only a unit that recurs in this part can recur within one document. Each occurrence of such a unit is packed
    # into one number as (unit, row), so that sorting and dropping equal numbers leaves the rows that hold it.
    recurring = np.repeat(np.flatnonzero(sizes > 1), sizes[sizes > 1]) << 32 | rows[np.repeat(sizes > 1, sizes)]
    recurring.sort()
    holders = recurring[groups(recurring)[0]]
    firsts, counts = groups(holders >> 32)
    first_rows = rows[starts].astype(np.int64)
    first_rows[sizes > 1], sizes[sizes > 1] = holders[firsts] & 0xFFFFFFFF, counts
    ids = documents["document"].to_numpy()
    return pl.DataFrame({"hash": hashes[starts], "document": ids[first_rows], "count": sizes.astype(np.uint32)})


def _frequent(repeats: Repeats, partition: Shuffled) -> pl.DataFrame:
    """For each droppable part that holds a frequent unit: its `hash`, and the `keeper` in which it stays, if any."""
    records = partition.read()
    records = by_key(records.filter(is_repeated(records["hash"]) | (records["count"] > repeats.max_count)))
    hashes, ids, counts = (column.to_numpy() for column in records)
    starts, sizes = groups(hashes)
    keepers = np.minimum.reduceat(ids, starts) if repeats.keep_first else np.full(len(starts), -1)
    frequent = np.add.reduceat(counts, starts, dtype=np.int64) > repeats.max_count
    verdicts = pl.DataFrame({"part": ids % PARTS, "hash": hashes, "keeper": np.repeat(keepers, sizes)})
    return verdicts.filter(np.repeat(frequent, sizes) & (ids >= DROPPABLE))


def _cut(
    store: Store, saved: Location, repeats: Repeats, part: NumberedBatch, frequent: pl.DataFrame
) -> dict[str, Part]:
    if not part.droppable:
        return {}
    if frequent.is_empty() and not repeats.within_documents:
        documents = part.batch.read([]).with_columns(text=pl.lit(None, pl.String))
        cuts = pl.DataFrame(schema=dict.fromkeys(["row", "start", "end"], pl.UInt32))
    else:
        documents, found = _texts(part), read_sealed(saved / str(part.index))
        units = pl.read_ipc(found) if found else repeats.units.find(documents["text"])
        keepers = units.select("hash").join(frequent, "hash", how="left", maintain_order="left")["keeper"]
        unwanted = (keepers != documents["document"].gather(units["row"])).fill_null(False).to_numpy()
        if repeats.within_documents:
            again = pl.col("hash").is_not_null() & ~pl.struct("row", "hash").is_first_distinct()
            unwanted = unwanted | units.select(again).to_series().to_numpy()
        cuts = repeats.units.cuts(documents["text"], units, unwanted)
    rows, starts, ends = (column.to_numpy().astype(np.int64) for column in cuts)
    removed = np.bincount(rows, ends - starts, len(documents))
    share = pl.Series(repeats.signal, removed / documents["text"].str.len_bytes().fill_null(0).clip(1).to_numpy())
    edits = edited(repeats.text, documents["text"], edit_column(len(documents), rows, starts, ends))
    table = documents.select("key").hstack(edits).with_columns(share.cast(pl.Float32))
    counts = {"edited": int((removed > 0).sum()), "bytes_cut": int(removed.sum())}
    return {part.name: Part.of(store, table, counts)}
