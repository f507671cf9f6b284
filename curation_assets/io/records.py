"""What readers yield."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, NamedTuple

MAX_RECORD_BYTES = 64 * 2**20


class Row(NamedTuple):
    """A record of a table. `record` counts from 1, and is the line number in formats that have lines."""

    record: int
    values: dict[str, Any]


@dataclass(slots=True)
class Document:
    """A text, or a page whose text is still to be extracted."""

    record: int
    content: str | bytes
    id: str | None = None
    url: str | None = None
    fields: dict[str, Any] | None = None
    captured: datetime | None = None
    content_type: str | None = None
    x_robots_tag: list[str] | None = None
    tdm_reservation: str | None = None
    convert: Callable[[bytes], str] | None = None
    """For bytes that are not HTML, the module-level function that gives their text or raises NoText."""


BadReason = Literal["malformed", "not_utf8", "too_large", "missing_text"]


class BadRecord(NamedTuple):
    record: int
    reason: BadReason
    detail: str
    id: str | None = None
    url: str | None = None


class Dropped(NamedTuple):
    """A sound document that is left out for what it is, such as a lock file."""

    record: int
    reason: str
    fields: dict[str, Any] | None = None


class OtherRecord(NamedTuple):
    """Sound, but not a document: a request, a redirect, an image."""

    kind: str


class SitePolicy(NamedTuple):
    """A site's robots.txt, ai.txt or tdmrep.json, as the crawler received it."""

    host: str
    kind: str
    body: str
    captured: datetime | None


class Member(NamedTuple):
    """The records that follow are those of this file, which may lie in an archive."""

    name: str
    format: str | None = None


FaultKind = Literal["damaged_files", "missing_fields", "unknown_formats"]


class Fault(NamedTuple):
    """What is wrong with a whole file or member. The kind is the key of `allow` that lets it through."""

    kind: FaultKind
    cause: str


Record = Document | BadRecord | Dropped | OtherRecord | SitePolicy | Member | Fault


class DamagedFile(Exception):
    """The rest of the file cannot be read, and the fault lies in its bytes: reading it again would not help."""

    @property
    def fault(self) -> Fault:
        return Fault("unknown_formats" if isinstance(self, UnknownFormat) else "damaged_files", str(self))


class UnknownFormat(DamagedFile):
    """The file is of a kind that no reader takes. The message says what it is, and what to do with it."""


class NoText(Exception):
    """A document cannot give a text. Its arguments are the verdict's reason and an explanation."""


def too_large(record: int, id: str | None = None, url: str | None = None) -> BadRecord:
    return BadRecord(record, "too_large", f"it is larger than the limit of {MAX_RECORD_BYTES >> 20} MiB", id, url)


def not_utf8(record: int, id: str | None = None, url: str | None = None) -> BadRecord:
    return BadRecord(record, "not_utf8", "it is not UTF-8 text", id, url)
