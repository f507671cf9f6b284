"""Which benchmark items a document overlaps."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import polars as pl

from curation_assets.stages.decontaminate.index import ANCHOR_WORDS, Index, covered
from curation_assets.stages.decontaminate.runs import FOLDING, WORD, runs, sized_words
from curation_assets.stages.decontaminate.wording import with_listings, without_markup
from curation_assets.text.hashes import ngram_hashes
from curation_assets.text.lookup import Sieve
from curation_assets.text.words import Words, split_words

OVERLAP = {"item": pl.UInt32(), "share": pl.Float32(), "words": pl.UInt32(), "ngrams": pl.List(pl.UInt64)}
_ROWS = pl.Schema({"row": pl.Int64(), **OVERLAP})

IS_COPY = (pl.col("share") >= 0.75) | (pl.col("words") >= 50)
"""A document that holds this much of an item has copied it, however many others have."""


class Sought(NamedTuple):
    """The hashes of all benchmarks together, so that a text is searched once however many there are."""

    n: int
    ngrams: Sieve
    anchors: Sieve
    unspaced: bool
    """Whether any item has words of a script without spaces."""

    @classmethod
    def of(cls, indexes: Collection[Index], n: int) -> "Sought":
        ngrams = Sieve([index.ngrams["ngram"] for index in indexes])
        anchors = Sieve([index.short_items["anchor"] for index in indexes])
        return cls(n, ngrams, anchors, any(index.sizes["unspaced"].list.any().any() for index in indexes))


class Scanned(NamedTuple):
    """Some texts' words, and where they may hold what is sought."""

    words: Words
    n: int
    ngrams: pl.DataFrame
    anchors: pl.DataFrame


def scan(texts: pl.Series, sought: Sought) -> Scanned:
    texts = without_markup(with_listings(texts))
    if sought.unspaced:
        words, sizes = sized_words(texts)
    else:  # No run with such a word is sought, so its length does not matter.
        words = split_words(texts, FOLDING)
        sizes = np.full(len(words.hashes), WORD, np.uint8)
    ngrams = sought.ngrams.passed(runs(words, sizes, sought.n).hashes, words.offsets, "ngram")
    anchors = sought.anchors.passed(*ngram_hashes(words.hashes, words.offsets, ANCHOR_WORDS), "anchor")
    return Scanned(words, sought.n, ngrams.select("row", "ngram").unique().sort("ngram"), anchors)


def overlaps(texts: Scanned, index: Index, min_words: int) -> pl.DataFrame:
    """For each `row` and `item`: the `words` of the item that it holds, their `share`, and the shared `ngrams`."""
    return strongest(pl.concat([_by_ngram(texts, index), _whole(texts, index, min_words)]))


def strongest(found: pl.DataFrame) -> pl.DataFrame:
    """One overlap for each row and item."""
    return found.sort("row", "item", "share", "words", maintain_order=True).unique(
        ["row", "item"], keep="last", maintain_order=True
    )


def _by_ngram(texts: Scanned, index: Index) -> pl.DataFrame:
    # A join would pass over the whole index, which may be far larger than the texts.
    known, wanted = index.ngrams["ngram"], texts.ngrams["ngram"]
    first, last = known.search_sorted(wanted, "left"), known.search_sorted(wanted, "right")
    places = texts.ngrams.select("row", place=pl.int_ranges(first, last)).filter(first < last).explode("place")
    found = (
        index.ngrams[places["place"]]
        .with_columns(places["row"])
        .sort("row", "item", "spelling", "position")
        .group_by("row", "item", "spelling", maintain_order=True)
        .agg(found=covered(texts.n), in_question=covered(texts.n, pl.col("question")), ngrams="ngram")
    )
    sizes = index.sizes.join(found, "item", how="semi").explode(pl.selectors.exclude("item"))
    share = pl.max_horizontal(
        pl.col("found") / pl.col("own"), pl.col("in_question") / pl.col("covered").clip(lower_bound=1)
    )
    return (
        found.join(sizes, on=["item", "spelling"], maintain_order="left")
        .select("row", "item", share=share.clip(upper_bound=1), words=pl.col("found") // WORD, ngrams="ngrams")
        .cast(_ROWS)
    )


def _whole(texts: Scanned, index: Index, min_words: int) -> pl.DataFrame:
    """A short question counts if it stands there whole, and with the options near it has `min_words` words."""
    anchored = texts.anchors.join(index.short_items, on="anchor")
    words = texts.words
    found: list[tuple[object, ...]] = []
    for row, at, item, fields, weights in anchored.select("row", "at", "item", "fields", "weights").iter_rows():
        reach = sum(map(len, fields)) + 3 * len(fields) + 8  # Options come with labels.
        document = words.hashes[words.offsets[row] : words.offsets[row + 1]]
        near = document[max(at - reach, 0) : at + reach].tobytes()
        question, *others = (np.array(field, np.uint64).tobytes() for field in fields)
        if question in near:
            rest = near.replace(question, b"")
            weight = weights[0] + sum(w for other, w in zip(others, weights[1:], strict=True) if other in rest)
            if weight >= min_words * WORD:
                found.append((row, item, 1.0, weight // WORD, []))
    return pl.DataFrame(found, _ROWS, orient="row")
