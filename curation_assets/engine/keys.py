"""The keys of documents.

A key is its source's offset, plus its file's offset, plus its record number. That fits a signed 64-bit column, and a
file's keys compress to almost nothing. A source that copies or rewrites another keeps the last two terms.
"""

from collections.abc import Iterable, Sequence

import numpy as np
import xxhash
from numpy.typing import NDArray

from curation_assets.resources.errors import RecipeError

FILE_KEYS = 2**32
"""The keys set aside for each file."""
_MAX_MOVES = 100

Offsets = NDArray[np.int64]


def source_offset(source: str) -> int:
    return xxhash.xxh3_64_intdigest(source.encode()) >> 3


class KeyRanges:
    """Gives each file a range of keys that no other file of the corpus has.

    An offset is a hash of the snapshot's and the file's names. Where two ranges would overlap, the file that is
    placed later moves, so the snapshots that were placed before it keep their keys.
    """

    def __init__(self) -> None:
        self._starts: Offsets = np.empty(0, np.int64)

    def place(self, snapshot: str, names: Sequence[str], sources: Iterable[str]) -> Offsets:
        """The offsets of a snapshot's files. `sources` are the one that reads them, and all that derive from it."""
        shifts = np.array([source_offset(source) for source in sources], np.int64)
        offsets = _spread(_hashes(snapshot, names, 0))
        for attempt in range(1, _MAX_MOVES):
            starts = (offsets[:, None] + shifts).ravel()
            order = starts.argsort(kind="stable")
            places = self._starts.searchsorted(starts[order])
            moving = np.unique(order[self._overlaps(starts[order], places)] // len(shifts))
            if not len(moving):
                self._starts = np.insert(self._starts, places, starts[order])
                return offsets
            offsets[moving] = _hashes(snapshot, [names[file] for file in moving], attempt)
        raise RecipeError("the names of two sources that share files have almost the same hash: rename one", "sources")

    def _overlaps(self, starts: Offsets, places: NDArray[np.intp]) -> NDArray[np.bool_]:
        """Which of these sorted ranges overlap the one before them, or one that was placed earlier."""
        found = np.diff(starts, prepend=-FILE_KEYS) < FILE_KEYS
        if len(self._starts):
            for neighbours in (places - 1, places):
                found |= abs(self._starts.take(neighbours, mode="clip") - starts) < FILE_KEYS
        return found


def _hashes(snapshot: str, names: Sequence[str], seed: int) -> Offsets:
    return np.array([xxhash.xxh3_64_intdigest(f"{snapshot}/{name}".encode(), seed) >> 2 for name in names], np.int64)


def _spread(hashes: Offsets) -> Offsets:
    """Within one snapshot, a range that overlaps the one below it moves up just far enough."""
    order, steps = hashes.argsort(kind="stable"), np.arange(len(hashes)) * FILE_KEYS
    hashes[order] = np.maximum.accumulate(hashes[order] - steps) + steps
    return hashes
