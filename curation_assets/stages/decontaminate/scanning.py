"""The assets that index each benchmark and scan documents for all of them."""

from collections.abc import Mapping, Sequence
from functools import cache, lru_cache, partial
from typing import NamedTuple

import numpy as np
import polars as pl

from curation_assets.engine.artifact import Artifact, Output, Part
from curation_assets.engine.job import Job
from curation_assets.engine.memo import input_hashes, memoised
from curation_assets.engine.selection import Batch
from curation_assets.io.side_files import SideFile
from curation_assets.resources.errors import CurateError
from curation_assets.resources.hashing import digest, table_digest
from curation_assets.resources.store import Table
from curation_assets.stages.decontaminate.index import Index, build_index
from curation_assets.stages.decontaminate.items import read_items
from curation_assets.stages.decontaminate.overlaps import OVERLAP, Scanned, Sought, overlaps, scan, strongest
from curation_assets.text.unicode import text_versions

VERSION = 3
TEXTS = ("extracted_text", "text")
"""A cut line can hide an item from the final text, or join its halves there."""

_FOUND = pl.Schema({"key": pl.Int64(), **OVERLAP})


def benchmark_index(
    job: Job,
    files: Sequence[SideFile],
    fields: Sequence[str],
    header: bool | None,
    ngram: int,
    min_words: int,
    max_items: int,
) -> Output:
    """One benchmark's items, with the n-grams and short questions by which they are found."""
    items = read_items([side.file for side in files], fields, header)
    name = job.node.asset.rpartition("/")[2]
    if items.fields.is_empty():
        raise CurateError(f"the benchmark '{name}' has no items: {files[0].file.location} holds no text")
    index = build_index(items.fields, ngram, min_words, max_items)
    if index.sizes.is_empty():
        raise CurateError(
            f"none of the {len(items.records):,} items of the benchmark '{name}' has {min_words} words, so nothing "
            "could be found: check its `fields`, or lower `decontaminate.min_words`"
        )
    questions = items.fields.filter("question").select("item", "text")
    tables = index.tables() | {"items": items.records, "questions": questions}
    counts = {"items": len(items.records), "skipped": len(items.records) - len(index.sizes)}
    return Output(
        tables={label: job.store.put(table) for label, table in tables.items()},
        stats=counts | {"short": index.short_items["item"].n_unique(), "ngrams": len(index.ngrams)},
    )


class Search(NamedTuple):
    indexes: Mapping[str, Artifact]
    ngram: int
    min_words: int

    def scan(self, texts: pl.Series) -> Scanned:
        return scan(texts, _sought(self.ngram, *self.indexes.values()))


@lru_cache(maxsize=256)
def _loaded(index: Artifact) -> Index:
    return Index.load(index)


@lru_cache(maxsize=2)
def _sought(n: int, *indexes: Artifact) -> Sought:
    return Sought.of(list(map(_loaded, indexes)), n)


def search(texts: pl.Series, wanted: Search) -> pl.DataFrame:
    """The overlaps of some texts with every `benchmark`."""
    scanned = wanted.scan(texts)
    return pl.concat(
        overlaps(scanned, _loaded(index), wanted.min_words).with_columns(benchmark=pl.lit(name))
        for name, index in wanted.indexes.items()
    )


def benchmark_overlaps(
    job: Job, documents: list[Batch], indexes: dict[str, Artifact], ngram: int, min_words: int
) -> Output:
    """The benchmark items that each document overlaps. A document is scanned for each benchmark only once."""
    # One memo whatever the benchmarks, so that adding one leaves the others' results in reach.
    memo = digest(job.node.asset, VERSION, text_versions(), ngram, min_words)
    parts = job.each_part(partial(_scan_part, Search(indexes, ngram, min_words)), documents, memo=memo)
    return Output(parts, stats={"overlaps": sum(part.tables["overlaps"].rows for part in parts.values())})


def _scan_part(wanted: Search, batch: Batch) -> Part:
    """Like a measurer, but with one memo for each benchmark, while the text is read and split once for all."""
    store = batch.store
    documents = input_hashes(batch.only(*TEXTS))

    @cache
    def prepared(keys: bytes) -> tuple[pl.Series, Scanned]:
        texts = batch.read(TEXTS, np.frombuffer(keys, np.int64))
        edited = texts.filter(pl.col("text") != pl.col("extracted_text"))
        both = pl.concat([texts.select("key", text="extracted_text"), edited.select("key", "text")])
        return both["key"], wanted.scan(both["text"])

    def overlaps_with(index: Artifact, keys: pl.Series) -> pl.DataFrame:
        rows, texts = prepared(keys.to_numpy().tobytes())
        new = overlaps(texts, _loaded(index), wanted.min_words)
        new = strongest(new.with_columns(row=rows[new["row"]])).rename({"row": "key"}).select(*_FOUND).cast(_FOUND)
        lists = new.group_by("key").agg(overlaps=pl.struct(*OVERLAP))
        return keys.to_frame().join(lists, "key", how="left", maintain_order="left").drop("key")

    tables: dict[str, Table] = {}
    found, scanned = [], []
    for name, index in wanted.indexes.items():
        rows, segments, measured = memoised(batch, documents, partial(overlaps_with, index), index.digest)
        rows = rows.select("key", "overlaps").drop_nulls().explode("overlaps").unnest("overlaps")
        found.append(rows.with_columns(benchmark=pl.lit(name)))
        tables |= segments
        scanned.append(measured)
    table = pl.concat(found).sort("key", "benchmark", "item")
    return Part({"overlaps": store.put(table), **tables}, table_digest(table), processed=max(scanned))
