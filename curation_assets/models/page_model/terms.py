"""A text as the words and pairs of words that the model knows, weighted by TF-IDF."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from curation_assets.models.page_model.layout import seen_before
from curation_assets.text.buffers import Offsets
from curation_assets.text.hashes import BASE, Hashes, mix
from curation_assets.text.jit import inline, leaf
from curation_assets.text.words import Words

Floats = NDArray[np.float32]
Integers = NDArray[np.int32]
Keys = NDArray[np.uint32]

WORDING = ["length", "known words", "variety of words", "common pairs of words", "repeated phrases"]
"""The names of the features that come with the counting."""

_OPENING_WORDS, _OPENING_WEIGHT = 40, 3  # A title and a lead say most about a page.
_HALF = np.uint64(32)


class Terms(NamedTuple):
    """A sparse matrix: the terms of text `i` are entries `offsets[i]:offsets[i + 1]` of `values` and `terms`."""

    values: Floats
    terms: Integers
    offsets: Offsets

    def times(self, weights: NDArray[np.int8]) -> Floats:
        sums = np.zeros((len(self.offsets) - 1, weights.shape[1]), np.float32)
        _multiply(*self, weights, sums)
        return sums


def keys_of(hashes: Hashes) -> Keys:
    """The half of a word's or a 2-gram's hash that a vocabulary keeps."""
    return (hashes >> _HALF).astype(np.uint32)


class Vocabulary:
    def __init__(self, keys: Keys, rarities: Floats) -> None:
        self.keys, self.rarities = keys, rarities

    @cached_property
    def _table(self) -> Keys:
        """A hash table whose slots hold a key and its term's number, counted from 1."""
        table = np.zeros((1 << (2 * len(self.keys)).bit_length(), 2), np.uint32)
        _fill(self.keys, table)
        return table

    def count(self, words: Words) -> tuple[Terms, NDArray[np.float64]]:
        """Each text's terms as a vector of about unit length, and its row of WORDING."""
        most, texts = 2 * len(words.hashes) + 1, len(words.offsets) - 1
        values, terms, offsets = np.empty(most, np.float32), np.empty(most, np.int32), np.zeros(texts + 1, np.int64)
        counts, seen = np.zeros(len(self.keys) + 1, np.int32), np.zeros(1 << 13, np.uint64)
        tallies = np.zeros((texts, len(WORDING)), np.int32)
        _count(words.hashes, words.offsets, self._table, self.rarities, counts, seen, values, terms, offsets, tallies)
        lengths = tallies[:, :1].clip(1)
        features = np.hstack([np.log(lengths), np.sqrt(tallies[:, 1:] / lengths)])
        return Terms(values[: offsets[-1]], terms[: offsets[-1]], offsets), features


@inline
def _slot(table: Keys, key: np.uint64) -> np.uint64:
    """Where a key is, or else the free slot where it would go."""
    mask = np.uint64(len(table) - 1)
    slot = key & mask
    while table[slot, 0] != key and table[slot, 1]:
        slot = (slot + np.uint64(1)) & mask
    return slot


@leaf
def _fill(keys: Keys, table: Keys) -> None:
    for term in range(len(keys)):
        slot = _slot(table, np.uint64(keys[term]))
        table[slot, 0], table[slot, 1] = keys[term], term + 1


@leaf
def _count(
    words: Hashes,
    word_offsets: Offsets,
    table: Keys,
    rarities: Floats,
    counts: Integers,
    seen: Hashes,
    values: Floats,
    terms: Integers,
    offsets: Offsets,
    tallies: Integers,
) -> None:
    """All unknown terms share `counts[0]`, which spares the loop a branch that the processor would guess wrongly."""
    end = 0
    for text in range(len(tallies)):
        first, start = word_offsets[text], end
        known = different = pairs = repeats = 0
        last_word = last_pair = np.uint64(0)
        counts[0] = 1
        for at in range(first, word_offsets[text + 1]):
            word, weight = words[at], _OPENING_WEIGHT if at - first < _OPENING_WORDS else 1
            pair = mix(last_word * BASE + word)  # As `ngram_hashes` has it.
            word_term, pair_term = table[_slot(table, word >> _HALF), 1], table[_slot(table, pair >> _HALF), 1]
            known += word_term > 0
            different += counts[word_term] == 0
            pairs += pair_term > 0
            for term in word_term, pair_term:
                terms[end] = term - 1
                end += counts[term] == 0
                counts[term] += weight
            repeats += seen_before(seen, last_pair * BASE + word, text)
            last_word, last_pair = word, pair

        square = 1.0
        for at in range(start, end):
            term = terms[at]
            values[at] = np.sqrt(np.float32(counts[term + 1])) * rarities[term]
            square += values[at] * values[at]
            counts[term + 1] = 0
        scale = np.float32(1 / np.sqrt(square))
        for at in range(start, end):
            values[at] *= scale
        offsets[text + 1] = end
        for column, tally in enumerate((word_offsets[text + 1] - first, known, different, pairs, repeats)):
            tallies[text, column] = tally


@leaf
def _multiply(values: Floats, terms: Integers, offsets: Offsets, weights: NDArray[np.int8], sums: Floats) -> None:
    for text in range(len(sums)):
        row = sums[text]
        for at in range(offsets[text], offsets[text + 1]):
            value, term = values[at], weights[terms[at]]
            for column in range(len(row)):
                row[column] += value * np.float32(term[column])
