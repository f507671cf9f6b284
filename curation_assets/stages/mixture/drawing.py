"""Which documents a mixture draws, and how often.

A cell's documents, in order of rank, form a loop. Each phase carries on where the last one stopped, so the
documents of a cell are never more than one epoch apart.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl

from curation_assets.engine.expressions import evaluate
from curation_assets.recipe.mixture import Mixture
from curation_assets.stages.mixture.allocation import Allocation, Cell, allocate
from curation_assets.stages.mixture.ranks import NO_CUTS, Counts, Cuts, find_cuts, rank

CELL = ["source", "slices", "copies"]

DRAWS = pl.Schema({"key": pl.Int64, "tokens": pl.UInt32, "epoch": pl.UInt32, "group": pl.UInt32, "rank": pl.UInt64})
"""One row for each time that a document is drawn. `group` is its pool's index, `rank` its place in that pool."""


def classify(documents: pl.DataFrame, mixture: Mixture, field_types: Mapping[str, Any] = {}) -> pl.DataFrame:
    """Each document's key, tokens and cell. `documents` has key, source, tokens and whatever the slices name."""
    copies = pl.lit(1)
    if "cluster_size" in documents.columns:
        for size, count in sorted(mixture.upsample.items()):
            copies = pl.when(pl.col("cluster_size").fill_null(1) >= size).then(count).otherwise(copies)
    bits = np.zeros(len(documents), np.uint64)
    if mixture.slices:
        # WHERE refuses aggregates and windows, which would see one part and not the corpus.
        tests = {f"mixture.slices.{name}": f"EXISTS (SELECT 1 WHERE ({sql}\n))" for name, sql in mixture.slices.items()}
        matches = documents.select("key").join(evaluate(documents, field_types, tests), "key", maintain_order="left")
        for bit, name in enumerate(tests):
            bits |= matches[name].to_numpy().astype(np.uint64) << np.uint64(bit)
    return documents.with_columns(slices=pl.Series(bits), copies=copies.cast(pl.UInt32)).select(
        "key", pl.col("tokens").cast(pl.UInt32), pl.col("source").cast(pl.String), "slices", "copies"
    )


def cell_sizes(classified: pl.DataFrame) -> pl.DataFrame:
    """The tokens of each cell. Applied to the stacked results of parts, it gives the corpus's."""
    return classified.group_by(CELL).agg(pl.col("tokens").cast(pl.Int64).sum()).sort(CELL)


def cells_of(sizes: pl.DataFrame, mixture: Mixture, synthetic: Collection[str] = ()) -> list[Cell]:
    names = list(mixture.slices)
    return [
        Cell(source, tokens, tuple(n for bit, n in enumerate(names) if bits >> bit & 1), copies, source in synthetic)
        for source, bits, copies, tokens in sizes.iter_rows()
    ]


def ranked(classified: pl.DataFrame, sizes: pl.DataFrame, seed: int) -> pl.DataFrame:
    """Each document's key, tokens, cell index (`group`) and rank in its cell."""
    indexed = classified.join(sizes.select(CELL).with_row_index("group"), CELL, maintain_order="left")
    return indexed.select("key", "tokens", "group", rank=pl.Series(rank(seed, indexed["key"])))


@dataclass(frozen=True)
class Selection:
    """All that a part needs to draw its documents. The arrays are by phase and cell."""

    seed: int
    pools: Counts
    whole_epochs: Counts
    partial_segments: Counts
    """How many segments of the cell's cuts have been seen once more."""
    cuts: dict[int, Cuts]

    def draws(self, documents: pl.DataFrame) -> pl.DataFrame:
        """The `DRAWS` of `ranked` documents."""
        cell, ranks = documents["group"].to_numpy(), documents["rank"].to_numpy()
        segment = np.zeros(len(documents), np.int64)
        for group in np.unique(cell).tolist():
            segment[cell == group] = self.cuts.get(group, NO_CUTS).segments(ranks[cell == group])
        seen = self.whole_epochs[:, cell] + (segment < self.partial_segments[:, cell])
        before = np.vstack([np.zeros_like(segment), seen[:-1]])
        drawn = pl.concat(
            documents.select("key", "tokens", epoch=pl.int_ranges(pl.Series(start), pl.Series(end)))
            .with_columns(group=pl.Series(pools[cell]))
            .filter(pl.Series(end > start))
            .explode("epoch")
            for start, end, pools in zip(before, seen, self.pools, strict=True)
        )
        return with_order(drawn, self.seed)


def with_order(drawn: pl.DataFrame, seed: int) -> pl.DataFrame:
    return drawn.with_columns(rank=pl.Series(rank(seed, drawn["key"], drawn["epoch"]))).select(*DRAWS).cast(DRAWS)


def select(
    allocation: Allocation, sizes: pl.DataFrame, documents: pl.DataFrame | Sequence[Path], seed: int, spill: Path
) -> Selection:
    """Find where each fractional epoch ends among the `ranked` documents."""
    tokens = sizes["tokens"].to_numpy()
    whole, rest = np.divmod(np.rint(allocation.epochs * tokens).astype(np.int64), np.maximum(tokens, 1))
    targets = {cell: np.unique(ends[ends > 0]).tolist() for cell, ends in enumerate(rest.T)}
    partial = np.zeros_like(rest)
    for cell, ends in targets.items():
        partial[:, cell] = np.searchsorted(ends, rest[:, cell], "right")
    return Selection(seed, allocation.membership, whole, partial, find_cuts(documents, targets, spill))


def interleaved(draws: pl.DataFrame) -> pl.DataFrame:
    """Draws in order of rank within each pool, with the pools spread evenly, so that any stretch has their shares."""
    tokens = pl.col("tokens").cast(pl.Int64)
    middle = ((tokens.cum_sum() - tokens / 2) / tokens.sum()).over("group")
    return draws.sort("rank", "key").sort(middle, maintain_order=True)


def draw_documents(documents: pl.DataFrame, mixture: Mixture, synthetic: Collection[str] = ()) -> pl.DataFrame:
    """A whole mixture in memory: key, tokens, epoch, phase and pool of each draw, shuffled, phase after phase.

    `documents` is as for `classify`. The same documents are drawn as by the `mixture` asset; none is held out.
    """
    classified = classify(documents, mixture)
    sizes = cell_sizes(classified)
    allocation = allocate(mixture, cells_of(sizes, mixture, synthetic))
    candidates = ranked(classified, sizes, mixture.seed)
    with TemporaryDirectory() as spill:
        draws = select(allocation, sizes, candidates, mixture.seed, Path(spill)).draws(candidates)
    draws = draws.with_columns(
        phase=pl.Series([pool.phase for pool in allocation.pools], dtype=pl.String).gather(draws["group"]),
        pool=pl.Series([pool.name for pool in allocation.pools], dtype=pl.String).gather(draws["group"]),
    )
    return pl.concat(interleaved(draws.filter(phase=phase)) for phase in mixture.curriculum()).drop("group", "rank")
