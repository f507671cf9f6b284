"""What a text looks like, whatever its words: the lengths and ends of its lines, and its mix of characters."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from curation_assets.text.buffers import Bytes, Offsets, utf8
from curation_assets.text.hashes import BASE, Hashes, mix
from curation_assets.text.jit import leaf

_CHARACTERS = {
    "capitals": b"ABCDEFGHIJKLMNOPQRSTUVWXYZ",
    "digits": b"0123456789",
    "spaces": b" ",
    "full stops": b".",
    "commas": b",",
    "question marks": b"?",
    "exclamation marks": b"!",
    "colons": b":",
    "semicolons": b";",
    "bars": b"|",
    "dollar and percent signs": b"$%",
    "slashes": b"/",
    "hyphens": b"-",
    "round brackets": b"()",
    "signs of code and formulas": b"={}\\^_<>[]+`",
    "ampersands": b"&",
    "letters": b"abcdefghijklmnopqrstuvwxyz",
}
_LENGTHS = (20, 40, 80, 160, 320, 640)
_SIZES = [*(f"under {length} bytes" for length in _LENGTHS), f"of {_LENGTHS[-1]} bytes or more"]
_LINES = [
    *(f"lines {size}" for size in _SIZES),
    *("list items", "lines that start in lower case", "lines that start with a digit"),
    *("lines that end in an ellipsis", "lines that end in a comma", "lines that end in a digit"),
    *("repeated lines", "lines that start alike", "lines that end alike", "lines like the last in length"),
    *("headings", "long headings"),
]
_TEXT = [
    *_CHARACTERS,
    "capitalised words",
    *(f"{kind} in lines {size}" for size in _SIZES for kind in ("fragments", "sentences")),
]
LAYOUT = ["line count", *_LINES, *_TEXT]
"""The names of the features. `_LINES` are shares of the lines, and `_TEXT` shares of the bytes."""

_MARKS = 1 + len(_SIZES)
_FIRST_CHARACTER = 1 + len(_LINES)
_CAPITALISED = _FIRST_CHARACTER + len(_CHARACTERS)
_CLASSES = np.array([[byte in members for members in _CHARACTERS.values()] for byte in range(256)]).T
_SENTENCE_ENDS = np.array([byte in b".!?\"')\x9d\x99" for byte in range(256)])  # The last two end ” and ’.
_SLOTS = 1 << 12


def layout_features(texts: pl.Series) -> NDArray[np.float64]:
    """A row of LAYOUT for each text. Blank lines and indentation, which extractors differ on, are ignored."""
    data, offsets = utf8(texts)
    counts = np.zeros((len(texts), len(LAYOUT)), np.int32)
    columns = np.where(_CLASSES.any(axis=0), _CLASSES.argmax(axis=0), len(_CHARACTERS))
    _count(data, offsets, columns, np.empty(len(_CHARACTERS) + 1, np.int32), np.zeros(_SLOTS, np.uint64), counts)
    features = counts.astype(np.float64)
    features[:, 1:_FIRST_CHARACTER] /= counts[:, :1].clip(1)
    features[:, _FIRST_CHARACTER:] /= counts[:, _CAPITALISED + 1 :].sum(axis=1, keepdims=True).clip(1)
    features = np.sqrt(features)
    features[:, 0] = np.log1p(counts[:, 0])
    return features


@leaf
def seen_before(seen: Hashes, value: np.uint64, document: int) -> bool:
    """Remember a hash in its one slot. The document's number is added, so the table never needs clearing."""
    slot, entry = value & np.uint64(len(seen) - 1), value + np.uint64(document)
    found: bool = seen[slot] == entry
    seen[slot] = entry
    return found


@leaf
def _hash(data: Bytes, start: int, end: int, seed: int) -> np.uint64:
    value = np.uint64(seed)
    for at in range(start, end):
        value = value * BASE + data[at]
    return mix(value)


@leaf
def _count(
    data: Bytes, offsets: Offsets, columns: Offsets, tally: NDArray[np.int32], seen: Hashes, counts: NDArray[np.int32]
) -> None:
    for document in range(len(counts)):
        row, at, last_length = counts[document], offsets[document], 0
        for column in range(len(tally)):
            tally[column] = 0
        while at < offsets[document + 1]:
            heading = False
            while at < offsets[document + 1] and (data[at] <= 32 or data[at] == 35):  # Whitespace and `#`.
                at, heading = at + 1, heading or data[at] == 35
            start, before, capitalised = at, 32, 0
            while at < offsets[document + 1] and data[np.uint64(at)] != 10:
                byte = data[np.uint64(at)]
                tally[np.uint64(columns[byte])] += 1
                capitalised += (before == 32) & (byte >= 65) & (byte <= 90)
                at, before = at + 1, byte
            end = at
            while end > start and data[end - 1] <= 32:
                end -= 1
            if end == start:
                continue

            length, first, last, size = end - start, data[start], data[end - 1], 0
            for bound in _LENGTHS:
                size += length >= bound
            ellipsis = length > 3 and (last == 0xA6 or data[end - 2] == 0xA6 or data[end - 2] == data[end - 3] == 46)
            opening, closing = _hash(data, start, min(start + 8, end), 1), _hash(data, max(start, end - 8), end, 2)
            marks = (
                first == 45 or first == 42 or (first == 0xE2 and data[start + 2] == 0xA2),  # `-`, `*` or `•`.
                97 <= first <= 122,
                48 <= first <= 57,
                ellipsis,
                last == 44 or last == 59,
                48 <= last <= 57,
                seen_before(seen, mix(opening + closing + np.uint64(length)), document),
                seen_before(seen, opening, document),
                seen_before(seen, closing, document),
                4 * abs(length - last_length) < length,
                heading,
                heading and length >= 40,
            )
            for mark in range(len(marks)):
                row[_MARKS + mark] += marks[mark]
            row[0] += 1
            row[1 + size] += 1
            row[_CAPITALISED] += capitalised
            row[_CAPITALISED + 1 + 2 * size + (_SENTENCE_ENDS[last] and not ellipsis)] += length
            last_length = length
        for column in range(len(tally) - 1):
            row[_FIRST_CHARACTER + column] = tally[column]
