"""The model's first layer: a vocabulary, and softmax regressions over its terms."""

from typing import NamedTuple

import numpy as np
import polars as pl
import torch
from scipy.sparse import csr_matrix
from scipy.special import log_softmax

from curation_assets.models.page_model.model import CHARACTERS
from curation_assets.models.page_model.terms import Floats, Vocabulary, keys_of
from curation_assets.text.hashes import ngram_hashes
from curation_assets.text.words import split_words

# A term must be in use on this many sites, so that the model learns no site's boilerplate.
_SITES_OF_WORD, _SITES_OF_PAIR = 4, 12
_BIAS_SCALE = 0.3


class Linear(NamedTuple):
    weights: Floats
    biases: Floats


def choose_vocabulary(examples: pl.DataFrame) -> tuple[Vocabulary, list[str]]:
    """The vocabulary, with its words ahead of its pairs, and the spelling of each of those words."""
    texts = examples["text"].str.head(CHARACTERS)
    words = split_words(texts)
    spelt = texts.str.to_lowercase().str.extract_all(r"[\p{L}\p{N}]+").explode().drop_nulls().unique().sort()
    spelt = spelt.filter(spelt.str.contains("^[a-z0-9]+$"))
    spellings = pl.DataFrame({"key": keys_of(split_words(spelt).hashes), "word": spelt}).unique("key", keep="first")

    def common(n: int, sites: int) -> pl.DataFrame:
        hashes, offsets = (words.hashes, words.offsets) if n == 1 else ngram_hashes(words.hashes, words.offsets, n)
        rows = np.repeat(np.arange(len(texts)), np.diff(offsets))
        uses = pl.DataFrame({"key": keys_of(hashes), "row": rows, "site": examples["site"].gather(rows)})
        counts = uses.group_by("key").agg(pl.col("row", "site").n_unique())
        return counts.filter(pl.col("site") >= sites).sort("key")

    single = common(1, _SITES_OF_WORD).join(spellings, "key", maintain_order="left")
    pairs = common(2, _SITES_OF_PAIR).join(single, "key", how="anti", maintain_order="left")
    terms = pl.concat([single.drop("word"), pairs])
    rarities = (np.log(len(texts) / (terms["row"].to_numpy() + 1)) + 1).round(1).astype(np.float32)
    return Vocabulary(terms["key"].to_numpy(), rarities), single["word"].to_list()


def regress(terms: csr_matrix, meanings: Floats, targets: Floats, penalty: float) -> Linear:
    """A word's weight is its own part plus a linear function of its meaning, which it shares with similar words.

    A row of `targets` holds the classes' probabilities, times the weight of the example.
    """
    count, words, transposed = terms.shape[1], len(meanings), terms.T.tocsr()
    summed = terms[:, :words] @ meanings
    centre = summed.mean(axis=0)
    dense = np.hstack([summed - centre, np.full((len(summed), 1), _BIAS_SCALE, np.float32)])
    parameters = torch.zeros(count + dense.shape[1], targets.shape[1])
    values = parameters.numpy()

    def loss() -> float:
        chances = log_softmax(terms @ values[:count] + dense @ values[count:], axis=1)
        errors = np.exp(chances) * targets.sum(axis=1, keepdims=True) - targets
        parameters.grad = torch.from_numpy(np.vstack([transposed @ errors, dense.T @ errors]) + penalty * values)
        return float(penalty / 2 * np.square(values).sum() - (chances * targets).sum())

    torch.optim.LBFGS([parameters], max_iter=35, history_size=6, line_search_fn="strong_wolfe").step(loss)
    weights, by_meaning, biases = np.split(values, [count, len(values) - 1])
    weights[:words] += meanings @ by_meaning
    return Linear(weights, _BIAS_SCALE * biases[0] - centre @ by_meaning)
