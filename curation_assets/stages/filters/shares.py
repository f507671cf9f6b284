"""Per-document figures from counts."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

Schema = dict[str, pl.DataType | type[pl.DataType]]


def ratio(part: Any, whole: Any) -> NDArray[np.float64]:
    """Element by element, and 0 where there is nothing to count."""
    ratios: NDArray[np.float64] = np.asarray(part) / np.maximum(np.asarray(whole), 1)
    return ratios


def totals(pieces: pl.DataFrame, documents: int, /, **values: pl.Expr) -> dict[str, NDArray[Any]]:
    """For each document, the sums of expressions over its lines or paragraphs."""
    rows, columns = pieces["row"].to_numpy(), pieces.with_columns(**values)
    return {name: np.bincount(rows, columns[name].to_numpy(), documents) for name in values}


def filled(lines: pl.DataFrame) -> pl.DataFrame:
    """The lines that are not blank, without the whitespace at their ends."""
    return lines.select("row", pl.col("text").str.strip_chars_end()).filter(pl.col("text") != "")
