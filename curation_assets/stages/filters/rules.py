"""The `rules` stage: measure the signals that thresholds need, and turn each threshold into a rule."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from curation_assets.engine.flow import Flow
from curation_assets.engine.rules import Rule
from curation_assets.engine.stages import Stage, source_stage
from curation_assets.resources.errors import RecipeError
from curation_assets.stages.filters.cleaning import cleaned_lines
from curation_assets.stages.filters.code import CODE_SIGNALS, code_signals
from curation_assets.stages.filters.conversion import CONVERSION_SIGNALS, conversion_signals
from curation_assets.stages.filters.counts import COUNTS
from curation_assets.stages.filters.fineweb import CLEANED_SIGNALS, cleaned_signals
from curation_assets.stages.filters.gopher import RULE_SIGNALS, rule_signals
from curation_assets.stages.filters.language import declare_language
from curation_assets.stages.filters.language_codes import by_language
from curation_assets.stages.filters.outliers import word_distribution, word_divergence
from curation_assets.stages.filters.settings import Rules, Thresholds, WordList
from curation_assets.stages.filters.shares import Schema
from curation_assets.stages.filters.statistics import STATISTICS, text_statistics
from curation_assets.stages.filters.thresholds import (
    Case,
    for_languages,
    from_fineweb2,
    varying_rule,
)
from curation_assets.stages.filters.word_lists import word_matches


@source_stage(Stage.RULES, "rules", Rules)
def apply_rules(flow: Flow, rules: Rules) -> None:
    key = f"sources.{flow.name}.rules"
    identified = "language" in flow.layout.columns
    if rules.by_language and not identified:
        raise RecipeError("thresholds by language need the `language` stage; or write `false`", f"{key}.by_language")
    thresholds = list(_thresholds(flow, rules, key))
    tested = {rule.signal for rule in thresholds}

    def wanted(asset: str, signals: Any) -> bool:
        return asset in rules.attach or not tested.isdisjoint(signals)

    columns = ["text", "language"] if identified else ["text"]
    reading = {"definitions": rules.definitions, "prose_only": rules.prose_only}
    own = {"stop_words": by_language(rules.stop_words, f"{key}.stop_words")}
    flow.measure(rule_signals, own | reading, version=3, schema=RULE_SIGNALS, columns=columns)
    if wanted("code_signals", CODE_SIGNALS):
        flow.measure(code_signals, version=2, schema=CODE_SIGNALS, columns=["text", "file", "fields"])
    if wanted("conversion_signals", CONVERSION_SIGNALS):
        flow.measure(conversion_signals, version=1, schema=CONVERSION_SIGNALS)
    if wanted("text_statistics", STATISTICS):
        flow.measure(text_statistics, version=2, schema=STATISTICS, columns=columns)
    if wanted("word_divergence", ["word_divergence"]):
        reference = flow.gather(word_distribution, {"documents": flow.select("text")}, version=1)
        flow.measure(word_divergence, {"reference": reference}, version=1, schema={"word_divergence": pl.Float32})
    schema, inputs = CLEANED_SIGNALS, ["text", "words", "segment_counts"]
    if rules.clean:
        removed = {"removed_counts": COUNTS}
        flow.edit(cleaned_lines, {"clean": rules.clean}, version=2, text="cleaned", schema=removed, counts_words=False)
        schema, inputs = {"cleaned_words": pl.UInt32, **schema}, [*inputs, *removed, "cleaned_bytes"]
    if rules.clean or wanted("cleaned_signals", CLEANED_SIGNALS):
        flow.measure(cleaned_signals, reading, version=2, schema=schema, columns=inputs)

    flow.drop(*thresholds)
    if lists := {name: listed for name, listed in rules.word_lists.items() if listed}:
        _apply_word_lists(flow, lists)
    lengths = [rules.min_words, *(own["min_words"] for own in rules.by_language.values() if "min_words" in own)]
    flow.min_words = min(count or 0 for count in lengths)
    if (language := getattr(flow.source, "language", None)) and language.after_cleaning:
        declare_language(flow, language)


def _thresholds(flow: Flow, rules: Rules, key: str) -> Iterator[Rule]:
    """The thresholds in force, in order. A language's own figure wins, also over a fallback."""
    languages = by_language(rules.by_language, f"{key}.by_language")
    published = getattr(getattr(flow.source, "language", None), "limits", ())
    for name in Thresholds.model_fields:
        cases = for_languages({language: values[name] for language, values in languages.items() if name in values})
        if name in published:
            cases.append(from_fineweb2(name))
        if rule := _rule(name, getattr(rules, name), f"rules.{name}", cases):
            yield rule
        if (fallback := rules.fallback.get(name)) is not None:
            judged = [Case("usefulness IS NOT NULL", "NULL", "judged", None)] if rules.uses_page_model else []
            spared = [case._replace(limit="NULL") for case in cases] + judged
            if rule := _rule(name, fallback, f"rules.fallback.{name}", spared):
                yield replace(rule, value=fallback)


def _rule(name: str, limit: float | None, setting: str, cases: Sequence[Case] = ()) -> Rule | None:
    return varying_rule(name, cases, limit, stage="rules", reason=name, setting=setting)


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
