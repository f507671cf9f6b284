"""Unicode properties as arrays. They come from Polars' tables, so they do not vary with the Python version."""

import unicodedata
from functools import cache
from itertools import count

import numpy as np
import polars as pl
from numpy.typing import NDArray

from curation_assets.text.buffers import Bytes, Offsets, utf8
from curation_assets.text.jit import inline, leaf

CODE_POINTS = 0x110000

KERNELS_VERSION = 2
"""Raise it when a function of this package gives other results. It is in every address."""


@cache
def text_versions() -> dict[str, str]:
    """What the results of any stage may depend on, beyond its own code."""
    for age in count(15):
        try:
            pl.Series([""]).str.contains(rf"\p{{Age={age + 1}.0}}")
        except pl.exceptions.ComputeError:
            break
    return {"unicode": f"{age} (Polars), {unicodedata.unidata_version} (Python)", "kernels": str(KERNELS_VERSION)}


@cache
def _repertoire() -> pl.Series:
    """One string of every character outside the surrogates and the empty or private planes."""
    points = np.r_[0:0xD800, 0xE000:0x34000, 0xE0000:0xE0200].astype("<u4")
    return pl.Series([points.tobytes().decode("utf-32-le")])


def code_points(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32-le"), "<u4")


def members(character_class: str) -> NDArray[np.uint32]:
    """The code points in a regular expression's character class, given without its brackets."""
    return code_points(_repertoire().str.extract_all(f"[{character_class}]+").list.join("").item())


@inline
def decode(data: Bytes, at: int) -> tuple[int, int]:
    """The code point that starts at a byte of valid UTF-8, and its length in bytes."""
    lead = np.int64(data[np.uint64(at)])  # An unsigned index spares Numba its test for negative ones.
    if lead < 0x80:
        return lead, 1  # type: ignore[return-value]
    size = 2 + (lead >= 0xE0) + (lead >= 0xF0)
    point = lead & (0x7F >> size)
    for following in range(at + 1, at + size):
        point = point << 6 | data[np.uint64(following)] & 0x3F
    return point, size  # type: ignore[return-value]


def may_have_other_digits(texts: pl.Series) -> NDArray[np.intp]:
    """The rows that may hold digits other than 0 to 9. A pattern for those ten alone scans four times faster.

    It uses no kernel, since the coordinator masks its samples and would have to load Numba for that alone.
    """
    data, offsets = utf8(texts)
    leads = np.flatnonzero((data >= 0xD9) & (data != 0xE2))  # From Arabic on, but for the blocks of punctuation.
    return np.flatnonzero(np.diff(leads.searchsorted(offsets)))


def count_characters(texts: pl.Series, character_class: str) -> NDArray[np.uint32]:
    """How many characters of a class each text holds, many times faster than counting a pattern's matches."""
    counts = np.zeros(len(texts), np.uint32)
    _count(*utf8(texts), _membership(character_class), counts)
    return counts


@cache
def _membership(character_class: str) -> Bytes:
    table = np.zeros(CODE_POINTS, np.uint8)
    table[members(character_class)] = 1
    return table


@leaf
def _count(data: Bytes, offsets: Offsets, table: Bytes, counts: NDArray[np.uint32]) -> None:
    for document in range(len(counts)):
        count = 0
        for at in range(offsets[document], offsets[document + 1]):
            if data[np.uint64(at)] < 0x80:
                count += table[data[np.uint64(at)]]
            elif data[np.uint64(at)] >= 0xC0:
                count += table[np.uint64(decode(data, at)[0])]
        counts[document] = count
