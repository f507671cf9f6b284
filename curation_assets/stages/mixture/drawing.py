"""Which documents a mixture draws, and how often.

A cell's documents, in order of rank, form a loop. Each phase carries on where the last one stopped, so the documents
of a cell are never more than one epoch apart. Cells that hold the same documents take turns on one loop.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import polars as pl

from curation_assets.engine.cuts import Counts, interleaved, with_segments
from curation_assets.engine.sampling import draws
from curation_assets.recipe.mixture import Mixture
from curation_assets.stages.mixture.allocation import Allocation, Cell, allocate, loops_of
from curation_assets.stages.mixture.cells import CELL, CellRules, cell_sizes, cells_of, tier_bounds, with_tiers
from curation_assets.stages.mixture.supply import UNRANKED, Floats

CANDIDATES = pl.Schema(
    {"group": pl.UInt32, "rank": pl.UInt64, "tokens": pl.UInt32, "key": pl.Int64, "unit": pl.Int64}
    | {"length": pl.UInt32, "cell": pl.UInt32, "part": pl.UInt32}
)
"""One row for each document that may be drawn. `group` is its loop, and `rank` its place there.

`length` is its number of tokens, and `tokens` what it counts for on the loop. They differ only in a small tier.
"""

DRAWS = pl.Schema(
    {"group": pl.UInt32, "rank": pl.UInt64, "tokens": pl.UInt32, "key": pl.Int64, "epoch": pl.UInt32, "part": pl.UInt32}
)
"""One row for each time that a document is drawn. `group` is its pool's index, and `rank` its place in that pool."""

_SMALL_TIER = 8
"""A tier with fewer documents is cut by their number. Cut by tokens, it would mostly give its shorter ones."""


def candidates(classified: pl.DataFrame, index: pl.DataFrame, seed: int) -> pl.DataFrame:
    """The `CANDIDATES` of classified documents. The `index` is from `cell_index`."""
    rows = classified.join(index, list(CELL), maintain_order="left")
    ranked_by = rows.select(pl.when(pl.col("shared") != 0).then("origin").otherwise("unit")).to_series()
    rows = rows.with_columns(length="tokens", tokens=pl.coalesce("mean_tokens", "tokens"))
    return rows.with_columns(rank=draws(seed, ranked_by)).select(*CANDIDATES).cast(CANDIDATES)


def cell_index(sizes: pl.DataFrame, cells: Sequence[Cell]) -> pl.DataFrame:
    """Each cell's number, loop and documents, and for a small tier their `mean_tokens`."""
    is_small = (pl.col("tier") != UNRANKED) & (pl.col("shared") == 0) & (pl.col("documents") < _SMALL_TIER)
    mean = pl.when(is_small).then(pl.col("tokens") / pl.col("documents")).round().cast(pl.UInt32)
    return sizes.select(*CELL, "documents", mean_tokens=mean).with_row_index("cell").with_columns(group=loops_of(cells))


def with_order(drawn: pl.DataFrame, seed: int) -> pl.DataFrame:
    """The files of a joined repository get the same rank, which keeps them together in the shards."""
    return (
        drawn.with_columns(rank=draws(seed, drawn["unit"], drawn["epoch"]), tokens="length").select(*DRAWS).cast(DRAWS)
    )


