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
    (ends, starts, slots), ngrams = np.empty((3, longest), np.int32), np.empty(longest, np.uint64)
    size = 1 << (3 * longest // 2).bit_length()
    keys, counts = np.empty(size, np.uint64), np.empty(size, np.int32)
    _repeats(*segments[:2], segments.offsets, every_copy, ends, starts, slots, ngrams, keys, counts, characters)
    return characters


@leaf
def _repeats(
    words: Hashes,
    lengths: Integers,
    offsets: Offsets,
    every_copy: bool,
    ends: Integers,
    starts: Integers,
    slots: Integers,
    ngrams: Hashes,
    keys: Hashes,
    counts: Integers,
    characters: NDArray[np.int64],
) -> None:
    """An n-gram repeats only if its first n - 1 words do, so each round looks at the last round's repeats alone."""
    for document in range(len(offsets) - 1):
        first = offsets[document]
        total = live = offsets[document + 1] - first
        ends[0] = 0
        for at in range(total):
            ends[at + 1], starts[at], ngrams[at] = ends[at] + lengths[first + at], at, mix(words[first + at])

        for n in range(2, min(total, 10) + 1):
            if live and starts[live - 1] + n > total:
                live -= 1
            size = 1
            while size < min(2 * live, len(keys)):
                size *= 2
            for slot in range(size):
                counts[slot] = 0
            for entry in range(live):
                ngram = ngrams[entry] = mix(ngrams[entry] * BASE + words[first + starts[entry] + n - 1])
                slot = np.int64(ngram & np.uint64(size - 1))  # type: ignore[assignment]
                while counts[slot] and keys[slot] != ngram:
                    slot = (slot + 1) & (size - 1)
                keys[slot], slots[entry] = ngram, slot
                counts[slot] += 1

            repeats = 0
            for entry in range(live):
                starts[repeats], ngrams[repeats], slots[repeats] = starts[entry], ngrams[entry], slots[entry]
                repeats += counts[slots[entry]] > 1
            live = repeats

            if n < 5:
                most, start = 0 if every_copy else 1, 0
                for entry in range(live):
                    if counts[slots[entry]] > most:
                        most, start = counts[slots[entry]], starts[entry]
                characters[n - 2, document] = most * (ends[start + n] - ends[start] + (0 if every_copy else n - 1))
                continue
            covered = 0
            for entry in range(live):
                start = starts[entry]
                if every_copy or (start >= covered and counts[slots[entry]] == 0):
                    characters[n - 2, document] += ends[start + n] - ends[max(start, covered)]
                    covered = start + n
                elif start >= covered:
                    counts[slots[entry]] = 0  # From here on, 0 marks an n-gram that the scan has met.
