"""Seeded sampling without a random generator: a row's draw is a hash of the row.

A draw is the same on any machine, in any company and under any version of a library. To sample, keep the lowest draws:
a larger sample then holds the smaller one, and new rows leave the draws of the others as they were.
"""

import numpy as np
import polars as pl
import xxhash
from numpy.typing import NDArray

Draws = NDArray[np.uint64]


def draws(*columns: int | pl.Series | NDArray[np.integer]) -> Draws:
    """A draw for each row of integers, as in `draws(seed, keys)`. Different values in the last column never tie."""
    state = np.zeros(1, np.uint64)
    for column in columns:
        state = state + np.asarray(column).astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):  # This is SplitMix64.
            state = (state ^ (state >> np.uint64(shift))) * np.uint64(factor)
    return state


def text_draws(texts: pl.Series, seed: int) -> Draws:
    """A draw for each text, URL or id, so that its copies draw alike wherever they lie. Null counts as empty."""
    encoded = texts.cast(pl.String).fill_null("").cast(pl.Binary)
    return np.fromiter((xxhash.xxh3_64_intdigest(text, seed) for text in encoded), np.uint64, len(texts))


def in_share(drawn: Draws, share: float) -> NDArray[np.bool_]:
    """Whether each draw is in the lowest `share` of all possible draws."""
    return drawn >> np.uint64(11) < share * 2**53


def uniform(keys: pl.Series, seed: int, purpose: str) -> NDArray[np.float32]:
    """A number from 0 up to 1 for each key, to store or to compare in SQL. Each `purpose` gets independent ones."""
    return ((text_draws(purpose + keys.cast(pl.String), seed) >> 40) / 2**24).astype(np.float32)


def lowest(table: pl.DataFrame, size: int) -> pl.DataFrame:
    """The sample of up to `size` rows: the first row of each of the lowest values of `draw`, in their order.

    The lowest of several parts' samples is the sample of all of them, so parts can be sampled apart.
    """
    return table.unique("draw", keep="first", maintain_order=True).sort("draw").head(size)
