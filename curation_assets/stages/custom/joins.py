"""`join`: the columns of a user's table as signals. Table and documents meet in a shuffle, so neither is in memory."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import polars as pl

from curation_assets.engine.artifact import Check, Output
from curation_assets.engine.deciding import DOCUMENT
from curation_assets.engine.flow import Flow
from curation_assets.engine.job import Job
from curation_assets.engine.parts import Part, Stats, total
from curation_assets.engine.selection import Batch
from curation_assets.engine.shuffle import Shuffled, map_beside, shuffle
from curation_assets.io.side_files import SideFile
from curation_assets.resources.errors import CurateError, RecipeError, nearest
from curation_assets.stages.custom.join_tables import column_kinds, pieces
from curation_assets.stages.custom.settings import Join
from curation_assets.stages.custom.signals import TYPES
from curation_assets.text.hashes import text_hashes
from curation_assets.text.urls import normalise_urls

_CHECKS = {"matched": "The share of the documents that have a row in the table is at least `min_matched`, and not 0."}
# A signal's name starts with a letter, so these are free.
_HASH, _NAME, _PART, _KEY = "_hash", "_name", "_part", "_key"
_TYPES = TYPES | {"uint": pl.UInt64}


def declare_join(flow: Flow, name: str, join: Join) -> None:
    key, column = f"sources.{flow.name}.join.{name}", join.column or join.key
    files = flow.graph.side_files(join.path, f"{key}.path")
    kinds = column_kinds(flow.graph, files, column)
    for wanted in (column, *(join.columns or ())):
        if wanted not in kinds:
            raise RecipeError(f"{join.path} has no column '{wanted}' of plain values; {nearest(wanted, kinds)}", key)
    if kinds[column] == "float":
        raise RecipeError(f"the column '{column}' holds fractions, which cannot be matched: save it as text", key)
    taken = {each.lower() for each in [*flow.layout.columns, *DOCUMENT, "domain", "tokens"]}
    chosen = [each for each in kinds if each not in (column, "text", "")] if join.columns is None else join.columns
    signals = {each: f"{name}_{each}" if each.lower() in taken or each[0] == "_" else each for each in chosen}
    arguments = {
        "documents": flow.select(join.key),
        "files": files,
        "column": column,
        "signals": {each: (signal, kinds[each]) for each, signal in signals.items()},
        "matched": f"{name}_matched",
        "min_matched": join.min_matched,
    }
    flow.gather(
        joined,
        arguments,
        version=1,
        name=f"{name}_join",
        schema={signal: _TYPES[kinds[each]] for each, signal in signals.items()} | {f"{name}_matched": pl.Boolean},
        # One pass over the table serves every snapshot.
        partitioned=False,
        checks=_CHECKS,
        shown={"join": join, "files": {file.name: file.version[:8] for file in files}},
    )


def joined(
    job: Job,
    documents: list[Batch],
    files: list[SideFile],
    column: str,
    signals: dict[str, tuple[str, str]],
    matched: str,
    min_matched: float,
) -> Output:
    """The columns of your table, for each document that has a row in it."""
    by = documents[0].selection.columns[0]
    values = {signal: _TYPES[kind] for signal, kind in signals.values()}
    schema = {_HASH: pl.UInt64, _NAME: pl.String, _PART: pl.Int64, _KEY: pl.Int64, **values}
    table = shuffle(job, "table", partial(_table_rows, by, column, signals, schema), files, schema)
    asking = shuffle(job, "documents", partial(_document_rows, by, schema), list(enumerate(documents)), schema)
    answers = {_PART: pl.Int64, _KEY: pl.Int64, **values}
    found = shuffle(job, "matches", partial(_matches, by, files[0].name), (table + asking).partitions(), answers)
    parts = map_beside(job, "parts", partial(_part, matched), documents, found)

    stats = total(part.stats for part in parts) | {"table_rows": table.stats.get("rows", 0)}
    share = stats["matched"] / max(1, stats["in"])
    message = f"{stats['matched']:,} of {stats['in']:,} documents ({share:.1%}) have a row in the table"
    named = {batch.part: part for batch, part in zip(documents, parts, strict=True)}
    return Output(named, stats=stats, checks={"matched": Check(share > 0 and share >= min_matched, message)})


def _keyed(by: str, names: pl.Series, rows: pl.DataFrame, schema: dict[str, Any]) -> pl.DataFrame:
    names = names.cast(pl.String).str.strip_chars()
    # WARC files put their ids in angle brackets, and some tools take those off.
    names = normalise_urls(names) if by == "url" else names.str.replace(r"^<(urn:.*)>$", "$1")
    rows = rows.with_columns(names.alias(_NAME)).filter(pl.col(_NAME) != "")
    rows = rows.with_columns(text_hashes(rows[_NAME]).alias(_HASH))
    return rows.select(pl.col(name) if name in rows else pl.lit(None, t).alias(name) for name, t in schema.items())


def _table_rows(
    by: str, column: str, signals: dict[str, tuple[str, str]], schema: dict[str, Any], side: SideFile
) -> Iterator[pl.DataFrame | Stats]:
    for piece in pieces(side, column, {column: pl.String} | {n: _TYPES[kind] for n, (_, kind) in signals.items()}):
        rows = piece.select(pl.col(column).alias(_NAME), *(pl.col(n).alias(s) for n, (s, _) in signals.items()))
        yield _keyed(by, piece[column], rows.fill_nan(None), schema)
        yield {"rows": len(piece)}


def _document_rows(by: str, schema: dict[str, Any], task: tuple[int, Batch]) -> pl.DataFrame:
    documents = task[1].read()
    return _keyed(by, documents[by], documents.select(pl.col("key").alias(_KEY), pl.lit(task[0]).alias(_PART)), schema)


def _matches(by: str, file: str, partition: Shuffled) -> pl.DataFrame:
    rows = partition.read()
    table = rows.filter(pl.col(_KEY).is_null()).drop(_PART, _KEY, _HASH)
    if len(repeated := table[_NAME].filter(table[_NAME].is_duplicated())):
        spelling = ", in one spelling or another" if by == "url" else ""
        raise CurateError(f"the table {file} has the {by} {repeated.min()!r} more than once{spelling}: keep one row")
    return rows.select(_PART, _KEY, _NAME).drop_nulls(_KEY).join(table, _NAME)


def _part(matched: str, batch: Batch, found: pl.DataFrame) -> Part:
    found = found.drop(_PART).with_columns(pl.lit(True).alias(matched))
    rows = batch.read([]).join(found, left_on="key", right_on=_KEY, how="left")
    rows = rows.with_columns(pl.col(matched).fill_null(False))
    return Part.of(batch.store, rows, {"in": len(rows), "matched": len(found)})
