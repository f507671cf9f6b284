"""What readers yield."""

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


class BadRecord(NamedTuple):
    record: int
    reason: Literal["malformed", "not_utf8", "too_large", "missing_text"]
    detail: str
    id: str | None = None
    url: str | None = None


class OtherRecord(NamedTuple):
    """Sound, but not a document: a request, a redirect, an image."""

    kind: str


class SitePolicy(NamedTuple):
    """A site's robots.txt, ai.txt or tdmrep.json, as the crawler received it."""

    host: str
    kind: str
    body: str
    captured: datetime | None


Record = Document | BadRecord | OtherRecord | SitePolicy


class DamagedFile(Exception):
    """The rest of the file cannot be read, and the fault lies in its bytes: reading it again would not help."""


def too_large(record: int, id: str | None = None, url: str | None = None) -> BadRecord:
    return BadRecord(record, "too_large", f"it is larger than the limit of {MAX_RECORD_BYTES >> 20} MiB", id, url)


def not_utf8(record: int, id: str | None = None, url: str | None = None) -> BadRecord:
    return BadRecord(record, "not_utf8", "it is not UTF-8 text", id, url)
