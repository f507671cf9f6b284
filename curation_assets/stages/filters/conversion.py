"""Signals of a failed conversion from PDF: words that lost their spaces, and glyphs that became no character."""

import polars as pl

from curation_assets.stages.filters.shares import Schema, ratio

CONVERSION_SIGNALS: Schema = dict.fromkeys(("glued_chars", "unmapped_chars"), pl.Float32)

# Even German has few words of 25 letters. pdfminer writes (cid:N) for a glyph whose character it does not know.
_SIGNS = {"glued_chars": r"[a-zß-ɏа-яα-ω]{25,}", "unmapped_chars": r"\(cid:\d+\)|\x{FFFD}"}


def conversion_signals(documents: pl.DataFrame) -> pl.DataFrame:
    """The shares of each text's characters in words that ran together, and in marks for unknown glyphs."""
    texts = documents["text"].fill_null("")
    found = {name: texts.str.extract_all(sign).list.join("").str.len_chars() for name, sign in _SIGNS.items()}
    signals = {name: ratio(characters, texts.str.len_chars()) for name, characters in found.items()}
    return pl.DataFrame(signals).cast(pl.Schema(CONVERSION_SIGNALS))
