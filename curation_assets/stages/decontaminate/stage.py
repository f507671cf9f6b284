"""From overlaps to verdicts, and to each benchmark's lists of clean and contaminated items."""

from typing import Any

import orjson
import polars as pl

from curation_assets.engine.artifact import Artifact, Check, Output, Part
from curation_assets.engine.asset import Asset
from curation_assets.engine.flow import Flow
from curation_assets.engine.graph import Graph
from curation_assets.engine.job import Job
from curation_assets.engine.rules import Rule
from curation_assets.engine.selection import Batch
from curation_assets.engine.stages import DECONTAMINATED, Stage, corpus_stage, source_stage
from curation_assets.resources.catalog import literal
from curation_assets.stages.decontaminate.overlaps import IS_COPY, without_common_phrases
from curation_assets.stages.decontaminate.scanning import (
    TEXTS,
    VERSION,
    Search,
    benchmark_index,
    benchmark_overlaps,
    search,
)
from curation_assets.stages.decontaminate.settings import Decontaminate, DecontaminateKey

ITEMS = "benchmark_items"
_SIGNALS = {
    "benchmark": pl.String,
    "benchmark_item": pl.String,
    "benchmark_overlap": pl.Float32,
    "benchmark_overlap_words": pl.UInt32,
}
_CHECK = "no_overlap_left"
_RESCANNED_PARTS, _RESCANNED_DOCUMENTS = 4, 250


def contamination(job: Job, overlaps: Artifact, indexes: dict[str, Artifact], max_documents: int) -> Output:
    """The benchmark item that each document holds most of. Phrases common in the snapshot do not count."""
    tables = {name: part.tables["overlaps"] for name, part in overlaps.parts.items()}
    job.scratch.joinpath("overlaps").mkdir()
    for number, (name, table) in enumerate(tables.items()):
        if table.rows or number == 0:
            job.store.read(table).with_columns(part=pl.lit(name)).write_parquet(job.scratch / f"overlaps/{number}")
    labels = pl.concat(
        index.table("items").select("item", "label", benchmark=pl.lit(name)) for name, index in indexes.items()
    )
    found = pl.scan_parquet(list(job.scratch.glob("overlaps/*")), glob=False)
    leaks = without_common_phrases(found, max_documents).collect(engine="streaming")
    leaks = leaks.sort("key", "share", "words", "benchmark", "item", descending=[False, True, True, False, False])
    signals = (
        leaks.unique("key", keep="first")
        .join(labels, ["benchmark", "item"])
        .select(
            "part",
            "key",
            "benchmark",
            benchmark_item="label",
            benchmark_overlap="share",
            benchmark_overlap_words="words",
        )
    )
    clean = Part.of(job.store, signals.clear().drop("part"))
    flagged = {name: Part.of(job.store, rows.drop("part")) for (name,), rows in signals.group_by("part")}
    return Output(
        {name: flagged.get(name, clean) for name in tables},
        {"leaks": job.store.put(leaks.drop("part"))},
        stats={"documents": dict(leaks.group_by("benchmark").agg(pl.col("key").n_unique()).sort("benchmark").rows())},
    )


def benchmark_items(
    job: Job,
    contamination: list[dict[str, Artifact]],
    corpus: list[list[Batch]],
    indexes: dict[str, Artifact],
    ngram: int,
    min_words: int,
    min_overlap: float,
) -> Output:
    """Each benchmark's items in three lists: clean, contaminated, and too short to look for."""
    leaks = pl.concat(artifact.table("leaks") for source in contamination for artifact in source.values())
    leaks = leaks.filter(pl.col("share") >= min_overlap)
    folder = job.scratch / "items"
    folder.mkdir()
    stats = {}
    for name, index in indexes.items():
        own = leaks.filter(benchmark=name)
        found = own.group_by("item").agg(documents=pl.len(), overlap=pl.col("share").max())
        items = index.table("items").join(found, "item", how="left", maintain_order="left")
        is_sought = pl.col("item").is_in(index.table("sizes")["item"].implode())
        lists = {
            "clean": items.filter(is_sought, pl.col("documents").is_null()),
            "contaminated": items.drop_nulls("documents"),
            "skipped": items.filter(~is_sought),
        }
        for label, rows in lists.items():
            (folder / f"{name}.{label}.jsonl").write_bytes(b"".join(map(_line, rows.iter_rows(named=True))))
        counts = {label: len(rows) for label, rows in lists.items()}
        stats[name] = {"items": len(items), **counts, "documents": own["key"].n_unique()}
    batches = [batch for source in corpus for batch in source]
    checks = {_CHECK: _check(batches, leaks, Search(indexes, ngram, min_words), min_overlap)} if corpus else {}
    return Output(folder=job.store.publish(folder, ITEMS), stats={"benchmarks": stats}, checks=checks)


