"""Sorting documents into cells: by source, pool, slices, copies, quality tier, and where else they are held."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from curation_assets.engine.conditions import holds
from curation_assets.engine.expressions import evaluate
from curation_assets.engine.keys import source_offset
from curation_assets.engine.sampling import text_draws
from curation_assets.recipe.mixture import Mixture, QualityCurve
from curation_assets.stages.mixture.pools import Cell, weighted_slices
from curation_assets.stages.mixture.supply import TIERS, UNRANKED, Floats

CELL = pl.Schema(
    {"source": pl.String, "pool": pl.String, "slices": pl.UInt64, "copies": pl.UInt32, "tier": pl.Int8}
    | {"shared": pl.UInt64}
)
"""The columns that tell cells apart. `slices` has a bit for each slice; `Cell` describes the others."""

UNKNOWN = "unknown"
"""Stands in a pool's name for a value that is null or empty."""
_VALUE_CHARACTERS = 64
_SCORE = "mixture.quality_curve.signal"


@dataclass(frozen=True)
class CellRules:
    """The settings of a mixture that decide each document's cell. Weights and budgets are not among them."""

    pools: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    slices: Mapping[str, str] = field(default_factory=dict)
    upsample: Mapping[int, int] = field(default_factory=dict)
    score: str | None = None
    scored_sources: tuple[str, ...] = ()
    ranked_slices: tuple[str, ...] = ()
    """Documents are ranked by quality within the pools of the first phase, and these slices are among those."""

    @classmethod
    def of(cls, mixture: Mixture) -> "CellRules":
        curve: QualityCurve | None = mixture.quality_curve
        first = next(iter(mixture.curriculum().values()))
        ranking = (curve.score, curve.sources, tuple(weighted_slices(first))) if curve else ()
        return cls(mixture.pools, mixture.slices, mixture.upsample, *ranking)

    def expressions(self, source: str) -> dict[str, str]:
        """The SQL to evaluate for a source's documents, under the recipe key to blame."""
        found = {f"mixture.slices.{name}": holds(sql) for name, sql in self.slices.items()}
        if columns := self.pools.get(source):
            texts = (f"left(trim(CAST(({sql}\n) AS VARCHAR)), {_VALUE_CHARACTERS})" for sql in columns)
            values = (f"regexp_replace({text}, '[/[:cntrl:]]', '_', 'g')" for text in texts)
            steps = ", ".join(f"coalesce(nullif({value}, ''), '{UNKNOWN}')" for value in values)
            found[f"mixture.pools.{source}"] = f"concat_ws('/', '{source}', {steps})"
        if self.score and source in (self.scored_sources or [source]):
            found[_SCORE] = self.score
        return found

    def classify(self, documents: pl.DataFrame, source: str, field_types: Mapping[str, Any] = {}) -> pl.DataFrame:
        """One source's documents with the columns of `CELL`, as far as each document alone decides them.

        The result also has `key`, `tokens`, the `score` and the pool that it is `ranked_in`, and the `unit` that the
        document is drawn with: the first file of its joined repository, or else itself.
        """
        values = documents.select("key")
        if expressions := self.expressions(source):
            values = values.join(evaluate(documents, field_types, expressions), "key", maintain_order="left")
        bits = np.zeros(len(documents), np.uint64)
        for bit, name in enumerate(self.slices):
            bits |= values[f"mixture.slices.{name}"].to_numpy().astype(np.uint64) << np.uint64(bit)
        pool = pl.lit(values.get_column(f"mixture.pools.{source}") if source in self.pools else source)
        ranked_in, copies = pool, pl.lit(1)
        for name in reversed(self.ranked_slices):
            ranked_in = pl.when(values[f"mixture.slices.{name}"]).then(pl.lit(name)).otherwise(ranked_in)
        if "cluster_size" in documents:
            for size, count in sorted(self.upsample.items()):
                copies = pl.when(pl.col("cluster_size").fill_null(1) >= size).then(count).otherwise(copies)
        classified = documents.with_columns(
            unit=pl.coalesce("joined_key", "key") if "joined_key" in documents else pl.col("key"),
            score=pl.lit(values.get_column(_SCORE, default=None)).cast(pl.Float64).fill_nan(None),
            ranked_in=ranked_in,
            source=pl.lit(source),
            pool=pool,
            slices=pl.Series(bits),
            copies=copies,
            tier=UNRANKED,
            shared=0,
        )
        return classified.select("key", pl.col("tokens").cast(pl.UInt32), "unit", "score", "ranked_in", *CELL).cast(
            CELL
        )


