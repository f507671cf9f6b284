"""Arrow files and streams: Feather, and the folders that `save_to_disk` writes."""

import io
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

from curation_assets.io.readers.batches import arrow_damage, batch_rows
from curation_assets.io.readers.reader import READERS, Input, Reader, seekable
from curation_assets.io.records import BadRecord, DamagedFile, Row

_SLICE_ROWS = 1024
MAX_BATCH_BYTES = 2**30


def read_arrow(file: Input) -> Iterator[Row | BadRecord]:
    first = 1
    with arrow_damage("Arrow"):
        for batch in _batches(file.stream):
            batch.validate(full=True)  # Arrow trusts a file's offsets, and wrong ones would crash the process.
            for start in range(0, len(batch), _SLICE_ROWS):
                yield from batch_rows(batch.slice(start, _SLICE_ROWS), first + start)
            first += len(batch)


def _batches(stream: io.BufferedReader) -> Iterator[Any]:
    import pyarrow as pa

    options = pa.ipc.IpcReadOptions(use_threads=False)
    with ExitStack() as stack:
        try:
            if stream.peek().startswith(b"ARROW1"):
                table = pa.ipc.open_file(_Bounded(stack.enter_context(seekable(stream))), options=options)
                yield from map(table.get_batch, range(table.num_record_batches))
            else:
                yield from pa.ipc.open_stream(_Bounded(stream), options=options)
        except pa.ArrowMemoryError:
            raise DamagedFile("it has a batch that unpacks to more than the memory holds") from None


class _Bounded:
    """Arrow asks for a batch in one read, of whatever size the file claims."""

    def __init__(self, stream: io.BufferedReader) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def read(self, size: int) -> bytes:
        if size > MAX_BATCH_BYTES:
            raise DamagedFile(f"it is not valid Arrow, or has a batch over the limit of {MAX_BATCH_BYTES >> 30} GiB")
        return self._stream.read(size)


_MAGIC = rb"ARROW1\0\0|\xff{4}..\0\0\x10\0\0\0"
READERS.add("arrow", Reader.of_table(read_arrow, "arrow", "arrows", "feather", "ipc", magic=_MAGIC))