def _line(item: dict[str, Any]) -> bytes:
    found = {"item": item["label"], "documents": item["documents"] or 0, "overlap": round(item["overlap"] or 0, 3)}
    return orjson.dumps({**orjson.loads(item["values"]), "contamination": found}, option=orjson.OPT_APPEND_NEWLINE)


def _check(corpus: list[Batch], leaks: pl.DataFrame, wanted: Search, min_overlap: float) -> Check:
    """No kept document has a known leak, and a fresh scan of a sample of final texts finds no copied item."""
    left, rescanned = set(), 0
    condemned = leaks["key"].unique().sort()
    for number, batch in enumerate(corpus := [batch for batch in corpus if batch.rows]):
        keys = batch.read([])["key"]
        nearby = condemned[condemned.search_sorted(keys[0]) : condemned.search_sorted(keys[-1], side="right")]
        left |= set(keys.filter(keys.is_in(nearby.implode())))
        if number % -(-len(corpus) // _RESCANNED_PARTS) == 0:
            sample = batch.read(keys=keys.gather_every(-(-len(keys) // _RESCANNED_DOCUMENTS)))
            copies = search(sample["text"], wanted).filter(IS_COPY, pl.col("share") >= min_overlap)
            left |= set(sample["key"][copies["row"]])
            rescanned += len(sample)
    return Check(not left, f"{len(left):,} kept documents hold a benchmark item ({rescanned:,} were scanned afresh)")


def _search_arguments(graph: Graph, settings: Decontaminate) -> dict[str, Any]:
    shared = {"ngram": settings.ngram, "min_words": settings.min_words}
    indexes = {}
    for name, benchmark in sorted(settings.benchmarks.items()):
        if (key := f"benchmark_index/{name}") not in graph.assets:
            files = graph.side_files(benchmark.path, f"decontaminate.benchmarks.{name}")
            own = {"fields": benchmark.fields, "header": benchmark.header, "max_items": settings.max_items, **shared}
            shown = {"files": {file.name: file.version[:12] for file in files}, **own}
            graph.add(Asset(key, benchmark_index, {"files": files, **own}, VERSION, shown=shown))
        indexes[name] = graph.assets[key]
    return {"indexes": indexes, **shared}


@source_stage(Stage.DECONTAMINATE)
def decontaminate(flow: Flow) -> None:
    if (settings := flow.graph.settings(DecontaminateKey).decontaminate) is None:
        return
    wanted = _search_arguments(flow.graph, settings)
    overlaps = flow.gather(benchmark_overlaps, {"documents": flow.select(*TEXTS), **wanted}, version=VERSION)
    arguments = {"overlaps": overlaps, "indexes": wanted["indexes"], "max_documents": settings.max_documents}
    flow.gather(contamination, arguments, version=1, schema=_SIGNALS)
    least = settings.min_overlap
    for name in wanted["indexes"] if settings.action == "drop" else ():
        when = f"benchmark = {literal(name)} AND benchmark_item IS NOT NULL AND benchmark_overlap >= {literal(least)}"
        flow.drop(Rule(when, "decontaminate", f"overlaps_{name}", "decontaminate.min_overlap", least))


@corpus_stage
def list_items(graph: Graph) -> None:
    if (settings := graph.settings(DecontaminateKey).decontaminate) is None:
        return
    drops = settings.action == "drop"
    arguments = {
        "contamination": [graph.assets[f"{name}/contamination"] for name in graph.flows],
        "corpus": [flow.after(DECONTAMINATED).select("text") for flow in graph.flows.values() if drops],
        "min_overlap": settings.min_overlap,
        **_search_arguments(graph, settings),
    }
    checks = {_CHECK: "No kept document holds a benchmark item."} if drops else {}
    graph.add(Asset(ITEMS, benchmark_items, arguments, 1, checks=checks, shown={"min_overlap": settings.min_overlap}))
