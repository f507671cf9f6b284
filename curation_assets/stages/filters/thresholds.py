"""From a threshold, which may vary from one document to the next, to the rule that tests it."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from curation_assets.engine.flow import Flow
from curation_assets.engine.rules import Rule, StageName
from curation_assets.resources.catalog import identifier, literal
from curation_assets.stages.filters.fineweb2 import LIMITS


class Case(NamedTuple):
    """The limit for some documents. `when` and `limit` are SQL; `name` and `value` are what plans show."""

    when: str
    limit: str
    name: str
    value: Any


def for_languages(values: Mapping[str, float | None]) -> list[Case]:
    return [Case(f"language = {literal(code)}", literal(value), code, value) for code, value in values.items()]


def from_fineweb2(threshold: str) -> Case:
    return Case(f"{LIMITS} IS NOT NULL", f"{LIMITS}.{threshold}", "its languages", "fineweb2")


def written(flow: Flow, block: str) -> dict[str, Any]:
    """The keys of a block that the recipe sets itself, and does not take from its preset."""
    keys = flow.graph.recipe_file.written["sources"][flow.name].get(block)
    return keys if isinstance(keys, dict) else {}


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
