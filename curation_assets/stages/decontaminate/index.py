"""What to look for in documents: the telling n-grams of a benchmark's items, and its short items whole.

Items are indexed a chunk at a time, so that little more than the finished index is ever in memory.
"""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from curation_assets.engine.artifact import Artifact
from curation_assets.stages.decontaminate.runs import FOLDING, WORD, runs, sized_words
from curation_assets.stages.decontaminate.wording import DELETED, NOTES, without_markup
from curation_assets.text.buffers import Bytes, lists, utf8
from curation_assets.text.hashes import BASE, Hashes, ngram_hashes, run_hashes
from curation_assets.text.words import Words, split_words

ANCHOR_WORDS = 3
"""A short item is looked for only where this many of its words, the rarest run, are found."""

_CHUNK_BYTES = 2**20
_SLICE_BITS = 3
_NGRAM = np.dtype([("ngram", "u8"), ("item", "u4"), ("position", "i4"), ("question", "?"), ("spelling", "u1")])


class Index(NamedTuple):
    """Positions, weights and sizes are in fifths of a word: see `runs`."""

    ngrams: pl.DataFrame
    """By `ngram`: its `item` and `spelling`, its `position` among their words, and whether it is in the `question`."""

    short_items: pl.DataFrame
    """By `anchor`: the `item`, its `fields` as word hashes (the question first), and the `weights` of those."""

    sizes: pl.DataFrame
    """For each `item` that can be found, lists by `spelling`: the size of its `own` words, the part of the question
    that is `covered` by `ngrams`, and whether it has words of an `unspaced` script."""

    def tables(self) -> dict[str, pl.DataFrame]:
        """To be stored. A large table is cut up, since writing or reading one takes a few times its size."""
        slices = self.ngrams.iter_slices(2**21) if len(self.ngrams) else [self.ngrams]
        named = {f"ngrams_{number:05}": rows for number, rows in enumerate(slices)}
        return named | {"short_items": self.short_items, "sizes": self.sizes}

    @classmethod
    def load(cls, stored: Artifact) -> "Index":
        slices = [stored.table(name) for name in sorted(stored.manifest.tables) if name.startswith("ngrams")]
        return cls(pl.concat(slices, rechunk=False), stored.table("short_items"), stored.table("sizes"))


class _Stock(NamedTuple):
    """The sorted hashes of phrases that too many items share."""

    ngrams: Hashes
    fields: Hashes


def build_index(fields: pl.DataFrame, n: int, min_words: int, max_items: int) -> Index:
    """Index a benchmark from one row for each text of an item: `item`, `text`, and whether it is the `question`.

    A phrase is stock when more than `max_items` different items share it, or most of a small benchmark's do.
    """
    chunks = [chunk.with_columns(text=without_markup(chunk["text"])) for chunk in _chunks(fields)]
    del fields

    # N-grams are sorted a slice of their range at a time. Unlike many small tables, a freed buffer frees its memory.
    slices = [bytearray() for _ in range(2**_SLICE_BITS)]
    short_items, sizes = [], []
    for ngrams, short, sized in _spellings(chunks, n, min_words, max_items):
        rows = ngrams.select(_NGRAM.names).to_numpy(structured=True).astype(_NGRAM)
        top = rows["ngram"] >> np.uint64(64 - _SLICE_BITS)
        for number, buffer in enumerate(slices):
            buffer += rows[top == number].tobytes()
        short_items.append(short)
        sizes.append(sized)
    in_order = [_sorted(np.frombuffer(slices.pop(0), _NGRAM)) for _ in range(len(slices))]
    return Index(
        pl.concat(in_order, rechunk=False),
        pl.concat(short_items).sort("anchor", "item", "spelling"),
        pl.concat(sizes).group_by("item", maintain_order=True).agg(pl.all()),
    )


def _sorted(rows: NDArray[np.void]) -> pl.DataFrame:
    order = np.argsort(rows["ngram"], kind="stable")
    return pl.DataFrame({name: rows[name][order] for name in _NGRAM.names or ()})


