"""The quality stage: score with one classifier or several, rank, and cut."""

from dataclasses import replace
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, PositiveFloat, field_validator, model_validator

from curation_assets.engine.flow import Flow
from curation_assets.engine.rules import Rule, threshold
from curation_assets.engine.stages import Stage, source_stage
from curation_assets.recipe.settings import Name, Settings, Share
from curation_assets.resources.catalog import literal
from curation_assets.resources.errors import RecipeError, nearest
from curation_assets.stages.quality.assets import classifier_named, measure_scores
from curation_assets.stages.quality.classifiers import Perplexity
from curation_assets.stages.quality.ranks import Combine, Order, quality_ranks, rank_schema

Names = Annotated[list[Name], BeforeValidator(lambda names: [names] if isinstance(names, str) else names)]

_CUTS = {"min_score", "max_perplexity", "keep_top", "keep_buckets"}
_BUCKETS = {
    "ccnet": {"head": 0.3, "middle": 0.6, "tail": 1},
    "nemotron": {"high": 0.05, "medium_high": 0.1, "medium": 0.4, "medium_low": 0.65, "low": 1},
}


def _named_buckets(buckets: Any) -> Any:
    return _BUCKETS.get(buckets, buckets) if isinstance(buckets, str) else buckets


class Quality(Settings):
    """Score documents with learned models, and keep the best. Any cut that you write replaces a preset's."""

    classifier: Names = Field(["dclm"], min_length=1)
    """A name from `classifiers` or a published model; or a list of them, for an ensemble."""
    min_score: float | dict[Name, float] | None = None
    """Drop what scores lower. In an ensemble, give a value for each classifier that is to have one."""
    max_perplexity: PositiveFloat | dict[Name, PositiveFloat] | None = None
    """Drop what a perplexity model finds more surprising."""
    keep_top: Annotated[Share, Field(gt=0)] | None = None
    """Keep this share of the documents that reach the stage in each snapshot, rounded up. Ties go by key."""
    per: str | None = None
    """A signal, such as `language`, within each value of which documents are ranked apart, as in CCNet."""
    combine: Combine = "best"
    """Which of its ranks in an ensemble a document stands by. Nemotron-CC takes the best."""
    buckets: Annotated[dict[Name, Share], BeforeValidator(_named_buckets)] = {}
    """Names for ranges of rank, each with its end, as in `{high: 0.1, low: 1}`; or the set `ccnet` or `nemotron`."""
    keep_buckets: Annotated[Names, Field(min_length=1)] | None = None
    """Drop the documents in every other bucket."""
    let_through: Share = 0
    """The share of the documents that fail a cut which are kept all the same, for diversity."""
    seed: int = Field(0, ge=0, lt=2**63)
    """Decides which are let through."""

    @field_validator("buckets")
    @classmethod
    def _rising_to_one(cls, buckets: dict[str, float]) -> dict[str, float]:
        if buckets and (max(buckets.values()) != 1 or len(set(buckets.values())) < len(buckets)):
            raise ValueError("give the rank at which each ends, all different and the last 1: {high: 0.1, low: 1}")
        return dict(sorted(buckets.items(), key=lambda bucket: bucket[1]))

    @model_validator(mode="after")
    def _distinct_classifiers(self) -> Self:
        if len(set(self.classifier)) < len(self.classifier):
            raise ValueError("`classifier` names one twice")
        return self


