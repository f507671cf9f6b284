"""Gopher's measures of repetition within a document (Rae et al., 2021, table A1)."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from curation_assets.stages.filters.shares import totals
from curation_assets.text.buffers import Offsets
from curation_assets.text.hashes import BASE, Hashes, mix
from curation_assets.text.jit import leaf
from curation_assets.text.segments import Integers, Segments

NGRAM_SIGNALS = (*(f"top_{n}gram" for n in range(2, 5)), *(f"duplicate_{n}grams" for n in range(5, 11)))

Places = NDArray[np.uint32]
_EMPTY = np.uint32(2**32 - 1)


def duplicates(pieces: pl.DataFrame, documents: int, every_copy: bool = False) -> dict[str, NDArray[np.float64]]:
    """How many lines or paragraphs each document has (`all`), and its repeats in `pieces` and `characters`."""
    identity = pl.col("text").hash() ^ pl.col("row").hash(1)
    marked = pieces.with_columns(repeat=identity.is_duplicated() if every_copy else ~identity.is_first_distinct())
    repeats = marked.filter("repeat")
    return {
        "all": np.bincount(pieces["row"].to_numpy(), minlength=documents).astype(np.float64),
        **totals(repeats, documents, pieces=pl.col("repeat"), characters=pl.col("text").str.len_chars()),
    }


def repeated_characters(segments: Segments, every_copy: bool = False) -> NDArray[np.int64]:
    """For each of NGRAM_SIGNALS a row with each document's characters in such n-grams.

    As in datatrove, a top n-gram counts with its spaces, even if it occurs once, and a duplicate n-gram from its
    second copy on, without overlaps. With `every_copy`, as in DCLM, all words that any copy covers count.
    """
    characters = np.zeros((len(NGRAM_SIGNALS), len(segments.offsets) - 1), np.int64)
    longest = int(np.diff(segments.offsets).max(initial=0)) + 1
    (ends, starts, firsts, counts), ngrams = np.empty((4, longest), np.uint32), np.empty(longest, np.uint64)
    table = np.empty(1 << (2 * longest).bit_length(), np.uint32)
    _repeats(*segments[:2], segments.offsets, every_copy, ends, starts, firsts, counts, ngrams, table, characters)
    return characters


@leaf
def _count_equal(ngrams: Hashes, table: Places, firsts: Places, counts: Places) -> None:
    """For each n-gram the place of the first that equals it, and at that place how many do.

    The table is sparse, and an empty slot takes the same path as a hit, so the processor seldom guesses wrongly.
    """
    size = 1
    while size < min(8 * len(ngrams), len(table)):
        size *= 2
    for slot in range(size):
        table[slot] = _EMPTY
    for entry in range(len(ngrams)):
        counts[entry] = 0
    for entry in range(len(ngrams)):
        spot = ngrams[entry] & np.uint64(size - 1)
        first = min(table[spot], np.uint32(entry))
        while ngrams[first] != ngrams[entry]:
            spot = (spot + np.uint64(1)) & np.uint64(size - 1)
            first = min(table[spot], np.uint32(entry))
        table[spot] = firsts[entry] = first
        counts[first] += 1


@leaf
def _repeats(
    words: Hashes,
    lengths: Integers,
    offsets: Offsets,
    every_copy: bool,
    ends: Places,
    starts: Places,
    firsts: Places,
    counts: Places,
    ngrams: Hashes,
    table: Places,
    characters: NDArray[np.int64],
) -> None:
    """An n-gram repeats only if its first n - 1 words do, so each round looks at the last round's repeats alone."""
    for document in range(len(offsets) - 1):
        first = offsets[document]
        total = live = offsets[document + 1] - first
        ends[0] = end = 0
        for at in range(total):
            end += lengths[np.uint64(first + at)]
            ends[at + 1], starts[at], ngrams[at] = end, at, mix(words[np.uint64(first + at)])

        for n in range(2, min(total, 10) + 1):
            if live and starts[live - 1] + n > total:
                live -= 1
            for entry in range(live):
                ngrams[entry] = mix(ngrams[entry] * BASE + words[np.uint64(first + starts[entry] + n - 1)])
            _count_equal(ngrams[:live], table, firsts, counts)

            repeats = np.uint64(0)
            for entry in range(live):
                starts[repeats], ngrams[repeats], firsts[repeats] = starts[entry], ngrams[entry], firsts[entry]
                repeats += np.uint64(counts[firsts[entry]] > 1)
            live = np.int64(repeats)

            if n < 5:
                most, start = 0 if every_copy else 1, 0
                for entry in range(live):
                    if counts[firsts[entry]] > most:
                        most, start = counts[firsts[entry]], starts[entry]
                characters[n - 2, document] = most * (
                    np.int64(ends[start + n] - ends[start]) + (0 if every_copy else n - 1)
                )
                continue
            covered = 0
            for entry in range(live):
                start = starts[entry]
                if every_copy or (start >= covered and counts[firsts[entry]] == 0):
                    characters[n - 2, document] += np.int64(ends[start + n] - ends[max(start, covered)])
                    covered = start + n
                elif start >= covered:
                    counts[firsts[entry]] = 0  # From here on, 0 marks an n-gram that the scan has met.
