"""Files that are one text each, such as Markdown and source code, and media files, which are only counted."""

import io

from curation_assets.io.other_formats import refuse_records
from curation_assets.io.readers.reader import READERS, Input, Reader, whole_content
from curation_assets.io.records import MAX_RECORD_BYTES, BadRecord, Document, OtherRecord, not_utf8, too_large

MAX_DATA_BYTES = 2**20
"""A larger file of JSON, CSV or XML is never taken for one text."""

_MEDIA = """png jpg jpeg gif webp bmp ico icns svg tif tiff avif heic psd mp3 wav ogg opus flac m4a mp4 mkv webm mov avi
woff woff2 ttf otf eot pyc so o a dll dylib exe class jar wasm"""


def read_text(file: Input) -> list[Document | BadRecord]:
    content = whole_content(file.stream)
    if len(content) > MAX_DATA_BYTES and file.options.format != "text":
        refuse_records(content[:1000])
    if len(content) > MAX_RECORD_BYTES:
        return [too_large(1)]
    try:
        text = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read()
    except UnicodeDecodeError:
        return [not_utf8(1)]
    return [not_utf8(1) if "\0" in text else Document(1, text)]


READERS.add("text", Reader(read_text))
READERS.add("media", Reader(lambda file: [OtherRecord("media_file")], tuple(_MEDIA.split())))
