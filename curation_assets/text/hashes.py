"""64-bit hashes of runs of words. Equal runs hash alike, whichever function here is asked."""

from itertools import pairwise

import numpy as np
import polars as pl
import xxhash
from numpy.typing import NDArray

from curation_assets.text.buffers import Offsets, utf8
from curation_assets.text.jit import inline, leaf

Hashes = NDArray[np.uint64]

BASE = np.uint64(0x9E3779B97F4A7C15)


@inline
def mix(value: np.uint64) -> np.uint64:
    """The SplitMix64 finaliser: a bijection in which every input bit moves every output bit."""
    value = (value ^ value >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ value >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return value ^ value >> np.uint64(31)


def ngram_hashes(words: Hashes, offsets: Offsets, n: int, *, keep_short: bool = False) -> tuple[Hashes, Offsets]:
    """Each document's n-grams in order, and their offsets: its `j`th n-gram starts at its `j`th word.

    A document of 1 to n - 1 words has none, or with `keep_short` one of all its words.
    """
    if n < 1:
        raise ValueError("an n-gram has at least one word")
    lengths = np.diff(offsets)
    counts = np.maximum(lengths - n + 1, (lengths > 0) & keep_short)
    ngram_offsets = np.concatenate(([0], np.cumsum(counts)))
    ngrams = np.empty(ngram_offsets[-1], np.uint64)
    _roll(words, np.array(offsets, np.int64), n, np.uint64(pow(int(BASE), n, 2**64)), ngrams, ngram_offsets)
    return ngrams, ngram_offsets


def run_hashes(words: Hashes, offsets: Offsets) -> Hashes:
    """One hash for each run `words[offsets[i]:offsets[i + 1]]`, such as a line or a document; 0 for an empty run."""
    hashes = np.zeros(len(offsets) - 1, np.uint64)
    hashes[np.diff(offsets) > 0] = ngram_hashes(words, offsets, len(words) + 1, keep_short=True)[0]
    return hashes


@leaf
def _roll(words: Hashes, offsets: Offsets, n: int, power: np.uint64, ngrams: Hashes, ngram_offsets: Offsets) -> None:
    for document in range(len(offsets) - 1):
        out = ngram_offsets[document]
        if out == ngram_offsets[document + 1]:
            continue
        first, end = offsets[document], offsets[document + 1]
        window = np.uint64(0)
        for at in range(first, min(first + n, end)):
            window = window * BASE + words[at]
        ngrams[out] = mix(window)
        for at in range(first + n, end):
            window = window * BASE + (words[at] - words[at - n] * power)
            out += 1
            ngrams[out] = mix(window)


def text_hashes(texts: pl.Series) -> pl.Series:
    """64 bits suffice: a hash is only ever compared with earlier ones of the same document."""
    data, offsets = utf8(texts)
    view, bounds = data.data, offsets.tolist()
    hashes = (xxhash.xxh3_64_intdigest(view[start:end]) for start, end in pairwise(bounds))
    return pl.Series(np.fromiter(hashes, np.uint64, len(texts)))
