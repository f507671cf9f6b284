"""From a table's rows to documents: which field is the text, the id and the address."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from curation_assets.io.chats import chat_text, messages_in
from curation_assets.io.records import MAX_RECORD_BYTES, BadRecord, Document, Fault, Row, not_utf8, too_large

ABSENT: Any = object()
# Where Dolma and datatrove, and RedPajama, keep the address.
_NESTED_URLS = ("metadata.url", "meta.url")


class FieldNames(NamedTuple):
    text: str | tuple[str, ...] = "text"
    """One field, or several that are joined."""
    id: str | None = None
    url: str | None = None
    is_html: bool = False

    @property
    def texts(self) -> tuple[str, ...]:
        return (self.text,) if isinstance(self.text, str) else self.text

    @property
    def first_text(self) -> str:
        return self.texts[0]

    @property
    def taken(self) -> tuple[str, ...]:
        """The fields that become a document's text, id and URL."""
        return *self.texts, self.id or "id", self.url or "url"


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


def has_text(values: dict[str, Any], names: FieldNames) -> bool:
    return any(lookup(values, name) is not ABSENT for name in names.texts) or _chat_field(values, names) is not None


def _chat_field(values: dict[str, Any], names: FieldNames) -> str | None:
    """Where the recipe names no field, the row's conversation is its text. Of several, only `messages` is taken."""
    found = [name for name, value in values.items() if messages_in(value)] if names.text == "text" else []
    return "messages" if "messages" in found else found[0] if len(found) == 1 else None


def documents(rows: Iterable[Row | BadRecord], names: FieldNames) -> Iterator[Document | BadRecord | Fault]:
    text_field, (*_, id_field, url_field) = names.text, names.taken
    unseen = set() if isinstance(text_field, str) else set(text_field)
    for row in rows:
        if isinstance(row, BadRecord):
            yield row
            continue
        number, values = row
        if isinstance(text_field, str):
            content = _take(values, text_field)
        else:
            content = _joined({name: _take(values, name) for name in text_field}, unseen)
        if (content is ABSENT or content is None) and (chat := _chat_field(values, names)):
            content = messages_in(values.pop(chat))
        if content is ABSENT:
            present = ", ".join(list(values)[:20])[:400] or "none"
            detail = f"it has no field {' or '.join(map(repr, names.texts))} (its fields: {present})"
        id, url = _label(_take(values, id_field)), _label(_take(values, url_field))
        if url is None and names.url is None and ("metadata" in values or "meta" in values):
            url = next(filter(None, (_label(lookup(values, name)) for name in _NESTED_URLS)), None)
        if type(content) is str and len(content) <= MAX_RECORD_BYTES and not names.is_html and content[:2] != "[{":
            yield Document(number, content, id, url, values)
        elif content is ABSENT:
            yield BadRecord(number, "missing_text", detail, id, url)
        else:
            yield _converted(Document(number, _chat_as_text(content), id, url, values), names)
    if 0 < len(unseen) < len(names.texts):
        yield Fault("missing_fields", f"has no field {min(unseen)!r}")


def _joined(parts: dict[str, Any], unseen: set[str]) -> Any:
    """The fields' texts with a blank line between them, or else the first value that is no text."""
    present = {name: _chat_as_text(value) for name, value in parts.items() if value is not ABSENT}
    unseen.difference_update(present)
    for value in present.values():
        if not isinstance(value, str | int | float):
            return bytearray(value) if isinstance(value, bytes) else value  # Bytes would pass for the whole text.
    texts = (_label(value) or "" for value in present.values())
    return "\n\n".join(text for text in texts if text.strip()) if present else ABSENT


def _chat_as_text(value: Any) -> Any:
    if messages := messages_in(value):
        return chat_text(messages)
    return "" if value is None or value == [] else value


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
