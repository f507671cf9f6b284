"""Cutting out what many documents hold. Lines and passages differ only in what is counted and how it is cut."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray

from curation_assets.engine.artifact import Output, Part, total
from curation_assets.engine.job import Job
from curation_assets.engine.measuring import edited
from curation_assets.engine.selection import Batch
from curation_assets.stages.dedup.runs import Runs, Share, by_first_column, exchange, groups, is_repeated, read_arrow
from curation_assets.stages.dedup.scope import Block, number_documents
from curation_assets.text.edits import edit_column

Mask = NDArray[np.bool_]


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


def cut_repeats(job: Job, documents: list[Batch], against: list[list[Batch]], repeats: Repeats) -> Output:
    blocks, own = number_documents(job.workers, against, documents)
    counts = exchange(job, partial(_count, job.scratch, repeats.units), blocks)
    # A verdict goes to the index of a block, spread over the range of a hash.
    spread = (2**64 - 1) // max(1, len(blocks))
    verdicts = exchange(job, partial(_frequent, repeats, spread), counts.shares())
    counts.delete()
    parts = job.map(partial(_cut, job.scratch, repeats, verdicts, spread), own)
    named = {batch.part: part for batch, part in zip(documents, parts, strict=True)}
    return Output(named, stats=total(part.stats for part in parts))


def _saved_units(scratch: Path, block: Block) -> Path:
    return scratch / f"units-{block.index}"


def _count(scratch: Path, units: Units, block: Block) -> pl.DataFrame:
    """For each distinct unit of a part, the first `document` that holds it, and the `count` of those that do."""
    texts = block.read("text")["text"]
    found = units.find(texts)
    if found.estimated_size() < texts.estimated_size():  # Lines are worth their disk space; windows are not.
        found.write_ipc(_saved_units(scratch, block))
    found = by_first_column(found.select("hash", "row").drop_nulls())
    hashes, rows = found["hash"].to_numpy(), found["row"].to_numpy()
    starts, sizes = groups(hashes)
    # Only a unit that recurs in this part can recur within one document.
    recurring = np.repeat(np.flatnonzero(sizes > 1), sizes[sizes > 1]) << 32 | rows[np.repeat(sizes > 1, sizes)]
    recurring.sort()
    holders = recurring[groups(recurring)[0]]
    firsts, counts = groups(holders >> 32)
    first_rows = rows[starts].astype(np.int64)
    first_rows[sizes > 1], sizes[sizes > 1] = holders[firsts] & 0xFFFFFFFF, counts
    records = pl.DataFrame({"hash": hashes[starts], "document": block.numbers[first_rows], "count": sizes.astype("u4")})
    return records.with_columns(block=pl.lit(block.index, pl.UInt32))


def _frequent(repeats: Repeats, spread: int, share: Share) -> pl.DataFrame:
    """For each part that holds a frequent unit: its `hash`, and the `keeper` in which it stays, if any."""
    records = share.read()
    records = by_first_column(records.filter(is_repeated(records["hash"]) | (records["count"] > repeats.max_count)))
    hashes, documents, counts, blocks = (column.to_numpy() for column in records)
    starts, sizes = groups(hashes)
    keepers = np.minimum.reduceat(documents, starts) if repeats.keep_first else np.full(len(starts), -1)
    frequent = np.add.reduceat(counts, starts, dtype=np.int64) > repeats.max_count
    columns: dict[str, Any] = {"to": blocks.astype(np.uint64) * np.uint64(spread), "hash": hashes}
    return pl.DataFrame(columns | {"keeper": np.repeat(keepers, sizes)}).filter(np.repeat(frequent, sizes))


def _cut(scratch: Path, repeats: Repeats, verdicts: Runs, spread: int, block: Block) -> Part:
    frequent = Share(verdicts, block.index * spread, block.index * spread).read().drop("to")
    if frequent.is_empty() and not repeats.within_documents:
        documents = block.batch.read([]).with_columns(text=pl.lit(None, pl.String))
        cuts = pl.DataFrame(schema=dict.fromkeys(["row", "start", "end"], pl.UInt32))
    else:
        documents = block.read("text")
        saved = _saved_units(scratch, block)
        units = read_arrow(saved) if saved.exists() else repeats.units.find(documents["text"])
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
    return Part.of(block.batch.store, table, {"edited": int((removed > 0).sum()), "bytes_cut": int(removed.sum())})
