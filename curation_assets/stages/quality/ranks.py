"""Exact ranks among a snapshot's documents, which turn "keep the top 10%" into a threshold like any other.

A shuffle sorts the documents by group and value. Each range of that order then needs only the weight of its first and
last group in the other ranges, and a second shuffle takes the ranks back to the documents' parts.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial, reduce
from operator import add
from typing import Any, Literal

import numpy as np
import polars as pl

from curation_assets.engine.artifact import Check, Output
from curation_assets.engine.job import Job
from curation_assets.engine.parts import Part, Parts
from curation_assets.engine.sampling import draws, in_share, text_draws, uniform
from curation_assets.engine.selection import Batch
from curation_assets.engine.shuffle import Shuffled, by_key, in_one_task_if_small, map_beside, shuffle
from curation_assets.resources.catalog import identifier
from curation_assets.resources.errors import RecipeError, nearest

Combine = Literal["best", "mean", "worst"]
Best = Literal["highest", "lowest"]

_PERCENTILES = [1, 5, 10, 20, 30, 40, 50, 60, 70, 80, 90, 95, 99]
_SAMPLED = 100_000
_ORDER = {"group": pl.UInt64, "value": pl.Float64, "tie": pl.Float64, "key": pl.Int64}
_SORTED = _ORDER | {"part": pl.Int32, "weight": pl.UInt32}
_RANKED = {"part": pl.Int32, "key": pl.Int64, "signal": pl.UInt16, "rank": pl.Float64}
_RANKED |= {"group": pl.UInt64, "value": pl.Float64, "weight": pl.UInt32}


@dataclass(frozen=True)
class Ranking:
    """What decides the ranks. A name is a signal's, or else that of one of the source's own fields."""

    signals: Mapping[str, Best]
    combine: Combine
    per: Sequence[str]
    rank_by: Literal["documents", "bytes"]
    buckets: Mapping[str, float]
    seed: int
    copies: Mapping[str, str]
    """For each of `signals` that is a field, the signal to copy it to, since thresholds read only signals."""
    known: Sequence[str] = field(default=(), compare=False)
    """The source's signals, for messages."""

    @property
    def schema(self) -> dict[str, Any]:
        # 64 bits, since a rank must tell apart billions of documents.
        ranks = {"quality_rank": pl.Float64, "quality_draw": pl.Float32}
        buckets = {"quality_bucket": pl.String} if self.buckets else {}
        return ranks | buckets | dict.fromkeys(self.copies.values(), pl.Float64)


def quality_ranks(job: Job, documents: list[Batch], ranking: Ranking) -> Output:
    """For each document, the share of its snapshot that scores better (0 for the best), and its bucket."""
    return in_one_task_if_small(job, len(documents), partial(_rank_snapshot, documents, ranking))


def _rank_snapshot(documents: list[Batch], ranking: Ranking, job: Job) -> Output:
    tasks, count = list(enumerate(documents)), sum(batch.rows for batch in documents)
    ranked, percentiles, unscored = [], {}, {}
    for number, (signal, best) in enumerate(ranking.signals.items()):
        rows = shuffle(job, f"values-{number}", partial(_values, ranking, signal), tasks, _SORTED, by=len(_ORDER))
        ranks, sample = _ranks(job, number, rows, _SAMPLED / max(1, count))
        ranked.append(ranks)
        values = 0 - sample if best == "highest" else sample
        percentiles[signal] = {f"p{p}": float(f"{values.quantile(p / 100):.4g}") for p in _PERCENTILES if len(values)}
        unscored[signal] = rows.stats.get("unscored", 0)
    if len(ranked) > 1:
        standings = partial(_standings, ranking.combine)
        rows = shuffle(job, "standings", standings, tasks, _SORTED, by=len(_ORDER), beside=reduce(add, ranked))
        ranked = [_ranks(job, len(ranked), rows, 0)[0]]
    made = map_beside(job, "parts", partial(_part, ranking), documents, ranked[0])
    parts = Parts.of({batch.part: part for batch, part in zip(documents, made, strict=True)})

    signal = max(unscored, key=unscored.__getitem__)
    message = f"{unscored[signal]:,} of {count:,} documents have no `{signal}`" + ", and rank last" * bool(
        unscored[signal]
    )
    checks = {"scored": Check(not unscored[signal], message)}
    return Output(parts, stats=parts.total() | {"percentiles": percentiles}, checks=checks)


def _values(ranking: Ranking, signal: str, task: tuple[int, Batch]) -> list[Any]:
    """A part's rows to sort, in which the best value is the lowest, and a missing one the highest."""
    number, batch = task
    if not batch.rows:
        return []
    table = batch.read()
    values = _numbers(ranking, batch, table, signal).to_numpy()
    values = 0 - values if ranking.signals[signal] == "highest" else values + 0  # Neither leaves a -0.
    names = (_column(ranking, batch, table, name, "per").cast(pl.String) for name in ranking.per)
    groups = draws(0, *(text_draws("=" + name, 0) for name in names))  # Null and the empty text stay apart.
    rows = table.select("key", weight="text_bytes" if ranking.rank_by == "bytes" else 1, part=number, tie=0)
    rows = rows.with_columns(group=np.resize(groups, len(rows)), value=np.where(np.isnan(values), np.inf, values))
    return [rows, {"unscored": int(np.isnan(values).sum())}]


