"""What the classifiers that learn from labelled texts have in common: their examples, folds and held-out figures."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
import polars as pl
from pydantic import Field

from curation_assets.engine.artifact import Check, Output
from curation_assets.engine.graph import Graph
from curation_assets.engine.job import Broadcast, Job
from curation_assets.engine.parts import Stats
from curation_assets.recipe.settings import Name
from curation_assets.resources.errors import CurateError
from curation_assets.stages.quality.evaluation import auc, beats_chance, class_recalls, histogram, names_classes
from curation_assets.stages.quality.labels import Label, Weights, label_weights
from curation_assets.stages.quality.model_folder import ModelFolder, publish, read_options
from curation_assets.stages.quality.sampling import Examples, Pool, Sampling, halves, sample

FEWEST_EXAMPLES = 20
CHARACTERS_PER_EXAMPLE = 8_000
LEARNT = {"learnt": "The model does better than chance on examples that it did not train on."}

_POSITIVE, _NEGATIVE = "1", "0"
_MOST_HELD_OUT = 5_000

Predict = Callable[[Path, pl.DataFrame, Weights], pl.DataFrame]


class Learner(NamedTuple):
    """A kind of model. `train(examples, file)` learns their `label`, and `predict` applies that file."""

    train: Callable[[pl.DataFrame, Path], None]
    predict: Predict


class FromExamples(Sampling):
    """The keys of every classifier that learns from examples of each class."""

    positives: Examples | None = None
    """Texts that should score high: a source, a path, or a list of these."""
    negatives: Examples | None = None
    """Texts that should score low; usually the crawl's own source."""
    classes: Annotated[dict[Name, Examples], Field(min_length=2)] | None = None
    """In place of those two: the examples of each class, for `classify`."""
    label: Label = None
    """Among `classes` or a pretrained model's, the class whose probability is the score, or a weight for each of
    several. A model that only `classify` applies needs none."""

    @property
    def has_examples(self) -> bool:
        """Whether it has either `classes`, or `positives` and `negatives`."""
        if self.classes:
            return not (self.positives or self.negatives)
        return bool(self.positives and self.negatives and not self.label)

    def arguments(self, graph: Graph, name: str) -> dict[str, Any]:
        """The `pools` and `weights` of `labelled_examples` and `learn`."""
        key = f"classifiers.{name}"
        if self.classes:
            pools = {each: self.pool(graph, texts, f"{key}.classes.{each}") for each, texts in self.classes.items()}
            return {"pools": pools, "weights": label_weights(self.label, list(pools), f"{key}.label")}
        sides = {_POSITIVE: "positives", _NEGATIVE: "negatives"}
        pools = {label: self.pool(graph, getattr(self, side), f"{key}.{side}") for label, side in sides.items()}
        return {"pools": pools, "weights": {_POSITIVE: 1.0}}


def labelled_examples(job: Job, pools: Mapping[str, Pool], size: int, seed: int) -> tuple[pl.DataFrame, int]:
    """Each example's `text`, `label` and `fold`, and the number of models to train. Model `i` never sees fold `i`.

    A model remembers its examples, and would score the sampled part of a crawl far below the rest. So if a source is
    sampled there are two models, and each document is scored by the one that never saw its half of the source. Of
    example files, a fifth in all is held out.
    """
    samples: dict[str, pl.DataFrame] = {}
    for label, pool in pools.items():
        texts = sample(job, pool, size, seed, CHARACTERS_PER_EXAMPLE)
        for earlier in samples.values():
            texts = texts.join(earlier, "draw", how="anti", maintain_order="left")
        names = {_POSITIVE: "positives", _NEGATIVE: "negatives that are not also positives"}
        require_examples(job, texts, names.get(label, f"examples of '{label}' that no earlier class has"))
        samples[label] = texts
    models = 2 if any(texts["half"].count() for texts in samples.values()) else 1
    fold = pl.coalesce("half", pl.int_range(pl.len()) % (5 * models))
    return pl.concat(texts.select("text", label=pl.lit(label), fold=fold) for label, texts in samples.items()), models


