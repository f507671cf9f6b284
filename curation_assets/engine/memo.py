"""The memo: each document is measured once, and a run adds one segment for the documents that are new."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl

from curation_assets.engine.selection import Batch
from curation_assets.resources.store import Table
from curation_assets.text.hashes import text_hashes

INPUTS = "_inputs"
"""The column with the hash of all that a document's values were measured from. No signal can have this name."""

_MIXER = np.uint64(0x9E3779B97F4A7C15)


class Recalled(NamedTuple):
    rows: pl.DataFrame
    """`key`, INPUTS and the values, for every document asked about, in order of key."""
    segments: dict[str, Table]
    """The tables that hold them. They belong in the part's `tables`, where a later run finds them."""
    measured: int


def input_hashes(batch: Batch) -> pl.DataFrame:
    """`key` and INPUTS for the batch's documents. A text is not read, since its hash is stored."""
    inputs = batch.read([batch.selection.stand_in(name) for name in batch.selection.columns])
    # Polars' own row hashes change from one release to the next, which would empty every memo.
    mixed = np.zeros(len(inputs), np.uint64)
    for column in inputs.get_columns()[1:]:
        if column.dtype != pl.UInt64 or column.has_nulls():
            column = column.bin.encode("hex") if column.dtype == pl.Binary else column
            column = text_hashes(column.to_frame("v").to_struct().struct.json_encode())
        mixed = (mixed ^ mixed >> np.uint64(29)) * _MIXER + column.to_numpy()
    return pl.DataFrame({"key": inputs.get_column("key"), INPUTS: mixed})


def memoised(
    batch: Batch,
    wanted: pl.DataFrame,
    compute: Callable[[pl.Series], pl.DataFrame],
    name: str = "rows",
    large_column: str | None = None,
) -> Recalled:
    """Values for `wanted`, from `input_hashes`. `compute(keys)` gives a row for each that `batch.earlier` lacks.

    `name` keeps several memos of one asset apart. A `large_column` is stored once, uncompressed, and the rows hold
    only the checksum of the table that has each value.
    """
    store, found, missing = batch.store, [], wanted
    segments: dict[str, Table] = {}
    known = {label: table for part in batch.earlier for label, table in part.tables.items()}
    for label, table in known.items():
        if label.startswith(f"{name}:") and not missing.is_empty():
            rows, missing = _recall(store.read(table), missing)
            if not rows.is_empty():
                held = (
                    [f"{large_column}:{checksum}" for checksum in rows[large_column].unique()] if large_column else []
                )
                segments |= {label: table} | {each: known[each] for each in held}
                found.append(rows)
    if not missing.is_empty() or not found:
        rows = missing.hstack(compute(missing["key"]))
        if large_column:
            large = store.put(rows.select("key", large_column), compress=False)
            segments[f"{large_column}:{large.checksum}"] = large
            rows = rows.with_columns(pl.lit(large.checksum).alias(large_column))
        segment = store.put(rows)
        segments[f"{name}:{segment.checksum}"] = segment
        found.append(rows)
    return Recalled(pl.concat(found).sort("key") if len(found) > 1 else found[0], segments, len(missing))


def _recall(segment: pl.DataFrame, wanted: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The segment's rows that are wanted, and what is then still wanted. Both are in order of key."""
    if segment.is_empty():
        return segment, wanted
    keys, inputs = segment.get_column("key").to_numpy(), segment.get_column(INPUTS).to_numpy()
    wanted_keys, wanted_inputs = wanted.get_column("key").to_numpy(), wanted.get_column(INPUTS).to_numpy()
    places = np.minimum(np.searchsorted(keys, wanted_keys), len(keys) - 1)
    is_held = (keys[places] == wanted_keys) & (inputs[places] == wanted_inputs)
    return segment[places[is_held]], wanted[np.flatnonzero(~is_held)]
