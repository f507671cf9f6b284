"""The signals of C4's page rules (Raffel et al., 2020) and FineWeb's line rules (Penedo et al., 2024)."""

import numpy as np
import polars as pl

from curation_assets.stages.filters.counts import segment_counts
from curation_assets.stages.filters.gopher import Definitions
from curation_assets.stages.filters.prose import judged_text
from curation_assets.stages.filters.repetition import duplicates
from curation_assets.stages.filters.shares import Schema, filled, ratio, totals
from curation_assets.text.lines import split_lines
from curation_assets.text.segments import TERMINAL_PUNCTUATION, split_segments

SHORT_LINE = 30

CLEANED_SIGNALS: Schema = {
    **dict.fromkeys(("sentences", "lorem_ipsum", "curly_brackets"), pl.UInt32),
    **dict.fromkeys(
        ("removed_words", "punctuated_lines", "short_lines", "repeated_line_chars", "newline_ratio"), pl.Float32
    ),
}


def cleaned_signals(documents: pl.DataFrame, definitions: Definitions, prose_only: bool) -> pl.DataFrame:
    """Sentences, stray code and the shape of the lines in each cleaned text, for C4's and FineWeb's rules."""
    texts, _ = judged_text(documents["text"], prose_only)
    count, lines, text = len(documents), filled(split_lines(texts)), pl.col("text")
    counts, before = documents["segment_counts"].to_numpy(), documents["words"].to_numpy()
    removed = documents["removed_counts"].to_numpy() if "removed_counts" in documents else np.zeros_like(counts)
    is_edited = documents.get_column("cleaned_bytes", default=pl.repeat(None, count, eager=True)).is_not_null()
    counts = counts - removed
    if prose_only:  # An edit can change what counts as code.
        counts[is_edited.to_numpy()] = segment_counts(split_segments(texts.filter(is_edited)))
    words, sentences, without_spaces, without_stops, segments = counts.T
    newlines = texts.str.count_matches("\n", literal=True)
    repeats = duplicates(lines, count)
    # Where a character says about three times as much, so does a line.
    dense = pl.lit(pl.Series(2 * without_spaces > words)).gather(pl.col("row"))
    marked = totals(
        lines,
        count,
        punctuated_lines=text.str.contains('[.?!"]$' if definitions == "dolma" else f"[{TERMINAL_PUNCTUATION}]$"),
        short_lines=text.str.len_chars() <= pl.when(dense).then(SHORT_LINE // 3).otherwise(SHORT_LINE),
    )
    signals = pl.DataFrame(
        {
            "removed_words": ratio(removed[:, 0], before).clip(0),
            "sentences": sentences,
            "lorem_ipsum": texts.str.count_matches("(?i-u)lorem ipsum"),
            "curly_brackets": texts.str.count_matches("{", literal=True),
            **{name: ratio(number, repeats["all"]) for name, number in marked.items()},
            "repeated_line_chars": ratio(repeats["characters"], texts.str.len_chars() - newlines),
            "newline_ratio": ratio(newlines, segments),
        }
    )
    marks_sentences = pl.Series(2 * without_stops <= words)  # Thai and Lao do not.
    signals = signals.with_columns(pl.when(marks_sentences).then(pl.col("sentences", "punctuated_lines")))
    if "cleaned_bytes" in documents:  # Like every column of a version, it is null where nothing was edited.
        signals = signals.with_columns(cleaned_words=pl.when(is_edited).then(pl.Series(before - removed[:, 0])))
    return signals.cast(pl.Schema(CLEANED_SIGNALS))
