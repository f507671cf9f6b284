"""Reading one piece of a snapshot into rows of `documents`, extracting its pages on the way."""

from collections import Counter
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any

from pydantic_core import to_json

from curation_assets.engine.artifact import Stats, total
from curation_assets.engine.keys import FILE_KEYS, source_offset
from curation_assets.io.extractors import Declarations, Extracted, Page, extract_pages
from curation_assets.io.fields import documents
from curation_assets.io.files import StorageOptions, open_file
from curation_assets.io.formats import read_input
from curation_assets.io.readers.jsonl import read_jsonl
from curation_assets.io.readers.lines import read_lines
from curation_assets.io.readers.parquet import read_parquet
from curation_assets.io.readers.reader import Allowance, ReadOptions
from curation_assets.io.records import (
    BadRecord,
    DamagedFile,
    Document,
    Dropped,
    Fault,
    Member,
    NoText,
    OtherRecord,
    Record,
    SitePolicy,
)
from curation_assets.io.repositories.source_files import read_source_file
from curation_assets.recipe.extract import Extract
from curation_assets.resources.errors import CurateError
from curation_assets.stages.read.faults import CRASHED, FAILED, TIMED_OUT, judge_file
from curation_assets.stages.read.parts import PartWriter, Stored
from curation_assets.stages.read.settings import Allow
from curation_assets.stages.read.tally import Tally
from curation_assets.stages.read.tasks import LineRange, ParquetShare, Piece
from curation_assets.stages.read.watchdog import ExtractorCrashed, Watchdog
from curation_assets.takedowns.erasure import Erasure

_REASON_OF = {"damaged_files": "damaged_file", "unknown_formats": "unknown_format"}


@dataclass(frozen=True)
class Context:
    source: str
    snapshot: str
    options: ReadOptions
    extract: Extract
    allow: Allow
    storage: StorageOptions
    erasure: Erasure


