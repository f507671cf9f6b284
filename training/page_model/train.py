"""From labelled texts to a page model."""

import numpy as np
import polars as pl
from scipy.sparse import csr_matrix

from curation_assets.models.page_model.address import ADDRESS
from curation_assets.models.page_model.model import LIMIT, PageModel, describe
from curation_assets.models.page_model.terms import Floats
from training.page_model.linear import Linear, choose_vocabulary, regress
from training.page_model.meanings import embed
from training.page_model.network import fit_network

_INNER_FOLDS = 7
_STEPS_IN_DEVIATION = 3  # Coarse weights do as well as fine ones, and compress to half the size.
_PAGE_WEIGHT = 2  # For texts that our own extractor gave, as it will in use.
# Each text is also shown without its address, and with another page's, so that an address only tips a doubtful case.
_OWN_ADDRESS, _NO_ADDRESS, _OTHER_ADDRESS = 1, 0.4, 0.15


def train(examples: pl.DataFrame) -> PageModel:
    vocabulary, words = choose_vocabulary(examples)
    found, features = describe(vocabulary, examples["text"], examples["url"])
    terms = csr_matrix(tuple(found), shape=(examples.height, len(vocabulary.keys)))
    meanings = embed(words)
    meanings -= meanings.mean(axis=0)
    useful, (kind_names, kinds), (topic_names, topics) = (
        examples["useful"].to_numpy(),
        *map(_one_hot, examples["kind", "topic"]),
    )

    def usefulness_and_kinds(rows: np.ndarray) -> Linear:
        two_sided = regress(terms[rows], 0.3 * meanings, np.column_stack([useful, 1 - useful])[rows], penalty=0.4)
        by_kind = regress(terms[rows], 0.3 * meanings, kinds[rows], penalty=0.15)
        return _joined(Linear(two_sided.weights[:, :1], two_sided.biases[:1]), by_kind)

    # The network learns from what the first layer says of sites that it has not seen, as will be the case in use.
    folds, scores = examples["site"].to_numpy() % _INNER_FOLDS, np.empty((examples.height, 1 + len(kind_names)))
    for fold in range(_INNER_FOLDS):
        weights, biases = usefulness_and_kinds(folds != fold)
        scores[folds == fold] = terms[folds == fold] @ weights + biases

    # Pairs of words add little to a topic, and would double the file.
    by_topic = regress(
        terms[:, : len(words)], 0.6 * meanings, topics / topics.mean(axis=0) / len(topic_names), penalty=0.12
    )
    padded = np.pad(by_topic.weights, [(0, terms.shape[1] - len(words)), (0, 0)])
    weights, biases = _joined(usefulness_and_kinds(folds >= 0), Linear(padded, by_topic.biases))
    steps = np.maximum(weights[: len(words)].std(axis=0) / _STEPS_IN_DEVIATION, np.abs(weights).max(axis=0) / 127)

    own, addressed = np.hstack([scores, features]), examples["url"].is_not_null().to_numpy()
    bare, swapped = own.copy(), own.copy()
    bare[:, -len(ADDRESS) :] = 0
    swapped[:, -len(ADDRESS) :] = np.random.default_rng(0).choice(own[addressed, -len(ADDRESS) :], len(own))
    means, deviations = own.mean(axis=0, dtype=np.float32), own.std(axis=0, dtype=np.float32).clip(1e-3)
    inputs = ((np.vstack([own, bare, swapped]) - means) / deviations).clip(-LIMIT, LIMIT)
    importance = np.where(examples["table"].str.starts_with("page"), _PAGE_WEIGHT, 1)
    shown = np.outer([_OWN_ADDRESS, _NO_ADDRESS, _OTHER_ADDRESS], importance)
    shown[:, ~addressed] = [[0], [1], [1]]  # A poem or a chapter is one at any address.
    network = fit_network(inputs, np.tile(useful, 3), np.tile(kinds, (3, 1)), shown.ravel())
    return PageModel(
        *(kind_names, topic_names, vocabulary.keys, vocabulary.rarities),
        *((weights / steps).round().astype(np.int8), steps, biases, means, deviations),
        **network,
    )


def _one_hot(labels: pl.Series) -> tuple[np.ndarray, Floats]:
    names, numbers = np.unique(labels.to_list(), return_inverse=True)
    return names, np.eye(len(names), dtype=np.float32)[numbers]


def _joined(*layers: Linear) -> Linear:
    return Linear(*map(np.hstack, zip(*layers, strict=True)))
