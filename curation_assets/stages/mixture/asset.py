"""The asset `mixture`: a row for each time that a document is drawn."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, replace
from functools import partial
from math import ceil
from typing import Any

import numpy as np
import polars as pl

from curation_assets.engine.artifact import Artifact, Check, Output
from curation_assets.engine.asset import Asset
from curation_assets.engine.cuts import Stretch, document_starts, stretches
from curation_assets.engine.graph import Graph
from curation_assets.engine.job import Job
from curation_assets.engine.layout import Layout
from curation_assets.engine.parts import Part, Stats, total
from curation_assets.engine.sampling import draws
from curation_assets.engine.selection import Batch, Selection
from curation_assets.engine.stages import corpus_stage
from curation_assets.recipe.mixture import Mixture
from curation_assets.recipe.training import Training
from curation_assets.resources.errors import RecipeError
from curation_assets.resources.store import Store
from curation_assets.stages.mixture.allocation import Allocation, Cell, Pool, allocate
from curation_assets.stages.mixture.cells import CellRules, cells_of
from curation_assets.stages.mixture.census import CellReader, Siblings, census_of, originals_of, pools, siblings_of
from curation_assets.stages.mixture.drawing import CANDIDATES, Turns, candidates, cell_index, with_order
from curation_assets.stages.mixture.pools import check_names, weight_name
from curation_assets.stages.mixture.validation import add_validation

CHECKS = {
    "has_tokens": "Every source keeps some documents, and every phase draws some.",
    "has_weights": "Every source or pool with tokens is drawn from, or is given the weight 0.",
    "shares": "Each pool's share of its phase is within 0.1 percentage point (or 2,000 tokens) of the plan.",
}
INVARIANTS = {"epoch_cap": "No document is drawn more often than `max_epochs`, rounded up, in all sources together."}

_LISTED = 8  # A check's message names at most so many pools.


def mixture(
    job: Job,
    documents: dict[str, list[Batch]],
    settings: Mixture,
    synthetic: list[str],
    originals: dict[str, str],
    validation: Artifact | None,
    counted: Artifact | None,
) -> Output:
    """Which documents are drawn in each phase, and how often."""
    corpus = siblings_of(documents, originals, validation)
    reader, sizes = census_of(job.resumable, CellReader.of(documents, CellRules.of(settings)), corpus, counted)
    cells = cells_of(sizes, settings, synthetic)
    allocation = allocate(settings, cells)
    index = cell_index(sizes, cells)
    turns = Turns.of(allocation, cells, index, settings.seed)

    # Held-out documents travel as one more loop. Their groups among the draws follow those of the pools.
    splits = {source: len(allocation.pools) + i for i, source in enumerate(documents)}
    read = partial(_candidates, reader, index, settings.seed, len(turns.cuts), splits)
    rows = [*np.bincount(index["group"], sizes["documents"]).astype(int), 0]
    ordered = stretches(job, "candidates", read, corpus, CANDIDATES, rows, turns.targets)
    results = job.resumable("draws", partial(_draw, job.store, turns), ordered)

    drawn = total(counts for _, counts, _ in results)
    realised = _realised(allocation.pools, drawn)
    held_out = {source: drawn.get(str(group), {"tokens": 0, "documents": 0}) for source, group in splits.items()}
    stats = {
        "tokens": sum(pool["tokens"] for pool in realised),
        "pools": realised,
        "validation": held_out if validation else {},
        "most_epochs": max((epochs for _, _, epochs in results), default=0),
    }
    empty = [source for source, batches in documents.items() if not any(batch.rows for batch in batches)]
    checks = _checks(stats, settings, empty) | {"has_weights": _has_weights(settings, cells, allocation)}
    return Output({str(number): part for number, (part, _, _) in enumerate(results)}, stats=stats, checks=checks)


def _candidates(
    reader: CellReader, index: pl.DataFrame, seed: int, last_loop: int, splits: Mapping[str, int], siblings: Siblings
) -> pl.DataFrame:
    found = [candidates(reader.read(siblings), index, seed)]
    for part in siblings:
        if part.held_out:
            split = part.batch.read(["tokens"], part.withheld().filter(pl.col("near_duplicate_of").is_null())["key"])
            split = split.with_columns(group=last_loop, rank=draws(split["key"]), unit="key", part=part.number)
            found.append(
                split.with_columns(cell=splits[part.batch.source], length="tokens").select(*CANDIDATES).cast(CANDIDATES)
            )
    return pl.concat(found)


def _draw(store: Store, turns: Turns, stretch: Stretch) -> tuple[Part, Stats, int]:
    """A stretch's draws, their tokens and number by group, and the most that a document is drawn."""
    rows = stretch.read()
    held = pl.col("group") == len(turns.cuts)
    trained = turns.draws(training := rows.filter(~held))
    drawn = pl.concat([trained, with_order(rows.filter(held).with_columns(epoch=0, group="cell"), seed=0)])
    sums = drawn.group_by("group").agg(pl.col("tokens").cast(pl.Int64).sum(), pl.len()).sort("group")
    counts = {str(group): {"tokens": tokens, "documents": count} for group, tokens, count in sums.iter_rows()}
    table = store.put(drawn.sort("key", "epoch"))
    return Part({"rows": table}, table.digest), counts, _most_drawn(training, trained["key"])


