"""A linear head on embeddings, as in FineWeb2-HQ."""

from functools import partial
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat, model_validator

from curation_assets.engine.artifact import Artifact, Output
from curation_assets.engine.asset import Asset
from curation_assets.engine.graph import Graph
from curation_assets.engine.job import Job
from curation_assets.models.embeddings import COLUMN, Embedder, embedder, embeddings, vectors
from curation_assets.stages.quality.classifiers import Scorer, classifier_kind
from curation_assets.stages.quality.labels import Weights, likeliest
from curation_assets.stages.quality.sampling import Pool
from curation_assets.stages.quality.training import (
    FEWEST_EXAMPLES,
    LEARNT,
    FromExamples,
    Learner,
    apply,
    labelled_examples,
    learn,
)

Matrix = NDArray[np.float64]

_TEXTS_A_TASK = 250


@classifier_kind
class EmbeddingHead(FromExamples):
    """Logistic regression on the recipe's `embeddings`, trained on `positives` and `negatives` or on `classes`."""

    kind: Literal["embedding"]
    examples: int = Field(5_000, ge=FEWEST_EXAMPLES)
    """The most documents sampled for each class. Each has to be embedded, and more gain little."""
    regularisation: PositiveFloat = 0.2
    """The weight of the L2 penalty against the examples' summed loss. Our value, for vectors of length 1."""

    @model_validator(mode="after")
    def _examples_given(self) -> Self:
        if not self.has_examples:
            raise ValueError("give either `positives` and `negatives`, or `classes`")
        return self

    def declare(self, graph: Graph, name: str) -> Scorer:
        arguments = self.arguments(graph, name) | self.model_dump(include={"examples", "seed", "regularisation"})
        arguments["model"] = embedder(graph, f"classifiers.{name}")
        asset = graph.add(Asset(f"classifiers/{name}", train_head, arguments, 1, libraries=["scipy"], checks=LEARNT))
        return Scorer(score, {"model": asset}, columns=(COLUMN, "id", "url"))


def train_head(
    job: Job, pools: dict[str, Pool], weights: Weights, examples: int, seed: int, regularisation: float, model: Embedder
) -> Output:
    """A linear classifier of the examples' embeddings."""
    labelled, models = labelled_examples(job, pools, examples, seed)
    tasks = list(labelled.select("text").iter_slices(_TEXTS_A_TASK))
    embedded = pl.concat(job.resumable("embed", partial(embeddings, model=model), tasks, memory=model.memory))
    learner = Learner(partial(train, regularisation=regularisation), predict)
    return learn(job, learner, labelled.drop("text").hstack(embedded), models, weights)


def score(documents: pl.DataFrame, model: Artifact) -> pl.DataFrame:
    return apply(predict, model.folder, documents)


def train(examples: pl.DataFrame, out: Path, regularisation: float) -> None:
    """Softmax regression, in which every class weighs the same however many examples it has."""
    from scipy.optimize import minimize

    inputs = _inputs(examples)
    classes, labels, counts = np.unique(examples["label"].to_list(), return_inverse=True, return_counts=True)
    shares, rows = (len(labels) / len(classes) / counts)[labels], np.arange(len(labels))

    def loss_and_gradient(flat: Matrix) -> tuple[float, Matrix]:
        head = flat.reshape(len(classes), -1)
        errors = _probabilities(head, inputs)
        loss = -(shares * np.log(errors[rows, labels].clip(1e-300))).sum() + regularisation * (head**2).sum() / 2
        errors[rows, labels] -= 1
        return loss, (np.einsum("nc,nd->cd", errors * shares[:, None], inputs) + regularisation * head).ravel()

    start = np.zeros(len(classes) * inputs.shape[1])
    head = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options={"maxiter": 300}).x
    pl.DataFrame({"class": classes, "head": head.reshape(len(classes), -1).astype(np.float32)}).write_ndjson(out)


def predict(model: Path, documents: pl.DataFrame, weights: Weights) -> pl.DataFrame:
    classes, head = (column.to_list() for column in pl.read_ndjson(model.read_bytes()))
    probabilities = _probabilities(np.array(head), _inputs(documents))
    found = likeliest(probabilities, classes)
    if weights:
        found = found.with_columns(score=(probabilities * [weights.get(name, 0) for name in classes]).sum(axis=1))
    return found


def _inputs(documents: pl.DataFrame) -> Matrix:
    """With a constant column, for each class's bias."""
    return np.column_stack([vectors(documents[COLUMN]), np.ones(len(documents))])


def _probabilities(head: NDArray[Any], inputs: Matrix) -> Matrix:
    # Unlike `@`, einsum uses no threads that could change the order of a sum.
    logits = np.einsum("nd,cd->nc", inputs, head)
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))
