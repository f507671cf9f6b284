"""Shingles, and the MinHash signatures that stand in for them."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl
from numpy.typing import NDArray

from curation_assets.text.buffers import Bytes, Offsets, utf8
from curation_assets.text.hashes import BASE, Hashes, mix, ngram_hashes
from curation_assets.text.jit import kernel, leaf
from curation_assets.text.unicode import CODE_POINTS, code_points, decode, may_have_other_digits
from curation_assets.text.unicode import members as characters
from curation_assets.text.words import Folding, Words, split_words

SEED = 1
_LANES = 16  # Permutations are padded to whole vector registers.
_COMMENT_MARK = r"[ \t]*(?://|--|[%;]|#+[ \t!])"  # `#include` is no comment.
_COMMENT = rf"(?:(?:{_COMMENT_MARK}.*|#+\r?)\n)"
_LEGAL = "(?i:licen[cs]e|copyright)"
_IN_BLOCK = r"(?:[^*]|\*+[^*/])*"
_LICENCE_HEADER = (
    rf"\A\x{{FEFF}}?(?:\s*{_COMMENT})*\s*"
    rf"(?:{_COMMENT_MARK}.*{_LEGAL}.*\n{_COMMENT}*|/\*{_IN_BLOCK}{_LEGAL}{_IN_BLOCK}\*+/)"
)


@dataclass(frozen=True)
class Shingling:
    """How a text becomes a set."""

    size: int = 5
    unit: str = "words"
    fold_numbers: bool = False
    symbols: bool = False


def without_numbers(texts: pl.Series) -> pl.Series:
    """Each number as 0."""
    number, rare = r"\d+(?:[.,]\d+)*", may_have_other_digits(texts)
    folded = texts.str.replace_all(number.replace(r"\d", "[0-9]"), "0")
    return folded.scatter(rare, texts.gather(rare).str.replace_all(number, "0"))


def shingles(texts: pl.Series, shingling: Shingling) -> tuple[Hashes, Offsets]:
    """The hashes of each text's shingles, repeats included. A text shorter than a shingle has none."""
    if shingling.symbols:  # A licence's header is most of a short file, and would make unrelated ones alike.
        texts = texts.str.replace(_LICENCE_HEADER, "")
    if shingling.fold_numbers:
        texts = without_numbers(texts)
    if shingling.unit == "words":
        words = _words_with_symbols(texts) if shingling.symbols else split_words(texts)
        return ngram_hashes(words.hashes, words.offsets, shingling.size)
    texts = texts.fill_null("").str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\s+", " ").str.strip_chars()
    offsets = np.concatenate(([0], np.cumsum(texts.str.len_chars().to_numpy(), dtype=np.int64)))
    return ngram_hashes(code_points(texts.str.join().item()).astype(np.uint64), offsets, shingling.size)


def _words_with_symbols(texts: pl.Series) -> Words:
    """Each word's hash also covers the signs before it, and the last word's those after it.

    A shingle so spans as many words as without symbols, and a threshold means the same. Superscripts stay apart
    from subscripts and plain digits.
    """
    words = split_words(texts, Folding(compatibility=False), spans=True)
    _add_symbols(*utf8(texts), _symbols(), words.hashes, words.offsets, words.starts, words.ends)
    return words


@cache
def _symbols() -> NDArray[np.uint32]:
    """What each character counts as: 0 for spaces, and one value for all the ways to write a quote or a minus."""
    table = np.arange(CODE_POINTS, dtype=np.uint32)
    table[characters(r"\s\p{Cf}")] = 0
    table[characters(r"\p{Quotation_Mark}")] = ord("'")
    table[characters(r"\p{Dash}")] = ord("-")
    return table


