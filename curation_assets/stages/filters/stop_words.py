"""A language's commonest words, without which a text is unlikely to be prose."""

from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np
import polars as pl
from numpy.typing import NDArray

from curation_assets.stages.filters.fineweb2 import configs
from curation_assets.stages.filters.language_codes import ANY_LANGUAGE
from curation_assets.text.scripts import UNSPACED
from curation_assets.text.segments import Segments, split_segments

Lists = Mapping[str, Sequence[str]]

_GOPHER = ("the", "be", "to", "of", "and", "that", "have", "with")
_ATTACHED = rf"^[{UNSPACED}\p{{Hangul}}\p{{Tibetan}}\p{{P}}]"


def stop_words_of(language: str, own: Lists) -> Sequence[str]:
    """The recipe's list for a language, or else Gopher's for English and FineWeb-2's, in all scripts, for others."""
    if (words := own.get(language, own.get(ANY_LANGUAGE))) is not None:
        return words
    return _GOPHER if language == "en" else " ".join(configs().filter(language=language)["stop_words"]).split()


def count_stop_words(texts: pl.Series, languages: pl.Series, own: Lists) -> pl.Series:
    """How many different stop words of its language each text holds; null for a language without a list."""
    counts = pl.repeat(None, len(texts), dtype=pl.UInt32, eager=True)
    groups = pl.DataFrame({"text": texts, "language": languages}).with_row_index()
    for (language,), group in groups.group_by("language"):
        if words := stop_words_of(language, own):
            found = [pl.col("text").str.contains(pattern).cast(pl.UInt32) for pattern in _patterns(tuple(words))]
            counts.scatter(group["index"], group.select(pl.sum_horizontal(found)).to_series())
    return counts


def count_occurrences(runs: Segments, words: Sequence[str], any_case: bool) -> NDArray[np.uint32]:
    """How many of each text's runs between spaces are one of these words."""
    spellings = [*words, *map(str.capitalize, words), *map(str.upper, words)] if any_case else words
    return runs.total(np.isin(runs.hashes, split_segments(pl.Series(spellings, dtype=pl.String)).runs().hashes))


@cache
def _patterns(words: tuple[str, ...]) -> list[str]:
    """Particles, punctuation marks and the words of scripts without spaces count wherever they stand."""
    word, edge = pl.col("word"), r"[\s[:punct:]\u00a1-\u00bf\u060c\u061f\u0964\u1361-\u1368\u2000-\u206f]"
    before = pl.when(word.str.contains(_ATTACHED)).then(pl.lit("")).otherwise(pl.lit(f"(?:^|{edge})"))
    after = pl.when(word.str.contains(f"{_ATTACHED}|'$")).then(pl.lit("")).otherwise(pl.lit(f"(?:$|{edge})"))
    literal = word.str.escape_regex().str.replace_all("'", "['’]")
    return pl.DataFrame({"word": sorted(set(words))}).select(before + literal + after).to_series().to_list()
