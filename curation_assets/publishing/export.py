"""A corpus version as sharded Parquet or JSONL, in a folder or at any fsspec URL."""

import gzip
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import IO

import polars as pl

from curation_assets.engine.layout import Layout
from curation_assets.engine.selection import Batch
from curation_assets.engine.versions import Version
from curation_assets.publishing.card import Exported, dataset_card
from curation_assets.publishing.destination import CARD, Destination
from curation_assets.resources.errors import CurateError, RecipeError, nearest
from curation_assets.resources.workers import Workers
from curation_assets.takedowns.holdings import refuse_if_held

SUFFIXES = {"parquet": ".parquet", "jsonl": ".jsonl.gz"}

_COLUMNS = ("id", "url", "text", "source", "snapshot")
_LICENCE = "stated_licence"
_MASKED = "final"  # The version of the text that PII masking makes.


@dataclass(frozen=True)
class Export:
    destination: str
    format: str = "parquet"
    file_bytes: int = 500_000_000
    """Of text, before compression."""
    signals: Sequence[str] = ()
    fields: bool | None = None
    """Whether users' own fields go along. By default they do, but not where PII was masked, in the text alone."""
    licence: str | None = None
    source_licences: Mapping[str, str] = field(default_factory=dict)
    overwrite: bool = False


def export(version: Version, settings: Export, workers: Workers) -> list[Exported]:
    """Write every document of `corpus`, and last the dataset card."""
    for name in settings.source_licences.keys() - version.layouts.keys():
        raise RecipeError(f"no source is called '{name}'; {nearest(name, version.layouts)}")
    known = list(dict.fromkeys(name for layout in version.layouts.values() for name in layout.signals))
    for name in set(settings.signals) - set(known):
        raise RecipeError(f"no signal is called '{name}'; {nearest(name, known)}")
    batches = {source: _batches(version, layout, settings) for source, layout in version.layouts.items()}
    if not any(batches.values()):
        raise CurateError(f"version {version.id} keeps no document, so there is nothing to export")
    refuse_if_held(version, workers)

    samples = [_rows(source[0], settings, keys=[]) for source in batches.values() if source]
    schema = pl.concat(samples, how="diagonal_relaxed").schema
    tasks = [
        (f"data/{source}/train-{number:05}{SUFFIXES[settings.format]}", run)
        for source in batches
        for number, run in enumerate(_runs(batches[source], settings.file_bytes))
    ]
    with Destination(settings.destination).filled(settings.overwrite) as place:
        results = dict(workers.map(partial(_write, place, settings, schema), tasks))
        files = [results[index] for index in range(len(tasks))]
        card = dataset_card(version, files, schema, settings.licence)
        with place.open(CARD) as file:
            file.write(card.encode())
    return files


def _batches(version: Version, layout: Layout, settings: Export) -> list[Batch]:
    signals = [name for name in (_LICENCE, *settings.signals) if name in layout.columns]
    selection = layout.select(*_COLUMNS, "fields", "text_bytes", *signals)
    return [batch for batch in version.batches(selection) if batch.rows]


def _runs(batches: list[Batch], limit: int) -> Iterator[list[tuple[Batch, slice]]]:
    """The rows of each file: it ends with the document that reaches the limit."""
    run, room = [], limit
    for batch in batches:
        ends, start = batch.read(["text_bytes"])["text_bytes"].cast(pl.Int64).cum_sum(), 0
        while start < len(ends):
            before = ends[start - 1] if start else 0
            end = min(int(ends.search_sorted(before + room, "left")) + 1, len(ends))
            run.append((batch, slice(start, end)))
            start, room = end, room - (ends[end - 1] - before)
            if room <= 0:
                yield run
                run, room = [], limit
    if run:
        yield run


def _rows(batch: Batch, settings: Export, keys: Sequence[int] | None = None) -> pl.DataFrame:
    table = batch.read(keys=keys)
    stated = [pl.col("fields").str.json_path_match(f"$.{name}") for name in ("license", "licence")]
    with_fields = _MASKED not in batch.selection.texts if settings.fields is None else settings.fields
    return table.select(
        *_COLUMNS,
        pl.coalesce(*[_LICENCE] * (_LICENCE in table), *stated, pl.lit(settings.source_licences.get(batch.source)))
        .cast(pl.String)
        .alias("license"),
        pl.when(with_fields).then("fields").alias("metadata"),
        *(name for name in dict.fromkeys(settings.signals) if name in table),
    )


def _write(
    place: Destination, settings: Export, schema: pl.Schema, task: tuple[str, list[tuple[Batch, slice]]]
) -> Exported:
    name, run = task
    licences: Counter[str | None] = Counter()
    text_bytes = 0

    def tables() -> Iterator[pl.DataFrame]:
        nonlocal text_bytes
        for batch, rows in run:
            table = pl.concat([schema.to_frame(), _rows(batch, settings)[rows]], how="diagonal_relaxed")
            licences.update(dict(table["license"].value_counts().iter_rows()))
            text_bytes += int(table["text"].str.len_bytes().cast(pl.Int64).sum())
            yield table

    with place.open(name) as file:
        (_write_parquet if settings.format == "parquet" else _write_jsonl)(file, schema, tables())
    return Exported(name, run[0][0].source, licences.total(), text_bytes, dict(licences))


def _write_parquet(file: IO[bytes], schema: pl.Schema, tables: Iterator[pl.DataFrame]) -> None:
    import pyarrow.parquet as pq

    flat = partial(pl.DataFrame.to_arrow, compat_level=pl.CompatLevel.oldest())
    with pq.ParquetWriter(file, flat(schema.to_frame()).schema, compression="zstd", store_schema=False) as writer:
        for table in tables:
            writer.write_table(flat(table))


def _write_jsonl(file: IO[bytes], schema: pl.Schema, tables: Iterator[pl.DataFrame]) -> None:
    with gzip.GzipFile("", "wb", 4, file, mtime=0) as packed:
        for table in tables:
            packed.write(table.write_ndjson().encode())
