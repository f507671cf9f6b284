"""Reading the table of a `join`: its columns and their types, and its rows a piece at a time."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import polars as pl

from curation_assets.engine.graph import Graph
from curation_assets.io.examples import open_input
from curation_assets.io.formats import format_of, read_rows, sniff
from curation_assets.io.readers.delimited import read_delimited
from curation_assets.io.records import BadRecord, DamagedFile
from curation_assets.io.side_files import SideFile
from curation_assets.resources.hashing import digest

_ROWS = 100_000
_DELIMITERS = {"csv": ",", "tsv": "\t"}
_KINDS = {bool: "bool", int: "int", float: "float", str: "str"}


def column_kinds(graph: Graph, files: list[SideFile], key: str) -> dict[str, str]:
    """The columns of plain values in all the files. Any but Parquet is read whole for that, once."""
    seen: dict[str, set[str]] = {}
    for side in files:
        record = f"cache/tables/{digest(side.name, side.version, key)}"
        if (found := graph.store.local.record(record)) is None:
            graph.store.local.put_record(record, found := _kinds(side, key))
        for name, kinds in found.items():
            seen.setdefault(name, set()).update(kinds)
    return {name: _widest(kinds) for name, kinds in seen.items() if "other" not in kinds}


def _widest(kinds: set[str]) -> str:
    return min(kinds) if len(kinds) == 1 else "float" if kinds <= {"int", "float"} else "str"


def _kinds(side: SideFile, key: str) -> dict[str, list[str]]:
    if _is_parquet(side):
        import pyarrow.parquet as pq

        with open_input(side.file) as stream:
            schema = pl.DataFrame(pq.read_schema(stream).empty_table()).schema
        return {name: [] if dtype == pl.Null else [_kind_of(dtype)] for name, dtype in schema.items()}
    seen: dict[str, set[str]] = {}
    for row in _records(side, key):
        for name, value in row.items():
            kinds = seen.setdefault(name, set())
            if value is not None and value != "":
                kinds.add("str" if type(value) is int and value.bit_length() > 63 else _KINDS.get(type(value), "other"))
    return {name: sorted(kinds) for name, kinds in seen.items()}


def _kind_of(dtype: pl.DataType) -> str:
    if dtype.is_nested() or dtype == pl.Binary:
        return "other"
    if dtype.is_numeric():
        return "int" if dtype.is_integer() and dtype != pl.UInt64 else "float" if not dtype.is_integer() else "uint"
    return "bool" if dtype == pl.Boolean else "str"


def pieces(side: SideFile, key: str, schema: dict[str, Any]) -> Iterator[pl.DataFrame]:
    """The rows, with exactly these columns."""
    if _is_parquet(side):
        import pyarrow.parquet as pq

        with open_input(side.file) as stream:
            file = pq.ParquetFile(stream, pre_buffer=False)
            present = [name for name in schema if name in file.schema_arrow.names]
            for batch in file.iter_batches(_ROWS, columns=present, use_threads=False):
                table = pl.DataFrame(batch)
                yield table.with_columns(
                    (_plain(table[name]) if name in present else pl.lit(None)).cast(dtype).alias(name)
                    for name, dtype in schema.items()
                ).select(*schema)
        return
    rows = _records(side, key)
    while some := list(islice(rows, _ROWS)):
        yield pl.DataFrame([_series(name, dtype, [row.get(name) for row in some]) for name, dtype in schema.items()])


def _records(side: SideFile, key: str) -> Iterator[dict[str, Any]]:
    with open_input(side.file) as stream:
        format = format_of(side.name) or sniff(stream, key)
        if format in _DELIMITERS:  # A key such as 007 must stay as it is written, and other numbers must be numbers.
            rows = read_delimited(stream, _DELIMITERS[format], key, verbatim={key})
        else:
            rows = read_rows(stream, "lines" if format == "text" else format, key)
        for row in rows:
            if isinstance(row, BadRecord):
                raise DamagedFile(f"record {row.record} is bad, since {row.detail}")
            yield row.values


def _plain(column: pl.Series) -> pl.Series:
    # Through text, so that a 32-bit 0.8 stays 0.8.
    return column.cast(pl.String) if column.dtype == pl.Float32 else column


def _series(name: str, dtype: Any, values: list[Any]) -> pl.Series:
    convert = str if dtype == pl.String else float if dtype == pl.Float64 else lambda value: value
    return pl.Series(name, [None if value is None or value == "" else convert(value) for value in values], dtype)


def _is_parquet(side: SideFile) -> bool:
    return format_of(side.name) == "parquet"
