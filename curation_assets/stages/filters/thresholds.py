"""From a threshold, which may vary from one document to the next, to the rule that tests it."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from curation_assets.engine.rules import Rule, StageName
from curation_assets.recipe.settings import Settings, source_keys
from curation_assets.resources.catalog import identifier, literal
from curation_assets.stages.filters.fineweb2 import FINEWEB2, LIMITS, THRESHOLDS


class Case(NamedTuple):
    """The limit for some documents. `when` and `limit` are SQL; `name` and `value` are what plans show."""

    when: str
    limit: str
    name: str
    value: Any


def for_languages(values: Mapping[str, float | None]) -> list[Case]:
    return [Case(f"language = {literal(code)}", literal(value), code, value) for code, value in values.items()]


def from_fineweb2(threshold: str) -> Case:
    return Case(f"{LIMITS} IS NOT NULL", f"{LIMITS}.{threshold}", "its languages", FINEWEB2)


@source_keys
class OwnThresholds(Settings):
    """It adds no key, and only lets a threshold that a recipe writes hold for every document."""

    @classmethod
    def over_preset(cls, preset: dict[str, Any], own: dict[str, Any], key: str) -> None:
        """Such a threshold replaces the preset's fallback, and FineWeb-2's figures for each language."""
        written = _block(own, "rules").keys() | (_block(own, "language").keys() & {"min_score"})
        fallback = _block(_block(preset, "rules"), "fallback")
        for name in written:
            fallback.pop(name, None)
        for keys in preset, own:
            if (language := _block(keys, "language")).get("limits") == FINEWEB2:
                keys["language"] = language | {"limits": [name for name in THRESHOLDS if name not in written]}


def _block(keys: dict[str, Any], name: str) -> dict[str, Any]:
    block = keys.get(name)
    return block if isinstance(block, dict) else {}


def varying_rule(
    name: str, cases: Sequence[Case], otherwise: float | None, *, stage: StageName, reason: str, setting: str
) -> Rule | None:
    """`name` is `min_` or `max_` and a signal. The first case that holds for a document gives its limit."""
    if not cases and otherwise is None:
        return None
    bound, _, signal = name.partition("_")
    comparison, limit = "<" if bound == "min" else ">", literal(otherwise)
    value: Any = otherwise
    if cases:
        limit = f"CASE {''.join(f'WHEN {case.when} THEN {case.limit} ' for case in cases)}ELSE {limit} END"
        value = {case.name: case.value for case in cases} | {"other": otherwise}
    return Rule(f"{identifier(signal)} {comparison} {limit}", stage, reason, setting, value, signal, comparison, limit)
