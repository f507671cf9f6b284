"""Each classifier as an asset, and its scores as a signal of a source."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from curation_assets.engine.asset import Asset, Unhashed
from curation_assets.engine.flow import Flow
from curation_assets.engine.graph import Graph
from curation_assets.engine.stages import corpus_stage
from curation_assets.models.transformer import require_extra
from curation_assets.resources.errors import RecipeError, nearest
from curation_assets.stages.quality.classifiers import (
    PUBLISHED,
    Classifier,
    Classifiers,
    Distilled,
    FastText,
    Perplexity,
    Transformer,
    published,
)
from curation_assets.stages.quality.labelling import label
from curation_assets.stages.quality.pretrained import TRANSFORMER_FILES, adopt_fasttext, adopt_transformer
from curation_assets.stages.quality.sampling import pool
from curation_assets.stages.quality.scorer import OTHER_LANGUAGES, score
from curation_assets.stages.quality.training import distil, train_fasttext, train_perplexity

_FASTTEXT = ["fasttext-community"]
_LEARNT = {"learnt": "The model does better than chance on examples that it did not train on."}
_TRAINING = {"word_ngrams", "learning_rate", "seed"}


@dataclass(frozen=True)
class Declared:
    """A classifier's asset, and what applying it takes."""

    asset: Asset
    columns: tuple[str, ...] = ("text",)
    memory: int = 0


def classifier_named(graph: Graph, name: str, key: str) -> Classifier:
    own = graph.settings(Classifiers).classifiers
    if name not in own and name not in PUBLISHED:
        raise RecipeError(f"no classifier is called '{name}'; {nearest(name, [*own, *PUBLISHED])}", key)
    return own.get(name) or published(name)


def measure_scores(flow: Flow, name: str, *, asset: str, signal: str, key: str) -> None:
    """Add an asset to a source's flow that scores every document kept so far."""
    declared = _declare(flow.graph, name, classifier_named(flow.graph, name, key))
    if "language" in declared.columns and "language" not in flow.layout.columns:
        raise RecipeError(f"'{name}' has a model for each language, so the source needs the stage `language`", key)
    flow.measure(
        score,
        {"classifier": declared.asset, "signal": signal},
        version=1,
        name=asset,
        schema={signal: pl.Float32},
        columns=declared.columns,
        memory=declared.memory,
        libraries=declared.asset.libraries,
    )


@corpus_stage
def declare_classifiers(graph: Graph) -> None:
    """Also those that no source applies yet, so that a model can be judged before it is used."""
    for name, classifier in graph.settings(Classifiers).classifiers.items():
        _declare(graph, name, classifier)


def _declare(graph: Graph, name: str, settings: Classifier) -> Declared:
    key = f"classifiers.{name}"

    def add(build: Any, given: dict[str, Any], keys: set[str], group: str = "classifiers", **options: Any) -> Asset:
        arguments = given | settings.model_dump(include=keys)
        return graph.add(Asset(f"{group}/{name}", build, arguments, version=1, **options))

    match settings:
        case FastText(model=str(reference)):
            model = graph.model(reference, key=f"{key}.model")
            return Declared(
                add(adopt_fasttext, {"model": model}, {"label"}, libraries=_FASTTEXT), memory=_size(model.path)
            )
        case FastText():
            sides = ("positives", "negatives")
            pools = {side: pool(graph, getattr(settings, side), settings, f"{key}.{side}") for side in sides}
            asset = add(train_fasttext, pools, _TRAINING | {"examples"}, libraries=_FASTTEXT, checks=_LEARNT)
            return Declared(asset, columns=("text", "id", "url"))
        case Transformer():
            require_extra(key)
            model = graph.model(settings.model, TRANSFORMER_FILES, key=f"{key}.model")
            keys = {"label", "max_tokens", "windows", "pool"}
            asset = add(adopt_transformer, {"model": model}, keys, libraries=["transformers", "torch"])
            return Declared(asset, memory=2 * _size(model.path) + 2**30)
        case Distilled():
            sampled = settings.model_dump(include={"examples", "seed", "max_characters"})
            sampled["documents"] = pool(graph, settings.sample, settings, f"{key}.sample")
            asking = sampled | {
                "parameters": settings.request_fields(max_tokens=400, temperature=0),
                "endpoint": Unhashed(settings.endpoint),
            }
            keys = {"prompt", "scale", "model"}
            labels = add(label, asking, keys, "labels", checks={"graded": "At least nine answers in ten hold a grade."})
            return Declared(add(distil, sampled | {"labels": labels}, _TRAINING, libraries=_FASTTEXT, checks=_LEARNT))
        case Perplexity():
            given = settings.reference
            each = given if isinstance(given, dict) else {OTHER_LANGUAGES: given}
            pools = {language: pool(graph, texts, settings, f"{key}.reference") for language, texts in each.items()}
            asset = add(
                train_perplexity, {"references": pools}, {"examples", "max_words", "order", "seed"}, checks=_LEARNT
            )
            return Declared(asset, columns=("text", "language") if isinstance(given, dict) else ("text",))


def _size(path: Path) -> int:
    return sum(file.stat().st_size for file in (path.glob("*.safetensors") if path.is_dir() else [path]))
