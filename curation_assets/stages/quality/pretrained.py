"""Building the classifiers that come trained: each is checked, and copied to where every worker finds it."""

import shutil
from functools import partial
from pathlib import Path
from typing import Any

from curation_assets.engine.artifact import Output
from curation_assets.engine.job import Job
from curation_assets.models import transformer
from curation_assets.models.fasttext import load_model, model_labels
from curation_assets.resources.files import InputFile
from curation_assets.stages.quality.fasttext_classifier import save_folded
from curation_assets.stages.quality.labels import Label, label_weights
from curation_assets.stages.quality.scorer import model_folder, publish

TRANSFORMER_FILES = ("*.json", "*.txt", "*.model", "*.safetensors")


def adopt_fasttext(job: Job, model: InputFile, label: Label) -> Output:
    """A pretrained fastText classifier, folded to a fraction of its size."""
    folded = model_folder(job) / "model.bin"
    (classes,) = job.map(partial(_fold, folded), [model.path])
    weights = _weights(job, label, classes)
    stats = {"classes": len(classes), "bytes": model.path.stat().st_size, "folded_bytes": folded.stat().st_size}
    return publish(job, "fasttext", {"models": [folded.name], "weights": weights, "spaced": False}, stats)


def adopt_transformer(job: Job, model: InputFile, label: Label, max_tokens: int, **reading: Any) -> Output:
    """A pretrained transformer."""
    ((classes, longest),) = job.map(transformer.describe, [model.path])
    options = {"weights": _weights(job, label, classes), "max_tokens": min(max_tokens, longest), **reading}
    for pattern in TRANSFORMER_FILES:
        for file in model.path.glob(pattern):
            shutil.copyfile(file, model_folder(job) / file.name)
    return publish(job, "transformer", options, {"classes": len(classes)})


def _weights(job: Job, label: Label, classes: list[str]) -> dict[str, float]:
    return label_weights(label, classes, key=f"{job.node.asset.replace('/', '.')}.label")


def _fold(out: Path, model: Path) -> list[str]:
    save_folded(load_model(model), out)
    return model_labels(out)
