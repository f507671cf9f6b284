"""Numbered lines of bounded length, from a whole stream or from a range of its bytes."""

import io
import sys
from codecs import BOM_UTF8
from collections.abc import Iterator

from curation_assets.io.compression import BUFFER_BYTES
from curation_assets.io.readers.reader import READERS, Input, Reader
from curation_assets.io.records import MAX_RECORD_BYTES, BadRecord, DamagedFile, Row, not_utf8, too_large

MAX_BLANK_LINES = 1_000_000


def read_lines(
    stream: io.BufferedReader, first: int = 1, size: int = sys.maxsize
) -> Iterator[tuple[int, bytes | None]]:
    """The lines that start in the next `size` bytes, but for blank ones. None stands for a line over the limit."""
    number = filled = first - 1
    while size > 0 and (line := stream.readline(MAX_RECORD_BYTES + 1)):
        number += 1
        size -= len(line)
        if len(line) > MAX_RECORD_BYTES:
            size -= 0 if line.endswith(b"\n") else skip_line(stream)
            yield number, None
        elif (line := line.removeprefix(BOM_UTF8)) and not line.isspace():
            filled = number
            yield number, line
        elif number - filled > MAX_BLANK_LINES:
            raise DamagedFile(f"it has more than the limit of {MAX_BLANK_LINES:,} blank lines in a row")


def skip_line(stream: io.BufferedReader) -> int:
    """Move past the next line end, and return the bytes passed."""
    size = 0
    while piece := stream.readline(BUFFER_BYTES):
        size += len(piece)
        if piece.endswith(b"\n"):
            break
    return size


def _rows(file: Input) -> Iterator[Row | BadRecord]:
    field = file.options.names.first_text or "text"
    for number, line in read_lines(file.stream):
        try:
            yield too_large(number) if line is None else Row(number, {field: line.decode().rstrip("\r\n")})
        except UnicodeDecodeError:
            yield not_utf8(number)


READERS.add("lines", Reader.of_table(_rows))
