"""Counting the entries of users' word lists, such as the bad words of C4 and Llama 3."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from curation_assets.io.examples import open_input
from curation_assets.io.files import SourceFile
from curation_assets.io.side_files import SideFile
from curation_assets.resources.errors import CurateError
from curation_assets.stages.filters.shares import ratio
from curation_assets.text.hashes import ngram_hashes, run_hashes
from curation_assets.text.scripts import UNSPACED
from curation_assets.text.words import Words, count_words, split_words

_PLAIN = r"^[\p{L}\p{M}\p{N}\p{Cf}]+(?:[\s'’-]+[\p{L}\p{M}\p{N}\p{Cf}]+)*$"


def word_matches(documents: pl.DataFrame, lists: Mapping[str, Sequence[SideFile]]) -> pl.DataFrame:
    """How often the entries of each word list occur in each text."""
    signals: dict[str, NDArray[Any]] = {}
    texts = documents["text"]
    words, lengths = split_words(texts), count_words(texts)
    for name, files in lists.items():
        matches = count_matches(texts, words, [entry for file in files for entry in read_entries(file.file)])
        signals |= {f"{name}_matches": matches, f"{name}_share": ratio(matches, lengths).clip(max=1)}
    return pl.DataFrame(signals)


def read_entries(file: SourceFile) -> list[str]:
    """One word or phrase a line; blank lines and those that start with `# ` are skipped."""
    path = file.location
    try:
        with open_input(file) as stream:
            text = stream.read().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise CurateError(f"the word list {path} is not UTF-8 text (byte {error.start}): save it as UTF-8") from None
    if "\0" in text:
        raise CurateError(f"the word list {path} is not UTF-8 text (it holds NUL bytes): save it as UTF-8")
    entries = [entry for line in text.splitlines() if (entry := line.strip()) and entry.split()[0] != "#"]
    if not entries:
        raise CurateError(f"the word list {path} has no entries")
    return entries


def count_matches(texts: pl.Series, words: Words, entries: Sequence[str]) -> NDArray[np.int64]:
    """At how many places of each text an entry starts, in any case.

    Entries match whole words, whatever punctuation parts them. Those with symbols, or in a script without spaces,
    match anywhere: as words, `c++` would be `c`.
    """
    listed = pl.Series(entries, dtype=pl.String)
    plain = listed.str.contains(_PLAIN) & ~listed.str.contains(UNSPACED)
    phrases = split_words(listed.filter(plain))
    hashes, lengths = run_hashes(phrases.hashes, phrases.offsets), np.diff(phrases.offsets)

    starts = np.zeros(len(words.hashes), np.bool_)
    for length in np.unique(lengths[lengths > 0]).tolist():
        ngrams, offsets = ngram_hashes(words.hashes, words.offsets, length)
        hits = pl.Series(ngrams).is_in(pl.Series(hashes[lengths == length]).implode()).arg_true().to_numpy()
        rows = offsets.searchsorted(hits, side="right") - 1
        starts[words.offsets[rows] + hits - offsets[rows]] = True
    matches = np.diff(np.flatnonzero(starts).searchsorted(words.offsets))

    if literals := listed.filter(~plain).str.normalize("NFKC").str.to_lowercase().unique().sort().to_list():
        folded = texts.fill_null("").str.normalize("NFKC").str.to_lowercase()
        matches += folded.str.extract_many(literals).list.len().to_numpy()
    return matches
