"""Parquet, whole or one share of it."""

import io
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from curation_assets.io.compression import FREE_BYTES
from curation_assets.io.readers.batches import arrow_damage, batch_rows
from curation_assets.io.readers.reader import READERS, Allowance, Reader, seekable
from curation_assets.io.records import BadRecord, Row

_BATCH_BYTES = 4 * 2**20
# Columns of a row group up to this size are each read whole, so the file is read from front to back.
_COLUMN_BYTES = 32 * 2**20
# A reader that starts inside a row group decodes all that comes before, so a group is cut into few slices.
_MAX_SLICES = 4


def read_parquet(stream: io.BufferedReader, share: int = 0, shares: int = 1) -> Iterator[Row | BadRecord]:
    import pyarrow.parquet as pq

    with seekable(stream) as content, arrow_damage("Parquet"):
        size = content.seek(0, io.SEEK_END)
        file = pq.ParquetFile(content, buffer_size=_COLUMN_BYTES, pre_buffer=False, page_checksum_verification=True)
        for group, first, wanted in _slices(file.metadata, share, shares):
            yield from _read_group(file, group, first, wanted, Allowance(size))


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


def _read_group(file: Any, group: int, number: int, wanted: range, allowance: Allowance) -> Iterator[Row | BadRecord]:
    metadata = file.metadata.row_group(group)
    size = max(1, metadata.total_byte_size)
    allowance.check(size)
    # A dictionary stores a long value once, so any one row may be as large as its whole group.
    rows = min(max(1, _BATCH_BYTES * metadata.num_rows // size), max(16, FREE_BYTES // size), 1024)
    for batch in file.iter_batches(rows, row_groups=[group], use_threads=False):
        allowance.spend(batch.nbytes)
        skipped = max(0, wanted.start - number)
        if skipped < len(batch):
            yield from batch_rows(batch.slice(skipped, wanted.stop - number - skipped), number + skipped)
        number += len(batch)
        if number >= wanted.stop:
            return


READERS.add(
    "parquet", Reader.of_table(lambda file: read_parquet(file.stream), "parquet", "parq", "pq", magic=rb"PAR1\x15")
)