class PieceReader:
    """In an archive, each member has its own name and record numbers, and the keys run on from member to member."""

    def __init__(self, context: Context, piece: Piece, writer: PartWriter, watchdog: Watchdog) -> None:
        self._context, self._piece, self._writer, self._watchdog = context, piece, writer, watchdog
        self._first_key = self._base = source_offset(context.source) + piece.offset
        self._file = Tally(piece.file.name, piece.format)
        self._stats: Stats = {}
        self._others: Counter[str] = Counter()

    def read(self) -> Stats:
        """Give the writer all rows, and return the piece's counts."""
        try:
            with closing(self._records()) as records:
                for record in records:
                    if isinstance(record, Document):
                        self._add_document(record)
                    else:
                        self._add_other(record)
            self._judge_file()
        except DamagedFile as damage:
            # A key of its own: the next record's may belong to another stretch of the file.
            self._add_fault(damage.fault, self._first_key + FILE_KEYS - 1 - self._piece.position, self._piece.file.name)
        return total([self._stats, self._file.counts()]) | {"other_records": dict(sorted(self._others.items()))}

    def _records(self) -> Generator[Record]:
        piece, options = self._piece, self._context.options
        open_stream = partial(open_file, piece.file, self._context.storage)
        match piece.stretch:
            case LineRange(start, size, first_line):
                with open_stream() as stream:
                    stream.seek(start)
                    yield from documents(read_jsonl(read_lines(stream, first_line, size)), options.names)
            case ParquetShare(share, shares):
                with open_stream() as stream:
                    yield from documents(read_parquet(stream, share, shares), options.names)
            case None if piece.place:
                yield read_source_file(open_stream, piece.place.origin(self._context.storage), piece.file.size)
            case None:
                yield from read_input(
                    open_stream, piece.file.name, options, piece.may_be_text, Allowance(piece.file.size)
                )

    def _add_document(self, document: Document) -> None:
        self._file.add_document(document)
        content = document.content
        text = content.encode() if isinstance(content, str) else None
        row = Stored(*self._place(document), text, _as_json(document.fields), None, None, None, document.captured)
        if isinstance(content, bytes):
            row = self._extracted(row, document, content)
        elif not content or content.isspace():
            row = row._replace(stage="read", reason="empty_text")
        document.content = content = ""  # The reader still holds the document while a part is stored.
        self._writer.add(row)

    def _add_other(self, record: Record) -> None:
        match record:
            case OtherRecord(kind):
                self._others[kind] += 1
            case BadRecord():
                self._writer.add(
                    Stored(*self._place(record), stage="read", reason=record.reason, read_error=record.detail)
                )
                if fault := self._file.add_bad(record):
                    self._raise_or_report(fault)
            case Dropped(number, reason, fields):
                document = Document(number, "")
                self._file.add_document(document)
                self._writer.add(Stored(*self._place(document), None, _as_json(fields), "read", reason))
            case Member(name, format):
                if name != self._file.name or self._file.last:
                    self._judge_file()
                    self._stats, self._base = total([self._stats, self._file.counts()]), self._base + self._file.last
                self._file = Tally(name, format)
            case Fault():
                if record.kind != "missing_fields" or not self._piece.position:
                    self._add_fault(record)
            case SitePolicy():
                self._writer.add_policy(self._piece.file.name, *record)

    def _place(self, record: Document | BadRecord) -> tuple[int, int, str, str, str | None]:
        number, name = record.record, self._file.name
        return self._base + number, number, name, record.id or f"{name}:{number}", record.url

    def _extracted(self, row: Stored, page: Document, content: bytes) -> Stored:
        refusal: str | None = None
        text, error, declared = None, None, Declarations()
        try:
            if page.convert:
                text = self._watchdog.call(page.convert, content)
            else:
                html = Page(content, page.content_type, page.url)
                text, refusal, declared = self._watchdog.call(_extract, html, self._context.extract)
        except NoText as cause:
            refusal, error = cause.args
        except ExtractorCrashed as crash:
            self._file.failed += 1
            refusal, error = CRASHED, str(crash)
            if crash.timed_out:
                self._stats = total([self._stats, {TIMED_OUT: {str(self._watchdog.timeout): 1}}])
        except (CurateError, ImportError, MemoryError, OSError):
            raise
        except Exception as bug:  # One page in millions finds a bug in a parser.
            self._file.failed += 1
            refusal, error = FAILED, f"{bug!r:.200}"
        refusal = refusal or (None if text else "no_text")
        reservations = [value for value in (page.tdm_reservation, declared.tdm_reservation) if value]
        return row._replace(
            text=text.encode() if text else None,
            stage=refusal and "extract",
            reason=refusal,
            read_error=error,
            robots=[*declared.robots, *map(str.lower, page.x_robots_tag or ())] or None,
            tdm_reservation="1" if "1" in reservations else next(iter(reservations), None),
            licence_links=list(declared.licence_links) or None,
            page_types=None if declared.page_types is None else list(declared.page_types),
        )

    def _judge_file(self) -> None:
        for fault in self._file.faults(self._context.options.names, self._piece):
            if self._file.name == self._piece.file.name:
                self._raise_or_report(fault)
            else:
                self._add_fault(fault)

    def _raise_or_report(self, fault: Fault) -> None:
        if fault.kind == "damaged_files":
            raise DamagedFile(fault.cause)
        self._add_fault(fault)

    def _add_fault(self, fault: Fault, key: int | None = None, name: str | None = None) -> None:
        """Fail the run unless the source allows it. A row stands for what could not be read."""
        (kind, cause), file, name = fault, self._file, name or self._file.name
        message = f"{name} {cause}" if kind == "missing_fields" else f"cannot read {name}: {cause}"
        judge_file(self._context.source, kind, message, self._context.allow)
        if kind not in file.reported:
            file.reported.add(kind)
            self._stats.setdefault(kind, {})[message] = 1
        if kind in _REASON_OF:
            number = file.last = file.last + 1
            row = Stored(key or self._base + number, number, name, f"{name}:{number}", stage="read")
            self._writer.add(row._replace(reason=_REASON_OF[kind], read_error=cause))


def _extract(page: Page, settings: Extract) -> Extracted:
    return extract_pages([page], settings)[0]


def _as_json(fields: dict[str, Any] | None) -> bytes | None:
    return to_json(fields, inf_nan_mode="null", bytes_mode="base64", fallback=str) if fields else None
