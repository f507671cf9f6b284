"""Reading one piece of a snapshot into rows of `documents`, extracting its pages on the way."""

from collections import Counter
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass

from pydantic_core import to_json

from curation_assets.engine.artifact import Stats
from curation_assets.engine.keys import source_offset
from curation_assets.io.extractors import Page, extract_pages
from curation_assets.io.fields import FieldNames, documents
from curation_assets.io.files import StorageOptions, open_file
from curation_assets.io.formats import TABLE_FORMATS, Format, has_field, read_file, sniff
from curation_assets.io.readers.jsonl import read_jsonl
from curation_assets.io.readers.lines import read_lines
from curation_assets.io.readers.parquet import read_parquet
from curation_assets.io.records import BadRecord, DamagedFile, Document, OtherRecord, Record
from curation_assets.recipe.extract import Extract
from curation_assets.resources.errors import CurateError
from curation_assets.stages.read.faults import CRASHED, DEFAULT_BAD_COUNT, FileFault, judge_file
from curation_assets.stages.read.parts import FILE_KEYS, PartWriter, Stored
from curation_assets.stages.read.settings import Allow
from curation_assets.stages.read.tasks import LineRange, ParquetShare, Piece
from curation_assets.stages.read.watchdog import Watchdog

MAX_BAD_IN_A_ROW = 10_000


@dataclass(frozen=True)
class Context:
    source: str
    snapshot: str
    names: FieldNames
    extract: Extract
    allow: Allow
    options: StorageOptions
    timeout: float


