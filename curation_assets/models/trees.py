"""Boosted trees over features of one byte each. LightGBM grows them, and is not needed to use them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from curation_assets.text.buffers import Bytes
from curation_assets.text.jit import leaf

Values = NDArray[Any]

_Split = tuple[int, np.uint8, np.uint8, np.uint8]

_LANES = 64


class Forest(NamedTuple):
    """Examples start in leaf 0. A tree's split `n` moves those of one leaf that exceed a bound to leaf `n + 1`."""

    splits: Values
    """By (tree, split): the leaf, the feature and the bound."""
    leaves: Values
    """By (tree, leaf): what it adds to the log-odds."""

    def chances(self, features: Bytes) -> Values:
        count = features.shape[1]
        padded = np.zeros((len(features), count + -count % _LANES), np.uint8)
        padded[:, :count] = features
        odds = np.zeros(padded.shape[1], np.float32)
        _add_trees(self.splits, self.leaves, padded, np.empty(len(odds), np.uint8), odds)
        chances = np.empty(count)
        _as_chances(odds, chances)
        return chances


@leaf
def _as_chances(odds: Values, chances: Values) -> None:
    """Rounded, so that the last bit of the exponential does not matter."""
    for example in range(len(chances)):
        chances[example] = np.rint(1e4 / (1 + np.exp(-np.float64(odds[example])))) / 1e4


@leaf
def _add_trees(splits: Values, leaves: Values, features: Bytes, places: Bytes, odds: Values) -> None:
    """Trying every split on every example beats following branches, because the processor takes 32 or 64 at a time."""
    for tree in range(len(splits)):
        for example in range(len(places)):
            places[example] = 0
        # With few examples, starting a loop costs more than running it, so each loop makes four splits.
        for first in range(0, splits.shape[1], 4):
            a, b = _split(splits, tree, first), _split(splits, tree, first + 1)
            c, d = _split(splits, tree, first + 2), _split(splits, tree, first + 3)
            for example in range(len(places)):
                place = _moved(places[example], a, features[a[0], example])
                place = _moved(place, b, features[b[0], example])
                place = _moved(place, c, features[c[0], example])
                places[example] = _moved(place, d, features[d[0], example])
        for example in range(len(places)):
            odds[example] += leaves[tree, places[example]]


@leaf
def _split(splits: Values, tree: int, number: int) -> _Split:
    """Past the end it is the last split again, which then moves nothing."""
    number = min(number, splits.shape[1] - 1)
    old_leaf, feature, bound = splits[tree, number, 0], splits[tree, number, 1], splits[tree, number, 2]
    return feature, np.uint8(bound), np.uint8(old_leaf), np.uint8(number + 1)


@leaf
def _moved(place: np.uint8, split: _Split, value: np.uint8) -> np.uint8:
    _, bound, old_leaf, new_leaf = split
    return new_leaf if (place == old_leaf) & (value > bound) else place
