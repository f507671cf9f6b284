"""Finding a set of hashes among the n-grams of many documents."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from curation_assets.text.buffers import Bytes, Offsets
from curation_assets.text.hashes import Hashes
from curation_assets.text.jit import kernel


class Sieve:
    """A bit for each value of a hash's top bits. It passes every wanted hash, and few others."""

    def __init__(self, wanted: Sequence[pl.Series]) -> None:
        bits = min(max(sum(map(len, wanted)).bit_length() + 6, 16), 29)
        self._bits, self._shift = np.zeros(1 << bits - 3, np.uint8), np.uint64(64 - bits)
        for hashes in (chunk for column in wanted for chunk in column.get_chunks()):
            _mark(hashes.to_numpy(writable=True), self._shift, self._bits)

    def passed(self, hashes: Hashes, offsets: Offsets, name: str) -> pl.DataFrame:
        """Each n-gram that may be wanted: its `row`, the word that it is `at`, and its hash under this name."""
        places = np.empty(len(hashes), np.int64)
        places = places[: _sift(hashes, self._shift, self._bits, places)]
        rows = np.searchsorted(offsets, places, side="right") - 1
        return pl.DataFrame({"row": rows, "at": places - offsets[rows], name: hashes[places]})


def hits(hashes: Hashes, offsets: Offsets, wanted: pl.Series) -> pl.DataFrame:
    """Each n-gram that is in the sorted column: its `row`, the word that it is `at`, and its hash under that name."""
    passed = Sieve([wanted]).passed(hashes, offsets, wanted.name)
    known, found = wanted.to_numpy(), passed[wanted.name].to_numpy()
    return passed.filter(known.take(np.searchsorted(known, found), mode="clip") == found)


@kernel
def _mark(hashes: Hashes, shift: np.uint64, bits: Bytes) -> None:
    for value in hashes:
        bits[value >> shift >> np.uint64(3)] |= np.uint64(1) << (value >> shift & np.uint64(7))


@kernel
def _sift(hashes: Hashes, shift: np.uint64, bits: Bytes, places: Offsets) -> int:
    count = 0
    for place in range(len(hashes)):
        top = hashes[place] >> shift
        if bits[top >> np.uint64(3)] >> (top & np.uint64(7)) & np.uint64(1):
            places[count] = place
            count += 1
    return count
