"""FineWeb-2's thresholds and stop words, for each of its languages."""

from functools import cache
from pathlib import Path

import polars as pl

FINEWEB2 = "fineweb2"
LIMITS = "language_limits"
"""The column that holds a document's thresholds. As SQL they would be a CASE of 1,900 branches for each rule."""
THRESHOLDS = (
    *("min_score", "max_duplicate_lines", "min_mean_word_length", "max_mean_word_length", "min_alphabetic_words"),
    *("min_punctuated_lines", "max_newline_ratio"),
    *(f"max_top_{n}gram" for n in range(2, 5)),
    *(f"max_duplicate_{n}grams" for n in range(5, 11)),
)
LIMITS_SCHEMA = {LIMITS: pl.Struct(dict.fromkeys(THRESHOLDS, pl.Float32))}


@cache
def configs() -> pl.DataFrame:
    """A row for each language and script."""
    path, floats = Path(__file__).with_suffix(".tsv"), dict.fromkeys(THRESHOLDS, pl.Float32)
    return pl.read_csv(path.read_bytes(), separator="\t", comment_prefix="#", quote_char=None, schema_overrides=floats)


def language_limits(documents: pl.DataFrame) -> pl.DataFrame:
    """FineWeb-2's thresholds for each document's language, in its usual script unless the model names another."""
    table = configs().select("language", language_script="script", exact=pl.struct(THRESHOLDS))
    usual = table.unique("language", keep="first").select("language", usual="exact")
    found = documents.join(table, ["language", "language_script"], how="left", maintain_order="left")
    found = found.join(usual, "language", how="left", maintain_order="left")
    return found.select(pl.coalesce("exact", "usual").alias(LIMITS))
