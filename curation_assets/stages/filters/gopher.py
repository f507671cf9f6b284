"""The signals of Gopher's quality and repetition rules (Rae et al., 2021, appendix A.1.1)."""

from typing import Literal

import numpy as np
import polars as pl

from curation_assets.stages.filters.counts import COUNTS, segment_counts
from curation_assets.stages.filters.prose import judged_text
from curation_assets.stages.filters.repetition import NGRAM_SIGNALS, duplicates, repeated_characters
from curation_assets.stages.filters.shares import Schema, filled, ratio, totals
from curation_assets.stages.filters.stop_words import Lists, count_occurrences, count_stop_words, stop_words_of
from curation_assets.text.lines import split_lines, split_paragraphs
from curation_assets.text.segments import ALPHABETIC, ONE_SYLLABLE, SYLLABIC, WORD, Segments, split_segments
from curation_assets.text.words import count_words

Definitions = Literal["datatrove", "dclm", "dolma"]

RULE_SIGNALS: Schema = {
    **dict.fromkeys(("characters", "words", "stop_words"), pl.UInt32),
    **dict.fromkeys(
        (
            *("mean_word_length", "hash_ratio", "ellipsis_ratio", "symbol_ratio"),
            *("bullet_lines", "ellipsis_lines", "alphabetic_words"),
            *("duplicate_paragraphs", "duplicate_paragraph_chars", "duplicate_lines", "duplicate_line_chars"),
            *NGRAM_SIGNALS,
        ),
        pl.Float32,
    ),
    "segment_counts": COUNTS,
}
_BULLETS = {"datatrove": r"^\s*[•\-]", "dclm": r"^[●•*\-]", "dolma": r"^[*\-]"}
_ELLIPSES = {"datatrove": r"\.\.\.|…", "dclm": r"\.\.\.|\. \. \.|…", "dolma": "…"}


def rule_signals(
    documents: pl.DataFrame, stop_words: Lists, definitions: Definitions, prose_only: bool
) -> pl.DataFrame:
    """Length, symbols, stop words and repetition of each extracted text, for Gopher's rules."""
    texts, shortened = judged_text(documents["text"], prose_only)
    segments = split_segments(texts)
    counts = segment_counts(segments)
    words, all_words = counts[:, 0], counts[:, 0].copy()
    all_words[shortened] = count_words(documents["text"].filter(shortened))
    count, datatrove = len(documents), definitions == "datatrove"
    # In these scripts a character is a syllable or more, and Gopher's English yardsticks do not apply.
    syllabic = 2 * segments.count(SYLLABIC) > words
    languages = documents.get_column("language", default=pl.Series(np.where(syllabic, "und", "en")))

    # datatrove takes each word and each punctuation mark for a word; the others, each run between spaces.
    units = segments if datatrove else segments.runs()
    unit_count, characters = np.diff(units.offsets), texts.str.len_chars()
    if datatrove:
        word_length = ratio(units.total(units.lengths * units.having(WORD)), words)
    else:
        word_length = ratio(units.total(units.lengths), unit_count)
    hashes, ellipses = texts.str.count_matches("#", literal=True), texts.str.count_matches(_ELLIPSES[definitions])
    symbols = texts.str.count_matches(r"[#…]\S*") if definitions == "dolma" else hashes + ellipses
    found = count_stop_words(texts, segments, languages, stop_words)
    if not datatrove:
        found = _with_every_occurrence(found, units, languages.set(pl.Series(syllabic), None), stop_words, definitions)

    text, every_line = pl.col("text"), split_lines(texts)
    lines = filled(every_line)
    counted_lines = np.bincount((every_line if datatrove else lines)["row"], minlength=count)
    if datatrove:
        counted_lines -= texts.str.ends_with("\n").to_numpy()
    marked = totals(
        lines,
        count,
        bullet_lines=text.str.contains(_BULLETS[definitions]),
        ellipsis_lines=text.str.contains(f"(?:{_ELLIPSES[definitions]})$"),
    )
    signals = {
        "characters": documents["text"].str.len_chars().fill_null(0),
        "words": all_words,
        "segment_counts": counts,
        "stop_words": found,
        "mean_word_length": pl.Series(np.where(syllabic, np.nan, word_length), nan_to_null=True),
        "hash_ratio": ratio(hashes, unit_count),
        "ellipsis_ratio": ratio(ellipses, unit_count),
        "symbol_ratio": ratio(symbols, unit_count),
        **{name: ratio(number, counted_lines) for name, number in marked.items()},
        "alphabetic_words": ratio(units.count(ALPHABETIC), unit_count),
    }
    for unit, pieces in (("paragraph", split_paragraphs(texts, every_line)), ("line", lines)):
        repeats = duplicates(pieces, count, every_copy=not datatrove)
        signals[f"duplicate_{unit}s"] = ratio(repeats["pieces"], repeats["all"])
        signals[f"duplicate_{unit}_chars"] = ratio(repeats["characters"], characters)
    units = segments.only(WORD) if definitions == "dclm" else units
    repeated = repeated_characters(units, every_copy=not datatrove)
    whole = characters if datatrove else units.total(units.lengths)
    signals.update(zip(NGRAM_SIGNALS, ratio(repeated, whole).clip(max=1), strict=True))
    # Where text is cut by syllable, up to eight pieces are a name or a set phrase, which clean prose repeats.
    by_word = pl.Series(2 * segments.count(ONE_SYLLABLE) <= words)
    short_ngrams = pl.when(by_word).then(pl.col(f"duplicate_{n}grams" for n in range(5, 9)))
    return pl.DataFrame(signals).with_columns(short_ngrams).cast(pl.Schema(RULE_SIGNALS))


def _with_every_occurrence(
    counts: pl.Series, runs: Segments, languages: pl.Series, own: Lists, definitions: Definitions
) -> pl.Series:
    """DCLM and Dolma count a stop word each time that it stands between spaces, DCLM in any case."""
    for language in languages.drop_nulls().unique():
        if words := stop_words_of(language, own):
            occurrences = pl.Series(count_occurrences(runs, words, any_case=definitions == "dclm"))
            counts = occurrences.zip_with(languages.eq_missing(language), counts)
    return counts
