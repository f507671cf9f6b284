"""The recipe's `classifiers`: the registry of their kinds, and the published models that need no declaration."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, TypeVar, get_args

import polars as pl
from pydantic import BeforeValidator, SerializeAsAny

from curation_assets.engine.graph import Graph
from curation_assets.recipe.registry import Registry
from curation_assets.recipe.settings import Name, Settings, recipe_keys
from curation_assets.resources.errors import RecipeError, nearest


@dataclass(frozen=True)
class Scorer:
    """How a classifier is applied. The fields mean what they do in `Flow.measure`."""

    function: Callable[..., pl.DataFrame]
    """`function(documents, **arguments)` gives each document a `score`, or a `class` and its `class_score`, or all."""
    arguments: Mapping[str, Any] = field(default_factory=dict)
    version: int = 1
    columns: Sequence[str] = ("text",)
    """With `embedding` among them, the documents are embedded first."""
    libraries: Sequence[str] = ()
    memory: int = 0


class Classifier(Settings):
    """The base of each kind's settings."""

    kinds: ClassVar[Registry[type["Classifier"]]] = Registry("classifier kind", used_by=("quality",))

    kind: str

    def declare(self, graph: Graph, name: str) -> Scorer:
        """Add the assets that the classifier needs, if any, and say how to apply it. Each of its users calls this."""
        raise NotImplementedError


Kind = TypeVar("Kind", bound=Classifier)


def classifier_kind(settings: type[Kind]) -> type[Kind]:
    """Register a kind under the name in its field `kind: Literal[...]`."""
    (name,) = get_args(settings.model_fields["kind"].annotation)
    Classifier.kinds.add(name, settings)
    return settings


def _of_its_kind(block: Any) -> Any:
    if not isinstance(block, dict):
        return block
    known = Classifier.kinds.names()
    if (kind := block.get("kind")) not in known:
        hint = f", not {kind!r}; {nearest(kind, known)}" if kind else ""
        raise ValueError(f"`kind` must be one of {', '.join(known)}{hint}")
    return Classifier.kinds[kind].model_validate(block)


@recipe_keys
class Classifiers(Settings):
    classifiers: dict[Name, Annotated[SerializeAsAny[Classifier], BeforeValidator(_of_its_kind)]] = {}
    """Models that `quality`, `classify` and `toxicity` can name. Each is an asset of its own."""


PUBLISHED = {
    "dclm": {
        "kind": "fasttext",
        "model": "mlfoundations/fasttext-oh-eli5/openhermes_reddit_eli5_vs_rw_v2_bigram_200k_train.bin",
        "label": "hq",
    },
    "fineweb_edu": {"kind": "transformer", "model": "HuggingFaceFW/fineweb-edu-classifier"},
    "nemotron_edu": {"kind": "transformer", "model": "nvidia/nemocurator-fineweb-nemotron-4-edu-classifier"},
    "mixtral_edu": {"kind": "transformer", "model": "nvidia/nemocurator-fineweb-mixtral-edu-classifier"},
    "toxic_bert": {"kind": "transformer", "model": "unitary/toxic-bert", "label": "toxic", "windows": 8, "pool": "max"},
    "wikipedia": {
        "kind": "perplexity",
        "reference": "hf://datasets/wikimedia/wikipedia/20231101.en/train-00000-of-00041.parquet",
    },
}


def classifier_named(graph: Graph, name: str, key: str) -> Classifier:
    own = graph.settings(Classifiers).classifiers
    if name not in own and name not in PUBLISHED:
        raise RecipeError(f"no classifier is called '{name}'; {nearest(name, [*own, *PUBLISHED])}", key)
    return own.get(name) or _of_its_kind(PUBLISHED[name])
