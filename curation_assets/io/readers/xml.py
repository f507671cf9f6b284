"""XML dumps as a stream of records, and the refusal of XML files that are no dump."""

import io
import re
from collections.abc import Collection, Iterable, Iterator
from xml.parsers import expat

from curation_assets.io.compression import BUFFER_BYTES
from curation_assets.io.formats import by_magic, reader_of
from curation_assets.io.readers.reader import READERS, Input, Reader
from curation_assets.io.records import MAX_RECORD_BYTES, DamagedFile, Record, UnknownFormat

MAX_DEPTH = 64
PROLOGUE = rb"\s*(?:<\?xml[^>]*>\s*)?(?:<!--.{0,4000}?-->\s*)?"
"""A pattern for what may stand before the root element."""

# XML forbids these control characters even as references, and StackExchange's dumps have them.
_FORBIDDEN = re.compile(rb"&#x0*(?:[0-8BCEFbcef]|1[0-9A-Fa-f]|(?i:fff[ef]));")

XmlRecord = dict[str, str]
"""An element's texts and attributes by their paths below it, such as `revision/text` and `redirect@title`. Of an
element that is repeated the last counts, unless each has a `key`, which gives paths such as `namespace=6`."""


def xml_records(stream: io.BufferedReader, tags: Collection[str]) -> Iterator[tuple[str, XmlRecord]]:
    """Each child of the root that has one of these tags. The root comes first, with its attributes alone."""
    parser = _RecordParser(tags)
    while True:
        block = stream.read1(BUFFER_BYTES)
        try:
            parser.feed(_FORBIDDEN.sub(b"", block + stream.readline(BUFFER_BYTES)) if block else b"", not block)
        except DamagedFile:
            yield from parser.take()
            raise
        yield from parser.take()
        if not block:
            return


class _RecordParser:
    def __init__(self, tags: Collection[str]) -> None:
        self._tags = tags
        self._parser = expat.ParserCreate()
        self._parser.buffer_text = True
        self._parser.StartElementHandler, self._parser.EndElementHandler = self._start, self._end
        self._parser.EntityDeclHandler = self._refuse_entity
        self._texts: list[str] = []
        self._parser.CharacterDataHandler = self._texts.append
        self._open: list[str] = []
        self._record: XmlRecord = {}
        self._finished: list[tuple[str, XmlRecord]] = []
        self._unfinished_bytes = 0

    def feed(self, block: bytes, is_last: bool) -> None:
        self._unfinished_bytes += len(block)
        if self._unfinished_bytes > MAX_RECORD_BYTES:
            raise DamagedFile(f"it has an element larger than the limit of {MAX_RECORD_BYTES >> 20} MiB")
        try:
            self._parser.Parse(block, is_last)
        except (expat.ExpatError, LookupError, ValueError) as error:
            raise DamagedFile(f"it is truncated, or is not valid XML ({error})") from None

    def take(self) -> list[tuple[str, XmlRecord]]:
        finished, self._finished = self._finished, []
        return finished

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        self._open.append(tag)
        self._texts.clear()
        if len(self._open) > MAX_DEPTH:
            raise DamagedFile(f"its elements are nested deeper than the limit of {MAX_DEPTH}")
        if len(self._open) == 1:
            self._finished.append((tag, attributes))
        elif len(self._open) == 2:
            self._record = attributes
        elif attributes:
            path = "/".join(self._open[2:])
            self._record |= {f"{path}@{name}": value for name, value in attributes.items()}

    def _end(self, tag: str) -> None:
        if len(self._open) > 2:
            path = "/".join(self._open[2:])
            key = self._record.get(f"{path}@key")
            self._record[path if key is None else f"{path}={key}"] = "".join(self._texts)
        elif len(self._open) == 2 and tag in self._tags:
            self._finished.append((tag, self._record))
        # A page of a history dump has any number of revisions, of which only the last is kept.
        if len(self._open) == 2 or tag == "revision":
            self._unfinished_bytes = 0
        self._open.pop()
        self._texts.clear()

    def _refuse_entity(self, *declaration: object) -> None:
        raise DamagedFile("it declares XML entities, which could expand without limit")


def read_xml(file: Input) -> Iterable[Record]:
    if (format := by_magic(file.stream.peek().removeprefix(b"\xef\xbb\xbf"))) is None:
        remedy = "export it as JSON Lines, or set `format: text` to keep it with its tags"
        raise UnknownFormat(f"it is XML, and no dump of MediaWiki or StackExchange: {remedy}")
    return reader_of(format).read(file)


READERS.add("xml", Reader(read_xml, ("xml",), holds_many=True))