def _column(ranking: Ranking, batch: Batch, table: pl.DataFrame, name: str, setting: str) -> pl.Series:
    key = f"sources.{batch.source}.quality.{setting}"
    if table.is_empty():  # A snapshot without documents has no fields either.
        return pl.Series(dtype=pl.Float64)
    try:
        column = table[name] if name in table else batch.evaluate({key: identifier(name)})[key]
    except RecipeError:
        hint = nearest(name, [*ranking.known, *batch.field_types])
        raise RecipeError(f"no signal is called '{name}' by this stage, nor any field; {hint}", key) from None
    if column.dtype.is_nested():
        raise RecipeError(f"'{name}' holds lists or objects, and not one value for each document", key)
    return column


def _numbers(ranking: Ranking, batch: Batch, table: pl.DataFrame, name: str) -> pl.Series:
    """Numbers that are written as text count too, since a CSV file has no others."""
    column = _column(ranking, batch, table, name, "signal")
    column = column.str.strip_chars().replace("", None) if column.dtype == pl.String else column
    numbers = column.cast(pl.Float64, strict=False)
    if numbers.null_count() > column.null_count():
        example = column.filter(numbers.is_null()).drop_nulls()[0]
        key = f"sources.{batch.source}.quality.signal"
        raise RecipeError(f"'{name}' must be a number to be ranked, and is {example!r:.60} in a document", key)
    return numbers


def _ranks(job: Job, signal: int, rows: Shuffled, share: float) -> tuple[Shuffled, pl.Series]:
    """The ranks of sorted rows, on their way back to the parts, and this share of their values."""
    ranges = rows.partitions()
    surveys = job.resumable(f"survey-{signal}", partial(_survey, share), ranges)
    totals: Counter[int] = Counter()
    before = []
    for edges, _ in surveys:
        before.append({group: totals[group] for group in edges})
        totals.update(edges)
    tasks = [
        (some, {group: (weight, totals[group]) for group, weight in weights.items()})
        for some, weights in zip(ranges, before, strict=True)
    ]
    sample = pl.Series(np.concatenate([np.empty(0), *(values for _, values in surveys)]))
    return shuffle(job, f"ranks-{signal}", partial(_rank_range, signal), tasks, _RANKED), sample


def _survey(share: float, some: Shuffled) -> tuple[dict[int, int], Any]:
    """The weights of a range's first and last group, which may go on in other ranges, and a sample of its values."""
    rows, group = some.read(), pl.col("group")
    edges = rows.filter((group == group.min()) | (group == group.max()))
    weights = edges.group_by("group").agg(pl.col("weight").cast(pl.Int64).sum())
    sample = rows["value"].filter(in_share(draws(0, rows["key"]), share))
    return dict(weights.rows()), sample.filter(sample.is_finite()).to_numpy()


def _rank_range(signal: int, task: tuple[Shuffled, dict[int, tuple[int, int]]]) -> pl.DataFrame:
    some, edges = task
    schema = {"group": pl.UInt64, "before": pl.Int64, "total": pl.Int64}
    elsewhere = pl.DataFrame([(group, *weights) for group, weights in edges.items()], schema, orient="row")
    rows = by_key(some.read(), len(_ORDER)).join(elsewhere, "group", how="left", maintain_order="left")
    weight = pl.col("weight").cast(pl.Int64)
    weights = rows.select(
        above=pl.col("before").fill_null(0) + weight.cum_sum().over("group") - weight,
        total=pl.col("total").fill_null(weight.sum().over("group")),
    )
    # Polars may multiply by a reciprocal, which would put a rank of exactly 0.3 on the wrong side of `keep_top`.
    return rows.with_columns(rank=weights["above"].to_numpy() / weights["total"].to_numpy(), signal=signal)


def _standings(combine: Combine, task: tuple[int, Batch], ranks: pl.DataFrame) -> pl.DataFrame:
    """In an ensemble, documents are ranked once more: by their combined rank, and then by the sum of their ranks."""
    if ranks.is_empty():
        return ranks
    each = [rows.sort("key") for rows in ranks.sort("signal").partition_by("signal")]
    matrix = np.array([rows["rank"].to_numpy() for rows in each])
    total = reduce(add, matrix)
    standing = {"best": matrix.min(axis=0), "mean": total / len(each), "worst": matrix.max(axis=0)}[combine]
    return each[0].with_columns(value=standing, tie=total)


def _part(ranking: Ranking, batch: Batch, ranks: pl.DataFrame) -> Part:
    ranks = ranks.sort("key")
    rows = ranks.select("key", quality_rank="rank", quality_draw=uniform(ranks["key"], ranking.seed, "let_through"))
    stats: dict[str, Any] = {"in": rows.height}
    if ranking.buckets:
        standing = pl.col("value" if len(ranking.signals) > 1 else "rank")
        bucket = pl.coalesce(pl.when(standing < end).then(pl.lit(name)) for name, end in ranking.buckets.items())
        rows = rows.hstack(ranks.with_columns(quality_bucket=bucket).select("quality_bucket"))
        stats["buckets"] = {name: (rows["quality_bucket"] == name).sum() for name in ranking.buckets}
    if ranking.copies:
        table = batch.read()
        copies = {copy: _numbers(ranking, batch, table, name) for name, copy in ranking.copies.items()}
        rows = rows.join(table.select("key", **copies), "key", how="left")
    return Part.of(batch.store, rows.cast(pl.Schema(ranking.schema)), stats)
