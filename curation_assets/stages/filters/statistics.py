"""The natural-language signals of RedPajama-V2 (Weber et al., 2024) that the rules do not measure already."""

import numpy as np
import polars as pl

from curation_assets.stages.filters.shares import Schema, ratio, totals
from curation_assets.stages.filters.stop_words import stop_words_of
from curation_assets.text.segments import LOWER, UPPER, WORD, split_segments
from curation_assets.text.unicode import count_characters
from curation_assets.text.words import Words, split_words

STATISTICS: Schema = {
    **dict.fromkeys(("line_count", "javascript_mentions"), pl.UInt32),
    **dict.fromkeys(
        ("unique_words", "unigram_entropy", "stop_word_share", "uppercase_words", "uppercase_chars", "numeric_chars"),
        pl.Float32,
    ),
}


def word_counts(words: Words) -> pl.DataFrame:
    """One row for each different `word` of each document (`row`), with its `count` and its `share` of the document."""
    lengths = np.diff(words.offsets)
    counts = (
        pl.DataFrame({"row": np.repeat(np.arange(len(lengths), dtype=np.uint32), lengths), "word": words.hashes})
        .group_by("row", "word", maintain_order=True)  # Sums of floats must be taken in one order.
        .len("count")
    )
    return counts.with_columns(share=counts["count"] / lengths[counts["row"].to_numpy()])


def text_statistics(documents: pl.DataFrame) -> pl.DataFrame:
    """Variety of words, capitals and digits in each extracted text."""
    texts, count, share = documents["text"].fill_null(""), len(documents), pl.col("share")
    words, segments, characters = split_words(texts), split_segments(texts), texts.str.len_chars()
    counts = word_counts(words)
    sums = totals(counts, count, different=pl.lit(1), entropy=-share * share.log())

    languages = documents.get_column("language", default=pl.repeat("en", count, eager=True))
    stop_word_share = pl.repeat(None, count, dtype=pl.Float64, eager=True)
    for language in languages.unique():
        if not (stop_words := stop_words_of(language, {})):
            continue
        listed = pl.col("word").is_in(split_words(pl.Series(stop_words)).hashes.tolist())
        rows = (languages == language).arg_true()
        found = totals(counts.filter(pl.col("row").is_in(rows.implode()), listed), count, share=share)["share"]
        stop_word_share.scatter(rows, pl.Series(found[rows.to_numpy()], dtype=pl.Float64))

    signals = {
        "line_count": texts.str.count_matches(r"(?m)^[^\S\n]*\S"),
        "javascript_mentions": texts.str.count_matches("(?i)javascript"),
        "unique_words": ratio(sums["different"], np.diff(words.offsets)),
        "unigram_entropy": sums["entropy"],
        "stop_word_share": stop_word_share,
        "uppercase_words": ratio(segments.total(segments.traits & (UPPER | LOWER) == UPPER), segments.count(WORD)),
        "uppercase_chars": ratio(count_characters(texts, r"\p{Lu}"), characters),
        "numeric_chars": ratio(count_characters(texts, r"\p{N}"), characters),
    }
    return pl.DataFrame(signals).cast(pl.Schema(STATISTICS))
