"""A language's commonest words, without which a text is unlikely to be prose."""

from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np
import polars as pl
from numpy.typing import NDArray

from curation_assets.stages.filters.fineweb2 import configs
from curation_assets.stages.filters.language_codes import ANY_LANGUAGE
from curation_assets.text.buffers import Offsets
from curation_assets.text.hashes import BASE, Hashes
from curation_assets.text.jit import kernel
from curation_assets.text.scripts import UNSPACED
from curation_assets.text.segments import Segments, split_segments

Lists = Mapping[str, Sequence[str]]

_GOPHER = "the be to of and that have with"
_ATTACHED = rf"^[{UNSPACED}\p{{Hangul}}\p{{Tibetan}}\p{{P}}]"
_EDGE = r"[\s[:punct:]\u00a1-\u00bf\u060c\u061f\u0964\u1361-\u1368\u2000-\u206f]"


def stop_words_of(language: str, own: Lists) -> tuple[str, ...]:
    """The recipe's list for a language, or else Gopher's for English and FineWeb-2's, in all scripts, for others."""
    if (words := own.get(language, own.get(ANY_LANGUAGE))) is not None:
        return tuple(words)
    return tuple((_GOPHER if language == "en" else _fineweb2_lists().get(language, "")).split())


@cache
def _fineweb2_lists() -> dict[str, str]:
    return dict(configs().group_by("language").agg(pl.col("stop_words").str.join(" ")).iter_rows())


def count_stop_words(texts: pl.Series, segments: Segments, languages: pl.Series, own: Lists) -> pl.Series:
    """How many different stop words of its language each text holds; null for a language without a list."""
    counts = np.full(len(texts), np.nan)
    groups = languages.to_frame("language").with_row_index().group_by("language").agg("index")
    for language, numbers in zip(groups["language"], groups["index"], strict=True):
        if words := stop_words_of(language, own):
            rows, (hashes, tests) = numbers.to_numpy().astype(np.int64), _compiled(words)
            counts[rows] = _count_different(segments.hashes, segments.offsets, rows, hashes)
            if tests:
                counts[rows] += texts.gather(rows).to_frame("text").select(pl.sum_horizontal(tests))[:, 0].to_numpy()
    return pl.Series(counts, nan_to_null=True).cast(pl.UInt32)


def count_occurrences(runs: Segments, words: Sequence[str], any_case: bool) -> NDArray[np.uint32]:
    """How many of each text's runs between spaces are one of these words."""
    spellings = [*words, *map(str.capitalize, words), *map(str.upper, words)] if any_case else words
    listed = split_segments(pl.Series(spellings, dtype=pl.String)).runs().hashes
    return runs.total(pl.Series(runs.hashes).is_in(listed.tolist()).to_numpy())


@cache
def _compiled(words: tuple[str, ...]) -> tuple[Hashes, list[pl.Expr]]:
    """The hashes of the words that are one segment each, and a test of the text for each of the others.

    Particles, punctuation marks and the words of scripts without spaces count wherever they stand.
    """
    listed, text = pl.Series(sorted(set(words))), pl.col("text")
    segments, attached = split_segments(listed), listed.str.contains(_ATTACHED).to_numpy()
    whole = (np.diff(segments.offsets) == 1) & ~attached & ~listed.str.contains("'").to_numpy()
    tests = [text.str.contains(word, literal=True) for word in listed.filter(attached)]
    for word in listed.filter(~whole & ~attached):
        after = "" if word.endswith("'") else f"(?:$|{_EDGE})"  # French has `l'`.
        spelling = pl.escape_regex(word).replace("'", "['’]")
        tests.append(text.str.contains(f"(?:^|{_EDGE}){spelling}{after}"))
    return segments.hashes[segments.offsets[:-1][whole]], tests


@kernel
def _count_different(hashes: Hashes, offsets: Offsets, rows: Offsets, listed: Hashes) -> NDArray[np.int64]:
    """A table by each hash's top bits turns most segments away before the list is searched."""
    shift, possible = np.uint64(52), np.zeros(1 << 12, np.bool_)
    counts, last_row = np.zeros(len(rows), np.int64), np.full(len(listed), -1)
    for value in listed:
        possible[value * BASE >> shift] = True
    for place, row in enumerate(rows):
        for value in hashes[offsets[row] : offsets[row + 1]]:
            if possible[value * BASE >> shift]:
                for entry in range(len(listed)):
                    if listed[entry] == value and last_row[entry] != row:
                        last_row[entry] = row
                        counts[place] += 1
                if counts[place] == len(listed):
                    break
    return counts
