"""The quality stage: name classes, score with classifiers or take any signal, rank, and cut."""

from dataclasses import replace
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveFloat, field_validator, model_validator

from curation_assets.engine.flow import Flow
from curation_assets.engine.rules import Rule, threshold
from curation_assets.engine.selection import DOMAIN
from curation_assets.engine.stages import Stage, source_stage
from curation_assets.recipe.settings import Name, Settings, Share, Switch, source_keys
from curation_assets.resources.catalog import identifier, literal
from curation_assets.resources.errors import RecipeError
from curation_assets.stages.quality.classifiers import classifier_named
from curation_assets.stages.quality.kinds.perplexity import Perplexity
from curation_assets.stages.quality.ranks import Best, Combine, Ranking, quality_ranks
from curation_assets.stages.quality.scoring import apply_classifier

_ONE_OR_SEVERAL = BeforeValidator(lambda names: [names] if isinstance(names, str) else names)
Names = Annotated[list[Name], _ONE_OR_SEVERAL]
Columns = Annotated[list[Annotated[str, Field(min_length=1)]], _ONE_OR_SEVERAL]

_CUTS = {"min_score", "max_perplexity", "keep_top", "keep_buckets"}
_BUCKETS = {
    "ccnet": {"head": 0.3, "middle": 0.6, "tail": 1},
    "nemotron": {"high": 0.05, "medium_high": 0.1, "medium": 0.4, "medium_low": 0.65, "low": 1},
}


def _named_buckets(buckets: Any) -> Any:
    return _BUCKETS.get(buckets, buckets) if isinstance(buckets, str) else buckets


class Quality(Settings):
    """Rank documents by a classifier or any signal, and keep the best. A cut that you write replaces a preset's."""

    classifier: Names = ["dclm"]
    """A name from `classifiers` or a published model; or a list of them, for an ensemble."""
    signal: Columns = []
    """A numeric signal or field to rank by, or a list of them. It replaces the default classifier or a preset's, and
    makes an ensemble with one that you name."""
    best: Best = "highest"
    """Which end of `signal` is good."""
    min_score: float | dict[Name, float] | None = None
    """Drop what scores lower. In an ensemble, give a value for each member that is to have one."""
    max_perplexity: PositiveFloat | dict[Name, PositiveFloat] | None = None
    """Drop what a perplexity model finds more surprising."""
    keep_top: Annotated[Share, Field(gt=0)] | None = None
    """Keep this share of the documents that reach the stage in each snapshot, rounded up. Ties go by key."""
    per: Annotated[Columns | None, BeforeValidator(lambda per: [] if per is False else per)] = None
    """A signal or field, or a list of them, within each value of which documents are ranked apart, as in CCNet. By
    default `language`, if the source keeps several. `[]` or false ranks all together."""
    rank_by: Literal["documents", "bytes"] = "documents"
    """What ranks, and so `keep_top` and `buckets`, are shares of. Nemotron-CC's are shares of the text's bytes."""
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

    @model_validator(mode="before")
    @classmethod
    def _signal_alone(cls, block: Any) -> Any:
        return {"classifier": [], **block} if isinstance(block, dict) and block.get("signal") else block

    @model_validator(mode="after")
    def _distinct_names(self) -> Self:
        if not (self.classifier or self.signal):
            raise ValueError("name a `classifier` or a `signal` to rank by")
        for setting, names in ("classifier", self.classifier), ("signal", self.signal):
            if len(set(names)) < len(names):
                raise ValueError(f"`{setting}` names one twice")
        return self


@source_keys
class QualityKeys(Settings):
    quality: Switch[Quality] = None
    """Rank documents by a learned model or by any signal, and keep the best."""

    classify: Names = []
    """Classifiers that name each document's class, such as its topic, as the signals `NAME_class` and
    `NAME_class_score`. They run on the survivors of dedup."""

    @classmethod
    def over_preset(cls, preset: dict[str, Any], own: dict[str, Any], key: str) -> None:
        """A preset's cut must not apply on top of the user's own, nor its threshold to another classifier's scale."""
        theirs, ours = preset.get("quality"), own.get("quality")
        if not (isinstance(theirs, dict) and isinstance(ours, dict)):
            return
        replaced = (_CUTS if ours.keys() & _CUTS else set()) | ({"classifier"} if ours.get("signal") else set())
        preset["quality"] = {name: value for name, value in theirs.items() if name not in replaced}
        if ours.keys() & {"classifier", "signal"} and preset["quality"].keys() & {"min_score", "max_perplexity"}:
            message = "the preset's threshold is for its own classifier: set `keep_top` or `min_score` too"
            raise RecipeError(message, f"{key}.quality")


