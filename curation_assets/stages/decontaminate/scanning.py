"""The assets that index each benchmark and scan documents for all of them."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple, TypeVar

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

VERSION = 6
TEXTS = ("extracted_text", "text")
"""A cut line can hide an item from the final text, or join its halves there."""

Prepared = TypeVar("Prepared")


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
    name, tables = job.node.asset.rpartition("/")[2], {}

    def read_and_store() -> pl.DataFrame:
        """In a function of its own, so that nothing else of the items is in memory beside their index."""
        items = read_items([side.file for side in files], fields, header)
        if items.fields.is_empty():
            raise CurateError(f"the benchmark '{name}' has no items: {files[0].file.location} holds no text")
        tables["items"] = job.store.put(items.records)
        tables["questions"] = job.store.put(items.fields.filter("question").select("item", "text"))
        return items.fields

    index = build_index(read_and_store(), ngram, min_words, max_items)
    count = tables["items"].rows
    if index.sizes.is_empty():
        raise CurateError(
            f"none of the {count:,} items of the benchmark '{name}' has {min_words} words, so nothing could be found: "
            "check its `fields`, or lower `decontaminate.min_words`"
        )
    tables |= {label: job.store.put(table) for label, table in index.tables().items()}
    stats = {"items": count, "skipped": count - len(index.sizes), "short": index.short_items["item"].n_unique()}
    return Output(tables=tables, stats=stats | {"ngrams": len(index.ngrams)})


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
    def prepare(keys: pl.Series) -> tuple[pl.Series, Scanned]:
        texts = batch.read(TEXTS, keys)
        edited = texts.filter(pl.col("text") != pl.col("extracted_text"))
        both = pl.concat([texts.select("key", text="extracted_text"), edited.select("key", "text")])
        return both["key"], wanted.scan(both["text"])

    def find(index: Artifact, prepared: tuple[pl.Series, Scanned]) -> pl.DataFrame:
        keys, texts = prepared
        found = overlaps(texts, _loaded(index), wanted.min_words)
        return strongest(found.with_columns(row=keys[found["row"]])).rename({"row": "key"})

    table, segments, scanned = for_each_benchmark(batch, wanted.indexes, prepare, find, OVERLAP)
    return Part({"overlaps": batch.store.put(table), **segments}, table_digest(table), processed=scanned)


def for_each_benchmark(
    batch: Batch,
    benchmarks: Mapping[str, Artifact],
    prepare: Callable[[pl.Series], Prepared],
    find: Callable[[Artifact, Prepared], pl.DataFrame],
    schema: Mapping[str, Any],
) -> tuple[pl.DataFrame, dict[str, Table], int]:
    """Like a measurer, but with a memo for each benchmark, while `prepare(keys)` reads the texts once for all.

    `find` gives rows of `key` and `schema`. Returns them all with their `benchmark`, the memos' segments, and how many
    documents were scanned afresh.
    """
    documents = input_hashes(batch)
    prepared = cache(lambda keys: prepare(pl.Series(np.frombuffer(keys, np.int64))))

    def compute(benchmark: Artifact, keys: pl.Series) -> pl.DataFrame:
        new = find(benchmark, prepared(keys.to_numpy().tobytes())).select("key", *schema).cast(pl.Schema(schema))
        lists = new.sort("key", "item").group_by("key").agg(found=pl.struct(*schema))
        return keys.to_frame().join(lists, "key", how="left", maintain_order="left").drop("key")

    tables: dict[str, Table] = {}
    found, scanned = [], []
    for name, benchmark in benchmarks.items():
        rows, segments, measured = memoised(batch, documents, partial(compute, benchmark), benchmark.digest)
        rows = rows.select("key", "found").drop_nulls().explode("found").unnest("found")
        found.append(rows.with_columns(benchmark=pl.lit(name)))
        tables |= segments
        scanned.append(measured)
    return pl.concat(found).sort("key", "benchmark", "item"), tables, max(scanned)
