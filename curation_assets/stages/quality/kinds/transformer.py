"""Pretrained Hugging Face sequence classifiers."""

import shutil
from typing import Any, Literal

import polars as pl
from pydantic import Field, PositiveInt

from curation_assets.engine.artifact import Artifact, Output
from curation_assets.engine.asset import Asset
from curation_assets.engine.graph import Graph
from curation_assets.engine.job import Job
from curation_assets.models import transformer
from curation_assets.models.devices import choose_device
from curation_assets.models.transformer import FILES, LIBRARIES
from curation_assets.resources.files import InputFile
from curation_assets.stages.quality.classifiers import Classifier, Scorer, classifier_kind
from curation_assets.stages.quality.labels import Label, label_weights, likeliest
from curation_assets.stages.quality.model_folder import ModelFolder, publish, read_options


@classifier_kind
class Transformer(Classifier):
    """A Hugging Face sequence classifier with safetensors weights. Needs the extra `transformers`."""

    kind: Literal["transformer"]
    model: str
    """A folder, or `owner/repository[@revision]` on the hub."""
    label: Label = None
    """The class whose probability is the score, or a weight for each of several. A regression head needs none, and
    nor does a model that only `classify` applies."""
    max_tokens: int = Field(512, ge=16)
    """The tokens read at once, if the model takes so many. FineWeb-Edu's value."""
    windows: PositiveInt = 1
    """How many runs of `max_tokens` are read from the start of a document."""
    pool: Literal["mean", "max"] = "mean"
    """How the outputs for a document's windows become one."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """`auto` is the kind of GPU in the machine that plans the run, if it has one. `cuda` is any GPU, for a cluster.
    Devices round differently, so a change scores again."""

    def declare(self, graph: Graph, name: str) -> Scorer:
        transformer.require_extra(f"classifiers.{name}")
        model = graph.model(self.model, FILES, key=f"classifiers.{name}.model")
        arguments = {"model": model} | self.model_dump(include={"label", "max_tokens", "windows", "pool"})
        asset = graph.add(Asset(f"classifiers/{name}", adopt_transformer, arguments, 2, libraries=LIBRARIES))
        device = choose_device(self.device)
        memory = transformer.memory(model.path, device)
        return Scorer(score, {"model": asset, "device": device}, version=2, libraries=LIBRARIES, memory=memory)


def adopt_transformer(job: Job, model: InputFile, label: Label, max_tokens: int, **reading: Any) -> Output:
    """A pretrained transformer, checked and copied to where every worker finds it."""
    ((classes, longest),) = job.map(_describe, [model])
    weights = label_weights(label, classes, key=f"{job.node.asset.replace('/', '.')}.label")
    with ModelFolder.of(job).adding() as local:
        for file in (file for pattern in FILES for file in model.path.glob(pattern)):
            shutil.copyfile(file, local / file.name)
    options = {"classes": classes, "weights": weights, "max_tokens": min(max_tokens, longest), **reading}
    return publish(job, options, {"classes": len(classes)})


def score(documents: pl.DataFrame, model: Artifact, device: str) -> pl.DataFrame:
    options = read_options(model.folder)
    classes, weights = options.pop("classes"), options.pop("weights")
    scores, outputs = transformer.predict(model.folder, documents["text"], weights or {}, **options, device=device)
    found = likeliest(outputs, classes).get_columns() if len(classes) > 1 else []
    return pl.DataFrame([*found, pl.Series("score", scores)] if weights else found)


def _describe(model: InputFile) -> tuple[list[str], int]:
    return transformer.describe(model.path)
