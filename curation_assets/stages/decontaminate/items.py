"""A benchmark's items, from files of any layout."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice, starmap
from typing import Any, NamedTuple

import orjson
import polars as pl

from curation_assets.io.examples import open_input
from curation_assets.io.files import SourceFile
from curation_assets.io.formats import TABLE_FORMATS, format_of, read_rows, sniff
from curation_assets.io.readers.delimited import delimited_cells
from curation_assets.io.records import BadRecord, DamagedFile, Row
from curation_assets.resources.errors import CurateError, nearest

_QUESTIONS = ("question", "query", "prompt", "problem", "stem", "goal", "ctx", "sentence", "premise", "input", "text")
_IDS = ("id", "task_id", "question_id", "uid")
# Harnesses add these, and copies on the web lack them.
_PROMPT_LABELS = r"(?i)^\s*(?:question|problem|q):|\s(?:answer|solution|a):\s*$"

_CHUNK = 5_000
_RECORDS = pl.Schema({"item": pl.UInt32, "label": pl.String, "values": pl.String})
_LEAVES = pl.Schema({"item": pl.UInt32, "path": pl.String, "text": pl.String})
_FIELDS = pl.Schema({"item": pl.UInt32, "text": pl.String, "question": pl.Boolean})

Values = dict[str, Any]


class Items(NamedTuple):
    records: pl.DataFrame
    """For each `item`: a `label` for people, and its `values` as JSON."""

    fields: pl.DataFrame
    """Each `text` of an `item`, and whether it is the `question`."""


def read_items(files: Sequence[SourceFile], fields: Sequence[str] = (), header: bool | None = None) -> Items:
    records, texts, count = [_RECORDS.to_frame()], [_FIELDS.to_frame()], 0
    for file in files:
        rows, leaves, first = _rows(file, fields, header), [_LEAVES.to_frame()], count
        while chunk := list(enumerate(islice(rows, _CHUNK), count)):  # As Python objects, rows take much more memory.
            labelled = [(item, _label(file, item - first + 1, row), _json(row)) for item, row in chunk]
            records.append(pl.DataFrame(labelled, _RECORDS, orient="row"))
            found = [(item, *leaf) for item, row in chunk for leaf in _leaves(row)]
            leaves.append(pl.DataFrame(found, _LEAVES, orient="row"))
            count += len(chunk)
        if count > first:
            own = pl.concat(leaves)
            own = _chosen(own, fields, file) if fields else _question_first(own, count - first)
            text = pl.col("text").str.replace_all(_PROMPT_LABELS, "")
            texts.append(own.select("item", text, question=pl.col("item").is_first_distinct()))
    return Items(pl.concat(records), pl.concat(texts))


def _label(file: SourceFile, number: int, row: Values) -> str:
    own = next((str(row[name]) for name in _IDS if row.get(name) not in (None, "")), None)
    return f"{file.name} item {number}" + (f" ({own})" if own else "")


def _json(row: Values) -> str:
    return orjson.dumps(row, default=str).decode()


def _rows(file: SourceFile, fields: Sequence[str], header: bool | None) -> Iterator[Values]:
    with open_input(file) as stream:
        kind = format_of(file.name) or sniff(stream, "question")
        if kind in ("csv", "tsv"):
            cells = delimited_cells(stream, "," if kind == "csv" else "\t", fields[0] if fields else None)
            yield from _named_cells(starmap(_checked_cells, cells), fields, header)
            return
        if kind != "text" and kind not in TABLE_FORMATS:
            raise DamagedFile("a benchmark is JSONL, JSON, CSV, TSV, Parquet or lines of text")
        rows = map(_checked_row, read_rows(stream, "lines" if kind == "text" else kind, None))
        start = list(islice(rows, 2))
        yield from _unwrapped(start[0]) if kind == "json" and len(start) == 1 else chain(start, rows)


def _checked_row(row: Row | BadRecord) -> Values:
    if isinstance(row, BadRecord):
        raise DamagedFile(f"record {row.record} is bad, since {row.detail}")
    return row.values


def _checked_cells(line: int, cells: list[str] | None) -> list[str]:
    if cells is None:
        raise DamagedFile(f"the quotes on line {line} do not pair up")
    if re.search("[\udc80-\udcff\0]", "".join(cells)):
        raise DamagedFile(f"line {line} is not UTF-8 text: save the file as UTF-8")
    return [cell.strip() for cell in cells]


def _unwrapped(document: Values) -> list[Values]:
    """The items of a file such as `{"version": 1, "examples": [...]}`, or of one that maps ids to items."""
    if len(document) > 1 and all(isinstance(value, dict) for value in document.values()):
        return [{"id": name, **values} for name, values in document.items()]
    tables = [value for value in document.values() if isinstance(value, list) and value]
    tables = [table for table in tables if all(isinstance(row, dict) for row in table)]
    is_item = any(name.lower() in _QUESTIONS for name in document)
    return [row for table in tables for row in table] if tables and not is_item else [document]


def _named_cells(lines: Iterator[list[str]], fields: Sequence[str], header: bool | None) -> Iterator[Values]:
    table = list(islice(lines, _CHUNK))
    names = table.pop(0) if table and (_is_header(table, fields) if header is None else header) else []
    numbered = {name for name in fields if name not in names}

    def name_of(place: int) -> str:
        own, plain = names[place] if place < len(names) else "", f"column_{place + 1}"
        return own if own and plain not in numbered and own not in names[:place] else plain

    return ({name_of(place): cell for place, cell in enumerate(cells) if cell} for cells in chain(table, lines))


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


def _chosen(leaves: pl.DataFrame, fields: Sequence[str], file: SourceFile) -> pl.DataFrame:
    chosen = [leaves.filter((pl.col("path") + ".").str.starts_with(f"{name}.")) for name in fields]
    for name, own in zip(fields, chosen, strict=True):
        if own.is_empty():
            hint = nearest(name, leaves["path"].unique(maintain_order=True))
            raise CurateError(f"no item of {file.location} has text in the field '{name}'; {hint}")
    return pl.concat(chosen).sort("item", maintain_order=True)


def _question_first(leaves: pl.DataFrame, items: int) -> pl.DataFrame:
    """The question is known by its name, or else is the first column of sentences; but not a repeated instruction."""
    text = pl.col("text")
    columns = leaves.group_by("path", maintain_order=True).agg(
        size=text.str.len_bytes().cast(pl.Int64).sum(), values=text.n_unique()
    )
    size = dict(columns.select("path", "size").rows())
    varied = columns.filter(pl.col("values") >= min(items, 2 + items // 20))["path"].to_list()
    sentences = [path for path in varied if size[path] >= 20 * items]
    named = (path for name in _QUESTIONS for path in sentences if name in re.split(r"[._ ]", path.lower()))
    question = next(chain(named, sentences), None) or max(varied or size, key=size.__getitem__, default="")
    return leaves.sort("item", pl.col("path") != question, maintain_order=True)