def _chunks(fields: pl.DataFrame) -> list[pl.DataFrame]:
    """Whole items, in order and each with its question first."""
    fields = fields.sort("item", "question", descending=[False, True], maintain_order=True)
    items, sizes = fields["item"].to_numpy(), fields["text"].str.len_bytes().to_numpy()
    cuts = np.flatnonzero(np.diff(np.cumsum(sizes, dtype=np.int64) // _CHUNK_BYTES)) + 1
    starts = np.unique([0, *np.searchsorted(items, items[cuts])]).tolist()
    return [fields[start:end] for start, end in pairwise([*starts, len(fields)])]


def covered(n: int, where: pl.Expr | None = None) -> pl.Expr:
    """The size of what some n-grams of one spelling cover, given in the order of their `position`."""
    added = pl.col("position").diff().fill_null(n * WORD).clip(upper_bound=n * WORD)
    return (added if where is None else added.filter(where)).sum()


def _spellings(chunks: list[pl.DataFrame], n: int, min_words: int, max_items: int) -> Iterator[Index]:
    """The index of each chunk as it is spelt, and of its items that read differently without punctuation.

    It empties the list as it goes, so that the texts make room for their index.
    """
    # An answer or a passage is long enough to be found between its punctuation marks, but not between notes.
    is_respelt = [
        chunk["question"] | chunk["text"].str.contains(NOTES) | pl.Series(_sizes(chunk["text"]) <= n * WORD)
        for chunk in chunks
    ]
    stocks = [_stock(chunks, n, max_items)]
    for deleted in DELETED:
        respelt = (_without(deleted, chunk.filter(some)) for chunk, some in zip(chunks, is_respelt, strict=True))
        stocks.append(_stock(respelt, n, max_items))

    def indexed(fields: pl.DataFrame, spelling: int) -> Index:
        tables = _index(fields, stocks[spelling], n, min_words)
        return Index(*(table.with_columns(spelling=pl.lit(spelling, pl.UInt8)) for table in tables))

    for some in is_respelt:
        chunk = chunks.pop(0)
        yield (index := indexed(chunk, 0))
        chunk = chunk.filter(some).join(index.sizes, "item", how="semi", maintain_order="left")
        seen = _wordings(chunk)
        for spelling, deleted in enumerate(DELETED, 1):
            fields = _without(deleted, chunk)
            if len(new := _wordings(fields).join(seen, seen.columns, how="anti")):
                seen = pl.concat([seen, new])
                yield indexed(fields.join(new, "item", how="semi", maintain_order="left"), spelling)


def _without(deleted: str, fields: pl.DataFrame) -> pl.DataFrame:
    return fields.with_columns(pl.col("text").str.replace_all(deleted, ""))


def _sizes(texts: pl.Series) -> NDArray[np.int64]:
    words, sizes = sized_words(texts)
    return _per_field(sizes, words)


def _wordings(fields: pl.DataFrame) -> pl.DataFrame:
    """For each item, a hash of its words."""
    words = split_words(fields["text"], FOLDING)
    return fields.select("item", whole=run_hashes(words.hashes, words.offsets)).group_by("item").sum()


def _stock(chunks: Iterable[pl.DataFrame], n: int, max_items: int) -> _Stock:
    ngrams, wholes, seen = [], [], set[int]()
    for fields in chunks:
        words, sizes = sized_words(fields["text"])
        # Rows that differ only in an id or an answer key have the same content: they are one item, asked twice.
        prose = pl.col("question") | pl.col("text").str.contains(r"\S\s+\S")
        fields = fields.with_columns(length=np.diff(words.offsets), whole=run_hashes(words.hashes, words.offsets))
        fields = fields.with_columns(content=pl.col("whole").filter(prose).sum().over("item"))
        lengths, contents = fields["length"].to_numpy(), fields["content"].to_numpy()
        long = lengths >= ANCHOR_WORDS
        wholes.append((fields["whole"].to_numpy()[long], contents[long]))
        found = runs(words, sizes, n)
        is_new = np.array([content not in seen for content in contents.tolist()], bool)
        counted = np.repeat(is_new, lengths) & (found.lengths > 0)
        ngrams.append(_once_for_each(found.hashes[counted], np.repeat(contents, lengths)[counted]))
        seen.update(contents.tolist())
    limit = min(max_items, max(2, len(seen) // 2))

    def frequent(hashes: Hashes) -> Hashes:
        hashes.sort()
        return np.unique(hashes[limit:][hashes[limit:] == hashes[:-limit]])

    of_fields = _once_for_each(*map(np.concatenate, zip(*wholes, strict=True)))
    return _Stock(frequent(np.concatenate(ngrams)), frequent(of_fields))


def _once_for_each(hashes: Hashes, contents: Hashes) -> Hashes:
    """Each hash, as many times as it stands beside different contents."""
    return hashes[np.unique(hashes * BASE + contents, return_index=True)[1]]


def _index(fields: pl.DataFrame, stock: _Stock, n: int, min_words: int) -> Index:
    """Of one spelling, and not yet sorted."""
    texts = fields["text"]
    words, sizes = sized_words(texts)
    found = runs(words, sizes, n)
    own = ~_in_runs(np.flatnonzero(_among(found.hashes, stock.ngrams)), found.lengths)
    variety = _variety(words.hashes, own & _is_wordy(texts, words), n)
    starts = np.flatnonzero((found.lengths > 0) & (variety >= n // 2))

    field = np.searchsorted(words.offsets, starts, "right") - 1
    before = (np.cumsum(sizes, dtype=np.int64) - sizes)[starts]
    ngrams = fields.select("item", "question")[field].with_columns(ngram=found.hashes[starts], position=before)
    ngrams = ngrams.with_columns((pl.col("position") - pl.col("position").min().over("item")).cast(pl.Int32))

    is_stock = _among(run_hashes(words.hashes, words.offsets), stock.fields)
    fields = fields.select(
        "item",
        "question",
        length=np.diff(words.offsets),
        own=_per_field(own * sizes, words),
        unspaced=_per_field(sizes < WORD, words) > 0,
        ngrams=np.bincount(field, minlength=len(fields)),
        weight=np.where(is_stock, 0, _per_field(sizes, words)),
    )
    short_items = _short_items(fields, words, min_words)
    of_questions = ngrams.group_by("item").agg(covered=covered(n, pl.col("question")))
    sized = (
        fields.group_by("item", maintain_order=True)
        .agg(pl.col("own").sum(), pl.col("unspaced").any())
        .join(of_questions, "item", how="left", maintain_order="left")
        .filter(pl.col("covered").is_not_null() | pl.col("item").is_in(short_items["item"].implode()))
    )
    return Index(ngrams, short_items, sized.with_columns(pl.col("covered").fill_null(0)))


def _among(hashes: Hashes, known: Hashes) -> NDArray[np.bool_]:
    return np.asarray(np.searchsorted(known, hashes) < np.searchsorted(known, hashes, "right"))


def _in_ranges(starts: NDArray[np.int64], ends: NDArray[np.int64], size: int) -> NDArray[np.int64]:
    """How many of the ranges hold each position."""
    return np.cumsum(np.bincount(starts, minlength=size + 1) - np.bincount(ends, minlength=size + 1))[:size]


def _in_runs(starts: NDArray[np.int64], lengths: Bytes) -> NDArray[np.bool_]:
    """Whether each word is in one of the runs that start at these words."""
    return _in_ranges(starts, starts + lengths[starts], len(lengths)).astype(np.bool_)


def _per_field(counts: Bytes | NDArray[np.bool_], words: Words) -> NDArray[np.int64]:
    return np.diff(np.concatenate(([0], np.cumsum(counts, dtype=np.int64)))[words.offsets])


def _is_wordy(texts: pl.Series, words: Words) -> NDArray[np.bool_]:
    """Neither a number nor a single letter."""
    data, offsets = utf8(texts)
    first = data[np.repeat(offsets[:-1], np.diff(words.offsets)) + words.starts]
    return np.asarray((words.ends - words.starts > 1) & (first > ord("9")))


def _variety(hashes: Hashes, counted: NDArray[np.bool_], n: int) -> NDArray[np.int64]:
    """The number of different counted words among the n from each position.

    It is low for `1 2 3 4 ...` and for `for i in range(len(a)): for j in range(len(b))`, which prove nothing.
    """
    since_last = np.full(len(hashes), n)
    for lag in range(n - 1, 0, -1):
        since_last[lag:][(hashes[lag:] == hashes[:-lag]) & counted[:-lag]] = lag
    places = np.flatnonzero(counted)
    return _in_ranges(np.maximum(places - since_last[places] + 1, 0), places + 1, len(hashes))


def _short_items(fields: pl.DataFrame, words: Words, min_words: int) -> pl.DataFrame:
    """The items whose question has no telling n-gram, if they have words enough to be told from chance."""
    is_short = (pl.col("question") & (pl.col("ngrams") == 0) & (pl.col("length") > 0)).any().over("item")
    fields = fields.with_columns(
        short=is_short & (pl.col("weight").sum().over("item") >= min_words * WORD),
        fields=lists(pl.Series(words.hashes), words.offsets),
    )
    _, kind, counts = np.unique(words.hashes, return_inverse=True, return_counts=True)
    commonness = np.concatenate(([0], np.cumsum(np.log(counts[kind]))))
    hashes, offsets = ngram_hashes(words.hashes, words.offsets, ANCHOR_WORDS)
    field = np.repeat(np.arange(len(fields)), np.diff(offsets))
    starts = np.arange(len(hashes)) + (words.offsets - offsets)[field]
    anchors = (
        fields.select("item", "question", "weight", "short")[field]
        .with_columns(anchor=hashes, commonness=commonness[starts + ANCHOR_WORDS] - commonness[starts])
        .filter("short", pl.col("weight") > 0)
        .sort(~pl.col("question"), "commonness", maintain_order=True)
        .unique("item", keep="first", maintain_order=True)
        .select("item", "anchor")
    )
    parts = fields.filter("short", pl.col("length") > 0).group_by("item").agg("fields", weights="weight")
    return anchors.join(parts, on="item")
