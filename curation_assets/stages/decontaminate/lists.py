"""Each benchmark's lists of clean and contaminated items, and the check that no item is left in the corpus."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import orjson
import polars as pl

from curation_assets.engine.artifact import Artifact, Check, Output
from curation_assets.engine.job import Job
from curation_assets.engine.selection import Batch
from curation_assets.resources.store import Store, Table
from curation_assets.stages.decontaminate.overlaps import IS_COPY
from curation_assets.stages.decontaminate.scanning import Search, search

ITEMS = "benchmark_items"
INVARIANT = "no_overlap_left"

_RESCANNED_PARTS, _RESCANNED_DOCUMENTS = 4, 250
_PARTS_A_TASK = 64
_FOUND = {"benchmark": pl.String, "item": pl.UInt32, "documents": pl.Int64, "share": pl.Float32}
_FOUND |= {"similarity": pl.Float32}

BySource = dict[str, dict[str, Artifact]]
"""An asset of each source, by source and snapshot."""


@dataclass(frozen=True)
class _Flagged:
    """A part in which items were found."""

    tables: list[Table]
    kept: Batch | None


def benchmark_items(
    job: Job,
    matches: list[BySource],
    corpus: list[list[Batch]],
    indexes: dict[str, Artifact],
    ngram: int,
    min_words: int,
    min_overlap: float,
    min_similarity: float | None,
) -> Output:
    """Each benchmark's items in three lists: clean, contaminated, and too short to look for."""
    batches = [batch for source in corpus for batch in source if batch.rows]
    flagged = list(_flagged(matches, batches))
    tasks = [flagged[first : first + _PARTS_A_TASK] for first in range(0, len(flagged), _PARTS_A_TASK)]
    results = job.resumable("items", partial(_tally, job.store, min_overlap, min_similarity), tasks)
    found = _by_item(pl.concat([pl.DataFrame(schema=_FOUND), *(items for items, _, _ in results)]))

    folder, stats = job.scratch / "items", {}
    folder.mkdir()
    for name, index in indexes.items():
        items = index.table("items").join(found.filter(benchmark=name), "item", how="left", maintain_order="left")
        is_sought, is_found = pl.col("item").is_in(index.table("sizes")["item"].implode()), pl.col("documents") > 0
        lists = {
            "clean": items.filter(is_sought, is_found.is_null()),
            "contaminated": items.filter(is_found),
            "skipped": items.filter(~is_sought, is_found.is_null()),
        }
        for label, rows in lists.items():
            with (folder / f"{name}.{label}.jsonl").open("wb") as file:
                file.writelines(map(_line, rows.iter_rows(named=True)))
        stats[name] = {"items": len(items)} | {label: len(rows) for label, rows in lists.items()}
        stats[name]["documents"] = sum(documents.get(name, 0) for _, documents, _ in results)

    checks = {}
    if corpus:
        sampled = batches[:: -(-len(batches) // _RESCANNED_PARTS)] if batches else []
        rescans = job.map(partial(_rescan, Search(indexes, ngram, min_words), min_overlap), sampled)
        left = set[int]().union(*(keys for _, _, keys in results), *(keys for _, keys in rescans))
        message = (
            f"{len(left):,} kept documents hold a benchmark item ({sum(n for n, _ in rescans):,} were scanned afresh)"
        )
        checks[INVARIANT] = Check(not left, message)
    return Output(folder=job.store.publish(folder, ITEMS), stats={"benchmarks": stats}, checks=checks)


def _flagged(matches: list[BySource], kept: list[Batch]) -> Iterator[_Flagged]:
    tables: dict[tuple[str, str, str], list[Table]] = {}
    for source, snapshots in (pair for by_source in matches for pair in by_source.items()):
        for snapshot, artifact in snapshots.items():
            for name, part in artifact.parts.items():
                if (table := part.tables.get("matches")) and table.rows:
                    tables.setdefault((source, snapshot, name), []).append(table)
    batches = {place: batch for batch in kept if (place := (batch.source, batch.snapshot, batch.part)) in tables}
    return (_Flagged(own, batches.get(place)) for place, own in tables.items())


def _tally(
    store: Store, min_overlap: float, min_similarity: float | None, parts: Sequence[_Flagged]
) -> tuple[pl.DataFrame, dict[str, int], list[int]]:
    """What was found of each item, the documents that hold each benchmark, and those of them that were kept."""
    found, left = [], []
    for part in parts:
        matches = pl.concat([pl.DataFrame(schema=_FOUND), *map(store.read, part.tables)], how="diagonal")
        matches = matches.filter((pl.col("share") >= min_overlap) | (pl.col("similarity") >= (min_similarity or 2)))
        found.append(matches.group_by("benchmark", "item", "key").agg(pl.max("share", "similarity"), documents=1))
        left += part.kept.read([], matches["key"])["key"].to_list() if part.kept else []
    table = pl.concat(found)
    return _by_item(table), dict(table.group_by("benchmark").agg(pl.col("key").n_unique()).rows()), left


def _by_item(found: pl.DataFrame) -> pl.DataFrame:
    by_item = found.group_by("benchmark", "item").agg(pl.sum("documents"), pl.max("share", "similarity"))
    return by_item.cast(pl.Schema(_FOUND))


def _rescan(wanted: Search, min_overlap: float, batch: Batch) -> tuple[int, list[int]]:
    """How many final texts were scanned once more, without the memo, and the keys of those that hold a copy."""
    keys = batch.read([])["key"]
    sample = batch.read(keys=keys.gather_every(-(-len(keys) // _RESCANNED_DOCUMENTS)))
    copies = search(sample["text"], wanted).filter(IS_COPY, pl.col("share") >= min_overlap)
    return len(sample), sample["key"][copies["row"]].to_list()


def _line(item: dict[str, Any]) -> bytes:
    found = {"item": item["label"], "documents": item["documents"] or 0, "overlap": round(item["share"] or 0, 3)}
    if item["similarity"]:
        found["similarity"] = round(item["similarity"], 3)
    return orjson.dumps({**orjson.loads(item["values"]), "contamination": found}, option=orjson.OPT_APPEND_NEWLINE)
