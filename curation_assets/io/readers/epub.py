"""EPUB books. A document is a book's chapters in their reading order."""

import posixpath
import re
from typing import Any
from urllib.parse import unquote

from curation_assets.io.formats import format_of
from curation_assets.io.markup import markdown_of
from curation_assets.io.readers.members import zip_files
from curation_assets.io.readers.reader import READERS, Allowance, Input, Reader, in_memory, whole_content
from curation_assets.io.records import MAX_RECORD_BYTES, BadRecord, DamagedFile, Document, NoText, too_large

# In XHTML any element may close itself, and an HTML parser would take all that follows for its content.
_SELF_CLOSED = re.compile(rb"<(title|script|style|a|div|span|p|sup|sub)\b([^<>]*)/>")


def read_epub(file: Input) -> list[Document | BadRecord]:
    content = whole_content(file.stream)
    return [too_large(1) if len(content) > MAX_RECORD_BYTES else Document(1, content, convert=epub_text)]


def epub_text(content: bytes) -> str:
    try:
        files = _text_files(content)
        (package,) = (each.attr("full-path") for each in _elements(files["META-INF/container.xml"], "rootfile")[:1])
        places = {item.attr("id"): unquote(item.attr("href") or "") for item in _elements(files[package], "item")}
        order = dict.fromkeys(places[each.attr("idref")] for each in _elements(files[package], "itemref"))
        chapters = [posixpath.normpath(posixpath.join(posixpath.dirname(package), place)) for place in order]
        encrypted = {
            each.attr("uri") for each in _elements(files.get("META-INF/encryption.xml", b""), "cipherreference")
        }
        if encrypted.intersection(chapters):
            raise NoText("epub_encrypted", "its chapters are encrypted")
        texts = [markdown_of(_SELF_CLOSED.sub(rb"<\1\2></\1>", files[name]).decode("utf-8-sig")) for name in chapters]
    except KeyError as error:
        raise NoText("epub_damaged", f"it lacks {error}") from None
    except (DamagedFile, ValueError) as error:
        raise NoText("epub_damaged", str(error)) from None
    return "\n\n".join(filter(None, texts))


def _text_files(content: bytes) -> dict[str, bytes]:
    files, size = {}, 0
    for file in zip_files(in_memory(content), Allowance(len(content))):
        if format_of(file.name) == "media":
            files[file.name] = b""
            continue
        if (size := size + file.size) > MAX_RECORD_BYTES:
            raise NoText("too_large", f"its text is larger than the limit of {MAX_RECORD_BYTES >> 20} MiB")
        with file.open() as stream:
            files[file.name] = stream.read(file.size)
    return files


def _elements(xml: bytes, tag: str) -> list[Any]:
    """An HTML parser is enough for attributes, and expands no entities."""
    from turbohtml import parse

    return [each for each in parse(xml.decode("utf-8-sig")).select("*") if each.tag.rpartition(":")[2] == tag]


_MAGIC = rb"PK\x03\x04.{26}mimetype.{0,64}application/epub\+zip"
READERS.add("epub", Reader(read_epub, ("epub",), _MAGIC, libraries=("turbohtml",)))
