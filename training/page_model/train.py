"""From labelled texts to a page model."""

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from curation_assets.models.page_model.address import ADDRESS
from curation_assets.models.page_model.markup import MARKUP
from curation_assets.models.page_model.model import LIMIT, Matrix, PageModel, describe
from curation_assets.models.page_model.terms import Floats
from training.page_model.linear import Linear, choose_vocabulary, regress
from training.page_model.meanings import embed
from training.page_model.network import fit_network

_INNER_FOLDS = 6
_EXCERPTS = 600
_GRADES = np.array([0, 0.2, 0.6, 0.85, 1], np.float32)  # What the first layer's score is to follow.
_STEPS_IN_DEVIATION = 3  # Coarse weights do as well as fine ones, and compress to half the size.


def train(examples: pl.DataFrame) -> PageModel:
    vocabulary, words = choose_vocabulary(examples)
    examples = pl.concat([examples, _excerpts(examples)])
    found, features = describe(vocabulary, examples)
    terms = csr_matrix(tuple(found), shape=(examples.height, len(vocabulary.keys)))
    meanings = embed(words)
    meanings -= meanings.mean(axis=0)
    (kind_names, kinds), (topic_names, topics) = _one_hot(examples["kind"]), _one_hot(examples["topic"])
    grades = _GRADES[examples["grade"].to_numpy()]

    def grade_and_kinds(rows: NDArray[np.bool_]) -> Linear:
        two_sided = regress(terms[rows], 0.3 * meanings, np.column_stack([grades, 1 - grades])[rows], penalty=0.4)
        by_kind = regress(terms[rows], 0.3 * meanings, kinds[rows], penalty=0.15)
        return _joined(Linear(two_sided.weights[:, :1], two_sided.biases[:1]), by_kind)

    # The network learns from what the first layer says of sites that it has not seen, as will be the case in use.
    folds, scores = examples["site"].to_numpy() % _INNER_FOLDS, np.empty((examples.height, 1 + len(kind_names)))
    for fold in range(_INNER_FOLDS):
        weights, biases = grade_and_kinds(folds != fold)
        scores[folds == fold] = terms[folds == fold] @ weights + biases

    # Topics count alike, however many examples each has. Pairs of words add little to them, and would double the file.
    by_topic = regress(terms[:, : len(words)], 0.6 * meanings, topics / topics.mean(axis=0) / len(topic_names), 0.12)
    padded = np.pad(by_topic.weights, [(0, terms.shape[1] - len(words)), (0, 0)])
    weights, biases = _joined(grade_and_kinds(folds >= 0), Linear(padded, by_topic.biases))
    steps = np.maximum(weights[: len(words)].std(axis=0) / _STEPS_IN_DEVIATION, np.abs(weights).max(axis=0) / 127)

    inputs = np.hstack([scores, features])
    means, deviations = inputs.mean(axis=0, dtype=np.float32), inputs.std(axis=0, dtype=np.float32).clip(1e-3)
    variants, shares = _in_other_contexts(inputs, examples)
    network = fit_network(
        ((np.vstack(variants) - means) / deviations).clip(-LIMIT, LIMIT),
        np.tile(examples["useful"].to_numpy(), len(variants)),
        np.tile(kinds, (len(variants), 1)),
        shares.ravel(),
    )
    rounded = (weights / steps).round().astype(np.int8)
    return PageModel(
        kind_names,
        topic_names,
        vocabulary.keys,
        vocabulary.rarities,
        rounded,
        steps,
        biases,
        means,
        deviations,
        **network,
    )


def _excerpts(examples: pl.DataFrame) -> pl.DataFrame:
    """A few paragraphs of good pages, on their own. Without them, the only bare prose would be fiction."""
    good = examples.filter(pl.col("grade") >= 3, pl.col("kind").is_in(["article", "reference"]))
    paragraphs = pl.col("text").str.extract_all(r"(?m)^[A-Z].{150,}\.$").list.slice(1, 2 + pl.col("site") % 3)
    bare = good.with_columns(paragraphs.list.join("\n\n"), pl.when(False).then(pl.col("url", "page_types", "origin")))
    return bare.filter(pl.col("text").str.len_chars() > 300).sample(fraction=1, shuffle=True, seed=0).head(_EXCERPTS)


def _in_other_contexts(inputs: Matrix, examples: pl.DataFrame) -> tuple[list[Matrix], Matrix]:
    """Each example as it is, without its markup, without its address too, and with those of another page.

    So the model works on plain text, and the context only tips a doubtful case. The shares say how often each is drawn.
    """
    addressed, context = examples["url"].is_not_null().to_numpy(), -len(ADDRESS) - len(MARKUP)
    unmarked, bare, swapped = inputs.copy(), inputs.copy(), inputs.copy()
    unmarked[:, -len(MARKUP) :] = bare[:, context:] = 0
    swapped[:, context:] = np.random.default_rng(0).choice(inputs[addressed, context:], len(inputs))
    shares = np.tile([[1], [0], [0.35], [0.06]], len(inputs))
    shares[:, examples["page_types"].is_not_null().to_numpy()] = [[3], [0.7], [0.7], [0.06]]
    shares[:, ~addressed] = [[0], [0], [0.8], [0.8]]  # A poem or a chapter is one at any address.
    # Listings with much text are few, and the hardest to tell from articles.
    return [inputs, unmarked, bare, swapped], shares * np.where(
        examples["origin"].fill_null("").is_in(["listing", "collection"]), 2.5, 1
    )


def _one_hot(labels: pl.Series) -> tuple[NDArray[np.str_], Floats]:
    names, numbers = np.unique(labels.to_list(), return_inverse=True)
    return names, np.eye(len(names), dtype=np.float32)[numbers]


def _joined(*layers: Linear) -> Linear:
    return Linear(*map(np.hstack, zip(*layers, strict=True)))