def tier_bounds(sample: pl.DataFrame) -> pl.DataFrame:
    """For each pool, the scores at which its tiers meet. The `sample` has `ranked_in`, `score` and a `weight`."""
    bounds = {}
    for (pool,), rows in sample.sort("ranked_in", "score", "weight").group_by("ranked_in", maintain_order=True):
        reached = np.cumsum(rows["weight"].to_numpy())
        bounds[pool] = rows["score"].gather(
            np.searchsorted(reached, np.arange(1, TIERS) / TIERS * reached[-1], "right")
        )
    return pl.DataFrame([list(bounds), list(bounds.values())], {"ranked_in": pl.String, "bounds": pl.List(pl.Float64)})


def with_tiers(classified: pl.DataFrame, bounds: pl.DataFrame) -> pl.DataFrame:
    """Equal scores get the same tier: where they span several, the middle one."""
    if bounds.is_empty():
        return classified
    table: Floats = bounds["bounds"].explode().to_numpy().reshape(-1, TIERS - 1)
    row = classified["ranked_in"].replace_strict(bounds["ranked_in"], range(len(bounds)), default=None)
    own, scores = table[row.fill_null(0).to_numpy()], classified["score"].to_numpy()[:, None]
    tiers = pl.Series(((own < scores).sum(axis=1) + (own <= scores).sum(axis=1) + 1) // 2, dtype=pl.Int8)
    return classified.with_columns(tier=tiers.set(row.is_null() | classified["score"].is_null(), UNRANKED))


def with_sharing(classified: pl.DataFrame) -> pl.DataFrame:
    """For rows of several sources that are made `from` one: a document's `origin`, and which cells all hold it."""
    offsets = {source: source_offset(source) for source in classified["source"].unique()}
    if len(offsets) < 2:
        return classified.with_columns(origin="key")
    cells = classified.select(*CELL).unique()
    names = cells.select(pl.concat_str(pl.all(), separator="\0")).to_series()
    return (
        classified.join(cells.with_columns(cell_hash=text_draws(names, 0)), list(CELL), maintain_order="left")
        .with_columns(origin=pl.col("key") - pl.col("source").replace_strict(offsets, return_dtype=pl.Int64))
        .with_columns(shared=pl.when(pl.len() > 1).then(pl.col("cell_hash").bitwise_xor()).otherwise(0).over("origin"))
        .drop("cell_hash")
        .cast(CELL)
    )


def cell_sizes(rows: pl.DataFrame) -> pl.DataFrame:
    """The tokens and documents of each cell, from documents or from the stacked sizes of several parts."""
    documents = pl.sum("documents") if "documents" in rows else pl.len()
    sums = pl.col("tokens").cast(pl.Int64).sum(), documents.cast(pl.Int64).alias("documents")
    return rows.group_by(*CELL).agg(*sums).sort(*CELL)


def cells_of(sizes: pl.DataFrame, mixture: Mixture, synthetic: Collection[str] = ()) -> list[Cell]:
    slices = {
        bits: tuple(name for bit, name in enumerate(mixture.slices) if bits >> bit & 1) for bits in set(sizes["slices"])
    }
    return [
        Cell(source, tokens, slices[bits], copies, source in synthetic, pool * (pool != source), tier, shared)
        for source, pool, bits, copies, tier, shared, tokens in sizes.select(*CELL, "tokens").iter_rows()
    ]