@leaf
def _add_symbols(
    data: Bytes,
    offsets: Offsets,
    symbols: NDArray[np.uint32],
    hashes: Hashes,
    word_offsets: Offsets,
    starts: NDArray[np.uint32],
    ends: NDArray[np.uint32],
) -> None:
    for document in range(len(offsets) - 1):
        first, last = word_offsets[document], word_offsets[document + 1] - 1
        at = offsets[document]
        for word in range(first, last + 1):
            start, end = offsets[document] + starts[word], offsets[document] + ends[word]
            while at < (offsets[document + 1] if word == last else end):
                if at == start:
                    hashes[word], at = mix(hashes[word]), end  # This keeps `-x` apart from `x-`.
                else:
                    point, size = decode(data, at)
                    if symbols[point]:
                        hashes[word] = hashes[word] * BASE + np.uint64(symbols[point])
                    at += size


@cache
def _permutations(count: int) -> NDArray[np.uint32]:
    """The factors and terms that datasketch draws. Importing it would load SciPy in every worker."""
    generator = np.random.RandomState(SEED)
    factors = generator.randint(0, 2**31, count, np.uint32) * 2 + 1
    terms = generator.randint(0, 2**32, count, np.uint32)
    return np.pad(np.stack([factors, terms]), ((0, 0), (0, -count % _LANES)))


def minhashes(members: Hashes, offsets: Offsets, count: int) -> NDArray[np.uint32]:
    """A row for each set: the `hashvalues` of datasketch's `affine32` scheme for the low 32 bits of its members."""
    factors, terms = _permutations(count)
    minima = np.full((len(offsets) - 1, len(factors)), 2**32 - 1, np.uint32)
    _minimise(members.astype(np.uint32), offsets, factors, terms, minima)
    return minima[:, :count]


def sign(members: Hashes, offsets: Offsets, count: int, width: int = 1) -> Bytes:
    """`width` bytes for each MinHash value, which is all that banding needs.

    They hash the value: its low bits would depend on the shingle's low bits alone, and so agree in all rows at once.
    """
    signed = np.empty((len(offsets) - 1, count * width), np.uint8)
    step = max(1, 2**22 // count)
    for first in range(0, len(signed), step):
        bounds = offsets[first : first + step + 1]
        minima = minhashes(members[bounds[0] : bounds[-1]], bounds - bounds[0], count)
        hashed = (minima * np.uint32(0x9E3779B1)).astype("<u4", "C").view(np.uint8).reshape(-1, count, 4)
        signed[first : first + step] = hashed[:, :, -width:].reshape(len(hashed), -1)
    return signed


def as_column(rows: Bytes) -> pl.Series:
    """Each row of a matrix as one binary value."""
    import pyarrow as pa

    offsets = pa.py_buffer(np.arange(len(rows) + 1) * rows.shape[1])
    return pl.Series(pa.Array.from_buffers(pa.large_binary(), len(rows), [None, offsets, pa.py_buffer(rows.ravel())]))


def as_matrix(column: pl.Series, width: int | None = None) -> Bytes:
    """The inverse of `as_column`, for a column without nulls. `width` gives the shape of an empty one."""
    data, offsets = utf8(column)
    return data[offsets[0] : offsets[-1]].reshape(len(column), -1 if len(column) else width or 0).copy()


@kernel
def _minimise(
    members: NDArray[np.uint32],
    offsets: Offsets,
    factors: NDArray[np.uint32],
    terms: NDArray[np.uint32],
    minima: NDArray[np.uint32],
) -> None:
    for at in range(len(members)):  # MurmurHash3's finaliser.
        value = members[at]
        value = np.uint32((value ^ value >> np.uint32(16)) * np.uint32(0x85EBCA6B))
        value = np.uint32((value ^ value >> np.uint32(13)) * np.uint32(0xC2B2AE35))
        members[at] = value ^ value >> np.uint32(16)
    for row in range(len(offsets) - 1):
        least = minima[row]
        for member in members[offsets[row] : offsets[row + 1]]:
            for lane in range(len(factors)):
                least[lane] = min(least[lane], np.uint32(factors[lane] * member + terms[lane]))
