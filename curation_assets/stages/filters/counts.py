"""Counts of a text's segments, which spare the cleaned text a second split.

No segment and no sentence runs on over a line feed, so a cleaned text's counts are those of the extracted text less
those of what was removed.
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from curation_assets.text.segments import NO_SPACES, NO_STOPS, STARTS_SENTENCE, WORD, Segments

_TRAITS = WORD, STARTS_SENTENCE, NO_SPACES, NO_STOPS

COUNTS = pl.Array(pl.Int32, 1 + len(_TRAITS))


def segment_counts(segments: Segments) -> NDArray[np.int32]:
    """A row for each text: its words, sentences, words without spaces, words without stops, and all its segments."""
    return np.column_stack([*map(segments.count, _TRAITS), np.diff(segments.offsets)]).astype(np.int32)
