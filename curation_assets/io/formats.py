"""Which reader a file gets."""

import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Literal

from curation_assets.io.compression import SUFFIXES
from curation_assets.io.fields import ABSENT, FieldNames, documents, lookup
from curation_assets.io.readers.delimited import read_delimited
from curation_assets.io.readers.json_array import read_json_array
from curation_assets.io.readers.jsonl import parse_row, read_jsonl
from curation_assets.io.readers.lines import read_lines
from curation_assets.io.readers.parquet import read_parquet
from curation_assets.io.readers.warc import read_warc
from curation_assets.io.readers.whole_files import read_page, read_text
from curation_assets.io.records import BadRecord, DamagedFile, OtherRecord, Record, Row, not_utf8, too_large

Format = Literal["warc", "jsonl", "json", "csv", "tsv", "parquet", "lines", "html", "text", "media"]

TABLE_FORMATS: tuple[Format, ...] = ("jsonl", "json", "csv", "tsv", "parquet", "lines")
RECORD_FORMATS: tuple[Format, ...] = ("warc", *TABLE_FORMATS)

_EXTENSIONS: dict[Format, str] = {
    "warc": "warc wet wat arc",
    "jsonl": "jsonl ndjson jsonlines ldjson",
    "json": "json",
    "csv": "csv",
    "tsv": "tsv tab",
    "parquet": "parquet parq pq",
    "html": "html htm xhtml",
    "media": "png jpg jpeg gif webp bmp ico tif tiff avif mp3 wav ogg flac mp4 webm mov avi woff woff2 ttf otf eot "
    "pyc so o a dll dylib exe class jar wasm",
}
_DELIMITERS = {"csv": ",", "tsv": "\t"}
_FORMATS = {extension: name for name, extensions in _EXTENSIONS.items() for extension in extensions.split()}


def format_of(name: str) -> Format | None:
    """What the extension says, if anything."""
    name = name.lower()
    if name.endswith(SUFFIXES):
        name = name.rpartition(".")[0]
    _, dot, extension = name.rpartition(".")
    return _FORMATS.get(extension) if dot else None


def sniff(stream: io.BufferedReader, text_field: str) -> Format:
    """The format of a file whose name does not say, such as `part-00000`."""
    head = stream.peek().removeprefix(b"\xef\xbb\xbf")
    if re.match(rb"WARC/\d\.\d+\r?\n|filedesc://", head):
        return "warc"
    if head.startswith(b"PAR1\x15"):
        return "parquet"
    line, is_whole, more = head.lstrip().partition(b"\n")
    if not line.startswith(b"{"):
        return "text"
    if not is_whole and f'"{text_field.partition(".")[0]}"'.encode() in line:
        return "jsonl"
    row = parse_row(1, line)
    is_table = isinstance(row, Row) and (more.startswith(b"{") or lookup(row.values, text_field) is not ABSENT)
    return "jsonl" if is_table else "text"


def read_file(stream: io.BufferedReader, format: Format, names: FieldNames) -> Iterable[Record]:
    match format:
        case "warc":
            return read_warc(stream)
        case "html":
            return [read_page(stream)]
        case "text":
            return [read_text(stream)]
        case "media":
            return [OtherRecord("media_file")]
        case "csv" | "tsv":
            return documents(read_delimited(stream, _DELIMITERS[format], names.text, verbatim=names.taken), names)
    return documents(read_rows(stream, format, names.text), names)


def read_rows(stream: io.BufferedReader, format: Format, wanted: str | None) -> Iterator[Row | BadRecord]:
    """`wanted` is a field that the rows should have."""
    match format:
        case "csv" | "tsv":
            return read_delimited(stream, _DELIMITERS[format], wanted)
        case "parquet":
            if not stream.seekable():
                raise DamagedFile("it is Parquet inside another compression: decompress it first")
            return read_parquet(stream)
        case "lines":
            return (_line_row(number, line, wanted or "text") for number, line in read_lines(stream))
        case "json" if not is_line_by_line(stream):
            return read_json_array(stream)
        case "jsonl" if re.match(rb"(?:\xef\xbb\xbf)?\s*\[\s*\{", stream.peek()):
            return read_json_array(stream)
    return read_jsonl(read_lines(stream))


def has_field(stream: io.BufferedReader, format: Format, name: str) -> bool:
    with suppress(DamagedFile):
        first = next((row for row in read_rows(stream, format, name) if isinstance(row, Row)), None)
        return first is not None and lookup(first.values, name) is not ABSENT
    return False


def is_line_by_line(stream: io.BufferedReader) -> bool:
    """C4, Dolma and Spark give JSON Lines the extension `.json`. Read as lines, a bad record costs only itself."""
    line, is_whole, more = stream.peek().removeprefix(b"\xef\xbb\xbf").lstrip().partition(b"\n")
    if not line.startswith(b"{"):
        return False
    return not is_whole or more.startswith(b"{") or isinstance(parse_row(1, line), Row)


def _line_row(number: int, line: bytes | None, field: str) -> Row | BadRecord:
    try:
        return too_large(number) if line is None else Row(number, {field: line.decode().rstrip("\r\n")})
    except UnicodeDecodeError:
        return not_utf8(number)