@source_stage(Stage.QUALITY)
def classify_and_select(flow: Flow) -> None:
    keys, key = flow.settings(QualityKeys), f"sources.{flow.name}"
    quality = keys.quality
    scoring = quality.classifier if quality else []
    # An asset each, so that a classifier that joins an ensemble is the only one to run.
    for name in dict.fromkeys([*scoring, *keys.classify]):
        signals, asset, setting = {}, f"classes_{name}", f"{key}.classify"
        if name in scoring:
            asset, setting = f"quality_scores_{name}" if scoring.index(name) else "quality_scores", f"{key}.quality"
            signals["score"] = _signal_of(flow, name)
        if name in keys.classify:
            signals |= {output: f"{name.replace('-', '_')}_{output}" for output in ("class", "class_score")}
        apply_classifier(flow, name, asset=asset, signals=signals, key=setting)
    if quality:
        _select(flow, quality, f"{key}.quality")


def _is_perplexity(flow: Flow, name: str) -> bool:
    return isinstance(classifier_named(flow.graph, name, f"sources.{flow.name}.quality.classifier"), Perplexity)


def _signal_of(flow: Flow, classifier: str) -> str:
    return classifier.replace("-", "_") + ("_perplexity" if _is_perplexity(flow, classifier) else "_score")


def _select(flow: Flow, quality: Quality, key: str) -> None:
    stored = {*flow.layout.columns, "text_bytes", DOMAIN} - {"source", "fields"}
    copies = {name: f"{name}_value" for name in quality.signal if name not in stored}
    signals = {"min_score": {name: copies.get(name, name) for name in quality.signal}, "max_perplexity": {}}
    best: dict[str, Best] = {}
    for name in quality.classifier:
        surprise = _is_perplexity(flow, name)
        signals["max_perplexity" if surprise else "min_score"][name] = _signal_of(flow, name)
        best[_signal_of(flow, name)] = "lowest" if surprise else "highest"
    best |= dict.fromkeys(quality.signal, quality.best)

    per = quality.per if quality.per is not None else ["language"] if _is_multilingual(flow) else []
    known = tuple(flow.layout.signals)
    ranking = Ranking(best, quality.combine, per, quality.rank_by, quality.buckets, quality.seed, copies, known)
    named = [*best, *per, *(["text_bytes"] if quality.rank_by == "bytes" else [])]
    documents = flow.select(*(n for n in named if n in stored), sql=[identifier(n) for n in named if n not in stored])
    flow.gather(
        quality_ranks,
        {"documents": documents, "ranking": ranking},
        version=2,
        schema=ranking.schema,
        checks={"scored": "Every document has a value to be ranked by."},
        shown={"signals": best, "per": per} | quality.model_dump(include={"combine", "rank_by", "buckets", "seed"}),
    )

    rules = [
        *_limits(quality, "min_score", signals["min_score"], "<", "low_score", key),
        *_limits(quality, "max_perplexity", signals["max_perplexity"], ">", "high_perplexity", key),
        threshold(
            "quality_rank", ">=", quality.keep_top, stage="quality", reason="below_top", setting="quality.keep_top"
        ),
        _bucket_rule(quality, key),
    ]
    flow.drop(*(_letting_through(rule, quality.let_through) for rule in rules if rule))


def _is_multilingual(flow: Flow) -> bool:
    """A model scores the language of its examples above all others, so ranks across languages would drop the rest."""
    keep = getattr(getattr(flow.source, "language", None), "keep", ())
    return len(keep) > 1 or "any" in keep


def _limits(
    quality: Quality, setting: str, signals: dict[str, str], comparison: str, reason: str, key: str
) -> list[Rule | None]:
    given = getattr(quality, setting)
    if given is None:
        return []
    if not isinstance(given, dict) and len(signals) > 1:
        raise RecipeError(f"give a value for each classifier, as in {{{min(signals)}: {given}}}", f"{key}.{setting}")
    limits = (
        given if isinstance(given, dict) else dict.fromkeys(signals or [*quality.classifier, *quality.signal], given)
    )
    if stray := [name for name in limits if name not in signals]:
        kind = "a perplexity model" if setting == "max_perplexity" else "a classifier or signal with a score"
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
