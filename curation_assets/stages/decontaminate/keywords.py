"""A benchmark's questions as sets of words, with the rarity of each word, for the screen for rewordings."""

import numpy as np
import polars as pl

from curation_assets.stages.decontaminate.runs import FOLDING, WORD, sized_words
from curation_assets.text.buffers import lists
from curation_assets.text.words import split_words

RAREST = 7.5
"""A word's rarity is the logarithm of its rank in the language, which by Zipf's law is its IDF. This is the most."""

_COMMON_WORDS = 12
"""So many of a language's commonest words have the rarity 0."""
_FULL_VOCABULARY = 20_000
"""The ranks of a smaller vocabulary are stretched to this, or none of its words would be rare."""
_MOST_WORDS = 128
"""Of a longer question only the start is compared, since an embedding of more says little about its details."""
_SENTENCE = r"(?s).+?(?:[.?!:]\s+|[。\n]|$)"
_SHORTEST_STOCK_SENTENCE = 16
"""In bytes. Shorter ones are mostly abbreviations, such as "Mr."."""
_CHUNK = 10_000


def keyword_tables(
    questions: pl.DataFrame, tokens: dict[str, int], min_words: int, max_items: int
) -> dict[str, pl.DataFrame]:
    """The `vocabulary` of each `word` and its `rarity`, and the `questions` that are long enough to look for.

    A question has its `item`, `text`, `length`, and distinct `words` as rows of the vocabulary, the rarest first. The
    rarities come from the embedding model's `tokens`, since tokenizers number their tokens from the commonest.
    """
    chunks = list(questions.iter_slices(_CHUNK))
    stock = _stock_sentences(chunks, max_items)
    chunks = [_with_words(_without(stock, chunk), min_words) for chunk in chunks]
    asked = pl.concat(chunk["words"].explode().drop_nulls().unique() for chunk in chunks).unique().to_frame("word")
    vocabulary = asked.join(_rarities(tokens), "word", how="full", coalesce=True).sort("word")
    vocabulary = vocabulary.with_columns(pl.col("rarity").fill_null(RAREST))
    return {"vocabulary": vocabulary, "questions": pl.concat(_rarest_first(chunk, vocabulary) for chunk in chunks)}


def _sentences(questions: pl.DataFrame) -> pl.DataFrame:
    text = pl.col("text")
    sentences = questions.select("item", text.str.extract_all(_SENTENCE), question=text.hash()).explode("text")
    return sentences.with_columns(sentence=text.str.strip_chars().hash())


def _stock_sentences(chunks: list[pl.DataFrame], max_items: int) -> pl.DataFrame:
    """An instruction that many questions share would make any page that quotes it look like them all."""
    is_long = pl.col("text").str.len_bytes() >= _SHORTEST_STOCK_SENTENCE
    pairs = pl.concat(_sentences(chunk).filter(is_long).select("sentence", "question") for chunk in chunks).unique()
    limit = min(max_items, max(2, pairs["question"].n_unique() // 2))
    return pairs.group_by("sentence").len().filter(pl.col("len") > limit)


def _without(stock: pl.DataFrame, questions: pl.DataFrame) -> pl.DataFrame:
    own = _sentences(questions).join(stock, "sentence", how="anti", maintain_order="left")
    return own.group_by("item", maintain_order=True).agg(pl.col("text").str.join(""))


def _with_words(questions: pl.DataFrame, min_words: int) -> pl.DataFrame:
    words, sizes = sized_words(questions["text"])
    size = np.diff(np.concatenate(([0], np.cumsum(sizes, dtype=np.int64)))[words.offsets])
    first_unread = np.minimum(words.offsets[:-1] + _MOST_WORDS, words.offsets[1:])
    is_cut = first_unread < words.offsets[1:]
    ends = np.where(is_cut, np.append(words.starts, 0)[first_unread], questions["text"].str.len_bytes())
    text = pl.col("text").cast(pl.Binary).bin.head(pl.lit(pl.Series(ends))).cast(pl.String)
    read = lists(pl.Series(words.hashes), words.offsets).list.head(_MOST_WORDS)
    table = questions.select("item", text=text, length=read.list.len(), words=read.list.unique())
    return table.filter(size >= min_words * WORD)


def _rarest_first(questions: pl.DataFrame, vocabulary: pl.DataFrame) -> pl.DataFrame:
    lengths = questions["words"].list.len().to_numpy()
    rows = vocabulary["word"].search_sorted(questions["words"].explode().drop_nulls()).to_numpy().astype(np.int32)
    order = np.lexsort((rows, -vocabulary["rarity"].to_numpy()[rows], np.repeat(np.arange(len(lengths)), lengths)))
    offsets = np.concatenate(([0], np.cumsum(lengths, dtype=np.int64)))
    return questions.with_columns(lists(pl.Series("words", rows[order]), offsets))


def _rarities(tokens: dict[str, int]) -> pl.DataFrame:
    """Of each token that is a whole word."""
    spelt = pl.Series(sorted(tokens, key=tokens.__getitem__), dtype=pl.String).str.strip_chars_start("▁Ġ")
    spelt = spelt.filter(spelt.str.contains(r"^[\p{L}\p{N}]+$"))
    words = split_words(spelt, FOLDING)
    is_one = np.diff(words.offsets) == 1
    table = pl.DataFrame({"word": words.hashes[words.offsets[:-1][is_one]], "token": spelt.filter(is_one)})
    # Tokenizers list single characters first, whatever their frequency. A Chinese one says more than a letter.
    is_single = pl.col("token").str.len_chars() == 1
    of_single = pl.when(pl.col("token").str.len_bytes() < 3).then(1).otherwise(3)
    stretch = max(1, _FULL_VOCABULARY / max(1, len(table)))
    by_rank = ((~is_single).cum_sum() * stretch / _COMMON_WORDS).log().clip(0, RAREST)
    rarity = pl.when(is_single).then(of_single).otherwise(by_rank).round(3).cast(pl.Float32)
    return table.select("word", rarity=rarity).group_by("word").min()