class PieceReader:
    def __init__(self, context: Context, piece: Piece, writer: PartWriter, watchdog: Watchdog) -> None:
        self._context, self._piece, self._writer, self._watchdog = context, piece, writer, watchdog
        self._name = piece.file.name
        self._base = source_offset(context.source) + piece.offset
        self._format: Format | None = piece.format
        self._faults: Stats = {}
        self._others: Counter[str] = Counter()
        self._good = self._failed = self._with_id = self._with_url = self._last = 0
        self._bad: Counter[str] = Counter()
        self._streak = 0
        self._streak_start: BadRecord | None = None

    def read(self) -> Stats:
        """Give the writer all rows, and return the piece's counts."""
        try:
            with closing(self._records()) as records:
                for record in records:
                    if isinstance(record, Document):
                        self._add_document(record)
                    elif isinstance(record, BadRecord):
                        self._add_bad(record)
                    elif isinstance(record, OtherRecord):
                        self._others[record.kind] += 1
                    else:
                        self._writer.add_policy(self._name, *record)
            self._judge_whole()
        except DamagedFile as damage:
            self._add_damage(str(damage))
        # Records that a file's own fault accounts for are not held against the snapshot a second time.
        bad = 0 if self._faults and not self._good else self._bad.total() + self._failed
        counts = {"records": self._good + self._bad.total(), "bad_records": bad}
        return counts | {"other_records": dict(sorted(self._others.items())), **self._faults}

    def _records(self) -> Generator[Record]:
        piece, names, options = self._piece, self._context.names, self._context.options
        if piece.may_be_text and piece.format:
            with open_file(piece.file, options) as stream:
                self._format = piece.format if has_field(stream, piece.format, names.text) else "text"
        with open_file(piece.file, options) as stream:
            self._format = self._format or sniff(stream, names.text)
            match piece.stretch:
                case LineRange(start, size, first_line):
                    stream.seek(start)
                    yield from documents(read_jsonl(read_lines(stream, first_line, size)), names)
                case ParquetShare(share, shares):
                    yield from documents(read_parquet(stream, share, shares), names)
                case None:
                    yield from read_file(stream, self._format, names)

    def _add_document(self, document: Document) -> None:
        self._good += 1
        self._with_id += document.id is not None
        self._with_url += document.url is not None
        self._streak, self._last = 0, document.record
        content, fields = document.content, None
        if document.fields:
            fields = to_json(document.fields, inf_nan_mode="null", bytes_mode="base64", fallback=str)
        text = content.encode() if isinstance(content, str) else None
        row = Stored(*self._place(document), text, fields, None, None, None, document.captured)
        if isinstance(content, bytes):
            row = self._extracted(row, document, content)
        elif not content or content.isspace():
            row = row._replace(stage="read", reason="empty_text")
        self._writer.add(row)

    def _place(self, record: Document | BadRecord) -> tuple[int, int, str, str, str | None]:
        number = record.record
        return self._base + number, number, self._name, record.id or f"{self._name}:{number}", record.url

    def _extracted(self, row: Stored, page: Document, html: bytes) -> Stored:
        if self._watchdog.is_fatal(row.key):
            self._failed += 1
            return row._replace(stage="extract", reason=CRASHED, read_error="it crashed the extractor or timed out")
        try:
            with self._watchdog.watching(row.key):
                ((text, refusal, declared),) = extract_pages(
                    [Page(html, page.content_type, page.url)], self._context.extract
                )
        except (CurateError, ImportError, MemoryError, OSError):
            raise
        except Exception as error:  # One page in millions finds a bug in a parser.
            self._failed += 1
            return row._replace(stage="extract", reason="extractor_failed", read_error=f"{error!r:.200}")
        reservations = [value for value in (page.tdm_reservation, declared.tdm_reservation) if value]
        return row._replace(
            text=None if text is None else text.encode(),
            stage=refusal and "extract",
            reason=refusal,
            robots=[*declared.robots, *map(str.lower, page.x_robots_tag or ())] or None,
            tdm_reservation="1" if "1" in reservations else next(iter(reservations), None),
            licence_links=list(declared.licence_links) or None,
        )

    def _add_bad(self, bad: BadRecord) -> None:
        self._writer.add(Stored(*self._place(bad), stage="read", reason=bad.reason, read_error=bad.detail))
        self._bad[bad.reason] += 1
        if not self._streak or (bad.reason == "missing_text" and self._bad[bad.reason] == 1):
            self._streak_start = bad
        self._streak, self._last = self._streak + 1, bad.record
        if self._streak == MAX_BAD_IN_A_ROW:
            self._judge_streak(f"{MAX_BAD_IN_A_ROW:,} records in a row are bad")

    def _judge_streak(self, summary: str) -> None:
        assert self._streak_start
        record, reason, detail, *_ = self._streak_start
        if reason != "missing_text":
            raise DamagedFile(f"{summary}, such as record {record}: {detail}")
        self._report("missing_fields", f"{self._name} lacks the text field. Record {record}: {detail}")

    def _judge_whole(self) -> None:
        """What is wrong with every record is a fault of the file, or of the recipe."""
        names = self._context.names
        if self._format not in TABLE_FORMATS:
            return
        # A small JSON file may be just one document. Elsewhere, one bad record may be a whole table read as one line.
        is_one_document = self._format == "json" and self._bad.total() == 1 and self._piece.is_small
        is_whole = self._piece.stretch is None or self._bad.total() > DEFAULT_BAD_COUNT
        if self._bad and not self._good and is_whole and (self._bad["missing_text"] or not is_one_document):
            self._judge_streak("none of its records is readable")
        for name, found in ((names.id, self._with_id), (names.url, self._with_url)):
            if name and self._good and not found and not self._piece.position:
                self._report("missing_fields", f"{self._name} has no value in the field {name!r}")

    def _add_damage(self, cause: str) -> None:
        self._report("damaged_files", f"cannot read {self._name}: {cause}")
        # A key of its own: the next record's may belong to another stretch of the file.
        key, number = self._base + FILE_KEYS - 1 - self._piece.position, self._last + 1
        row = Stored(key, number, self._name, f"{self._name}:{number}", stage="read", reason="damaged_file")
        self._writer.add(row._replace(read_error=cause))

    def _report(self, kind: FileFault, message: str) -> None:
        judge_file(self._context.source, kind, message, self._context.allow)
        self._faults.setdefault(kind, {message: 1})
