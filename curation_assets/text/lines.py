"""Lines and paragraphs of a column of text, with the byte positions that edits need."""

import numpy as np
import polars as pl

from curation_assets.text.buffers import Bytes, Offsets, utf8, views


def split_lines(texts: pl.Series) -> pl.DataFrame:
    """One row for each line, blank ones too: `row` (its document), `start`, `end` and `text`.

    Positions are UTF-8 bytes within the document, and the line feed at `end` is no part of the line.
    """
    data, offsets = utf8(texts)
    feeds = np.flatnonzero(data[: offsets[-1]] == ord("\n"))
    feeds = feeds[feeds.searchsorted(offsets[0]) :]
    before = feeds.searchsorted(offsets)
    rows = np.repeat(np.arange(len(texts)), np.diff(before) + 1)
    return _pieces(
        data, offsets, rows, np.insert(feeds + 1, before[:-1], offsets[:-1]), np.insert(feeds, before[1:], offsets[1:])
    )


def split_paragraphs(texts: pl.Series, lines: pl.DataFrame | None = None) -> pl.DataFrame:
    """The same columns for each run of lines that are not blank. Pass the texts' `lines` if you have them."""
    lines = (split_lines(texts) if lines is None else lines).filter(pl.col("text").str.strip_chars_end() != "")
    rows, starts, ends = (lines[name].to_numpy() for name in ("row", "start", "end"))
    firsts = (rows != np.roll(rows, 1)) | (starts != np.roll(ends, 1) + 1)
    data, offsets = utf8(texts)
    rows = rows[firsts]
    return _pieces(data, offsets, rows, offsets[rows] + starts[firsts], offsets[rows] + ends[np.roll(firsts, -1)])


def _pieces(data: Bytes, offsets: Offsets, rows: Offsets, starts: Offsets, ends: Offsets) -> pl.DataFrame:
    positions = pl.DataFrame({"row": rows, "start": starts - offsets[rows], "end": ends - offsets[rows]})
    return positions.cast(pl.UInt32).with_columns(text=views(data, starts, ends))
