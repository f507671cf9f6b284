"""The pages and PDFs of WARC and ARC files, and the texts of WET files."""

import io
import re
from collections.abc import Iterator
from datetime import UTC, datetime

from curation_assets.io.pdf import pdf_text
from curation_assets.io.readers.pdf import PDF
from curation_assets.io.readers.reader import READERS, Reader
from curation_assets.io.readers.responses import Response, parse_response
from curation_assets.io.readers.warc_framing import Entry, read_entries
from curation_assets.io.records import (
    MAX_RECORD_BYTES,
    BadRecord,
    Document,
    OtherRecord,
    Record,
    SitePolicy,
    not_utf8,
    too_large,
)

# RFC 9309 asks that at least this much of a robots.txt be read.
_POLICY_BYTES = 500 * 2**10
_POLICY_URL = re.compile(
    r"(?i:https?)://(?:[^/@]*@)?([^/:?#]+)(?::\d+)?/(robots\.txt|ai\.txt|\.well-known/(?:ai\.txt|tdmrep\.json))"
)
_HTML_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*<(?:!doctype html|html|head|body)", re.I)
_HTML_TYPES = ("text/html", "application/xhtml+xml")
_PDF_TYPES = ("application/pdf", "application/x-pdf")
_MEDIA = ("text", "image", "audio", "video", "font", "application")
_WARC_TYPES = ("warcinfo", "response", "resource", "request", "metadata", "revisit", "conversion", "continuation")


def read_warc(stream: io.BufferedReader, pdfs: bool = True) -> Iterator[Record]:
    for entry in read_entries(stream):
        if isinstance(entry, BadRecord):
            yield entry
            continue
        kind = entry.headers.get("warc-type", "").lower()
        if kind == "response" and _url(entry).lower().startswith("http"):
            yield from _read_response(entry, pdfs)
        elif kind == "conversion" and _media_type(entry.headers.get("content-type", "")) == "text/plain":
            yield _read_conversion(entry)
        else:
            yield OtherRecord(kind if kind in _WARC_TYPES else "unknown")


def _read_conversion(entry: Entry) -> Record:
    if entry.size > MAX_RECORD_BYTES:
        return too_large(entry.record, *_identity(entry))
    try:
        return _document(entry, entry.block.decode())
    except UnicodeDecodeError:
        return not_utf8(entry.record, *_identity(entry))


def _read_response(entry: Entry, pdfs: bool) -> Iterator[Record]:
    # HTTP/0.9 servers, which old crawls met, send a body and nothing else.
    response = parse_response(entry.block) or Response(200, {}, entry.block)
    if response.status != 200:
        yield OtherRecord(f"response_{response.status // 100}xx")
        return
    media_type = _payload_type(entry, response)
    policy = _POLICY_URL.fullmatch(_url(entry))
    is_pdf = media_type in _PDF_TYPES or response.payload.startswith(b"%PDF-")
    is_document = pdfs if is_pdf else media_type in _HTML_TYPES
    if not is_document:
        medium = media_type.partition("/")[0]
        yield OtherRecord(f"response_{medium if medium in _MEDIA else 'other'}")
        if not policy:
            return
    try:
        body = response.body()
    except ValueError as error:
        yield BadRecord(entry.record, "malformed", str(error), *_identity(entry))
        return
    if policy:
        rules = body[:_POLICY_BYTES].decode("utf-8-sig", "replace")
        yield SitePolicy(policy[1].lower(), policy[2].rpartition("/")[2], rules, _date(entry))
    if not is_document:
        return
    if max(entry.size, len(body)) > MAX_RECORD_BYTES:
        yield too_large(entry.record, *_identity(entry))
        return
    page = _document(entry, body)
    if is_pdf:
        page.convert, page.fields = pdf_text, {"media_type": _PDF_TYPES[0], **(page.fields or {})}
    page.content_type = response.header("content-type") or None
    signals = [f"content-signal: {value}" for value in response.headers.get("content-signal", ())]
    page.x_robots_tag = [*response.headers.get("x-robots-tag", ()), *signals] or None
    page.tdm_reservation = response.header("tdm-reservation") or None
    yield page


def _payload_type(entry: Entry, response: Response) -> str:
    """What the crawler found the payload to be outranks the server's word, except between kinds of text."""
    served = _media_type(response.header("content-type"))
    identified = _media_type(entry.headers.get("warc-identified-payload-type", ""))
    if served in _HTML_TYPES and identified.startswith("text/"):
        return served
    return identified or served or ("text/html" if _HTML_START.match(response.payload, 0, 1024) else "")


def _media_type(header: str) -> str:
    return re.split("[;, ]", header, maxsplit=1)[0].lower()


def _url(entry: Entry) -> str:
    # The grammar of WARC 1.0 has angle brackets around the address, and wget writes them.
    return entry.headers.get("warc-target-uri", "").strip("<>")


def _identity(entry: Entry) -> tuple[str | None, str | None]:
    return entry.headers.get("warc-record-id") or None, _url(entry) or None


def _document(entry: Entry, content: str | bytes) -> Document:
    cut = entry.headers.get("warc-truncated") or ("segmented" if "warc-segment-number" in entry.headers else None)
    fields = {"warc_truncated": cut} if cut else None
    return Document(entry.record, content, *_identity(entry), fields, _date(entry))


def _date(entry: Entry) -> datetime | None:
    try:
        date = datetime.fromisoformat(entry.headers.get("warc-date", ""))
        return date.astimezone(UTC) if date.tzinfo else date.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        return None


READERS.add(
    "warc",
    Reader(
        lambda file: read_warc(file.stream, file.options.pdfs),
        ("warc", "wet", "wat", "arc"),
        rb"WARC/\d\.\d+\r?\n|filedesc://",
        holds_many=True,
        version=1 + PDF.version,
        libraries=PDF.libraries,
    ),
)
