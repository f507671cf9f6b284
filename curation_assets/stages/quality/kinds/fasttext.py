"""fastText classifiers, trained on examples or pretrained."""

from functools import partial
from pathlib import Path
from typing import Any, Literal, Self

import polars as pl
from pydantic import Field, PositiveFloat, model_validator

from curation_assets.engine.artifact import Artifact, Output
from curation_assets.engine.asset import Asset
from curation_assets.engine.graph import Graph
from curation_assets.engine.job import Job
from curation_assets.models.fasttext import load_model, model_labels
from curation_assets.recipe.settings import Settings
from curation_assets.resources.files import InputFile
from curation_assets.stages.quality import fasttext_classifier
from curation_assets.stages.quality.classifiers import Scorer, classifier_kind
from curation_assets.stages.quality.labels import Label, Weights, label_weights
from curation_assets.stages.quality.model_folder import ModelFolder, publish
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
from curation_assets.text.scripts import spaced

LIBRARIES = ["fasttext-community"]


class FastTextTraining(Settings):
    """The keys of every classifier that trains a fastText model."""

    word_ngrams: int = Field(2, ge=1, le=5)
    """The longest run of words that is a feature. DCLM's value."""
    learning_rate: PositiveFloat = 0.2
    """Our value, which works from dozens of examples upward."""


@classifier_kind
class FastText(FastTextTraining, FromExamples):
    """A fastText classifier, as in DCLM: trained on your examples, or a pretrained `model`."""

    kind: Literal["fasttext"]
    examples: int = Field(100_000, ge=FEWEST_EXAMPLES)
    """The most documents sampled for each class. DCLM used 200,000."""
    model: str | None = None
    """A .bin or .ftz file: a path, `owner/repository/file` on the hub, or a URL that ends in `#sha256=...`."""

    @model_validator(mode="after")
    def _trained_or_pretrained(self) -> Self:
        if self.model and (training := sorted(self.changed_keys - {"kind", "model", "label"})):
            raise ValueError(f"a pretrained `model` is not trained: remove `{training[0]}`")
        if not self.model and not self.has_examples:
            raise ValueError("give either `positives` and `negatives`, or `classes`, or `model` and `label`")
        return self

    def declare(self, graph: Graph, name: str) -> Scorer:
        key = f"classifiers/{name}"
        if self.model:
            model = graph.model(self.model, key=f"classifiers.{name}.model")
            asset = graph.add(Asset(key, adopt_fasttext, {"model": model, "label": self.label}, 2, libraries=LIBRARIES))
            return Scorer(pretrained, {"model": asset}, libraries=LIBRARIES, memory=model.path.stat().st_size)
        arguments = self.arguments(graph, name) | self.model_dump(
            include={"examples", "seed", "word_ngrams", "learning_rate"}
        )
        asset = graph.add(Asset(key, train_fasttext, arguments, 2, libraries=LIBRARIES, checks=LEARNT))
        return Scorer(trained, {"model": asset}, columns=("text", "id", "url"), libraries=LIBRARIES)


def train_fasttext(job: Job, pools: dict[str, Pool], weights: Weights, examples: int, **training: Any) -> Output:
    """A fastText classifier, trained on the examples of each class."""
    labelled, models = labelled_examples(job, pools, examples, training["seed"])
    return learn(job, learner(balance=True, **training), labelled, models, weights)


def adopt_fasttext(job: Job, model: InputFile, label: Label) -> Output:
    """A pretrained fastText classifier, folded to a fraction of its size."""
    ((classes, size),) = job.map(partial(_fold, ModelFolder.of(job)), [model])
    weights = label_weights(label, classes, key=f"{job.node.asset.replace('/', '.')}.label")
    stats = {"classes": len(classes), "bytes": model.path.stat().st_size, "folded_bytes": size}
    return publish(job, {"models": ["model.bin"], "weights": weights, "has_classes": True}, stats)


def learner(**training: Any) -> Learner:
    return Learner(partial(fasttext_classifier.train, **training), _predict_spaced)


def trained(documents: pl.DataFrame, model: Artifact) -> pl.DataFrame:
    return apply(_predict_spaced, model.folder, documents)


def pretrained(documents: pl.DataFrame, model: Artifact) -> pl.DataFrame:
    return apply(_predict, model.folder, documents)


def _predict(model: Path, documents: pl.DataFrame, weights: Weights) -> pl.DataFrame:
    return fasttext_classifier.outputs(model, documents["text"], weights)


def _predict_spaced(model: Path, documents: pl.DataFrame, weights: Weights) -> pl.DataFrame:
    return fasttext_classifier.outputs(model, spaced(documents["text"]), weights)


def _fold(folder: ModelFolder, model: InputFile) -> tuple[list[str], int]:
    with folder.adding() as local:
        fasttext_classifier.save_folded(load_model(model.path), local / "model.bin")
        return model_labels(local / "model.bin"), (local / "model.bin").stat().st_size
