"""Naming the language of each text, with CLD2 or any fastText model."""

from pathlib import Path

import polars as pl

from curation_assets.models.fasttext import model_labels, predict
from curation_assets.stages.filters.language_codes import UNDETERMINED, parse_tag
from curation_assets.stages.filters.shares import Schema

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


def identify(texts: pl.Series, model: Path | None, sample: bool) -> pl.DataFrame:
    """The likeliest language of each text, by a fastText model or, for None, by CLD2."""
    texts = texts.fill_null("")
    shown = _sample(texts) if sample else texts
    labels, scores = _best(shown, model)
    doubtful = ((scores < CONFIDENT) & (shown.str.len_bytes() != texts.str.len_bytes())).arg_true()
    for column, again in zip((labels, scores), _best(texts.gather(doubtful), model), strict=True):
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


def _best(texts: pl.Series, model: Path | None) -> tuple[pl.Series, pl.Series]:
    if model:
        best = predict(model, texts).select(pl.all().list.first())
        return best["labels"].fill_null(UNDETERMINED), best["scores"].fill_null(0)
    import pycld2

    # CLD2 refuses control characters and noncharacters. Its score is the share of the text in the language.
    readable = texts.str.replace_all(r"[\p{Cc}\p{Noncharacter_Code_Point}--\n]", " ")
    answers = [pycld2.detect(text, isPlainText=True, bestEffort=True)[2][0] for text in readable]
    return (
        pl.Series([_CLD2_CODES.get(code, code) for _, code, _, _ in answers], dtype=pl.String),
        pl.Series([percent / 100 for _, _, percent, _ in answers], dtype=pl.Float32),
    )
