"""Recognising a text and its near copies without keeping the text: by its smallest 5-gram hashes."""

import numpy as np
import polars as pl

from curation_assets.engine.measuring import text_hashes
from curation_assets.text.buffers import Offsets
from curation_assets.text.hashes import Hashes, ngram_hashes
from curation_assets.text.lookup import hits
from curation_assets.text.words import Folding, split_words

SHINGLE_WORDS = 5
SAMPLE = 256
MIN_SIMILARITY = 0.65
"""Five standard errors of the sample below the usual threshold for near-duplicates, 0.8."""

SKETCHES = pl.Schema(
    {
        "takedown": pl.String(),
        "text_hash": pl.UInt64(),
        "passage": pl.Boolean(),  # Whether a longer document that contains it matches too.
        "shingles": pl.UInt32(),
        "sample": pl.List(pl.UInt64),
    }
)


def _shingles(texts: pl.Series) -> tuple[Hashes, Offsets]:
    words = split_words(texts, Folding(accents=True))
    return ngram_hashes(words.hashes, words.offsets, SHINGLE_WORDS, keep_short=True)


def sketch(takedowns: pl.Series, texts: pl.Series, *, passage: bool = False) -> pl.DataFrame:
    """One row for each text that is not empty, with the takedown that it falls under."""
    present = texts.fill_null("") != ""
    if not present.any():
        return SKETCHES.to_frame()
    takedowns, texts = takedowns.filter(present), texts.filter(present)
    hashes, offsets = _shingles(texts)
    distinct = (np.unique(own) for own in np.split(hashes, offsets[1:-1]))
    rows = zip(takedowns, text_hashes(texts), distinct, strict=True)
    return pl.DataFrame(
        [(name, whole, passage, len(own), own[:SAMPLE].tolist()) for name, whole, own in rows], SKETCHES, orient="row"
    )


def resembling(texts: pl.Series, sketches: pl.DataFrame) -> pl.DataFrame:
    """Each `row` that is a near copy of a sketched text or contains a sketched passage, with its `takedown`."""
    sketches = sketches.with_row_index("sketch")
    sampled = sketches.select("sketch", "sample").explode("sample").drop_nulls().sort("sample")
    hashes, offsets = _shingles(texts)
    shared = hits(hashes, offsets, sampled["sample"]).unique(["row", "sample"]).join(sampled, "sample")
    sizes = sketches.select("sketch", "takedown", "passage", "shingles", sampled=pl.col("sample").list.len())
    found = shared.group_by("row", "sketch").len().join(sizes, "sketch")
    found = found.with_columns(contained=pl.col("len") / pl.col("sampled")).filter(
        pl.col("contained") >= MIN_SIMILARITY
    )

    own = {row: len(np.unique(hashes[offsets[row] : offsets[row + 1]])) for row in found["row"].unique()}
    both = pl.col("contained") * pl.col("shingles")
    jaccard = both / (pl.col("shingles") + pl.col("row").replace_strict(own, return_dtype=pl.Int64) - both)
    return found.filter(pl.col("passage") | (jaccard >= MIN_SIMILARITY)).select("row", "takedown")
