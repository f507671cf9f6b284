"""A built classifier is a folder of models with a note on how to apply them. This writes and applies one."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from curation_assets.engine.artifact import Artifact, Check, Output, Stats
from curation_assets.engine.job import Job
from curation_assets.models import transformer
from curation_assets.models.ngrams import NgramModel
from curation_assets.resources.errors import CurateError
from curation_assets.stages.quality import fasttext_classifier, perplexity
from curation_assets.stages.quality.sampling import halves

OTHER_LANGUAGES = "other"


def model_folder(job: Job) -> Path:
    folder = job.scratch / "classifier"
    folder.mkdir(exist_ok=True)
    return folder


def publish(job: Job, kind: str, options: Mapping[str, Any], stats: Stats, learnt: Check | None = None) -> Output:
    """Finish a classifier whose files are in `model_folder`. `options` go to the function that applies its kind."""
    (model_folder(job) / "scorer.json").write_text(json.dumps({"kind": kind, **options}, indent=1))
    folder = job.store.publish(model_folder(job), job.node.asset.replace("/", "-"))
    return Output(folder=folder, stats=stats, checks={"learnt": learnt} if learnt else {})


def score(documents: pl.DataFrame, classifier: Artifact, signal: str) -> pl.DataFrame:
    """Each document's score from one classifier."""
    name = classifier.manifest.asset
    for check in classifier.manifest.checks.values():
        if not check.passed:
            raise CurateError(f"{name} would select documents at random: {check.message}")
    scores = apply(classifier.folder, documents)
    if not np.isfinite(scores).all():
        raise CurateError(f"{name} gave a score that is not a number: its weights are damaged")
    return pl.DataFrame({signal: scores})


def apply(folder: Path, documents: pl.DataFrame) -> NDArray[np.float32]:
    options = json.loads((folder / "scorer.json").read_text())
    match options.pop("kind"):
        case "fasttext":
            return _fasttext(folder, documents, **options)
        case "perplexity":
            return _perplexity(folder, documents, **options)
        case _:
            return transformer.scores(folder, documents["text"], **options)


def _fasttext(
    folder: Path, documents: pl.DataFrame, models: list[str], weights: dict[str, float], spaced: bool
) -> NDArray[np.float32]:
    texts = fasttext_classifier.spaced(documents["text"]) if spaced else documents["text"]
    chosen = halves(documents) if len(models) == 2 else np.zeros(len(texts))
    scores = np.empty(len(texts), np.float32)
    for index, model in enumerate(models):
        scores[chosen == index] = fasttext_classifier.scores(folder / model, texts.filter(chosen == index), weights)
    return scores


def _perplexity(folder: Path, documents: pl.DataFrame, languages: list[str]) -> NDArray[np.float32]:
    found = documents.get_column("language", default=pl.repeat("", len(documents), eager=True)).cast(pl.String)
    unknown = ~found.fill_null("").is_in(languages)
    if unknown.any() and OTHER_LANGUAGES not in languages:
        raise CurateError(
            f"the perplexity model has no `reference` for the language '{found.filter(unknown)[0]}', only for "
            f"{', '.join(languages)}: add one, add one for `{OTHER_LANGUAGES}`, or leave it out of `language.keep`"
        )
    chosen = found.set(unknown, OTHER_LANGUAGES)
    scores = np.empty(len(documents), np.float32)
    for language in chosen.unique():
        words = perplexity.words(documents["text"].filter(chosen == language))
        scores[(chosen == language).to_numpy()] = perplexity.perplexities(NgramModel.load(folder / language), *words)
    return scores
