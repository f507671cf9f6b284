"""The asset `mixture`: a row for each time that a document is drawn."""

from collections import Counter
from dataclasses import asdict, replace
from functools import partial
from math import ceil
from pathlib import Path
from typing import Any

import polars as pl

from curation_assets.engine.artifact import Artifact, Check, Output, Part, Stats, total
from curation_assets.engine.asset import Asset
from curation_assets.engine.graph import Graph
from curation_assets.engine.job import Job
from curation_assets.engine.selection import Batch
from curation_assets.recipe.mixture import VALIDATION, Mixture
from curation_assets.recipe.training import Training
from curation_assets.resources.errors import RecipeError
from curation_assets.stages.mixture.allocation import Allocation, Cell, Pool, allocate, check_names
from curation_assets.stages.mixture.drawing import Selection, cell_sizes, cells_of, ranked, select, with_order
from curation_assets.stages.mixture.survey import Surveyed, corpus_sizes, survey
from curation_assets.stages.mixture.validation import add_validation, part_name

CHECKS = {
    "has_tokens": "Every source keeps some documents, and every phase draws some.",
    "has_weights": "Every source with tokens is drawn from, or is given the weight 0.",
    "shares": "Each pool's share of its phase is within 0.1 percentage point (or 2,000 tokens) of the plan.",
    "epoch_cap": "No document is drawn more often than `max_epochs`, rounded up.",
}


def mixture(
    job: Job,
    documents: dict[str, list[Batch]],
    settings: Mixture,
    synthetic: list[str],
    validation: Artifact | None,
) -> Output:
    """Which documents are drawn in each phase, and how often."""
    parts = list(survey(documents, settings, validation))
    paths = [job.scratch / f"{number}.parquet" for number in range(len(parts))]
    sizes = corpus_sizes(list(documents), job.map(_classify, list(zip(parts, paths, strict=True))))
    cells = cells_of(sizes, settings, synthetic)
    allocation = allocate(settings, cells)
    job.map(partial(_rank, sizes, settings.seed), paths)
    selection = select(allocation, sizes, [path.with_suffix(".ranked") for path in paths], settings.seed, job.scratch)

    splits = {source: len(allocation.pools) + i for i, source in enumerate(documents)}
    results = job.map(partial(_draw, selection, splits), list(zip(parts, paths, strict=True)))
    drawn = total(part.stats for part, _ in results)
    pools = _realised(allocation.pools, drawn)
    held_out = {source: drawn.get(str(group), {"tokens": 0, "documents": 0}) for source, group in splits.items()}
    stats = {
        "tokens": sum(pool["tokens"] for pool in pools),
        "pools": pools,
        "validation": held_out if validation else {},
        "most_epochs": max((epochs for _, epochs in results), default=0),
    }
    empty = [source for source, batches in documents.items() if not any(batch.rows for batch in batches)]
    named = {part_name(surveyed.batch): part for surveyed, (part, _) in zip(parts, results, strict=True)}
    checks = _checks(stats, settings, empty) | {"has_weights": _has_weights(settings, cells, allocation)}
    return Output(named, stats=stats, checks=checks)


def groups_of(stats: Stats) -> list[tuple[str, str, int]]:
    """The phase, pool and tokens for which each value of the column `group` stands."""
    return [
        *((pool["phase"], pool["name"], pool["tokens"]) for pool in stats["pools"]),
        *((VALIDATION, source, counts["tokens"]) for source, counts in stats["validation"].items()),
    ]


def _classify(task: tuple[Surveyed, Path]) -> pl.DataFrame:
    part, path = task
    classified = part.classified()
    classified.write_parquet(path)
    return cell_sizes(classified)


def _rank(sizes: pl.DataFrame, seed: int, path: Path) -> None:
    classified = pl.read_parquet(path.read_bytes())
    ranked(classified, sizes, seed).write_parquet(path.with_suffix(".ranked"))


