"""Exact ranks among a snapshot's documents, which turn "keep the top 10%" into a threshold like any other."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl

from curation_assets.engine.artifact import Output, Part, total
from curation_assets.engine.job import Job
from curation_assets.engine.selection import Batch
from curation_assets.resources.catalog import connect, identifier, parquet_files
from curation_assets.stages.quality.sampling import shares

Combine = Literal["best", "mean", "worst"]
Order = Literal["highest first", "lowest first"]

_PERCENTILES = [1, 5, 10, 20, 30, 40, 50, 60, 70, 80, 90, 95, 99]


def rank_schema(buckets: Mapping[str, float]) -> dict[str, Any]:
    # 64 bits, since a rank must tell apart billions of documents.
    return {"quality_rank": pl.Float64, "quality_draw": pl.Float32} | ({"quality_bucket": pl.String} if buckets else {})


def quality_ranks(
    job: Job,
    documents: list[Batch],
    scores: Mapping[str, Order],
    combine: Combine,
    per: str | None,
    buckets: Mapping[str, float],
    seed: int,
) -> Output:
    """For each document, the share of its snapshot that scores better (0 for the best), and its bucket."""
    scattered, ranked = job.scratch / "scores", job.scratch / "ranks.parquet"
    scattered.mkdir()
    job.map(partial(_scatter, scattered), list(enumerate(documents)))
    with connect(job.scratch / "spill") as connection:
        parquet_files(connection, scattered.iterdir()).to_view("scores")
        connection.sql(_ranking(scores, combine, per)).write_parquet(str(ranked))
        percentiles = {signal: _percentiles(connection, signal) for signal in scores}
    starts = np.cumsum([0, *(batch.rows for batch in documents)]).tolist()
    parts = job.map(partial(_gather, ranked, buckets, seed), list(zip(starts, documents, strict=False)))
    return Output(
        {batch.part: part for batch, part in zip(documents, parts, strict=True)},
        stats=total(part.stats for part in parts) | {"percentiles": percentiles},
    )


def _ranking(scores: Mapping[str, Order], combine: Combine, per: str | None) -> str:
    """`standing` combines a document's ranks by each classifier, and `quality_rank` ranks the standings."""
    group = f"PARTITION BY {identifier(per)}" if per else ""

    def rank(*order: str) -> str:
        return f"(row_number() OVER ({group} ORDER BY {', '.join(order)}, key) - 1) / count(*) OVER ({group})"

    ranks = ", ".join(
        rank(identifier(name) + (" DESC" if order == "highest first" else "")) for name, order in scores.items()
    )
    standing = {"best": "list_min(ranks)", "mean": "list_avg(ranks)", "worst": "list_max(ranks)"}[combine]
    overall = rank(standing, "list_sum(ranks)") if len(scores) > 1 else standing
    return f"""
        SELECT key, {standing} AS standing, {overall} AS quality_rank
        FROM (SELECT *, [{ranks}] AS ranks FROM scores) ORDER BY part_number, key"""


def _percentiles(connection: Any, signal: str) -> dict[str, float]:
    """From a fixed sample, to help choose a threshold."""
    column = identifier(signal)
    values = connection.sql(f"SELECT {column} FROM scores ORDER BY hash(key), key LIMIT 100000").pl()[signal]
    return {f"p{p}": float(f"{values.quantile(p / 100):.4g}") for p in _PERCENTILES if len(values)}


def _scatter(folder: Path, task: tuple[int, Batch]) -> None:
    number, batch = task
    batch.read().with_columns(part_number=number).write_parquet(folder / f"{number}.parquet")


def _gather(ranked: Path, buckets: Mapping[str, float], seed: int, task: tuple[int, Batch]) -> Part:
    start, batch = task
    rows = pl.scan_parquet(ranked, glob=False).slice(start, batch.rows).collect()
    rows = rows.with_columns(quality_draw=shares(rows["key"], seed, "let_through"))
    counts: dict[str, Any] = {"in": rows.height}
    if buckets:
        bucket = pl.coalesce(pl.when(pl.col("standing") < end).then(pl.lit(name)) for name, end in buckets.items())
        rows = rows.with_columns(quality_bucket=bucket)
        counts["buckets"] = {name: (rows["quality_bucket"] == name).sum() for name in buckets}
    return Part.of(batch.store, rows.drop("standing"), counts)
