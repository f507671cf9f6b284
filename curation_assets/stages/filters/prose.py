"""Markdown without its code and formulas, whose brackets and repeated lines would fail rules made for prose."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

_FENCED = r"(?ms)^[ \t]*```[^`\n]*\n.*?^[ \t]*```+[ \t\r]*$"
_FORMULA = r"\$\$[^$]+\$\$|\$[^$\n]*[\\^_][^$\n]*\$"  # Between two prices there is rarely a \, ^ or _.
_HEADING_MARK = r"(?m)^#{1,6} "
_LEAST_PROSE = 200  # In bytes.


def without_code(texts: pl.Series) -> pl.Series:
    """A text with next to nothing else stays whole: it may be a letter or a poem that its page set as code."""
    prose = texts.str.replace_all(_FENCED, "").str.replace_all(_FORMULA, "")
    return prose.zip_with(prose.str.len_bytes() >= _LEAST_PROSE, texts)


def judged_text(texts: pl.Series, prose_only: bool) -> tuple[pl.Series, NDArray[np.bool_]]:
    """What the rules look at, and whether that lacks some of the text's words."""
    texts = texts.fill_null("")
    judged = without_code(texts) if prose_only else texts
    shortened = (judged.str.len_bytes() < texts.str.len_bytes()).to_numpy()
    return judged.str.replace_all(_HEADING_MARK, "") if prose_only else judged, shortened
