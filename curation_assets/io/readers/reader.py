"""What a format's reader is, and the registry to which our formats and those of plug-ins are added."""

import io
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from curation_assets.io.compression import BOMB, BUFFER_BYTES, FREE_BYTES, MAX_RATIO
from curation_assets.io.fields import FieldNames, documents
from curation_assets.io.records import MAX_RECORD_BYTES, BadRecord, DamagedFile, Record, Row
from curation_assets.recipe.registry import Registry


class ReadOptions(NamedTuple):
    """The keys of a source that readers see. `stages.read.settings.Reading` describes them."""

    names: FieldNames = FieldNames()
    format: str | None = None
    quoted: bool | None = None
    pdfs: bool = True
    source_code: bool = False


class Allowance:
    """The bytes that may still be unpacked from a file of this size, through all the archives inside it."""

    def __init__(self, size: int | None) -> None:
        self._left = sys.maxsize if size is None else max(FREE_BYTES, MAX_RATIO * size)

    def check(self, size: int) -> None:
        if size > self._left:
            raise DamagedFile(BOMB)

    def spend(self, size: int) -> None:
        self._left -= size
        self.check(0)


class Input(NamedTuple):
    """A file, or a member of an archive, with its content decompressed."""

    stream: io.BufferedReader
    name: str = ""
    options: ReadOptions = ReadOptions()
    depth: int = 0
    """The number of archives around it."""
    allowance: Allowance | None = None


Rows = Callable[[Input], Iterator[Row | BadRecord]]


@dataclass(frozen=True, eq=False)
class Reader:
    read: Callable[[Input], Iterable[Record]]
    """It yields records in the order of their numbers, and raises DamagedFile where it cannot go on."""
    extensions: tuple[str, ...] = ()
    magic: bytes | None = None
    """A regular expression for the first bytes, which decides when the extension does not."""
    holds_many: bool = False
    """Whether a file is a collection of documents. A README beside such files is passed over."""
    rows: Rows | None = None
    """The rows of a table, before any field is taken for the text."""
    version: int = 1
    """Raise it whenever the output changes, so that stored documents are read again."""
    libraries: tuple[str, ...] = ()
    """The packages whose versions can change the output."""

    @classmethod
    def of_table(cls, rows: Rows, *extensions: str, **options: Any) -> "Reader":
        """A reader whose rows become documents by the source's `text_field`, `id_field` and `url_field`."""
        options.setdefault("read", lambda file: documents(rows(file), file.options.names))
        return cls(extensions=extensions, holds_many=True, rows=rows, **options)


READERS = Registry[Reader]("format", used_by=("read", "decontaminate", "quality"))


def whole_content(stream: io.BufferedReader) -> bytes:
    """All of a file that is one document, or a little more than the limit if it is too large."""
    # In pieces, since asking for the limit at once would reserve that much for every small file.
    content = bytearray()
    while len(content) <= MAX_RECORD_BYTES and (piece := stream.read(2**16)):
        content += piece
    return bytes(content)


def in_memory(content: bytes) -> io.BufferedReader:
    return io.BufferedReader(io.BytesIO(content), 2**16)


@contextmanager
def seekable(stream: io.BufferedReader) -> Iterator[io.BufferedReader]:
    """The stream, or a temporary copy of one that is compressed, for formats whose index is at their end."""
    if stream.seekable():
        yield stream
        return
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(stream, copy, BUFFER_BYTES)
        copy.seek(0)
        with open(copy.fileno(), "rb", closefd=False) as content:
            yield content
