"""CCNet's measure: how surprising a document is to an n-gram model of reference text."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from curation_assets.models.ngrams import NgramModel
from curation_assets.text.buffers import Offsets
from curation_assets.text.hashes import Hashes
from curation_assets.text.words import Folding, split_words

_FOLDING = Folding(digits=True)


def words(texts: pl.Series) -> tuple[Hashes, Offsets]:
    """Lower-cased and with every digit as 0, as in CCNet."""
    return split_words(texts, _FOLDING)[:2]


def perplexities(model: NgramModel, hashes: Hashes, offsets: Offsets) -> NDArray[np.float32]:
    """Per word. A document without words counts as one unknown word."""
    counts = np.diff(offsets)
    bits = np.where(counts, model.total_bits(hashes, offsets) / np.maximum(counts, 1), model.unseen_bits)
    return np.exp2(bits).astype(np.float32)


def shuffled(hashes: Hashes, offsets: Offsets, seed: int) -> Hashes:
    """Each document's words in random order: a model that has learnt the language finds them more surprising."""
    documents = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
    return hashes[np.argsort(documents + np.random.default_rng(seed).random(len(hashes)))]
