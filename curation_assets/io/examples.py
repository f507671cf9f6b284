"""Users' own files for other stages: examples, benchmarks, held-out texts.

These are small and every record matters, so a bad one is an error and not a verdict.
"""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from curation_assets.io.fields import FieldNames
from curation_assets.io.files import SourceFile, open_file
from curation_assets.io.formats import read_input
from curation_assets.io.listing import list_files
from curation_assets.io.readers.reader import Allowance, ReadOptions
from curation_assets.io.records import BadRecord, DamagedFile, Document, Fault, NoText, Record
from curation_assets.resources.errors import CurateError

MARKS = ("good", "bad")


def marked_files(recipe: Path) -> dict[str, Path]:
    """Where `curate browse` saves the documents that have each mark."""
    return {mark: recipe.with_name(f"marked-{mark}.jsonl") for mark in MARKS}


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


def read_texts(path: str | Path, text_field: str = "text", format: str | None = None) -> Iterator[str]:
    """Each record's text, but for blank ones. Pages are extracted with the default settings."""
    options = ReadOptions(FieldNames(text_field), format)
    for file in find_files(path):
        try:
            records = read_input(partial(open_file, file), file.name, options, False, Allowance(file.size))
            yield from (text for text in map(_text, records) if text.strip())
        except DamagedFile as error:
            raise CurateError(f"Cannot read {file.location}: {error}.") from None


def _text(record: Record) -> str:
    from curation_assets.io.extractors import Page, extract_pages
    from curation_assets.recipe.extract import Extract

    if isinstance(record, BadRecord):
        raise DamagedFile(f"record {record.record} is bad, since {record.detail}")
    if isinstance(record, Fault):
        raise DamagedFile(record.cause)
    if not isinstance(record, Document):
        return ""
    if isinstance(record.content, str):
        return record.content
    if not record.convert:
        return extract_pages([Page(record.content, record.content_type, record.url)], Extract())[0].text or ""
    try:
        return record.convert(record.content)
    except NoText as cause:
        raise DamagedFile(f"record {record.record} gives no text, since {cause.args[1]}") from None
