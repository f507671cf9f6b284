"""Parquet, whole or one share of it."""

import io
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from curation_assets.io.compression import BOMB, FREE_BYTES, MAX_RATIO
from curation_assets.io.records import BadRecord, DamagedFile, Row, not_utf8

_BATCH_BYTES = 4 * 2**20
# Columns of a row group up to this size are each read whole, so the file is read from front to back.
_COLUMN_BYTES = 32 * 2**20
# A reader that starts inside a row group decodes all that comes before, so a group is cut into few slices.
_MAX_SLICES = 4


def read_parquet(stream: io.BufferedReader, share: int = 0, shares: int = 1) -> Iterator[Row | BadRecord]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    allowance = max(FREE_BYTES, MAX_RATIO * stream.seek(0, io.SEEK_END))
    try:
        file = pq.ParquetFile(stream, buffer_size=_COLUMN_BYTES, pre_buffer=False, page_checksum_verification=True)
        for group, first, wanted in _slices(file.metadata, share, shares):
            yield from _read_group(file, group, first, wanted, allowance)
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        # Arrow's complaints about data carry no errno.
        if isinstance(error, MemoryError) or getattr(error, "errno", None):
            raise
        raise DamagedFile(f"it is truncated, or is not valid Parquet ({str(error).strip()})") from None


def _slices(metadata: Any, share: int, shares: int) -> Iterator[tuple[int, int, range]]:
    """The row groups of a share: each one's index, its first record number, and the record numbers to read."""
    first = 1
    for group in range(metadata.num_row_groups):
        rows = metadata.row_group(group).num_rows
        slices = max(1, min(_MAX_SLICES, rows, rows * shares // max(1, metadata.num_rows)))
        bounds = [first + rows * cut // slices for cut in range(slices + 1)]
        middles = [(start + stop) // 2 - 1 for start, stop in pairwise(bounds)]
        own = [cut for cut, middle in enumerate(middles) if middle * shares // max(1, metadata.num_rows) == share]
        if own and rows:
            yield group, first, range(bounds[own[0]], bounds[own[-1] + 1])
        first += rows


def _read_group(file: Any, group: int, number: int, wanted: range, allowance: int) -> Iterator[Row | BadRecord]:
    metadata = file.metadata.row_group(group)
    size = max(1, metadata.total_byte_size)
    if size > allowance:
        raise DamagedFile(BOMB)
    # A dictionary stores a long value once, so any one row may be as large as its whole group.
    rows = min(max(1, _BATCH_BYTES * metadata.num_rows // size), max(16, FREE_BYTES // size), 1024)
    for batch in file.iter_batches(rows, row_groups=[group], use_threads=False):
        if (allowance := allowance - batch.nbytes) < 0:
            raise DamagedFile(BOMB)
        skipped = max(0, wanted.start - number)
        if skipped < len(batch):
            yield from _rows(_in_microseconds(batch).slice(skipped, wanted.stop - number - skipped), number + skipped)
        number += len(batch)
        if number >= wanted.stop:
            return


def _in_microseconds(batch: Any) -> Any:
    """Python's times hold no nanoseconds."""
    import pyarrow as pa

    for index, field in enumerate(batch.schema):
        if pa.types.is_timestamp(field.type) and field.type.unit == "ns":
            batch = batch.set_column(index, field.name, batch[index].cast(pa.timestamp("us", field.type.tz), False))
    return batch


def _rows(batch: Any, first: int) -> Iterator[Row | BadRecord]:
    try:
        yield from map(Row, range(first, first + len(batch)), batch.to_pylist())
    except (ValueError, OverflowError) as error:
        if len(batch) > 1:
            for row in range(len(batch)):
                yield from _rows(batch.slice(row, 1), first + row)
        else:
            yield not_utf8(first) if isinstance(error, UnicodeError) else BadRecord(first, "malformed", str(error))
