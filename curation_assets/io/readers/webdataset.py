"""WebDataset's archives, in which files that follow each other and share a name up to the first dot are one sample."""

from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from typing import Any

from curation_assets.io.fields import documents
from curation_assets.io.formats import extension_of, format_of, reader_of
from curation_assets.io.readers.jsonl import parse_row
from curation_assets.io.readers.members import ArchivedFile
from curation_assets.io.readers.reader import Input, whole_content
from curation_assets.io.records import (
    MAX_RECORD_BYTES,
    BadRecord,
    Document,
    Fault,
    Member,
    Record,
    Row,
    not_utf8,
    too_large,
)

_TEXTS = ("txt", "text", "md", "caption", "transcript")
_CONVERTED = ("html", "pdf")
_LABELS = ("cls", "cls2", "id", "index", "url")
_MAX_FILES = 1000


def is_webdataset(names: list[str]) -> bool:
    """Whether most samples have several files, one of them JSON or a label, and none is a table or source code."""
    samples = [[extension_of(name) for name in sample] for _, sample in groupby(names, _sample_of)]
    known = (*_TEXTS, *_CONVERTED, *_LABELS, "json", "npy", "npz", "pth", "pyd")
    if not all(extension_of(name) in known or format_of(name) == "media" for name in names):
        return False
    return 2 * sum(len(sample) > 1 and not {"json", *_LABELS}.isdisjoint(sample) for sample in samples) > len(samples)


def _sample_of(name: str) -> str:
    folder, slash, file = name.rpartition("/")
    return folder + slash + file.partition(".")[0]


def read_samples(archive: Input, files: Iterable[ArchivedFile]) -> Iterator[Record]:
    """A sample is a row of its JSON file's fields, and of its other files by what follows the dot in their names."""
    names = archive.options.names
    yield Member(archive.name, "jsonl")  # The samples are judged as the rows of a table are.
    for number, (key, sample) in enumerate(groupby(files, lambda file: _sample_of(file.name)), 1):
        row, pages = _row(number, key, islice(sample, _MAX_FILES), names.text == "text")
        for record in documents([row], names):
            if isinstance(record, Document) and not record.content and pages:
                record.content, record.convert = pages[0].content, pages[0].convert
            if not isinstance(record, Fault):  # One sample may well lack one of several fields.
                yield record


def _row(
    number: int, key: str, sample: Iterable[ArchivedFile], finds_text: bool
) -> tuple[Row | BadRecord, list[Document]]:
    values: dict[str, Any] = {"id": key}
    own: dict[str, str] = {}
    pages: list[Document] = []
    for file in sample:
        extension, field = extension_of(file.name), file.name.removeprefix(f"{key}.").lower()
        if extension not in (*_TEXTS, *_CONVERTED, *_LABELS, "json"):
            continue
        if file.size > MAX_RECORD_BYTES:
            return too_large(number, key), []
        with file.open() as stream:
            if extension in _CONVERTED:
                pages += [page for page in reader_of(extension).read(Input(stream)) if isinstance(page, Document)][:1]
                del pages[1:]
                continue
            content = whole_content(stream).removeprefix(b"\xef\xbb\xbf")
        if extension == "json":
            row = parse_row(number, b'{"json":%b}' % content)
            if isinstance(row, BadRecord):
                return row._replace(id=key), []
            found = row.values["json"]
            values |= found if isinstance(found, dict) else {field: found}
        else:
            try:
                own[field[: field.rfind(extension) + len(extension)]] = content.decode().replace("\r\n", "\n")
            except UnicodeDecodeError:
                return not_utf8(number, key), []
    if not finds_text:
        return Row(number, values | own), []
    # The sample's own text, page or PDF outranks what its JSON file says.
    if text_field := next((name for name in own if name.rpartition(".")[2] in _TEXTS), None):
        own["text"] = own.pop(text_field)
    elif pages:
        own["text"] = ""
    return Row(number, values | own), pages