def _most_drawn(rows: pl.DataFrame, keys: pl.Series) -> int:
    """The most that any document is drawn, with its copies in other sources."""
    times, opens = keys.value_counts(name="times"), document_starts(rows)
    # Copies have one loop and rank. So have the files of a repository, but unlike copies they are all in one cell.
    related = rows.filter(~(opens & np.roll(opens, -1))).join(times, "key")
    together = (
        related.group_by("group", "rank", "cell").agg(pl.max("times")).group_by("group", "rank").agg(pl.sum("times"))
    )
    return max(int(each["times"].to_numpy().max(initial=0)) for each in (times, together))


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
    misses = _shortened(misses)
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
    drawn = {cell.pool or cell.source for cell, epochs in zip(cells, allocation.epochs[-1], strict=True) if epochs}
    undrawn = {cell.pool or cell.source for cell in cells if cell.tokens} - drawn
    if left := sorted(pool for pool in undrawn if not weight_name(pool, named)):
        listed = ", ".join(_shortened(left))
        return Check(False, f"nothing is drawn from {listed}: add it to mixture.weights, with 0 if that is meant")
    return Check(True, "no source is left out unasked")


def _shortened(items: list[str]) -> list[str]:
    return [*items[:_LISTED], f"and {len(items) - _LISTED:,} more"] if len(items) > _LISTED else items


def mixture_settings(graph: Graph) -> Mixture:
    """Without the phases' sequence lengths, which concern only the shards."""
    settings = graph.settings(Training).mixture or Mixture()
    check_names(settings, graph.flows)
    phases = tuple(phase.model_copy(update={"sequence_length": None}) for phase in settings.phases)
    return settings.model_copy(update={"phases": phases})


def synthetic_sources(graph: Graph) -> list[str]:
    return [name for name, flow in sorted(graph.flows.items()) if getattr(flow.source, "synthetic", False)]


def select_cells(layouts: Mapping[str, Layout], settings: Mixture, size: str) -> dict[str, Selection]:
    """Each source's documents, with the column `size` and those that decide their cells."""
    if settings.upsample and not any("cluster_size" in layout.columns for layout in layouts.values()):
        raise RecipeError("upsampling goes by cluster_size, which needs dedup in some source", "mixture.upsample")
    rules, optional = CellRules.of(settings), ["joined_key", *(["cluster_size"] if settings.upsample else [])]
    return {
        name: layout.select(size, *filter(layout.columns.__contains__, optional), sql=rules.expressions(name).values())
        for name, layout in sorted(layouts.items())
    }


@corpus_stage
def add_mixture(graph: Graph) -> None:
    if not graph.settings(Training).shards:
        return
    settings = mixture_settings(graph)
    corpus = {
        "documents": select_cells({name: flow.layout for name, flow in graph.flows.items()}, settings, "tokens"),
        "originals": originals_of(graph),
        "validation": settings.validation and add_validation(graph, settings.validation),
    }
    counted = None
    if settings.pools or settings.quality_curve:  # Counting then takes long enough to be worth keeping.
        rules = CellRules.of(settings)
        counted = graph.add(Asset("pools", pools, corpus | {"rules": rules}, 1, shown={"mixture": rules}))
    synthetic = synthetic_sources(graph)
    arguments = corpus | {"settings": settings, "synthetic": synthetic, "counted": counted}
    shown = {"mixture": settings, "synthetic": synthetic}
    graph.add(Asset("mixture", mixture, arguments, 3, checks=CHECKS, invariants=INVARIANTS, shown=shown))
