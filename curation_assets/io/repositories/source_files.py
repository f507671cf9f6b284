"""A repository's file as a document: its text as it stands, its columns, or the reason for leaving it out."""

import re
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from curation_assets.io.compression import SUFFIXES
from curation_assets.io.fields import FieldNames
from curation_assets.io.formats import ARCHIVE_FORMATS, format_of, holds_many, reader_of
from curation_assets.io.readers.reader import Input, ReadOptions
from curation_assets.io.readers.text import MAX_DATA_BYTES
from curation_assets.io.records import BadRecord, Document, Dropped, OtherRecord, Record
from curation_assets.io.repositories.languages import DATA, is_code, programming_language
from curation_assets.io.repositories.licences import stated_licence

_BY_PATH = {
    "vendored": r"""(^|/)(node_modules|bower_components|jspm_packages|vendor|vendors|_vendor|_?vendored|Godeps|Pods
        |Carthage|[Tt]hird[-_]?[Pp]arty|3rd[-_]?party|site-packages|dist-packages|venv)/""",
    "lock_file": r"""(^|/)(.*[.-]lock\.(json|ya?ml|hcl)|.*\.(lock|lockb|lockfile)|npm-shrinkwrap\.json|go(\.work)?\.sum
        |Package\.resolved|pylock\.toml|Manifest\.toml)$""",
    "bundle": r"""[.-](min|bundle|chunk)\.(m?js|css)$|(^|/)bundle\.(js|css)$|\.(m?js|css|ts)\.map$
        |(^|/)dist/.*\.([cm]?js|css)$|[.-][0-9a-f]{8,}\.(js|css)$
        |(^|/)(jquery|bootstrap|angular|lodash|underscore|modernizr|d3)([.-]v?\d[\d.]*)?\.(js|css)$""",
}
_PATTERNS = {reason: re.compile(pattern, re.VERBOSE) for reason, pattern in _BY_PATH.items()}


class Origin(NamedTuple):
    """Where a source file lies. These become its fields."""

    repository: str | None
    path: str
    licence: str | None = None


def are_repositories(files: Iterable[tuple[str, int | None]], options: ReadOptions) -> bool:
    """Whether files of these names and sizes are source code itself, and not a dataset of it, as The Stack is."""
    if not options.source_code or options.names != FieldNames() or options.format not in (None, "text"):
        return False
    texts = code = shards = tables = 0
    for name, size in files:
        format = format_of(name)
        if holds_many(format) and format not in ARCHIVE_FORMATS:
            tables += 1
            shards += programming_language(name) not in DATA or format == "jsonl" or (size or 0) > MAX_DATA_BYTES
        elif format not in ("media", *ARCHIVE_FORMATS):
            texts, code = texts + 1, code + is_code(name)
    return options.format == "text" or (texts > shards and (code > 0 or texts >= tables))


def read_source_file(
    open_stream: Callable[[], AbstractContextManager[Any]], origin: Origin, size: int | None
) -> Record:
    """A file that its name rules out is never opened."""
    format, language = format_of(origin.path), programming_language(origin.path)
    if format == "media":
        return OtherRecord("media_file")
    fields = origin._asdict() | {"programming_language": language}
    if reason := _reason(origin.path, size or 0, format, language):
        return Dropped(1, reason, fields)
    with open_stream() as stream:
        reader = reader_of("notebook" if format == "notebook" else "text")
        (record,) = reader.read(Input(stream, origin.path, ReadOptions(format="text")))
    if isinstance(record, BadRecord):  # Broken files are what a repository's tests are made of.
        return Dropped(1, record.reason, fields)
    assert isinstance(record, Document) and isinstance(record.content, str)
    record.fields = fields | {"licence": stated_licence(record.content) or origin.licence}
    return record


def _reason(path: str, size: int, format: str | None, language: str | None) -> str | None:
    if reason := next((reason for reason, pattern in _PATTERNS.items() if pattern.search(path)), None):
        return reason
    if (format or path.lower().endswith(SUFFIXES)) and not language:
        return "binary_file"
    is_data = language in DATA and (size > MAX_DATA_BYTES or path.lower().endswith(SUFFIXES))
    return "data_file" if is_data else None