@source_stage(Stage.QUALITY, "quality", Quality)
def select_by_quality(flow: Flow, quality: Quality) -> None:
    key = f"sources.{flow.name}.quality"
    quality = _without_replaced_cuts(flow, quality, key)
    signals: dict[str, dict[str, str]] = {"min_score": {}, "max_perplexity": {}}
    orders: dict[str, Order] = {}
    for index, name in enumerate(quality.classifier):
        surprise = isinstance(classifier_named(flow.graph, name, f"{key}.classifier"), Perplexity)
        signal = name.replace("-", "_") + ("_perplexity" if surprise else "_score")
        signals["max_perplexity" if surprise else "min_score"][name] = signal
        orders[signal] = "lowest first" if surprise else "highest first"
        # An asset each, so that a classifier that joins an ensemble is the only one to run.
        asset = f"quality_scores_{name}" if index else "quality_scores"
        measure_scores(flow, name, asset=asset, signal=signal, key=f"{key}.classifier")

    if quality.per and quality.per not in (known := [*flow.layout.signals]):
        raise RecipeError(
            f"no signal is called '{quality.per}' by this stage; {nearest(quality.per, known)}", f"{key}.per"
        )
    arguments = quality.model_dump(include={"combine", "per", "buckets", "seed"}) | {"scores": orders}
    documents = flow.select(*orders, *filter(None, [quality.per]))
    flow.gather(quality_ranks, {"documents": documents, **arguments}, version=1, schema=rank_schema(quality.buckets))

    rules = [
        *_limits(quality, "min_score", signals["min_score"], "<", "low_score", key),
        *_limits(quality, "max_perplexity", signals["max_perplexity"], ">", "high_perplexity", key),
        threshold(
            "quality_rank", ">=", quality.keep_top, stage="quality", reason="below_top", setting="quality.keep_top"
        ),
        _bucket_rule(quality, key),
    ]
    flow.drop(*(_letting_through(rule, quality.let_through) for rule in rules if rule))


def _without_replaced_cuts(flow: Flow, quality: Quality, key: str) -> Quality:
    """A preset's cut must not apply on top of the user's own, nor its score to another classifier's scale."""
    written = flow.graph.recipe_file.written["sources"][flow.name].get("quality")
    own = set(written) if isinstance(written, dict) else set()
    if own & _CUTS:
        return quality.model_copy(update=dict.fromkeys(_CUTS - own))
    if "classifier" in own and (quality.min_score, quality.max_perplexity) != (None, None):
        raise RecipeError("the preset's threshold is for its own classifier: set `keep_top` or `min_score` too", key)
    return quality


def _limits(
    quality: Quality, setting: str, signals: dict[str, str], comparison: str, reason: str, key: str
) -> list[Rule | None]:
    given = getattr(quality, setting)
    if given is None:
        return []
    if not isinstance(given, dict) and len(signals) > 1:
        raise RecipeError(f"give a value for each classifier, as in {{{min(signals)}: {given}}}", f"{key}.{setting}")
    limits = given if isinstance(given, dict) else dict.fromkeys(signals or quality.classifier, given)
    if stray := [name for name in limits if name not in signals]:
        kind = "a perplexity model" if setting == "max_perplexity" else "a classifier with a score"
        raise RecipeError(f"'{stray[0]}' is not {kind} that this stage applies", f"{key}.{setting}")
    path = f"quality.{setting}" + (".{}" if isinstance(given, dict) else "")
    return [
        threshold(signals[name], comparison, limit, stage="quality", reason=reason, setting=path.format(name))
        for name, limit in limits.items()
    ]


def _bucket_rule(quality: Quality, key: str) -> Rule | None:
    if quality.keep_buckets is None:
        return None
    if unknown := [name for name in quality.keep_buckets if name not in quality.buckets]:
        raise RecipeError(f"'{unknown[0]}' is not among `buckets`", f"{key}.keep_buckets")
    kept = ", ".join(map(literal, quality.keep_buckets))
    return Rule(
        f"quality_bucket NOT IN ({kept})", "quality", "low_bucket", "quality.keep_buckets", quality.keep_buckets
    )


def _letting_through(rule: Rule, share: float) -> Rule:
    if not share:
        return rule
    when = f"{rule.when} AND quality_draw >= {literal(share)}"
    return replace(rule, when=when, value=f"{rule.value}, letting through {share}")
