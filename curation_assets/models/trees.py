"""Boosted trees over features of one byte each. LightGBM grows them, and is not needed to use them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from curation_assets.text.buffers import Bytes
from curation_assets.text.jit import kernel

Values = NDArray[Any]

_LANES = 64


class Forest(NamedTuple):
    """Every block starts in leaf 0. A tree's split `n` moves those of one leaf that exceed a bound to leaf `n + 1`."""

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
        # Rounded, so that the last bit of the exponential does not matter.
        return np.asarray((1 / (1 + np.exp(-odds[:count], dtype=np.float64))).round(4))


@kernel
def _add_trees(splits: Values, leaves: Values, features: Bytes, places: Bytes, odds: Values) -> None:
    """Trying every split on every block beats following branches, because the processor takes 32 or 64 at a time."""
    for tree in range(len(splits)):
        for block in range(len(places)):
            places[block] = 0
        for split in range(splits.shape[1]):
            leaf, bound = np.uint8(splits[tree, split, 0]), np.uint8(splits[tree, split, 2])
            feature, new_leaf = splits[tree, split, 1], np.uint8(split + 1)
            for block in range(len(places)):
                place = places[block]
                places[block] = new_leaf if (place == leaf) & (features[feature, block] > bound) else place
        for block in range(len(places)):
            odds[block] += leaves[tree, places[block]]
