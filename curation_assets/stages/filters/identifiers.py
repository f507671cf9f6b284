"""Naming the language of each text, with CLD2 or any fastText model."""

from pathlib import Path

import polars as pl

from curation_assets.models.fasttext import model_labels
from curation_assets.models.subwords import likeliest
from curation_assets.stages.filters.language_codes import UNDETERMINED, parse_tag
from curation_assets.stages.filters.prose import without_code
from curation_assets.stages.filters.shares import Schema
from curation_assets.text.unicode import count_characters

LANGUAGE_SIGNALS: Schema = {"language": pl.String, "language_script": pl.String, "language_score": pl.Float32}
_TAGS = dict.fromkeys(("label", "language", "language_script"), pl.String)
_CLD2_CODES = {"zh": "zh-Hans"}  # It has zh-Hant beside it.

WINDOWS, WINDOW_CHARACTERS = 8, 64
CONFIDENT = 0.8
"""A sample that scores less than this is not trusted, and the whole text is read."""


def known_labels(model: Path | None) -> list[str]:
    if model:
        return model_labels(model)
    import pycld2

    return [_CLD2_CODES.get(code, code) for name, code in pycld2.LANGUAGES if name in pycld2.DETECTED_LANGUAGES]


def identify(texts: pl.Series, model: Path | None, sample: bool, normalise: bool) -> pl.DataFrame:
    """The likeliest language of each text, by a fastText model or, for None, by CLD2."""
    texts = texts.fill_null("")
    if normalise:
        texts = without_code(texts)
    shown = _sample(texts) if sample else texts
    labels, scores = _best(shown, model, normalise)
    doubtful = ((scores < CONFIDENT) & (shown.str.len_bytes() != texts.str.len_bytes())).arg_true()
    for column, again in zip((labels, scores), _best(texts.gather(doubtful), model, normalise), strict=True):
        column.scatter(doubtful, again)
    letterless = (~texts.str.contains(r"\p{L}")).arg_true()  # fastText would call these English.
    labels.scatter(letterless, UNDETERMINED)

    tags = pl.DataFrame([(label, *parse_tag(label)) for label in labels.unique()], _TAGS, orient="row")
    found = pl.DataFrame({"label": labels, "language_score": scores}).join(tags, "label", maintain_order="left")
    score = pl.when(pl.col("language") == UNDETERMINED).then(0).otherwise("language_score")
    return found.select("language", "language_script", language_score=score).cast(pl.Schema(LANGUAGE_SIGNALS))


def _sample(texts: pl.Series) -> pl.Series:
    """Evenly spaced windows of each long text, less the words that their edges cut."""
    text, length = pl.col("text"), pl.col("length")
    starts = ((length - WINDOW_CHARACTERS) * (2 * window + 1) // (2 * WINDOWS) for window in range(WINDOWS))
    cut_word = r"^\S{0,15}\s|\s\S{0,15}$"
    windows = [text.str.slice(start, WINDOW_CHARACTERS).str.replace_all(cut_word, "") for start in starts]
    sized = pl.DataFrame({"text": texts, "length": texts.str.len_chars().cast(pl.Int64)}).with_row_index()
    long = sized.filter(length > WINDOWS * WINDOW_CHARACTERS)
    return texts.clone().scatter(long["index"], long.select(pl.concat_str(windows, separator=" ")).to_series())


def _without_shouting(texts: pl.Series) -> pl.Series:
    """fastText's models know few words in capitals. Other texts keep their case, which the models learnt with."""
    shouting = (4 * count_characters(texts, r"\p{Lu}") > count_characters(texts, r"\p{Ll}")).nonzero()[0]
    return texts.clone().scatter(shouting, texts.gather(shouting).str.replace_all("İ", "i").str.to_lowercase())


def _best(texts: pl.Series, model: Path | None, normalise: bool) -> tuple[pl.Series, pl.Series]:
    if model:
        labels, scores = likeliest(model, _without_shouting(texts) if normalise else texts)
        return labels.fill_null(UNDETERMINED), scores.fill_null(0)
    import pycld2

    # CLD2 refuses control characters and noncharacters.
    readable = texts.str.replace_all(r"[\p{Cc}\p{Noncharacter_Code_Point}--\n]", " ")
    answers = [pycld2.detect(text, isPlainText=True, bestEffort=True)[2] for text in readable]
    # The score is the share of the text in the language. CLD2 leaves up to half of a Russian text out of its three
    # percentages, so the share is of their sum.
    return (
        pl.Series([first[1] for first, _, _ in answers], dtype=pl.String).replace(_CLD2_CODES),
        pl.Series([a[2] / (a[2] + b[2] + c[2] or 1) for a, b, c in answers], dtype=pl.Float32),
    )
