"""The signals of C4's page rules (Raffel et al., 2020) and FineWeb's line rules (Penedo et al., 2024)."""

import numpy as np
import polars as pl

from curation_assets.stages.filters.gopher import Definitions
from curation_assets.stages.filters.prose import judged_text
from curation_assets.stages.filters.repetition import duplicates
from curation_assets.stages.filters.shares import Schema, filled, ratio, totals
from curation_assets.text.lines import split_lines
from curation_assets.text.segments import (
    NO_SPACES,
    NO_STOPS,
    STARTS_SENTENCE,
    TERMINAL_PUNCTUATION,
    WORD,
)

SHORT_LINE = 30

CLEANED_SIGNALS: Schema = {
    **dict.fromkeys(("sentences", "lorem_ipsum", "curly_brackets"), pl.UInt32),
    **dict.fromkeys(
        ("removed_words", "punctuated_lines", "short_lines", "repeated_line_chars", "newline_ratio"), pl.Float32
    ),
}


def cleaned_signals(documents: pl.DataFrame, definitions: Definitions, prose_only: bool) -> pl.DataFrame:
    """Sentences, stray code and the shape of the lines in each cleaned text, for C4's and FineWeb's rules."""
    texts, segments, all_words = judged_text(documents["text"], prose_only)
    count, lines, text = len(documents), filled(split_lines(texts)), pl.col("text")
    words, newlines = segments.count(WORD), texts.str.count_matches("\n", literal=True)
    before = documents["words"].to_numpy().astype(np.int64)
    repeats = duplicates(lines, count)
    # Where a character says about three times as much, so does a line.
    dense = pl.lit(pl.Series(2 * segments.count(NO_SPACES) > words)).gather(pl.col("row"))
    marked = totals(
        lines,
        count,
        punctuated_lines=text.str.contains('[.?!"]$' if definitions == "dolma" else f"[{TERMINAL_PUNCTUATION}]$"),
        short_lines=text.str.len_chars() <= pl.when(dense).then(SHORT_LINE // 3).otherwise(SHORT_LINE),
    )
    signals = pl.DataFrame(
        {
            "removed_words": ratio(before - all_words, before).clip(0),
            "sentences": segments.count(STARTS_SENTENCE),
            "lorem_ipsum": texts.str.count_matches("(?i-u)lorem ipsum"),
            "curly_brackets": texts.str.count_matches("{", literal=True),
            **{name: ratio(number, repeats["all"]) for name, number in marked.items()},
            "repeated_line_chars": ratio(repeats["characters"], texts.str.len_chars() - newlines),
            "newline_ratio": ratio(newlines, np.diff(segments.offsets)),
        }
    )
    marks_sentences = pl.Series(2 * segments.count(NO_STOPS) <= words)  # Thai and Lao do not.
    signals = signals.with_columns(pl.when(marks_sentences).then(pl.col("sentences", "punctuated_lines")))
    if "cleaned_bytes" in documents:  # Like every column of a version, it is null where nothing was edited.
        is_edited = documents["cleaned_bytes"].is_not_null()
        signals = signals.with_columns(cleaned_words=pl.when(is_edited).then(pl.Series(all_words)))
    return signals.cast(pl.Schema(CLEANED_SIGNALS))