def learn(job: Job, learner: Learner, examples: pl.DataFrame, models: int, weights: Weights) -> Output:
    """Train on the examples of each class, and judge the models by what they did not see."""
    held_out, options = fit(job, learner, examples, models, weights)
    counts = dict(examples.group_by("label", maintain_order=True).len().rows())
    if _POSITIVE in counts:
        scores, positive = held_out["score"].to_numpy(), (held_out["label"] == _POSITIVE).to_numpy()
        stats: Stats = {
            "positives": counts[_POSITIVE],
            "negatives": counts[_NEGATIVE],
            "held_out": held_out.height,
            "held_out_auc": round(auc(scores, positive), 4),
            "score_histogram": histogram(scores, pl.Series(np.where(positive, "positives", "negatives"))),
        }
        message = f"its AUC on {held_out.height:,} held-out examples is {stats['held_out_auc']}"
        return publish(job, options | {"has_classes": False}, stats, learnt(beats_chance(scores, positive), message))
    recalls = class_recalls(held_out["class"], held_out["label"])
    mean = round(float(np.mean(list(recalls.values()))), 4)
    stats = {"examples": counts, "held_out": held_out.height, "held_out_recall": recalls, "held_out_mean_recall": mean}
    message = f"it names {mean:.0%} of a class's held-out examples, where chance would name {1 / len(recalls):.0%}"
    passed = names_classes(held_out["class"], held_out["label"])
    return publish(job, options | {"has_classes": True}, stats, learnt(passed, message))


def fit(
    job: Job, learner: Learner, examples: pl.DataFrame, models: int, weights: Weights
) -> tuple[pl.DataFrame, dict[str, Any]]:
    """Add the models to the job's folder. Returns the held-out examples with their outputs, and options for `apply`."""
    examples.write_parquet(job.scratch / "examples.parquet")
    task = partial(_fit_fold, learner, job.broadcast(job.scratch / "examples.parquet"), ModelFolder.of(job), weights)
    held_out = job.resumable("folds", task, range(models))
    return pl.concat(held_out), {"models": list(map(_file, range(models))), "weights": weights}


def apply(predict: Predict, folder: Path, documents: pl.DataFrame) -> pl.DataFrame:
    """The outputs of the model, or for each document of the one of two models that did not train on it."""
    options = read_options(folder)
    chosen = halves(documents) if len(options["models"]) == 2 else np.zeros(len(documents))
    found = pl.concat(
        predict(folder / model, documents.filter(chosen == fold), options["weights"])
        for fold, model in enumerate(options["models"])
        if (chosen == fold).any()
    )
    found = found[np.argsort(np.argsort(chosen, kind="stable"))]
    return found if options["has_classes"] else found.select("score")


def require_examples(job: Job, texts: pl.DataFrame, what: str) -> None:
    if texts.height < FEWEST_EXAMPLES:
        raise CurateError(f"{job.node.asset} needs at least {FEWEST_EXAMPLES} different {what}, and has {texts.height}")


def learnt(passed: bool, message: str) -> Check:
    return Check(passed, message if passed else f"it learnt nothing, since {message}. Give it more or clearer examples")


def _file(fold: int) -> str:
    return f"model-{fold}.bin"


def _fit_fold(learner: Learner, stored: Broadcast, folder: ModelFolder, weights: Weights, fold: int) -> pl.DataFrame:
    examples = pl.scan_parquet(stored.path, glob=False)
    is_early = pl.int_range(pl.len()).over("label", "fold") < _MOST_HELD_OUT
    with folder.adding() as local:
        learner.train(examples.filter(pl.col("fold") != fold).collect(), local / _file(fold))
        held_out = examples.filter(pl.col("fold") == fold, is_early).collect()
        outputs = learner.predict(local / _file(fold), held_out, weights)
    return held_out.select(pl.selectors.by_name("label", "grade", require_all=False)).hstack(outputs)
