"""Files that are one document each: text, Markdown, source code, HTML."""

import io
import re

from curation_assets.io.records import (
    MAX_RECORD_BYTES,
    BadRecord,
    DamagedFile,
    Document,
    not_utf8,
    too_large,
)

_ARCHIVE = re.compile(rb"PK\x03\x04|7z\xbc\xaf|Rar!\x1a|.{257}ustar[ \0]", re.DOTALL)


def read_page(stream: io.BufferedReader) -> Document | BadRecord:
    content = _content(stream)
    return too_large(1) if len(content) > MAX_RECORD_BYTES else Document(1, content)


def read_text(stream: io.BufferedReader) -> Document | BadRecord:
    content = _content(stream)
    if _ARCHIVE.match(content):
        raise DamagedFile("it is an archive of other files: unpack it first")
    if len(content) > MAX_RECORD_BYTES:
        return too_large(1)
    try:
        text = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read()
    except UnicodeDecodeError:
        return not_utf8(1)
    return not_utf8(1) if "\0" in text else Document(1, text)


def _content(stream: io.BufferedReader) -> bytes:
    # In pieces, since asking for the limit at once would reserve that much for every small file.
    content = bytearray()
    while len(content) <= MAX_RECORD_BYTES and (piece := stream.read(2**16)):
        content += piece
    return bytes(content)