@dataclass(frozen=True)
class Turns:
    """Where on its loop each cell's turn in each phase starts and ends. The arrays are by edge, phase and cell."""

    seed: int
    pools: Counts
    """By phase and cell, the pool that draws."""
    whole_epochs: Counts
    segments: Counts
    """How many of the loop's segments have been passed once more."""
    cuts: list[Counts]
    """For each loop, the tokens at which a turn ends within an epoch."""

    @classmethod
    def of(cls, allocation: Allocation, cells: Sequence[Cell], index: pl.DataFrame, seed: int) -> "Turns":
        loops, epochs = index["group"].to_numpy(), _in_whole_documents(allocation.epochs, cells, index)
        loop_tokens = np.bincount(loops, [cell.tokens for cell in cells]).astype(np.int64)[loops]
        lengths = np.diff(np.rint(epochs * loop_tokens).astype(np.int64), axis=0, prepend=0)
        turns = pl.DataFrame({"loop": np.tile(loops, len(lengths)), "length": lengths.ravel()})
        ends = turns.select(pl.col("length").cum_sum().over("loop")).to_numpy().reshape(lengths.shape)
        whole, rest = np.divmod(np.array([ends - lengths, ends]), np.maximum(loop_tokens, 1))

        segments, cuts = np.zeros_like(rest), []
        for members in np.split(np.argsort(loops, kind="stable"), np.cumsum(np.bincount(loops))[:-1]):
            own = rest[:, :, members]
            cuts.append(np.unique(own[own > 0]))
            segments[:, :, members] = np.searchsorted(cuts[-1], own, "right")
        return cls(seed, allocation.membership, whole, segments, cuts)

    def targets(self, loop: int) -> Counts:
        return self.cuts[loop] if loop < len(self.cuts) else np.empty(0, np.int64)

    def draws(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The `DRAWS` of `CANDIDATES` that have their `segment`."""
        cell, segment = rows["cell"].to_numpy(), rows["segment"].to_numpy()
        before, drawn = np.zeros(len(rows), np.int64), []
        for phase, pools in enumerate(self.pools):
            start, end = self.whole_epochs[:, phase, cell] + (segment < self.segments[:, phase, cell])
            times = end - start
            repeated = np.repeat(np.arange(len(rows)), times)
            epochs = np.arange(len(repeated)) + (before - np.cumsum(times) + times)[repeated]
            drawn.append(with_order(rows[repeated].with_columns(epoch=epochs, group=pools[cell[repeated]]), self.seed))
            before += times
        return pl.concat(drawn)


def _in_whole_documents(epochs: Floats, cells: Sequence[Cell], index: pl.DataFrame) -> Floats:
    """Round each small tier up or down to whole documents, so that the errors of a pool's tiers cancel.

    Rounded alone, twenty tiers that each owe a third of a document would all give none.
    """
    small, documents = index.drop_nulls("mean_tokens")["cell"].to_list(), index["documents"].to_list()
    rounded = epochs.copy()
    for reached in rounded:
        for _, tiers in groupby(small, lambda i: (cells[i].source, cells[i].pool, cells[i].slices)):
            owed = 0.0
            for i in tiers:
                (whole, rest), size = divmod(round(reached[i] * documents[i], 9), 1), cells[i].tokens / documents[i]
                one_more = rest > 0 and owed + rest * size >= size / 2
                owed += (rest - one_more) * size
                reached[i] = (whole + one_more) / documents[i]
    return np.maximum.accumulate(rounded)


def draw_documents(documents: pl.DataFrame, mixture: Mixture, synthetic: Collection[str] = ()) -> pl.DataFrame:
    """A whole mixture in memory: key, tokens, epoch, phase and pool of each draw, shuffled, phase after phase.

    `documents` has `key`, `source`, `tokens`, and the columns that the mixture names. None is held out.
    """
    rules = CellRules.of(mixture)
    classified = pl.concat(rules.classify(own, str(source)) for (source,), own in documents.group_by("source"))
    bounds = tier_bounds(classified.drop_nulls("score").with_columns(weight="tokens"))
    classified = with_tiers(classified, bounds).with_columns(origin="key", part=0)
    sizes = cell_sizes(classified)
    cells = cells_of(sizes, mixture, synthetic)
    allocation = allocate(mixture, cells)
    turns = Turns.of(allocation, cells, index := cell_index(sizes, cells), mixture.seed)
    drawn = turns.draws(with_segments(candidates(classified, index, mixture.seed), turns.targets))
    drawn = drawn.with_columns(
        phase=pl.Series([pool.phase for pool in allocation.pools], dtype=pl.String).gather(drawn["group"]),
        pool=pl.Series([pool.name for pool in allocation.pools], dtype=pl.String).gather(drawn["group"]),
    )
    ordered = pl.concat(interleaved(drawn.filter(phase=phase)) for phase in mixture.curriculum())
    return ordered.select("key", "tokens", "epoch", "phase", "pool")
