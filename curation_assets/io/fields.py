"""From a table's rows to documents: which field is the text, the id and the address."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from curation_assets.io.records import MAX_RECORD_BYTES, BadRecord, Document, Row, not_utf8, too_large

ABSENT: Any = object()
# Where Dolma and datatrove, and RedPajama, keep the address.
_NESTED_URLS = ("metadata.url", "meta.url")


class FieldNames(NamedTuple):
    text: str = "text"
    id: str | None = None
    url: str | None = None
    is_html: bool = False

    @property
    def taken(self) -> tuple[str, str, str]:
        """The fields that become a document's text, id and URL."""
        return self.text, self.id or "id", self.url or "url"


def lookup(values: dict[str, Any], name: str) -> Any:
    """The field of this name, or else at this dotted path, or else ABSENT."""
    if name in values:
        return values[name]
    head, _, rest = name.partition(".")
    inner = values.get(head)
    return lookup(inner, rest) if rest and isinstance(inner, dict) else ABSENT


def _take(values: dict[str, Any], name: str) -> Any:
    if name in values:
        return values.pop(name)
    if "." not in name:
        return ABSENT
    head, _, rest = name.partition(".")
    inner = values.get(head)
    return _take(inner, rest) if isinstance(inner, dict) else ABSENT


def documents(rows: Iterable[Row | BadRecord], names: FieldNames) -> Iterator[Document | BadRecord]:
    text_field, id_field, url_field = names.taken
    for row in rows:
        if isinstance(row, BadRecord):
            yield row
            continue
        number, values = row
        if (content := _take(values, text_field)) is ABSENT:
            present = ", ".join(list(values)[:20])[:400] or "none"
            detail = f"it has no field {text_field!r} (its fields: {present})"
        id, url = _label(_take(values, id_field)), _label(_take(values, url_field))
        if url is None and names.url is None and ("metadata" in values or "meta" in values):
            url = next(filter(None, (_label(lookup(values, name)) for name in _NESTED_URLS)), None)
        if type(content) is str and len(content) <= MAX_RECORD_BYTES and not names.is_html:
            yield Document(number, content, id, url, values)
        elif content is ABSENT:
            yield BadRecord(number, "missing_text", detail, id, url)
        else:
            yield _converted(Document(number, "" if content is None else content, id, url, values), names)


def _converted(document: Document, names: FieldNames) -> Document | BadRecord:
    """With a text as a string and a page as bytes, whichever the field held."""
    content, where = document.content, (document.id, document.url)
    if not isinstance(content, str | bytes):
        detail = f"its field {names.text!r} holds {type(content).__name__}, not text"
        return BadRecord(document.record, "missing_text", detail, *where)
    if len(content) > MAX_RECORD_BYTES:
        return too_large(document.record, *where)
    if isinstance(content, str):
        if names.is_html:
            document.content, document.content_type = content.encode(), "text/html; charset=utf-8"
    elif not names.is_html:
        try:
            document.content = content.decode()
        except UnicodeDecodeError:
            return not_utf8(document.record, *where)
    return document


def _label(value: Any) -> str | None:
    if type(value) is str:
        return value or None
    if value is ABSENT or value is None or value != value:
        return None
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace") or None
    # pandas turns a column of whole numbers into floats as soon as one is missing.
    return str(int(value) if isinstance(value, float) and value.is_integer() else value) or None
