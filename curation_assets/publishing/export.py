"""A corpus version as sharded Parquet or JSONL, in a folder or at any fsspec URL."""

import gzip
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate
from typing import IO, Any

import polars as pl

from curation_assets.engine.layout import Layout
from curation_assets.engine.selection import Batch
from curation_assets.engine.versions import Version
from curation_assets.publishing.card import Exported, dataset_card
from curation_assets.publishing.destination import CARD, Destination
from curation_assets.recipe.loading import RecipeFile
from curation_assets.recipe.pii import Pii
from curation_assets.resources.errors import CurateError, RecipeError, nearest
from curation_assets.resources.workers import Workers
from curation_assets.takedowns.holdings import refuse_taken_down
from curation_assets.text.pii.spans import Masking, mask

SUFFIXES = {"parquet": ".parquet", "jsonl": ".jsonl.gz"}

_COLUMNS = ("id", "url", "text", "source", "snapshot")
_LICENCE = "stated_licence"
_PARTS_A_TASK = 64

FileRows = list[tuple[Batch, slice]]
"""The rows that go into one file."""


@dataclass(frozen=True)
class Export:
    destination: str
    format: str = "parquet"
    file_bytes: int = 500_000_000
    """The text in a file, before compression."""
    signals: Sequence[str] = ()
    fields: bool | None = None
    """Whether users' own fields go along. By default they do, but not from a source that masks personal data."""
    licence: str | None = None
    source_licences: Mapping[str, str] = field(default_factory=dict)
    overwrite: bool = False


def export(version: Version, settings: Export, workers: Workers, recipe_file: RecipeFile) -> list[Exported]:
    """Write every document of `corpus`, and last the dataset card. The takedowns of `recipe_file` bind it too."""
    if version.failure:
        raise CurateError(f"version {version.id} is from a run that failed, and is not exported: {version.failure}")
    for name in settings.source_licences.keys() - version.layouts.keys():
        raise RecipeError(f"no source is called '{name}'; {nearest(name, version.layouts)}")
    known = list(dict.fromkeys(name for layout in version.layouts.values() for name in layout.signals))
    for name in set(settings.signals) - set(known):
        raise RecipeError(f"no signal is called '{name}'; {nearest(name, known)}")
    batches = {source: _batches(version, layout, settings) for source, layout in version.layouts.items()}
    if not any(batches.values()):
        raise CurateError(f"version {version.id} keeps no document, so there is nothing to export")
    refuse_taken_down(version, recipe_file, workers)

    samples = [_rows(source[0], settings, None, keys=[]) for source in batches.values() if source]
    schema = pl.concat(samples, how="diagonal_relaxed").schema
    tasks = [
        (f"data/{source}/train-{number:05}{SUFFIXES[settings.format]}", rows, _masking(version, source))
        for source in batches
        for number, rows in enumerate(_files(batches[source], settings.file_bytes, workers))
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


def _masking(version: Version, source: str) -> Masking | None:
    """How the source masks personal data. A rewriting has the ids, URLs and fields of the source that it rewrites."""
    keys: dict[str, Any] = version.record["recipe"]["sources"][source]
    if keys.get("pii") and keys["pii"]["mask"]:
        return Pii.model_validate(keys["pii"]).masking()
    parent = keys["rephrase"]["source"] if keys.get("rephrase") else keys.get("from")
    return _masking(version, parent) if parent else None


def _files(batches: list[Batch], limit: int, workers: Workers) -> list[FileRows]:
    """A source's text is cut every `limit` bytes, and each document goes to the file in which it starts."""

    def on_workers(function: Callable[[Any], Any], tasks: Sequence[Any]) -> list[Any]:
        groups = [tasks[start : start + _PARTS_A_TASK] for start in range(0, len(tasks), _PARTS_A_TASK)]
        results = dict(workers.map(partial(_each, function), groups))
        return [result for number in range(len(groups)) for result in results[number]]

    starts = accumulate(on_workers(_text_bytes, batches), initial=0)
    files: dict[int, FileRows] = {}
    for batch, own in zip(
        batches, on_workers(partial(_file_rows, limit), [*zip(batches, starts, strict=False)]), strict=True
    ):
        for number, first, last in own:
            files.setdefault(number, []).append((batch, slice(first, last + 1)))
    return list(files.values())


def _each(function: Callable[[Any], Any], tasks: Sequence[Any]) -> list[Any]:
    return list(map(function, tasks))


def _text_bytes(batch: Batch) -> int:
    return int(batch.read(["text_bytes"])["text_bytes"].cast(pl.Int64).sum())


def _file_rows(limit: int, task: tuple[Batch, int]) -> list[tuple[int, ...]]:
    """For a part that starts at the given byte: each file that it has rows in, and the first and last of them."""
    (batch, start), size = task, pl.col("text_bytes").cast(pl.Int64)
    rows = batch.read(["text_bytes"]).with_row_index("row").with_columns(file=(start + size.cum_sum() - size) // limit)
    return rows.group_by("file", maintain_order=True).agg(first=pl.min("row"), last=pl.max("row")).rows()


def _rows(batch: Batch, settings: Export, masking: Masking | None, keys: Sequence[int] | None = None) -> pl.DataFrame:
    table = batch.read(keys=keys)
    if masking:
        # Two addresses get the same mask, so an id that was changed is made distinct again by the document's key.
        ids = pl.lit(mask(table["id"], masking))
        distinct = pl.when(ids == pl.col("id")).then(ids).otherwise(pl.format("{}#{}", ids, "key"))
        table = table.with_columns(id=distinct, url=mask(table["url"], masking))
    stated = [pl.col("fields").str.json_path_match(f"$.{name}") for name in ("license", "licence")]
    with_fields = not masking if settings.fields is None else settings.fields
    return table.select(
        *_COLUMNS,
        pl.coalesce(*[_LICENCE] * (_LICENCE in table), *stated, pl.lit(settings.source_licences.get(batch.source)))
        .cast(pl.String)
        .alias("license"),
        pl.when(with_fields).then("fields").alias("metadata"),
        *(name for name in dict.fromkeys(settings.signals) if name in table),
    )


def _write(
    place: Destination, settings: Export, schema: pl.Schema, task: tuple[str, FileRows, Masking | None]
) -> Exported:
    name, run, masking = task
    licences: Counter[str | None] = Counter()
    text_bytes = 0

    def tables() -> Iterator[pl.DataFrame]:
        nonlocal text_bytes
        for batch, rows in run:
            table = pl.concat([schema.to_frame(), _rows(batch, settings, masking)[rows]], how="diagonal_relaxed")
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
