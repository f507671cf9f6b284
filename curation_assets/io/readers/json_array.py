"""A JSON array of records, or records one after another in any layout, read without holding the file."""

import io
import json
import re
from collections.abc import Iterator
from itertools import count

from curation_assets.io.compression import BUFFER_BYTES
from curation_assets.io.readers.jsonl import parse_row, read_jsonl
from curation_assets.io.readers.lines import read_lines
from curation_assets.io.readers.reader import READERS, Input, Reader
from curation_assets.io.records import MAX_RECORD_BYTES, BadRecord, DamagedFile, Row

_GAP = re.compile(r"[ \t\r\n,]*")
_DECODER = json.JSONDecoder(strict=False)


def read_json_array(stream: io.BufferedReader) -> Iterator[Row | BadRecord]:
    window = _Window(stream)
    in_array = False
    numbers = count(1)
    while mark := window.next_mark():
        if mark == ("]" if in_array else "["):
            in_array = not in_array
            window.position += 1
            continue
        number = next(numbers)
        source = window.take_value(number).encode(errors="surrogateescape")
        yield parse_row(number, b'{"text":%b}' % source if mark == '"' and in_array else source)
    if in_array:
        raise DamagedFile("it is truncated: the JSON array is not closed")


class _Window:
    def __init__(self, stream: io.BufferedReader) -> None:
        self._reader = io.TextIOWrapper(stream, "utf-8-sig", "surrogateescape")
        self._text = ""
        self.position = 0

    def _extend(self) -> bool:
        rest = self._text[self.position :]
        more = self._reader.read(max(BUFFER_BYTES, len(rest)))
        self._text, self.position = rest + more, 0
        return bool(more)

    def next_mark(self) -> str:
        """The first character of what comes next, or nothing at the end."""
        while True:
            gap = _GAP.match(self._text, self.position)
            self.position = gap.end() if gap else self.position
            if self.position < len(self._text) or not self._extend():
                return self._text[self.position : self.position + 1]

    def take_value(self, number: int) -> str:
        while True:
            try:
                _, end = _DECODER.raw_decode(self._text, self.position)
            except (ValueError, RecursionError) as error:
                if len(self._text) - self.position > MAX_RECORD_BYTES:
                    cause = f"is not valid JSON, or is larger than the limit of {MAX_RECORD_BYTES >> 20} MiB"
                elif self._extend():
                    continue
                else:
                    cause = f"is truncated, or is not valid UTF-8 JSON ({getattr(error, 'msg', 'nested too deeply')})"
                raise DamagedFile(f"record {number} {cause}") from None
            source, self.position = self._text[self.position : end], end
            return source


def is_line_by_line(stream: io.BufferedReader) -> bool:
    """C4, Dolma and Spark give JSON Lines the extension `.json`. Read as lines, a bad record costs only itself."""
    line, is_whole, more = stream.peek().removeprefix(b"\xef\xbb\xbf").lstrip().partition(b"\n")
    if not line.startswith(b"{"):
        return False
    return not is_whole or more.startswith(b"{") or isinstance(parse_row(1, line), Row)


def _json_rows(file: Input) -> Iterator[Row | BadRecord]:
    return read_jsonl(read_lines(file.stream)) if is_line_by_line(file.stream) else read_json_array(file.stream)


def _jsonl_rows(file: Input) -> Iterator[Row | BadRecord]:
    is_array = re.match(rb"(?:\xef\xbb\xbf)?\s*\[\s*\{", file.stream.peek())
    return read_json_array(file.stream) if is_array else read_jsonl(read_lines(file.stream))


# Each of the two is often saved under the other's extension.
READERS.add("json", Reader.of_table(_json_rows, "json"))
READERS.add("jsonl", Reader.of_table(_jsonl_rows, "jsonl", "ndjson", "jsonlines", "ldjson"))
