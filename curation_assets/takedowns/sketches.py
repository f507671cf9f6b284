"""Recognising a text and its near copies without keeping the text: by its smallest 5-gram hashes."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from curation_assets.text.buffers import Offsets, lists
from curation_assets.text.hashes import Hashes, ngram_hashes, text_hashes
from curation_assets.text.lookup import hits
from curation_assets.text.near_copies import SAMPLED, Buckets, Comparison, HashSets, NearMatches, search
from curation_assets.text.words import Folding, split_words

SHINGLE_WORDS = 5
SAMPLE = 256
MIN_SIMILARITY = 0.65
"""Five standard errors of the sample below the usual threshold for near-duplicates, 0.8."""
_COMPARISON = Comparison(SAMPLED, MIN_SIMILARITY, bucket_size=100, max_comparisons=2**62)

SKETCHES = pl.Schema(
    {
        "takedown": pl.String(),
        "text_hash": pl.UInt64(),
        "passage": pl.Boolean(),  # Whether a longer document that contains it matches too.
        "shingles": pl.UInt32(),
        "sample": pl.List(pl.UInt64),
    }
)


def _hashes(texts: pl.Series) -> tuple[Hashes, Offsets]:
    if texts.dtype == pl.List:
        offsets = np.append(0, np.cumsum(texts.list.len().to_numpy(), dtype=np.int64))
        return texts.explode().drop_nulls().to_numpy(writable=True), offsets
    words = split_words(texts, Folding(accents=True))
    return ngram_hashes(words.hashes, words.offsets, SHINGLE_WORDS, keep_short=True)


def shingles(texts: pl.Series) -> pl.Series:
    """The distinct hashes of each text's 5-grams, from the smallest up. Matching needs no more of a text."""
    hashes, offsets = _hashes(texts)
    return lists(pl.Series("shingles", hashes), offsets).list.unique().list.sort()


def sketch(takedowns: pl.Series, texts: pl.Series, *, passage: bool = False) -> pl.DataFrame:
    """One row for each text that is not empty, with the takedown that it falls under."""
    present = texts.fill_null("") != ""
    if not present.any():
        return SKETCHES.to_frame()
    texts = texts.filter(present)
    return sketch_shingles(takedowns.filter(present), text_hashes(texts), shingles(texts), passage=passage)


def sketch_shingles(
    takedowns: pl.Series, hashes: pl.Series, shingled: pl.Series, *, passage: bool = False
) -> pl.DataFrame:
    """The same for texts of which only their `hashes` and their shingles are left."""
    table = pl.DataFrame({"takedown": takedowns, "text_hash": hashes}).with_columns(passage=passage)
    return table.with_columns(shingles=shingled.list.len(), sample=shingled.list.head(SAMPLE)).cast(SKETCHES)


def marks(takedowns: Iterable[str], hashes: pl.Series | None = None) -> pl.DataFrame:
    """Rows without a sample. Each records that its takedown has matched a document, and with a hash, which text."""
    rows = pl.DataFrame({"takedown": list(takedowns)}, {"takedown": pl.String})
    text_hash = pl.lit(0) if hashes is None else hashes
    return rows.with_columns(text_hash=text_hash, passage=False, shingles=0, sample=[]).cast(SKETCHES).unique()


def distinct(sketches: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """One table in a fixed order, with the fullest row for each takedown and text."""
    table = pl.concat([SKETCHES.to_frame(), *sketches]).sort("takedown", "text_hash", "passage", "shingles")
    return table.unique(["takedown", "text_hash", "passage"], keep="last", maintain_order=True)


def new_sketches(sketches: pl.DataFrame, known: pl.DataFrame) -> pl.DataFrame:
    return sketches.join(known, ["takedown", "text_hash", "passage"], "anti", maintain_order="left")


class SketchIndex:
    """Sketches, made ready for many searches.

    A match holds MIN_SIMILARITY of a sample, and so at least one member of any part of it that is larger than the
    rest. Each sketch is listed only under the members of that part, chosen as those that the fewest other sketches
    have. A footer that all pages of a site share is then no reason to compare anything.
    """

    def __init__(self, sketches: pl.DataFrame) -> None:
        sketches = sketches.filter(pl.col("sample").list.len() > 0).sort("takedown", "text_hash")
        self._takedowns = sketches["takedown"]
        sizes = sketches["sample"].list.len().to_numpy().astype(np.int64)
        members = sketches["sample"].explode().drop_nulls().to_numpy(writable=True)
        starts, owners = np.cumsum(sizes) - sizes, np.repeat(np.arange(len(sizes)), sizes)
        whole_sizes = np.where(sketches["passage"], 0, sketches["shingles"]).astype(np.int64)
        self._sets = HashSets(members, starts, sizes, whole_sizes=whole_sizes)

        _, places, holders = np.unique(members, return_inverse=True, return_counts=True)
        counts = (sizes * (1 - MIN_SIMILARITY) + 1e-9).astype(np.int64) + 1
        keys = members[np.lexsort((holders[places], owners))][np.arange(len(owners)) < (starts + counts)[owners]]
        self._keys = pl.Series("key", np.unique(keys))
        self._buckets = Buckets.empty(len(sizes), len(keys))
        listed, matches = (keys, np.append(0, np.cumsum(counts))), NearMatches.none(len(sizes))
        search(_COMPARISON, self._buckets, self._sets, self._sets, matches, listed, look=False, add=True)

    def resembling(self, texts: pl.Series) -> pl.DataFrame:
        """Each `row` that is a near copy of a sketched text or contains a sketched passage, with one `takedown`.

        The `shingles` of texts may stand in their place.
        """
        matches = NearMatches.none(len(texts))
        if len(self._keys):
            hashes, offsets = _hashes(texts)
            met = hits(hashes, offsets, self._keys).unique(["row", "key"], keep="first", maintain_order=True)
            keys = met["key"].to_numpy(), np.searchsorted(met["row"].to_numpy(), np.arange(len(offsets)))
            queries = HashSets(hashes, offsets[:-1], np.diff(offsets))
            search(_COMPARISON, self._buckets.for_new_queries(), self._sets, queries, matches, keys)
        rows = np.flatnonzero(matches.originals >= 0)
        return pl.DataFrame({"row": rows, "takedown": self._takedowns.gather(matches.originals[rows])})
