"""Applying a classifier of any kind: its scores and classes become signals of a source."""

from collections.abc import Callable, Mapping
from typing import Any

import polars as pl

from curation_assets.engine.artifact import Artifact
from curation_assets.engine.asset import Unhashed
from curation_assets.engine.flow import Flow
from curation_assets.engine.graph import Graph
from curation_assets.engine.selection import DOMAIN
from curation_assets.engine.stages import corpus_stage
from curation_assets.models import embeddings
from curation_assets.resources.errors import CurateError, RecipeError
from curation_assets.stages.quality.classifiers import Classifiers, classifier_named

_TYPES = {"score": pl.Float32, "class": pl.String, "class_score": pl.Float32}


def apply_classifier(flow: Flow, name: str, *, asset: str, signals: Mapping[str, str], key: str) -> None:
    """Add an asset that applies a classifier to every document kept so far. `signals` names its wanted outputs."""
    classifier = classifier_named(flow.graph, name, key)
    scorer = classifier.declare(flow.graph, name)
    if embeddings.COLUMN in scorer.columns:
        embeddings.measure_embeddings(flow, key)
    for column in scorer.columns:
        if column not in ("text", DOMAIN, *flow.layout.columns):
            needed = "the stage `language`" if column == "language" else "a stage that gives it"
            raise RecipeError(f"'{name}' reads the column `{column}`, so the source needs {needed}", key)
    shown = {"classifier": name, "kind": classifier.kind, "signals": dict(signals), "arguments": dict(scorer.arguments)}
    flow.measure(
        classify,
        shown | {"function": Unhashed(scorer.function)},
        version=scorer.version,
        name=asset,
        schema={signal: _TYPES[output] for output, signal in signals.items()},
        columns=scorer.columns,
        memory=scorer.memory,
        libraries=scorer.libraries,
        shown=shown,
    )


@corpus_stage
def declare_classifiers(graph: Graph) -> None:
    """Also those that no source applies yet, so that a model can be judged before it is used."""
    for name, classifier in graph.settings(Classifiers).classifiers.items():
        classifier.declare(graph, name)


def classify(
    documents: pl.DataFrame,
    classifier: str,
    kind: str,
    signals: Mapping[str, str],
    arguments: Mapping[str, Any],
    function: Callable[..., pl.DataFrame],
) -> pl.DataFrame:
    """Each document's score or class from one classifier."""
    for model in (value for value in arguments.values() if isinstance(value, Artifact)):
        for check in model.manifest.checks.values():
            if not check.passed:
                raise CurateError(f"{model.manifest.asset} would select documents at random: {check.message}")
    outputs, key = function(documents, **arguments), f"classifiers.{classifier}"
    if "score" in signals and "score" not in outputs:
        raise RecipeError("the model has several classes: name the one to score in `label`", key)
    if "class" in signals and "class" not in outputs:
        raise RecipeError(f"`classify` needs classes, and this {kind} model gives only a score", key)
    if "score" in signals and not outputs["score"].cast(pl.Float32).is_finite().all():
        raise CurateError(f"{key} gave a score that is not a number: its weights are damaged")
    return outputs.select(
        (pl.col(output) if output in outputs else pl.lit(None)).alias(signal) for output, signal in signals.items()
    )
