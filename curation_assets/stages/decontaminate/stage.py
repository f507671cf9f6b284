"""The decontamination stage: its assets and rules."""

from typing import Any

from curation_assets.engine.asset import Asset
from curation_assets.engine.flow import Flow
from curation_assets.engine.graph import Graph
from curation_assets.engine.rules import Rule
from curation_assets.engine.stages import DECONTAMINATED, Stage, corpus_stage, source_stage
from curation_assets.models.embeddings import embedder
from curation_assets.resources.catalog import literal
from curation_assets.stages.decontaminate import leaks, paraphrases
from curation_assets.stages.decontaminate.lists import INVARIANT, ITEMS, benchmark_items
from curation_assets.stages.decontaminate.scanning import TEXTS, VERSION, benchmark_index, benchmark_overlaps
from curation_assets.stages.decontaminate.settings import Decontaminate, DecontaminateKey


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
    flow.gather(leaks.contamination, arguments, version=2, schema=leaks.SIGNALS)
    least = settings.min_overlap
    for name in wanted["indexes"] if settings.action == "drop" else ():
        when = f"benchmark = {literal(name)} AND benchmark_item IS NOT NULL AND benchmark_overlap >= {literal(least)}"
        flow.drop(Rule(when, "decontaminate", f"overlaps_{name}", "decontaminate.min_overlap", least))
    if settings.paraphrases:
        _find_paraphrases(flow, settings, wanted["indexes"], settings.paraphrases.min_similarity)


def _find_paraphrases(flow: Flow, settings: Decontaminate, indexes: dict[str, Asset], least: float) -> None:
    model, keywords = embedder(flow.graph, "decontaminate.paraphrases"), {}
    for name, index in indexes.items():
        arguments = {"index": index, "model": model} | settings.model_dump(include={"min_words", "max_items"})
        asset = Asset(f"benchmark_keywords/{name}", paraphrases.benchmark_keywords, arguments, paraphrases.VERSION)
        keywords[name] = flow.graph.add(asset)
    arguments = {"documents": flow.select("text"), "keywords": keywords, "indexes": indexes, "model": model}
    flow.gather(paraphrases.paraphrases, arguments, version=paraphrases.VERSION, schema=paraphrases.SIGNALS)
    for name in indexes if settings.action == "drop" else ():
        when = f"paraphrase_benchmark = {literal(name)} AND paraphrase_similarity >= {literal(least)}"
        flow.drop(Rule(when, "decontaminate", f"paraphrases_{name}", "decontaminate.paraphrases.min_similarity", least))


@corpus_stage
def list_items(graph: Graph) -> None:
    if (settings := graph.settings(DecontaminateKey).decontaminate) is None:
        return
    drops, reworded = settings.action == "drop", settings.paraphrases
    limits = {"min_overlap": settings.min_overlap, "min_similarity": reworded and reworded.min_similarity}
    assets = ["contamination", "paraphrases"] if reworded else ["contamination"]
    arguments = {
        "matches": [{name: graph.assets[f"{name}/{asset}"] for name in graph.flows} for asset in assets],
        "corpus": [flow.after(DECONTAMINATED).select("text") for flow in graph.flows.values() if drops],
        **limits,
        **_search_arguments(graph, settings),
    }
    invariants = {INVARIANT: "No kept document holds a benchmark item."} if drops else {}
    graph.add(Asset(ITEMS, benchmark_items, arguments, 2, invariants=invariants, shown=limits))
