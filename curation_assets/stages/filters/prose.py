"""Markdown without its code and formulas, whose brackets and repeated lines would fail rules made for prose."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from curation_assets.text.segments import WORD, Segments, split_segments
from curation_assets.text.words import count_words

_FENCED = r"(?ms)^[ \t]*```[^`\n]*\n.*?^[ \t]*```+[ \t\r]*$"
_FORMULA = r"\$\$[^$]+\$\$|\$[^$\n]*[\\^_][^$\n]*\$"  # Between two prices there is rarely a \, ^ or _.
_HEADING_MARK = r"(?m)^#{1,6} "
_LEAST_PROSE = 200  # In bytes.


def without_code(texts: pl.Series) -> pl.Series:
    """A text with next to nothing else stays whole: it may be a letter or a poem that its page set as code."""
    prose = texts.str.replace_all(_FENCED, "").str.replace_all(_FORMULA, "")
    return prose.zip_with(prose.str.len_bytes() >= _LEAST_PROSE, texts)


def judged_text(texts: pl.Series, prose_only: bool) -> tuple[pl.Series, Segments, NDArray[np.uint32]]:
    """What the rules look at, its segments, and the number of words in the whole text."""
    texts = texts.fill_null("")
    judged = without_code(texts) if prose_only else texts
    shortened = (judged.str.len_bytes() < texts.str.len_bytes()).to_numpy()
    if prose_only:
        judged = judged.str.replace_all(_HEADING_MARK, "")
    segments = split_segments(judged)
    words = segments.count(WORD)
    words[shortened] = count_words(texts.filter(shortened))
    return judged, segments, words
