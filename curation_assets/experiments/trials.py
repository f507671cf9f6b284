"""One proxy model: trained on one sample, and scored on the evaluation sets."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Protocol, TypedDict

import numpy as np
import polars as pl
from numpy.typing import NDArray

from curation_assets.engine.artifact import Artifact
from curation_assets.engine.cuts import Counts
from curation_assets.experiments.samples import ProxyCorpus, Quotas, Sequences
from curation_assets.models.ngrams import NgramModel
from curation_assets.models.tokenizer import Ids, Tokenizer
from curation_assets.recipe.experiments import Gpt, Ngram

BLOCKS = 128
"""Scores are kept as sums over this many runs of items, which is enough to tell how much they vary."""


class Proxy(Protocol):
    def bits(self, symbols: Ids, offsets: Counts) -> NDArray[np.float32]: ...


class Score(TypedDict):
    """Sums for each block of items. `bits` and `bytes` are those of the texts, or of the right choices."""

    bits: list[float]
    bytes: list[float]
    correct: list[float]
    items: list[float]


Scores = dict[str, Score]


def train(model: Ngram | Gpt, sample: Sequences, tokenizer: Tokenizer, seed: int, device: str = "cpu") -> Proxy:
    if isinstance(model, Ngram):
        return NgramModel.train(*sample, model.order, tokenizer.vocabulary_size)
    from curation_assets.experiments.gpt import GptProxy

    return GptProxy(model, sample.ids, tokenizer, seed, device).fit(sample.ids)


@dataclass(frozen=True)
class Trial:
    corpus: ProxyCorpus
    model: Ngram | Gpt
    device: str
    quotas: Quotas
    seed: int
    sets: Mapping[str, Artifact]

    def __call__(self) -> Scores:
        tokenizer = self.corpus.tokenizer
        proxy = train(self.model, self.corpus.sample(self.quotas, self.seed), tokenizer, self.seed, self.device)
        return {name: score(proxy, *_encoded(artifact, tokenizer)) for name, artifact in self.sets.items()}


@lru_cache(maxsize=32)
def _encoded(evaluation_set: Artifact, tokenizer: Tokenizer) -> tuple[pl.DataFrame, Sequences]:
    return encode(evaluation_set.table("texts"), tokenizer)


def encode(texts: pl.DataFrame, tokenizer: Tokenizer) -> tuple[pl.DataFrame, Sequences]:
    """Each row's context and text as one sequence, with the `start` of the text in it, and its `bytes`."""
    texts = texts.with_columns(text=pl.when(pl.col("context") != "").then(" " + pl.col("text")).otherwise("text"))
    ids, offsets = tokenizer.encode(texts.select(pl.concat_list("context", "text").explode()).to_series())
    ids, offsets = np.delete(ids, offsets[1:] - 1), offsets - np.arange(len(offsets))  # No end-of-text is scored.
    rows = texts.select("item", "correct", bytes=pl.col("text").str.len_bytes(), start=offsets[1::2])
    return rows, Sequences(ids, offsets[::2])


def score(proxy: Proxy, rows: pl.DataFrame, sequences: Sequences) -> Score:
    """A question is answered by the choice with the fewest bits per byte. Tied choices share the credit."""
    spent = np.append(0, np.cumsum(proxy.bits(*sequences), dtype=np.float64))
    rate = (pl.col("bits") / pl.col("bytes")).round(6)
    picked = rate == rate.min()
    items = (
        rows.with_columns(bits=spent[sequences.offsets[1:]] - spent[rows["start"].to_numpy()])
        .group_by("item", maintain_order=True)
        .agg(pl.col("bits", "bytes").filter("correct").sum(), correct=(picked & pl.col("correct")).sum() / picked.sum())
    )
    block = np.arange(len(items)) * min(BLOCKS, len(items)) // len(items)
    bits, size, correct = (np.bincount(block, items[name]).tolist() for name in ("bits", "bytes", "correct"))
    return Score(bits=bits, bytes=size, correct=correct, items=np.bincount(block).tolist())
