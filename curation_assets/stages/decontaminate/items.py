"""A benchmark's items, from files of any layout."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import orjson
import polars as pl

from curation_assets.io.examples import open_input
from curation_assets.io.files import SourceFile
from curation_assets.io.formats import TABLE_FORMATS, format_of, read_rows, sniff
from curation_assets.io.readers.delimited import delimited_cells
from curation_assets.io.records import BadRecord, DamagedFile
from curation_assets.resources.errors import CurateError, nearest

_QUESTIONS = ("question", "query", "prompt", "problem", "stem", "goal", "ctx", "sentence", "premise", "input", "text")
_IDS = ("id", "task_id", "question_id", "uid")
# Harnesses add these, and copies on the web lack them.
_PROMPT_LABELS = r"(?i)^\s*(?:question|problem|q):|\s(?:answer|solution|a):\s*$"

Values = dict[str, Any]


class Items(NamedTuple):
    records: pl.DataFrame
    """For each `item`: a `label` for people, and its `values` as JSON."""

    fields: pl.DataFrame
    """Each `text` of an `item`, and whether it is the `question`."""


def read_items(files: Sequence[SourceFile], fields: Sequence[str] = (), header: bool | None = None) -> Items:
    records: list[tuple[int, str, str]] = []
    texts: list[tuple[int, str, bool]] = []
    for file in files:
        rows = _rows(file, fields, header)
        leaves = [list(_leaves(row)) for row in rows]
        if fields and rows:
            leaves = _chosen(leaves, fields, file)
        question = None if fields else _question_column(leaves)
        for number, (row, own) in enumerate(zip(rows, leaves, strict=True), 1):
            label = next((str(row[name]) for name in _IDS if row.get(name) not in (None, "")), None)
            label = f"{file.name} item {number}" + (f" ({label})" if label else "")
            ordered = sorted(own, key=lambda leaf: leaf[0] != question)
            texts += [(len(records), text, place == 0) for place, (_, text) in enumerate(ordered)]
            records.append((len(records), label, orjson.dumps(row, default=str).decode()))
    table = pl.DataFrame(texts, {"item": pl.UInt32, "text": pl.String, "question": pl.Boolean}, orient="row")
    return Items(
        pl.DataFrame(records, {"item": pl.UInt32, "label": pl.String, "values": pl.String}, orient="row"),
        table.with_columns(pl.col("text").str.replace_all(_PROMPT_LABELS, "")),
    )


def _rows(file: SourceFile, fields: Sequence[str], header: bool | None) -> list[Values]:
    with open_input(file) as stream:
        kind = format_of(file.name) or sniff(stream, "question")
        if kind in ("csv", "tsv"):
            cells = delimited_cells(stream, "," if kind == "csv" else "\t", fields[0] if fields else None)
            return _named_cells(list(cells), fields, header)
        if kind != "text" and kind not in TABLE_FORMATS:
            raise DamagedFile("a benchmark is JSONL, JSON, CSV, TSV, Parquet or lines of text")
        rows = []
        for row in read_rows(stream, "lines" if kind == "text" else kind, None):
            if isinstance(row, BadRecord):
                raise DamagedFile(f"record {row.record} is bad, since {row.detail}")
            rows.append(row.values)
    return _unwrapped(rows[0]) if kind == "json" and len(rows) == 1 else rows


def _unwrapped(document: Values) -> list[Values]:
    """The items of a file such as `{"version": 1, "examples": [...]}`, or of one that maps ids to items."""
    if len(document) > 1 and all(isinstance(value, dict) for value in document.values()):
        return [{"id": name, **values} for name, values in document.items()]
    tables = [value for value in document.values() if isinstance(value, list) and value]
    tables = [table for table in tables if all(isinstance(row, dict) for row in table)]
    is_item = any(name.lower() in _QUESTIONS for name in document)
    return [row for table in tables for row in table] if tables and not is_item else [document]


def _named_cells(lines: list[tuple[int, list[str] | None]], fields: Sequence[str], header: bool | None) -> list[Values]:
    table = []
    for number, cells in lines:
        if cells is None:
            raise DamagedFile(f"the quotes on line {number} do not pair up")
        if re.search("[\udc80-\udcff\0]", "".join(cells)):
            raise DamagedFile(f"line {number} is not UTF-8 text: save the file as UTF-8")
        table.append([cell.strip() for cell in cells])
    names = table.pop(0) if table and (_is_header(table, fields) if header is None else header) else []
    numbered = {name for name in fields if name not in names}

    def name_of(place: int) -> str:
        own, plain = names[place] if place < len(names) else "", f"column_{place + 1}"
        return own if own and plain not in numbered and own not in names[:place] else plain

    return [{name_of(place): cell for place, cell in enumerate(cells) if cell} for cells in table]


def _is_header(table: list[list[str]], fields: Sequence[str]) -> bool:
    """Columns are named by a few words, never by a number, a sentence or one of their own values."""
    first = [(place, cell) for place, cell in enumerate(table[0]) if cell]
    if any(cell in fields for _, cell in first):
        return True
    if any(len(cell.split()) > 4 or cell.endswith(("?", ".")) for _, cell in first):
        return False
    return any(cell.lower() in _QUESTIONS for _, cell in first) or not any(
        not re.search(r"[^\W\d]", cell) or any(row[place : place + 1] == [cell] for row in table[1:])
        for place, cell in first
    )


def _leaves(value: Any, path: str = "") -> Iterator[tuple[str, str]]:
    """Each text in a record, with its dotted path. A cited address is no part of an item."""
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _leaves(inner, f"{path}.{name}" if path else name)
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from _leaves(inner, path)
    elif type(value) in (str, int, float) and (text := str(value).strip()) and not _is_address(text):
        yield path, text


def _is_address(text: str) -> bool:
    return all(word.startswith(("http://", "https://")) for word in text.split())


def _chosen(
    leaves: list[list[tuple[str, str]]], fields: Sequence[str], file: SourceFile
) -> list[list[tuple[str, str]]]:
    paths = dict.fromkeys(path for own in leaves for path, _ in own)
    for name in fields:
        if not any(f"{path}.".startswith(f"{name}.") for path in paths):
            raise CurateError(f"no item of {file.location} has text in the field '{name}'; {nearest(name, paths)}")
    return [[leaf for name in fields for leaf in own if f"{leaf[0]}.".startswith(f"{name}.")] for own in leaves]


def _question_column(leaves: list[list[tuple[str, str]]]) -> str | None:
    """By its name, or else the first column of sentences; but not one that repeats an instruction."""
    size: Counter[str] = Counter()
    values: dict[str, set[str]] = {}
    for path, text in (leaf for own in leaves for leaf in own):
        size[path] += len(text.encode())
        values.setdefault(path, set()).add(text)
    varied = [path for path in size if len(values[path]) >= min(len(leaves), 2 + len(leaves) // 20)]
    sentences = [path for path in varied if size[path] >= 20 * len(leaves)]
    named = (path for name in _QUESTIONS for path in sentences if name in re.split(r"[._ ]", path.lower()))
    return next(named, None) or next(iter(sentences), None) or max(varied or size, key=size.__getitem__, default=None)
