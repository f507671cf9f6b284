"""Runs of words that say about as much in every script.

Where a script has no spaces, the word splitter gives characters or syllables. Translations of the same texts have 1.5
to 2 of those for each English word, so each counts as three fifths of a word, and a run of 13 words is 22 of them.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from curation_assets.text.buffers import Bytes, Offsets, utf8
from curation_assets.text.hashes import BASE, Hashes, mix
from curation_assets.text.jit import leaf
from curation_assets.text.scripts import UNSPACED
from curation_assets.text.unicode import CODE_POINTS, decode, members
from curation_assets.text.words import Folding, Words, split_words

FOLDING = Folding(accents=True)

WORD, SYLLABLE = 5, 3
"""Sizes are counted in fifths of a word."""


class Runs(NamedTuple):
    """The shortest run of enough words that starts at each word. Near the end of a text there is none."""

    hashes: Hashes
    lengths: Bytes
    """How many of the splitter's words it has, or 0."""


def sized_words(texts: pl.Series) -> tuple[Words, Bytes]:
    """The words of the texts, with their spans, and the size of each."""
    words = split_words(texts, FOLDING, spans=True)
    sizes = np.empty(len(words.hashes), np.uint8)
    _look_up(*utf8(texts), words.offsets, words.starts, _sizes_by_character(), sizes)
    return words, sizes


def runs(words: Words, sizes: Bytes, n: int) -> Runs:
    found = Runs(np.zeros(len(sizes), np.uint64), np.zeros(len(sizes), np.uint8))
    powers = np.array([pow(int(BASE), exponent, 2**64) for exponent in range(2 * n)], np.uint64)
    _roll(words.hashes, words.offsets, sizes, n * WORD, powers, *found)
    return found


@cache
def _sizes_by_character() -> Bytes:
    sizes = np.full(CODE_POINTS, WORD, np.uint8)
    sizes[members(rf"{UNSPACED}\p{{Tibetan}}")] = SYLLABLE
    return sizes


@leaf
def _look_up(
    data: Bytes, offsets: Offsets, word_offsets: Offsets, starts: NDArray[np.uint32], table: Bytes, sizes: Bytes
) -> None:
    for text in range(len(offsets) - 1):
        for word in range(word_offsets[text], word_offsets[text + 1]):
            sizes[word] = table[decode(data, offsets[text] + starts[word])[0]]


@leaf
def _roll(
    words: Hashes, offsets: Offsets, sizes: Bytes, least: int, powers: Hashes, hashes: Hashes, lengths: Bytes
) -> None:
    """A rolling hash, whose window takes words at its end until it is large enough, and then gives up its first."""
    for text in range(len(offsets) - 1):
        end, last, size, window = offsets[text], offsets[text + 1], 0, np.uint64(0)
        for start in range(offsets[text], last):
            while size < least and end < last:
                window, size, end = window * BASE + words[end], size + sizes[end], end + 1
            if size < least:
                break
            hashes[start], lengths[start] = mix(window), end - start
            window, size = window - words[start] * powers[end - start - 1], size - sizes[start]