def _draw(selection: Selection, splits: dict[str, int], task: tuple[Surveyed, Path]) -> tuple[Part, int]:
    part, path = task
    draws = selection.draws(pl.read_parquet(path.with_suffix(".ranked").read_bytes()))
    if part.held_out:
        split = part.batch.read(["tokens"], part.withheld().filter(pl.col("near_duplicate_of").is_null())["key"])
        draws = pl.concat([draws, with_order(split.with_columns(epoch=0, group=splits[part.batch.source]), seed=0)])
    sums = draws.group_by("group").agg(pl.col("tokens").cast(pl.Int64).sum(), pl.len()).sort("group")
    counts = {str(group): {"tokens": tokens, "documents": rows} for group, tokens, rows in sums.iter_rows()}
    table = part.batch.store.put(draws.sort("key", "epoch"))
    return Part({"rows": table}, table.digest, stats=counts), int(
        draws["key"].unique_counts().to_numpy().max(initial=0)
    )


def _realised(planned: list[Pool], drawn: Stats) -> list[dict[str, Any]]:
    counts = [drawn.get(str(group), {"tokens": 0, "documents": 0}) for group in range(len(planned))]
    phases: Counter[str] = Counter()
    for pool, count in zip(planned, counts, strict=True):
        phases[pool.phase] += count["tokens"]
    return [
        asdict(replace(pool, share=count["tokens"] / (phases[pool.phase] or 1)))
        | count
        | {"planned_share": pool.share, "planned_tokens": pool.tokens, "phase_tokens": phases[pool.phase]}
        for pool, count in zip(planned, counts, strict=True)
    ]


def _checks(stats: Stats, settings: Mixture, empty_sources: list[str]) -> dict[str, Check]:
    problems = [f"no document of {source} is kept" for source in empty_sources]
    for phase in dict.fromkeys(pool["phase"] for pool in stats["pools"] if not pool["phase_tokens"]):
        problems.append(f"nothing is drawn for {phase}, so it has no shards")
    misses = [
        f"{pool['name']} is {pool['share']:.2%} of {pool['phase']}, not {pool['planned_share']:.2%}"
        for pool in stats["pools"]
        if abs(pool["share"] - pool["planned_share"]) > max(0.001, 2000 / (pool["phase_tokens"] or 1))
    ]
    most = stats["most_epochs"]
    return {
        "has_tokens": Check(not problems, "; ".join(problems) or f"{stats['tokens']:,} tokens are drawn"),
        "shares": Check(not misses, f"{'; '.join(misses)}: documents are never split" if misses else "as planned"),
        "epoch_cap": Check(most <= ceil(settings.max_epochs), f"the most that a document is drawn: {most}"),
    }


def _has_weights(settings: Mixture, cells: list[Cell], allocation: Allocation) -> Check:
    """A source that was added to the recipe, but not to its weights, would otherwise be left out unnoticed."""
    named = {
        name for phase in settings.curriculum().values() if isinstance(phase.weights, dict) for name in phase.weights
    }
    drawn = {cell.source for cell, epochs in zip(cells, allocation.epochs[-1], strict=True) if epochs}
    if left := sorted({cell.source for cell in cells if cell.tokens} - named - drawn):
        return Check(
            False, f"nothing is drawn from {', '.join(left)}: add it to mixture.weights, with 0 if that is meant"
        )
    return Check(True, "no source is left out unasked")


def add_mixture(graph: Graph) -> Asset:
    settings = graph.settings(Training).mixture or Mixture()
    flows = dict(sorted(graph.flows.items()))
    check_names(settings, flows)
    sized = {name for name, flow in flows.items() if settings.upsample and "cluster_size" in flow.layout.columns}
    if settings.upsample and not sized:
        raise RecipeError("upsampling goes by cluster_size, which needs dedup in some source", "mixture.upsample")
    arguments = {
        "documents": {
            name: flow.select("tokens", *["cluster_size"] * (name in sized), sql=settings.slices.values())
            for name, flow in flows.items()
        },
        "settings": settings,
        "synthetic": [name for name, flow in flows.items() if getattr(flow.source, "synthetic", False)],
        "validation": settings.validation and add_validation(graph, settings.validation),
    }
    shown = {"mixture": settings, "synthetic": arguments["synthetic"]}
    return graph.add(Asset("mixture", mixture, arguments, 2, checks=CHECKS, shown=shown))
