"""Users' own files for other stages: examples, benchmarks, held-out texts.

These are small and every record matters, so a bad one is an error and not a verdict.
"""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from curation_assets.io.fields import FieldNames
from curation_assets.io.files import SourceFile, open_file
from curation_assets.io.formats import Format, format_of, read_file, sniff
from curation_assets.io.listing import list_files
from curation_assets.io.records import BadRecord, DamagedFile, Document
from curation_assets.resources.errors import CurateError


def find_files(path: str | Path) -> list[SourceFile]:
    """The files that a file name, folder, glob or URL stands for, sorted by name."""
    files = [file for snapshot in list_files(str(path)).values() for file in snapshot]
    if not files:
        raise CurateError(f"No file matches {path}.")
    return files


@contextmanager
def open_input(file: SourceFile) -> Iterator[io.BufferedReader]:
    """The decompressed content of one of `find_files`."""
    try:
        with open_file(file) as stream:
            yield stream
    except DamagedFile as error:
        raise CurateError(f"Cannot read {file.location}: {error}.") from None


def read_texts(path: str | Path, text_field: str = "text", format: Format | None = None) -> Iterator[str]:
    """Each record's text, but for blank ones. Pages are extracted with the default settings."""
    for file in find_files(path):
        with open_input(file) as stream:
            yield from _texts(stream, format or format_of(file.name) or sniff(stream, text_field), text_field)


def _texts(stream: io.BufferedReader, format: Format, text_field: str) -> Iterator[str]:
    from curation_assets.io.extractors import Page, extract_pages
    from curation_assets.recipe.extract import Extract

    for record in read_file(stream, format, FieldNames(text_field)):
        if isinstance(record, BadRecord):
            raise DamagedFile(f"record {record.record} is bad, since {record.detail}")
        if isinstance(record, Document):
            text = record.content
            if isinstance(text, bytes):
                text = extract_pages([Page(text, record.content_type, record.url)], Extract())[0].text or ""
            if text.strip():
                yield text
