"""Other scripts' digits and full-width signs as ASCII, so that one set of patterns serves all."""

import unicodedata
from functools import cache
from string import ascii_letters

import polars as pl

from curation_assets.text.unicode import may_have_other_digits

_FULL_WIDTH = 0xFEE0
"""The distance from an ASCII character to its full-width form."""
_WIDE_SIGNS = r"＠|[－ー‐―）][0-9]"


@cache
def _ascii_forms() -> dict[str, str]:
    digits = {char: str(unicodedata.decimal(char)) for char in map(chr, range(0x80, 0x10000)) if char.isdecimal()}
    wide = {chr(ord(char) + _FULL_WIDTH): char for char in ascii_letters + "@.-+()_/"}
    return digits | wide | dict.fromkeys("ー‐―−", "-") | {"\u3000": " "}


def in_ascii_forms(texts: pl.Series) -> pl.Series:
    """Each character is replaced by one character, so positions in the result hold for the original too."""
    needs_it, rare = texts.str.contains(_WIDE_SIGNS), may_have_other_digits(texts)
    rows = needs_it.scatter(rare, texts.gather(rare).str.contains(rf"[\d--0-9]|{_WIDE_SIGNS}")).arg_true()
    return texts.clone().scatter(rows, texts.gather(rows).str.replace_many(_ascii_forms())) if len(rows) else texts
