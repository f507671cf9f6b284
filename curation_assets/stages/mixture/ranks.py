"""Random orders that no process has to hold: a document's rank is a hash, and a cut is a few numbers."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from curation_assets.resources.catalog import connect, parquet_files

Ranks = NDArray[np.uint64]
Counts = NDArray[np.int64]

LOOKAHEAD = 64
"""The documents past a cut that may jump the queue to fill the gap which a long one leaves."""


def rank(*columns: int | pl.Series | NDArray[np.integer]) -> Ranks:
    """A hash of integers that is the same on every machine. It is one-to-one in the last of them."""
    state = np.zeros(1, np.uint64)
    for column in columns:
        state = state + np.asarray(column).astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):  # SplitMix64
            state = (state ^ (state >> np.uint64(shift))) * np.uint64(factor)
    return state


@dataclass(frozen=True)
class Cuts:
    """Splits documents, in order of rank, into consecutive segments."""

    bounds: Ranks
    moved: Ranks
    """The ranks that jumped the queue, rising."""
    moved_to: Counts

    def segments(self, ranks: Ranks) -> Counts:
        segments = np.searchsorted(self.bounds, ranks, "right")
        at = np.searchsorted(self.moved, ranks)
        jumped = at < np.searchsorted(self.moved, ranks, "right")
        segments[jumped] = self.moved_to[at[jumped]]
        return segments


NO_CUTS = Cuts(np.empty(0, np.uint64), np.empty(0, np.uint64), np.empty(0, np.int64))


def find_cuts(
    rows: pl.DataFrame | Sequence[Path], targets: Mapping[int, Sequence[int]], spill: Path
) -> dict[int, Cuts]:
    """Cut each group where its running total of tokens comes closest to each of its rising targets.

    `rows` has the columns group, rank and tokens. The sort spills to disk, and is skipped if nothing is to be cut.
    """
    groups = [group for group, wanted in targets.items() if len(wanted)]
    if not groups:
        return {}
    with connect(spill / "sort", memory_limit="512MB") as connection:
        if isinstance(rows, pl.DataFrame):
            table = connection.from_arrow(rows.select("group", "rank", "tokens").to_arrow())
        else:
            table = parquet_files(connection, rows)
        ordered = table.filter(f'"group" IN {tuple(groups)}').select('"group", rank, tokens').order('"group", rank')
        batches = (pl.DataFrame(batch) for batch in ordered.to_arrow_reader(2**16))
        runs = (run for batch in batches for run in batch.partition_by("group"))
        return {group: _cut(run, targets[group]) for group, run in groupby(runs, lambda run: int(run["group"][0]))}


def _cut(runs: Iterator[pl.DataFrame], targets: Iterable[int]) -> Cuts:
    ranks, sizes = np.empty(0, np.uint64), np.empty(0, np.int64)
    moved: dict[int, int] = {}
    bounds, taken = [], 0
    for segment, target in enumerate(targets):
        while True:
            fitting = np.searchsorted(np.cumsum(sizes), target - taken, "right")
            taken += int(sizes[:fitting].sum())
            ranks, sizes = ranks[fitting:], sizes[fitting:]
            if len(ranks) >= LOOKAHEAD or (run := next(runs, None)) is None:
                break
            ranks, sizes = np.append(ranks, run["rank"].to_numpy()), np.append(sizes, run["tokens"].to_numpy())
        bounds.append(ranks[0] if len(ranks) else np.iinfo(np.uint64).max)
        fillers = _fillers(sizes[:LOOKAHEAD].tolist(), target - taken)
        moved |= dict.fromkeys(ranks[fillers].tolist(), segment)
        taken += int(sizes[fillers].sum())
        ranks, sizes = np.delete(ranks, fillers), np.delete(sizes, fillers)
    jumped = sorted(moved)
    return Cuts(np.array(bounds, np.uint64), np.array(jumped, np.uint64), np.array([moved[r] for r in jumped], int))


def _fillers(sizes: list[int], gap: int) -> list[int]:
    """The documents that fit the gap in turn, and the shortest other one if overshooting by it misses by less."""
    chosen = []
    for i, size in enumerate(sizes):
        if size <= gap:
            chosen.append(i)
            gap -= size
    shortest = min(set(range(len(sizes))) - set(chosen), key=lambda i: (sizes[i], i), default=None)
    return [*chosen, shortest] if shortest is not None and sizes[shortest] < 2 * gap else chosen
