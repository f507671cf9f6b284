"""Where one word ends and the next begins, in scripts with and without spaces.

The choice looks at two neighbouring characters only, so a passage splits alike wherever it stands: Han by character,
kana by run, and Thai, Lao, Khmer and Burmese after each vowel sign, which is about once a syllable.
"""

from functools import cache

import numpy as np
import polars as pl

from curation_assets.text.buffers import Bytes
from curation_assets.text.unicode import CODE_POINTS, members

SOUTHEAST_ASIAN = r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
UNSPACED = rf"[\p{{Han}}\p{{Hiragana}}\p{{Katakana}}{SOUTHEAST_ASIAN}]"

GAP, MARK, LETTER, HAN, HIRAGANA, KATAKANA, CONSONANT, VOWEL_BEFORE, VOWEL_AFTER = range(9)

_KINDS = {  # Later entries win.
    LETTER: r"\p{L}\p{N}--ʼ",
    MARK: r"\p{M}\p{Cf}ーｰﾞﾟـ--\u200b",
    HAN: r"\p{Han}&&[\p{L}\p{N}]",
    HIRAGANA: r"\p{Hiragana}&&\p{L}",
    KATAKANA: r"\p{Katakana}&&\p{L}",
    CONSONANT: rf"{SOUTHEAST_ASIAN}&&\p{{L}}",
    VOWEL_BEFORE: r"เ-ไເ-ໄ",
    VOWEL_AFTER: rf"{SOUTHEAST_ASIAN}&&[\p{{M}}ะาำະາຳ]--[\u1039\u17d2]",
}

JOINS = np.zeros((9, 16), np.bool_)
"""Whether a character of the second kind continues a word whose last one, marks aside, is of the first kind."""
JOINS[LETTER:, MARK] = True
for _kind in (LETTER, HIRAGANA, KATAKANA, CONSONANT):
    JOINS[_kind, _kind] = True
JOINS[VOWEL_BEFORE, CONSONANT] = JOINS[CONSONANT:, VOWEL_AFTER] = True


@cache
def character_kinds() -> Bytes:
    kinds = np.zeros(CODE_POINTS, np.uint8)
    for kind, character_class in _KINDS.items():
        kinds[members(character_class)] = kind
    return kinds


def spaced(texts: pl.Series) -> pl.Series:
    """For libraries that know words by spaces. Where a script has none, each character stands for a word."""
    return texts.str.replace_all(UNSPACED, " $0 ")
