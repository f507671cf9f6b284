"""Edits to text: (start, end, replacement) in UTF-8 bytes of the version before, ascending and disjoint."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from curation_assets.text.buffers import lists, utf8

EDIT = pl.Struct({"start": pl.UInt32, "end": pl.UInt32, "replacement": pl.String})
EDITS = pl.List(EDIT)
# Matching lines takes quadratic time at worst, so a longer text gets one edit.
_MAX_LINE_PAIRS = 4_000_000


def edit_column(
    documents: int, rows: NDArray[Any], starts: NDArray[Any], ends: NDArray[Any], replacements: pl.Series | str = ""
) -> pl.Series:
    """The `edits` of so many documents, from flat arrays in order of row and start."""
    flat = pl.DataFrame({"start": starts, "end": ends}).with_columns(replacement=pl.lit(replacements))
    return lists(flat.to_struct("edits").cast(EDIT), np.searchsorted(rows, np.arange(documents + 1)))


def apply_edits(texts: pl.Series, edits: pl.Series) -> pl.Series:
    """The next version of each text."""
    import pyarrow as pa

    if edits.null_count() == len(edits):
        return texts
    counts = edits.list.len().fill_null(0).to_numpy().astype(np.int64)
    if not counts.any():
        return texts
    data, offsets = utf8(texts)
    flat = edits.filter(counts > 0).explode().struct.unnest()
    rows = np.repeat(np.arange(len(texts)), counts)

    # Cut the one buffer into pieces, kept and removed by turns, and take replacements in place of the removed.
    first_piece = np.arange(len(texts) + 1) + 2 * np.concatenate(([0], np.cumsum(counts)))
    removed = rows + 2 * np.arange(len(rows)) + 1
    cuts = np.empty(first_piece[-1] + 1, np.int64)
    cuts[first_piece] = offsets
    cuts[removed] = offsets[rows] + flat["start"].to_numpy()
    cuts[removed + 1] = offsets[rows] + flat["end"].to_numpy()
    if (np.diff(cuts) < 0).any():
        raise ValueError("edits overlap, are out of order or lie outside their text")
    pieces = pa.Array.from_buffers(pa.large_binary(), len(cuts) - 1, [None, pa.py_buffer(cuts), pa.py_buffer(data)])
    replacements = flat["replacement"].cast(pl.Binary).to_arrow(compat_level=pl.CompatLevel.oldest())
    order = np.arange(len(pieces))
    order[removed] = len(pieces) + np.arange(len(rows))
    _, bounds, edited = pa.concat_arrays([pieces, replacements]).take(order).buffers()
    bounds = pa.py_buffer(np.frombuffer(bounds, np.int64)[first_piece])
    result = pa.Array.from_buffers(pa.large_binary(), len(texts), [None, bounds, edited])
    return pl.Series(texts.name, result).cast(pl.String)  # The cast refuses a cut inside a character.


def edits_between(texts: pl.Series, changed: Sequence[str]) -> pl.Series:
    """The `edits` that turn each text into its changed form, each no wider than the lines that differ."""
    return collect_edits(() if old == new else edits_of(old, new) for old, new in zip(texts, changed, strict=True))


def collect_edits(documents: Iterable[Iterable[dict[str, Any]]]) -> pl.Series:
    """The column `edits`, from each document's. Polars is slow to build it from nested lists, even empty ones."""
    edits: list[dict[str, Any]] = []
    bounds = [0]
    for own in documents:
        edits += own
        bounds.append(len(edits))
    flat = pl.DataFrame({name: [edit[name] for edit in edits] for name, _ in EDIT}, dict(EDIT))
    return lists(flat.to_struct("edits"), np.array(bounds)).alias("edits")


def edits_of(before: str, after: str) -> Iterator[dict[str, Any]]:
    old, new = before.splitlines(keepends=True), after.splitlines(keepends=True)
    pairs: Iterable[tuple[str, str]]
    if len(old) == len(new):
        pairs = zip(old, new, strict=True)
    elif len(old) * len(new) > _MAX_LINE_PAIRS:
        pairs = [(before, after)]
    else:
        blocks = SequenceMatcher(None, old, new).get_opcodes()
        pairs = (("".join(old[first:last]), "".join(new[start:end])) for _, first, last, start, end in blocks)
    offset = 0
    for was, now in pairs:
        size = len(was.encode())
        if was != now:
            head = _common_start(was, now)
            tail = _common_start(was[len(head) :][::-1], now[len(head) :][::-1])
            replacement = now[len(head) : len(now) - len(tail)].encode().decode()  # It refuses half a surrogate pair.
            start, end = offset + len(head.encode()), offset + size - len(tail.encode())
            yield {"start": start, "end": end, "replacement": replacement}
        offset += size


def _common_start(first: str, second: str) -> str:
    sizes = range(1, min(len(first), len(second)) + 1)
    return first[: bisect_left(sizes, True, key=lambda size: first[:size] != second[:size])]
