"""Cutting a random order of documents at given numbers of tokens, without any process holding the whole order.

A row has a `group`, a `rank`, which is a uniform hash, and `tokens`. Each group is put in order of rank and cut into
segments. Rows with the same group and rank count as one document, and so stay together.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from curation_assets.engine.job import Job
from curation_assets.engine.shuffle import Shuffled, shuffle
from curation_assets.text.jit import kernel

Counts = NDArray[np.int64]

Targets = Callable[[int], Counts]
"""For a group, the rising totals of tokens at which it is cut."""

LOOKAHEAD = 64
"""The documents past a cut that may jump the queue to fill the gap which a long one leaves."""

STRETCH_ROWS = 2**21
"""A group with more rows is divided by rank into stretches. No document jumps the queue from the next stretch."""

_SHARED_ROWS = 2**18  # Small groups share a stretch up to this size, which changes no result.


@dataclass(frozen=True)
class Stretch:
    """A piece of the order that one worker can hold: some small groups, or a range of ranks of a large one."""

    rows: Shuffled
    targets: Targets
    tokens_before: int

    def read(self) -> pl.DataFrame:
        return with_segments(self.rows.read().drop("stretch"), self.targets, self.tokens_before)


def stretches(
    job: Job,
    name: str,
    function: Callable[[Any], pl.DataFrame],
    tasks: Sequence[Any],
    schema: Mapping[str, Any],
    rows: Sequence[int],
    targets: Targets,
) -> list[Stretch]:
    """Shuffle what `function` gives for each task into stretches. `rows` has the number of rows of each group."""
    sizes = np.asarray(rows, np.int64)
    pieces = np.maximum(-(-sizes // STRETCH_ROWS), 1)
    large = pieces > 1
    opens = large | np.append(True, large[:-1]) | (np.diff(np.cumsum(sizes) // _SHARED_ROWS, prepend=0) > 0)
    first = np.cumsum(opens * pieces) - pieces
    routed = partial(_routed, function, first, pieces)
    shuffled = shuffle(job, name, routed, tasks, {"stretch": pl.UInt32, **schema})
    handles = shuffled.buckets(job, int((opens * pieces).sum()))

    # A stretch must know the tokens of its group that lie in the stretches before it.
    divided = [range(start, start + count - 1) for start, count in zip(first[large], pieces[large], strict=True)]
    tokens = iter(job.resumable(f"{name}-sums", _tokens, [handles[i] for span in divided for i in span]))
    before = [0] * len(handles)
    for i in (i for span in divided for i in span):
        before[i + 1] = before[i] + next(tokens)
    return [Stretch(handle, targets, count) for handle, count in zip(handles, before, strict=True)]


def _routed(function: Callable[[Any], pl.DataFrame], first: Counts, pieces: Counts, task: Any) -> pl.DataFrame:
    rows = function(task)
    group, high_bits = rows["group"].to_numpy(), (rows["rank"].to_numpy() >> np.uint64(32)).astype(np.int64)
    return rows.with_columns(stretch=first[group] + (high_bits * pieces[group] >> 32))


def _tokens(rows: Shuffled) -> int:
    return sum(int(some["tokens"].cast(pl.Int64).sum()) for some in rows.scan())


def with_segments(rows: pl.DataFrame, targets: Targets, tokens_before: int = 0) -> pl.DataFrame:
    """The rows in order, with the `segment` of each: the number of its group's targets that lie before it."""
    rows = rows.sort("group", "rank")
    opens = document_starts(rows)
    starts = np.flatnonzero(opens)
    sizes = np.add.reduceat(rows["tokens"].to_numpy(), starts, dtype=np.int64)
    groups, firsts = np.unique(rows["group"].to_numpy()[starts], return_index=True)
    segments = np.zeros(len(sizes), np.int64)
    for group, (start, end) in zip(groups.tolist(), pairwise([*firsts, len(sizes)]), strict=True):
        wanted = targets(group) - tokens_before
        passed, reached = np.searchsorted(wanted, [0, sizes[start:end].sum()], "right")
        segments[start:end] = passed + (_cut(sizes[start:end], wanted[passed:reached]) if reached > passed else 0)
    return rows.with_columns(segment=segments[np.cumsum(opens) - 1])


def document_starts(rows: pl.DataFrame) -> NDArray[np.bool_]:
    """Whether each row differs in group or rank from the one before."""
    group, rank = rows["group"].to_numpy(), rows["rank"].to_numpy()
    return np.append(True, (group[1:] != group[:-1]) | (rank[1:] != rank[:-1]))[: len(rows)]


@kernel
def _cut(sizes: Counts, targets: Counts) -> Counts:
    """Each document's segment. A segment takes documents in order until one does not fit, and then fills the gap."""
    waiting = len(targets)  # What no segment takes is left in the last one.
    segments = np.full(len(sizes), waiting)
    head, taken = 0, 0
    for segment in range(len(targets)):
        shortest, passed, i = -1, 0, head
        while i < len(sizes) and passed < LOOKAHEAD:
            if segments[i] == waiting:
                fits = taken + sizes[i] <= targets[segment]
                if fits:
                    segments[i] = segment
                    taken += sizes[i]
                elif shortest < 0 or sizes[i] < sizes[shortest]:
                    shortest = i
                if passed or not fits:
                    passed += 1
            i += 1
            if not passed:
                head = i
        # The shortest document that does not fit is taken too, if overshooting misses the target by less.
        if shortest >= 0 and sizes[shortest] < 2 * (targets[segment] - taken):
            segments[shortest] = segment
            taken += sizes[shortest]
    return segments


def interleaved(rows: pl.DataFrame) -> pl.DataFrame:
    """Each group in order of rank, with the groups spread evenly, so that any run of rows has their shares."""
    rows = rows.sort("rank", "group", "key")
    opens = document_starts(rows)
    sizes = np.add.reduceat(rows["tokens"].to_numpy(), np.flatnonzero(opens), dtype=np.int64)
    tokens = pl.col("tokens")
    documents = pl.DataFrame({"group": rows["group"].filter(opens), "tokens": sizes})
    middles = documents.select(((tokens.cum_sum() - tokens / 2) / tokens.sum()).over("group")).to_series().to_numpy()
    return rows[np.argsort(middles[np.cumsum(opens) - 1], kind="stable")]
