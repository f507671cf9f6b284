"""The framing of WARC and ARC files.

It is our own because the libraries for it end silently at a truncation and put no bound on a record.
"""

import io
import re
from collections.abc import Iterator
from typing import NamedTuple

from curation_assets.io.compression import BUFFER_BYTES
from curation_assets.io.readers.lines import MAX_BLANK_LINES
from curation_assets.io.records import MAX_RECORD_BYTES, BadRecord, DamagedFile

MAX_HEADER_BYTES = 2**18

_WARC_START = re.compile(rb"WARC/\d\.\d+\s*\Z")
# Version 2 has five more fields before the length. Old crawlers left spaces in addresses and types.
_ARC_START = re.compile(rb"(\w+:[^\n]{0,8192}?) [\w.:-]+ (\d{12,17}) (\S*)(?: [^\n]{0,1024})? (\d{1,18})\s*\Z")

Headers = dict[str, list[str]]


class Entry(NamedTuple):
    record: int
    headers: dict[str, str]
    """WARC's named fields, in lower case. An ARC record is described in the same terms."""
    block: bytes
    """Only its beginning, if it is over the limit."""

    @property
    def size(self) -> int:
        return int(self.headers["content-length"])


def parse_headers(block: bytes) -> Headers:
    """The `Name: value` lines that WARC and HTTP share, folded ones too."""
    headers: Headers = {}
    values: list[str] = []
    for line in block.decode(errors="replace").split("\n"):
        if line.startswith((" ", "\t")) and values:
            values[-1] = f"{values[-1]} {line.strip()}".strip()
        elif ":" in line:
            name, _, value = line.partition(":")
            values = headers.setdefault(name.strip().lower(), [])
            values.append(value.strip())
    return headers


def read_entries(stream: io.BufferedReader) -> Iterator[Entry | BadRecord]:
    line = _next_line(stream)
    is_arc = line.startswith(b"filedesc:")
    start = _ARC_START if is_arc else _WARC_START
    if line and not start.match(line):
        raise DamagedFile("it does not begin as a WARC or ARC file does")
    number = 0
    while line:
        number += 1
        headers = _arc_headers(line) if is_arc else _warc_headers(stream, number)
        length = headers.get("content-length", "")
        is_sound = re.fullmatch("[0-9]{1,18}", length) is not None
        block = _block(stream, int(length), number) if is_sound else b""
        try:
            line = _next_line(stream)
        except DamagedFile:
            if is_sound:
                yield Entry(number, headers, block)
            raise
        if line and not start.match(line) and line.endswith(b"\n"):
            is_sound = False
            line = _find_start(stream, start)
        if is_sound:
            yield Entry(number, headers, block)
        else:
            detail = "its length is missing or wrong"
            yield BadRecord(number, "malformed", detail, headers.get("warc-record-id"), headers.get("warc-target-uri"))
        if line and not start.match(line):
            raise DamagedFile(f"it is truncated or corrupt after record {number}")


def _next_line(stream: io.BufferedReader) -> bytes:
    for _ in range(MAX_BLANK_LINES):
        if not (line := stream.readline(MAX_HEADER_BYTES)).isspace():
            return line
    raise DamagedFile(f"it has more than the limit of {MAX_BLANK_LINES:,} blank lines in a row")


def _find_start(stream: io.BufferedReader, start: re.Pattern[bytes]) -> bytes:
    for _ in range(MAX_BLANK_LINES):
        if not (line := stream.readline(MAX_HEADER_BYTES)) or start.match(line):
            return line
    raise DamagedFile(f"it has {MAX_BLANK_LINES:,} lines in a row that belong to no record")


def _warc_headers(stream: io.BufferedReader, number: int) -> dict[str, str]:
    block = bytearray()
    while (line := stream.readline(MAX_HEADER_BYTES)) not in (b"\r\n", b"\n"):
        block += line
        if len(block) >= MAX_HEADER_BYTES:
            raise DamagedFile(f"the header of record {number} is over the limit of {MAX_HEADER_BYTES >> 10} KiB")
        if not line:
            raise DamagedFile(f"it is truncated in the header of record {number}")
    return {name: values[0] for name, values in parse_headers(bytes(block)).items()}


def _arc_headers(line: bytes) -> dict[str, str]:
    match = _ARC_START.match(line)
    assert match
    url, date, media_type, length = (group.decode(errors="replace") for group in match.groups())
    return {
        "warc-type": "warcinfo" if url.startswith("filedesc:") else "response",
        "warc-target-uri": url,
        "warc-date": f"{date[:8]}T{date[8:14]}Z",
        "content-type": media_type,
        "content-length": length,
    }


def _block(stream: io.BufferedReader, length: int, number: int) -> bytes:
    block = stream.read(length if length <= MAX_RECORD_BYTES else MAX_HEADER_BYTES)
    missing = length - len(block)
    while missing and (piece := stream.read(min(missing, BUFFER_BYTES))):
        missing -= len(piece)
    if missing:
        raise DamagedFile(f"it is truncated: record {number} lacks {missing:,} of its {length:,} bytes")
    return block
