"""The shuffle's files. A run holds sorted rows as Arrow record batches, called chunks, which can be fetched apart.

Its index is kept outside the file, and has a row for each chunk: its file, place, checksum and range of keys.
"""

from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
import xxhash
from numpy.typing import NDArray

from curation_assets.resources import locations
from curation_assets.resources.errors import DamagedError
from curation_assets.resources.locations import Location

Chunks = NDArray[np.void]
Keys = NDArray[Any]
"""Numbers, or for a key of several columns a structured array, which NumPy orders column by column."""

_Columns = tuple[tuple[str, Any], ...]
_FLAT = pl.CompatLevel.oldest()  # In this layout a slice holds only its own bytes.


def write_run(folder: Location, step: str, rows: pl.DataFrame, by: int, chunk_bytes: int) -> Chunks:
    """Write rows that are sorted by their first `by` columns, and return the index."""
    import pyarrow as pa

    (batch,) = rows.to_arrow(compat_level=_FLAT).combine_chunks().to_batches()
    count = min(batch.nbytes // chunk_bytes + 1, len(rows))
    edges, keys = np.arange(count + 1) * len(rows) // count, keys_of(rows, by)
    # The empty first slice takes the schema with it, so that each later one is a message of its own.
    slices = [batch[start:end] for start, end in pairwise([0, *edges.tolist()])]
    data = pa.allocate_buffer(batch.schema.serialize().size + sum(map(pa.ipc.get_record_batch_size, slices)))
    sink, ends = pa.FixedSizeBufferWriter(data), []
    writer = pa.ipc.new_stream(sink, batch.schema)
    for piece in slices:
        writer.write_batch(piece)
        ends.append(sink.tell())

    index = np.zeros(count, no_chunks(rows.schema, by).dtype)
    index["low"], index["high"], index["rows"] = keys[edges[:-1]], keys[edges[1:] - 1], np.diff(edges)
    index["offset"], index["size"] = ends[:-1], np.diff(ends)
    index["checksum"] = [xxhash.xxh3_64_intdigest(data[start:end]) for start, end in pairwise(ends)]
    # The file is named by its content, so a task that runs twice cannot spoil what the other attempt wrote.
    index["file"] = file = xxhash.xxh3_64_intdigest(step.encode() + index["checksum"].tobytes())
    locations.write(folder / run_name(file), memoryview(data[: ends[-1]]))
    return index


def read_chunks(folder: Location, chunks: Chunks, schema: pl.Schema) -> pl.DataFrame:
    """Chunks that are adjacent in one file, with one request."""
    import pyarrow as pa

    path, offset, data = folder / run_name(int(chunks["file"][0])), int(chunks["offset"][0]), memoryview(b"")
    with suppress(FileNotFoundError):
        data = memoryview(locations.read(path, offset, int(chunks["size"].sum())))
    flat, batches = empty_table(schema).to_arrow(compat_level=_FLAT).schema, []
    for start, size, checksum in chunks[["offset", "size", "checksum"]].tolist():
        chunk = data[start - offset : start - offset + size]
        if xxhash.xxh3_64_intdigest(chunk) != checksum:
            raise DamagedError(path)
        batches.append(pa.ipc.read_record_batch(pa.py_buffer(chunk), flat))
    return pl.DataFrame(pa.Table.from_batches(batches))


def adjacent(chunks: Chunks) -> list[Chunks]:
    """The chunks, in stretches that `read_chunks` can read."""
    files, offsets, sizes = (chunks[name] for name in ("file", "offset", "size"))
    apart = (files[1:] != files[:-1]) | (offsets[1:] != offsets[:-1] + sizes[:-1])
    return np.split(chunks, np.flatnonzero(apart) + 1) if len(chunks) else []


def run_name(file: int) -> str:
    return f"{file:016x}.run"


def keys_of(rows: pl.DataFrame, by: int) -> Keys:
    return rows.to_series().to_numpy() if by == 1 else rows[:, :by].to_numpy(structured=True)


def no_chunks(schema: Mapping[str, Any], by: int) -> Chunks:
    return _no_chunks(tuple(schema.items())[:by])


def empty_table(schema: Mapping[str, Any]) -> pl.DataFrame:
    return _empty_table(tuple(schema.items())).clone()


@cache  # Making these two anew each time would be much of a small snapshot's work.
def _empty_table(columns: _Columns) -> pl.DataFrame:
    return pl.Schema(columns).to_frame()


@cache
def _no_chunks(key_columns: _Columns) -> Chunks:
    key = keys_of(_empty_table(key_columns), len(key_columns)).dtype
    sizes = [("offset", "i8"), ("size", "i8"), ("rows", "i4")]
    return np.empty(0, [("run", "i4"), ("file", "u8"), *sizes, ("checksum", "u8"), ("low", key), ("high", key)])
