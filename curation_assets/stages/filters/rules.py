"""The `rules` stage: measure the signals that thresholds need, and turn each threshold into a rule."""

from typing import Any

import polars as pl

from curation_assets.engine.flow import Flow
from curation_assets.engine.rules import Limit, Rule, above, below
from curation_assets.engine.stages import Stage, source_stage
from curation_assets.resources.errors import RecipeError
from curation_assets.stages.filters.cleaning import cleaned_lines
from curation_assets.stages.filters.code import CODE_SIGNALS, code_signals
from curation_assets.stages.filters.fineweb import CLEANED_SIGNALS, cleaned_signals
from curation_assets.stages.filters.gopher import RULE_SIGNALS, rule_signals
from curation_assets.stages.filters.language_codes import ANY_LANGUAGE, by_language
from curation_assets.stages.filters.outliers import word_distribution, word_divergence
from curation_assets.stages.filters.settings import Rules, Thresholds, WordList
from curation_assets.stages.filters.shares import Schema
from curation_assets.stages.filters.statistics import STATISTICS, text_statistics
from curation_assets.stages.filters.stop_words import published_stop_words
from curation_assets.stages.filters.word_lists import word_matches


@source_stage(Stage.RULES, "rules", Rules)
def apply_rules(flow: Flow, rules: Rules) -> None:
    key = f"sources.{flow.name}.rules"
    identified = "language" in flow.layout.columns
    if rules.by_language and not identified:
        raise RecipeError("thresholds by language need the `language` stage; or write `false`", f"{key}.by_language")
    limits = _limits(rules, key)
    tested = {name.partition("_")[2] for name in limits}

    def wanted(asset: str, signals: Any) -> bool:
        return asset in rules.attach or not tested.isdisjoint(signals)

    columns = ["text", "language"] if identified else ["text"]
    own = by_language(rules.stop_words, f"{key}.stop_words")
    reading = {"definitions": rules.definitions, "prose_only": rules.prose_only}
    flow.measure(
        rule_signals,
        {"stop_words": own if ANY_LANGUAGE in own else published_stop_words() | own, **reading},
        version=1,
        schema=RULE_SIGNALS,
        columns=columns,
        shown={"stop_words": own, **reading},
    )
    if wanted("code_signals", CODE_SIGNALS):
        flow.measure(code_signals, version=1, schema=CODE_SIGNALS)
    if wanted("text_statistics", STATISTICS):
        flow.measure(text_statistics, version=1, schema=STATISTICS, columns=columns)
    if wanted("word_divergence", ["word_divergence"]):
        reference = flow.gather(word_distribution, {"documents": flow.select("text")}, version=1)
        flow.measure(word_divergence, {"reference": reference}, version=1, schema={"word_divergence": pl.Float32})
    if rules.clean:
        flow.edit(cleaned_lines, {"clean": rules.clean}, version=1, text="cleaned")
    if rules.clean or wanted("cleaned_signals", CLEANED_SIGNALS):
        arguments = {"prose_only": rules.prose_only}
        flow.measure(cleaned_signals, arguments, version=1, schema=CLEANED_SIGNALS, columns=["text", "words"])

    flow.drop(*(_rule(name, limit, f"rules.{name}") for name, limit in limits.items()))
    if lists := {name: listed for name, listed in rules.word_lists.items() if listed}:
        _apply_word_lists(flow, lists)
    fewest = limits.get("min_words")
    flow.min_words = min(count or 0 for count in fewest.values()) if isinstance(fewest, dict) else fewest or 0


def _limits(rules: Rules, key: str) -> dict[str, Any]:
    """The thresholds in force, in order. One that varies is a mapping by language, with None for all others."""
    languages = by_language(rules.by_language, f"{key}.by_language")
    limits: dict[str, Any] = {}
    for name in Thresholds.model_fields:
        general = getattr(rules, name)
        if special := {language: values[name] for language, values in languages.items() if name in values}:
            limits[name] = dict([*special.items(), (None, general)])
        elif general is not None:
            limits[name] = general
    return limits


def _rule(name: str, limit: Limit, setting: str) -> Rule | None:
    bound, _, signal = name.partition("_")
    return (below if bound == "min" else above)(signal, limit, stage="rules", reason=name, setting=setting)


def _apply_word_lists(flow: Flow, lists: dict[str, WordList]) -> None:
    files = {}
    schema: Schema = {}
    for name, listed in lists.items():
        setting = f"rules.word_lists.{name}"
        files[name] = flow.graph.side_files(listed.path, f"sources.{flow.name}.{setting}")
        schema |= {f"{name}_matches": pl.UInt32, f"{name}_share": pl.Float32}
        flow.drop(
            _rule(f"max_{name}_matches", listed.max_matches, f"{setting}.max_matches"),
            _rule(f"max_{name}_share", listed.max_share, f"{setting}.max_share"),
        )
    flow.measure(word_matches, {"lists": files}, version=1, schema=schema)
