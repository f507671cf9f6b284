"""Which reader a file gets."""

import importlib
import io
import pkgutil
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, suppress
from functools import cache
from importlib.metadata import version

from curation_assets.io import readers
from curation_assets.io.compression import SUFFIXES
from curation_assets.io.fields import FieldNames, has_text
from curation_assets.io.other_formats import refuse_other_format
from curation_assets.io.readers.jsonl import parse_row
from curation_assets.io.readers.reader import READERS, Allowance, Input, Reader, ReadOptions
from curation_assets.io.readers.text import MAX_DATA_BYTES
from curation_assets.io.records import BadRecord, DamagedFile, Member, Record, Row
from curation_assets.resources.hashing import digest

TABLE_FORMATS = ("jsonl", "json", "csv", "tsv", "parquet", "arrow", "lines")
ARCHIVE_FORMATS = ("zip", "tar")
_MAYBE_TEXT = ("json", "csv", "tsv", "xml")

Opener = Callable[[], AbstractContextManager[io.BufferedReader]]


@cache
def load_readers() -> None:
    """Importing a reader's module registers it."""
    for module in pkgutil.iter_modules(readers.__path__, f"{readers.__name__}."):
        importlib.import_module(module.name)


def format_names() -> list[str]:
    load_readers()
    return READERS.names()


def reader_of(format: str) -> Reader:
    load_readers()
    return READERS[format]


def extension_of(name: str) -> str:
    """In lower case, and without that of a compression."""
    name = name.rpartition("/")[2].lower()
    if name.endswith(SUFFIXES):
        name = name.rpartition(".")[0]
    return name.rpartition(".")[2] if "." in name else ""


def format_of(name: str) -> str | None:
    """What the extension says, if anything."""
    return _by_extension(_entries(format_names())).get(extension_of(name))


def _entries(formats: Iterable[str]) -> tuple[tuple[str, Reader], ...]:
    """A key for caches, which stays right when a plug-in is edited and loaded again."""
    return tuple([(format, READERS[format]) for format in formats])


@cache
def _by_extension(entries: tuple[tuple[str, Reader], ...]) -> dict[str, str]:
    return {extension: format for format, reader in entries for extension in reader.extensions}


def holds_many(format: str | None) -> bool:
    return format is not None and reader_of(format).holds_many


def readers_digest(format: str | None) -> str:
    """Of the versions of all readers that may see a file of this format, and of their libraries."""
    load_readers()
    return _digest_of(_entries(format_names() if format in (None, "xml", *ARCHIVE_FORMATS) else [str(format)]))


@cache
def _digest_of(entries: tuple[tuple[str, Reader], ...]) -> str:
    return digest({format: [reader.version, *map(version, reader.libraries)] for format, reader in entries})


def by_magic(head: bytes) -> str | None:
    """The format with the longest match, since an EPUB file is also a zip archive."""
    matches = ((re.match(magic, head, re.DOTALL), name) for name in format_names() if (magic := READERS[name].magic))
    return max(((match.end(), name) for match, name in matches if match), default=(0, None))[1]


def sniff(stream: io.BufferedReader, text_field: str, name: str = "") -> str:
    """The format of a file whose extension does not say, such as `part-00000`."""
    head = stream.peek().removeprefix(b"\xef\xbb\xbf")
    marked = by_magic(head)
    if marked in (None, "zip"):
        refuse_other_format(extension_of(name), head)
    return marked or _table_format(head.lstrip(), FieldNames(text_field)) or "text"


def _table_format(head: bytes, names: FieldNames) -> str | None:
    line, is_whole, more = head.partition(b"\n")
    field = names.first_text.partition(".")[0].encode()
    if re.match(rb'\[\s*\{\s*"', head):
        return "json" if re.search(rb'"%b"\s*:' % re.escape(field), head) else None
    if line.startswith(b"{"):
        if not is_whole and b'"%b"' % field in line:
            return "jsonl"
        row = parse_row(1, line)
        return "jsonl" if isinstance(row, Row) and (more.startswith(b"{") or has_text(row.values, names)) else None
    for format, delimiter in (("tsv", b"\t"), ("csv", b",")):
        cells = [cell.strip(b'"') for cell in line.rstrip(b"\r").split(delimiter, 1000)]
        if len(cells) > 1 and field in cells and all(re.fullmatch(rb"[\w.-]*", cell) for cell in cells):
            return format
    return None


def may_be_text(name: str, size: int | None, options: ReadOptions) -> bool:
    """Among texts, a small JSON, CSV or XML file that holds no documents is one more text."""
    is_small = size is not None and size <= MAX_DATA_BYTES and not name.lower().endswith(SUFFIXES)
    return is_small and not options.format and options.names.text == "text" and format_of(name) in _MAYBE_TEXT


def chosen_format(name: str, options: ReadOptions) -> str | None:
    """None leaves it to the first bytes. The source's `format` is that of the files inside archives, too."""
    named = format_of(name)
    return named if named in ARCHIVE_FORMATS else options.format or named


def read_input(
    open_stream: Opener, name: str, options: ReadOptions, or_text: bool, allowance: Allowance, depth: int = 0
) -> Iterator[Record]:
    """The records of a file, after a Member that names its format. For `or_text`, see `may_be_text`."""
    format = chosen_format(name, options)
    if or_text and format:
        with open_stream() as stream:
            format = format if _holds_documents(Input(stream, name, options), format) else "text"
    with open_stream() as stream:
        format = format or sniff(stream, options.names.first_text, name)
        yield Member(name, format)
        yield from reader_of(format).read(Input(stream, name, options, depth, allowance))


def _holds_documents(file: Input, format: str) -> bool:
    if (rows := reader_of(format).rows) is None:
        return by_magic(file.stream.peek().removeprefix(b"\xef\xbb\xbf")) is not None
    with suppress(DamagedFile):
        first = next((row for row in rows(file) if isinstance(row, Row)), None)
        return first is not None and has_text(first.values, file.options.names)
    return False


def read_file(stream: io.BufferedReader, format: str, names: FieldNames) -> Iterable[Record]:
    return reader_of(format).read(Input(stream, options=ReadOptions(names)))


def read_rows(stream: io.BufferedReader, format: str, wanted: str | None) -> Iterator[Row | BadRecord]:
    """The rows of a table. `wanted` is a field that they should have."""
    if (rows := reader_of(format).rows) is None:
        raise DamagedFile(f"its format is {format}, and a table is needed")
    return rows(Input(stream, options=ReadOptions(FieldNames(wanted or ""))))
