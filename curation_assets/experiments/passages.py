"""The asset `experiments/passages`: the part of a corpus from which proxies draw, free of evaluation text.

Documents are cut into passages, so that one book cannot be a small proxy's whole budget. Each of the mixture's cells
gives a random few budgets' worth, so nothing after this asset grows with the corpus.
"""

from collections.abc import Mapping
from functools import partial

import numpy as np
import polars as pl

from curation_assets.engine.artifact import Artifact, Output
from curation_assets.engine.asset import Asset
from curation_assets.engine.cuts import Counts
from curation_assets.engine.graph import Graph
from curation_assets.engine.job import Job
from curation_assets.engine.parts import Stats, total
from curation_assets.engine.sampling import draws
from curation_assets.engine.selection import Batch
from curation_assets.experiments.evaluation_sets import MIN_WORDS, NGRAM
from curation_assets.stages.decontaminate.scanning import Search, search
from curation_assets.stages.mixture.cells import CELL, CellRules
from curation_assets.stages.mixture.census import CellReader, Siblings, census_of, siblings_of
from curation_assets.stages.mixture.supply import ratio

PASSAGES = "experiments/passages"
PASSAGE_TOKENS = 1024
SURPLUS = 8
"""The budgets' worth kept of each cell, so that two seeds share little."""

_FULL_CELLS = 8  # Among more cells than this, each keeps less, but enough for this many times its natural share.
_LEAST_PASSAGES = 32  # With only a few to expect, chance would leave some cells empty.
_SALT = 2**63 + 1  # No seed is this large.
_SCHEMA = pl.Schema(
    {"key": pl.Int64, "group": pl.UInt32, "document": pl.Int64, "start": pl.Int64, "tokens": pl.Int64}
    | {"text_hash": pl.UInt64, "part": pl.String}
)


def passages(
    job: Job,
    documents: dict[str, list[Batch]],
    texts: list[list[Batch]],
    rules: CellRules,
    originals: dict[str, str],
    validation: Artifact | None,
    counted: Artifact | None,
    sets: dict[str, Artifact],
    budget: int,
) -> Output:
    """Passages for proxies to train on, from documents that share no 13 words in a row with an evaluation set."""
    corpus = siblings_of(documents, originals, validation)
    reader, sizes = census_of(job.resumable, CellReader.of(documents, rules), corpus, counted)
    tokens = pl.col("tokens").clip(1)
    fraction = ((tokens / tokens.sum()).clip(1 / len(sizes)) * _FULL_CELLS).clip(upper_bound=1)
    wanted = (SURPLUS * budget * fraction).clip(_LEAST_PASSAGES * PASSAGE_TOKENS)
    rates = sizes.with_row_index("group").select(*CELL, "group", rate=wanted / tokens)
    by_name = {batch.name: batch for source in texts for batch in source}
    tasks = [(siblings, part.number, by_name[part.batch.name]) for siblings in corpus for part in siblings]
    found = job.resumable("passages", partial(_sample, reader, rates, Search(sets, NGRAM, MIN_WORDS)), tasks)

    sampled = pl.concat([pl.DataFrame(schema={**_SCHEMA, "clean": pl.Boolean}), *(table for table, _ in found)])
    clean = sampled.filter("clean").drop("clean")
    share = ratio(tokens_by_cell(clean, len(sizes)).astype(float), tokens_by_cell(sampled, len(sizes)).astype(float))
    sizes = sizes.with_columns((pl.col("tokens") * share).round().cast(pl.Int64))
    stats = {"passages": len(clean), "tokens": int(sizes["tokens"].sum()), "overlapping": total(c for _, c in found)}
    return Output(tables={"passages": job.store.put(clean), "cells": job.store.put(sizes)}, stats=stats)


def tokens_by_cell(passages: pl.DataFrame, cells: int) -> Counts:
    return np.bincount(passages["group"], passages["tokens"], cells).astype(np.int64)


def _sample(
    reader: CellReader, rates: pl.DataFrame, wanted: Search, task: tuple[Siblings, int, Batch]
) -> tuple[pl.DataFrame, Stats]:
    """A part's sampled passages, and for each evaluation set the documents among them that overlap it."""
    siblings, number, batch = task
    cut = (
        reader.read(siblings)
        .filter(part=number)
        .join(rates, list(CELL), maintain_order="left")
        .rename({"key": "document"})
    )
    cut = cut.with_columns(start=pl.int_ranges(0, "tokens", PASSAGE_TOKENS)).explode("start")
    keys = (draws(cut["document"], cut["start"]) >> np.uint64(1)).astype(np.int64)
    cut = cut.with_columns(key=keys, tokens=(pl.col("tokens") - pl.col("start")).clip(upper_bound=PASSAGE_TOKENS))
    cut = cut.filter(draws(_SALT, keys) / 2.0**64 <= cut["rate"].to_numpy())

    texts = batch.read(["text", "text_hash"], cut["document"].unique()).rename({"key": "document"})
    overlaps = search(texts["text"], wanted).unique(["row", "benchmark"])
    sampled = cut.join(texts.drop("text"), "document", maintain_order="left").with_columns(part=pl.lit(batch.name))
    clean = ~pl.col("document").is_in(texts["document"].gather(overlaps["row"]).implode())
    counts = {name: int((overlaps["benchmark"] == name).sum()) for name in wanted.indexes}
    return sampled.select(*_SCHEMA, clean=clean).cast(_SCHEMA), counts


def add_passages(graph: Graph, sets: Mapping[str, Asset], budget: int) -> Asset:
    mixed = graph.assets["mixture"].arguments
    arguments = {
        **{name: mixed[name] for name in ("documents", "originals", "validation", "counted")},
        "texts": [flow.select("text", "token_ids") for _, flow in sorted(graph.flows.items())],
        "rules": CellRules.of(mixed["settings"]),
        "sets": dict(sets),
        "budget": budget,
    }
    return graph.add(Asset(PASSAGES, passages, arguments, 2))
