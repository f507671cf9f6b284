"""From overlaps to leaks: an overlap proves nothing if it is only a phrase that is common in the snapshot."""

from collections.abc import Mapping
from functools import lru_cache, partial

import polars as pl

from curation_assets.engine.artifact import Artifact, Output
from curation_assets.engine.job import Job
from curation_assets.engine.parts import Part, Parts
from curation_assets.engine.shuffle import Shuffled, in_one_task_if_small, map_beside, shuffle
from curation_assets.resources.hashing import digest
from curation_assets.resources.store import Store, Table
from curation_assets.stages.decontaminate.overlaps import IS_COPY

SIGNALS = {
    "benchmark": pl.String,
    "benchmark_item": pl.String,
    "benchmark_overlap": pl.Float32,
    "benchmark_overlap_words": pl.UInt32,
}
_COUNTS = {"ngram": pl.UInt64, "part": pl.Int32, "documents": pl.Int64}
_COMMON = {"part": pl.Int32, "ngram": pl.UInt64}


def contamination(job: Job, overlaps: Artifact, indexes: dict[str, Artifact], max_documents: int) -> Output:
    """The benchmark item that each document holds most of. Phrases common in the snapshot do not count."""
    found = {name: table for name, part in overlaps.parts.items() if (table := part.tables["overlaps"]).rows}
    steps = partial(_leaks, list(found.values()), indexes, max_documents)
    flagged = dict(zip(found, in_one_task_if_small(job, len(found), steps) if found else [], strict=True))
    clean = Part.of(job.store, pl.DataFrame(schema={"key": pl.Int64, **SIGNALS}))
    parts = Parts.from_rows((name, flagged.get(name, clean).row()) for name in overlaps.parts)
    return Output(parts, stats={"documents": {}} | parts.total())


@lru_cache(maxsize=256)
def _labels(index: Artifact) -> pl.Series:
    return index.store.read(index.manifest.tables["items"], ["label"]).to_series()


def labelled(found: pl.DataFrame, indexes: Mapping[str, Artifact]) -> pl.DataFrame:
    """Rows with a `benchmark` and an `item`, in any order, with that item's `label`."""
    return pl.concat(
        own.with_columns(label=_labels(index).gather(own["item"]) if len(own) else pl.Series(dtype=pl.String))
        for name, index in indexes.items()
        for own in [found.filter(benchmark=name)]
    )


def _leaks(overlaps: list[Table], indexes: dict[str, Artifact], max_documents: int, job: Job) -> list[Part]:
    """An n-gram is a common phrase when more than `max_documents` documents hold it without the rest of its item."""
    counts = shuffle(job, "counts", partial(_count, job.store), list(enumerate(overlaps)), _COUNTS)
    common = shuffle(job, "common", partial(_common, max_documents), counts.partitions(), _COMMON)
    return map_beside(job, "leaks", partial(_part, job.store, indexes), overlaps, common)


def _phrases(overlaps: pl.DataFrame) -> pl.DataFrame:
    return overlaps.filter(~IS_COPY).select("key", "benchmark", "item", ngram="ngrams").explode("ngram")


def _count(store: Store, task: tuple[int, Table]) -> pl.DataFrame:
    number, overlaps = task
    counts = _phrases(store.read(overlaps)).group_by("ngram").agg(documents=pl.col("key").n_unique())
    return counts.with_columns(part=number)


def _common(max_documents: int, counts: Shuffled) -> pl.DataFrame:
    return counts.read().filter(pl.col("documents").sum().over("ngram") > max_documents)


def _part(store: Store, indexes: dict[str, Artifact], stored: Table, common: pl.DataFrame) -> Part:
    overlaps = store.read(stored)
    rare = _phrases(overlaps).join(common, "ngram", how="anti")
    leaks = pl.concat([overlaps.filter(IS_COPY), overlaps.join(rare, ["key", "benchmark", "item"], how="semi")])
    leaks = leaks.drop("ngrams").sort(
        "key", "share", "words", "benchmark", "item", descending=[False, True, True, False, False]
    )
    signals = labelled(leaks.unique("key", keep="first"), indexes).select(
        "key", "benchmark", benchmark_item="label", benchmark_overlap="share", benchmark_overlap_words="words"
    )
    return part_of_matches(store, signals, leaks.select("key", "benchmark", "item", "share"))


def part_of_matches(store: Store, signals: pl.DataFrame, matches: pl.DataFrame) -> Part:
    """The signals name only each document's strongest match. The lists of items need them all."""
    tables = {"rows": store.put(signals.sort("key")), "matches": store.put(matches)}
    documents = matches.group_by("benchmark").agg(pl.col("key").n_unique()).sort("benchmark")
    return Part(
        tables, digest([table.digest for table in tables.values()]), stats={"documents": dict(documents.rows())}
    )
