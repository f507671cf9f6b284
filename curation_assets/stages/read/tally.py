"""Counting one file's records, to tell a few bad records from a fault of the whole file."""

from collections import Counter
from collections.abc import Iterator

from curation_assets.engine.artifact import Stats
from curation_assets.io.fields import FieldNames
from curation_assets.io.formats import reader_of
from curation_assets.io.records import BadRecord, Document, Fault, FaultKind
from curation_assets.stages.read.faults import DEFAULT_BAD_COUNT
from curation_assets.stages.read.tasks import Piece

MAX_BAD_IN_A_ROW = 10_000


class Tally:
    def __init__(self, name: str, format: str | None) -> None:
        self.name, self._format = name, format
        self.last = 0
        """The number of the latest record."""
        self.failed = 0
        """The pages on which the extractor failed."""
        self.reported: set[FaultKind] = set()
        self._good = self._with_id = self._with_url = self._streak = 0
        self._bad: Counter[str] = Counter()
        self._example: BadRecord | None = None

    def add_document(self, document: Document) -> None:
        self._good += 1
        self._with_id += document.id is not None
        self._with_url += document.url is not None
        self._streak, self.last = 0, document.record

    def add_bad(self, bad: BadRecord) -> Fault | None:
        self._bad[bad.reason] += 1
        if not self._streak or (bad.reason == "missing_text" and self._bad[bad.reason] == 1):
            self._example = bad
        self._streak, self.last = self._streak + 1, bad.record
        return (
            self._fault(f"{MAX_BAD_IN_A_ROW:,} records in a row are bad") if self._streak == MAX_BAD_IN_A_ROW else None
        )

    def counts(self) -> Stats:
        # Records that a file's own fault accounts for are not held against the snapshot a second time.
        bad = 0 if self.reported and not self._good else self._bad.total() + self.failed
        return {"records": self._good + self._bad.total(), "bad_records": bad}

    def faults(self, names: FieldNames, piece: Piece) -> Iterator[Fault]:
        """What is wrong with every record of a table is a fault of the file, or of the recipe."""
        if self._format is None or not reader_of(self._format).rows or "damaged_files" in self.reported:
            return
        # A small JSON file may be just one document. Elsewhere, one bad record may be a whole table read as one line.
        is_small = piece.is_small or self.name != piece.file.name
        is_one_document = self._format == "json" and self._bad.total() == 1 and is_small
        is_whole = piece.stretch is None or self._bad.total() > DEFAULT_BAD_COUNT
        if self._bad and not self._good and is_whole and (self._bad["missing_text"] or not is_one_document):
            yield self._fault("none of its records is readable")
        for name, found in ((names.id, self._with_id), (names.url, self._with_url)):
            if name and self._good and not found and not piece.position:
                yield Fault("missing_fields", f"has no value in the field {name!r}")

    def _fault(self, summary: str) -> Fault:
        assert self._example
        record, reason, detail, *_ = self._example
        if reason == "missing_text":
            return Fault("missing_fields", f"lacks the text field. Record {record}: {detail}")
        return Fault("damaged_files", f"{summary}, such as record {record}: {detail}")
