"""Rules: the thresholds that deciders apply, and from which explanations are derived."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from curation_assets.resources.catalog import identifier, literal

StageName = Literal[
    "read",
    "url",
    "extract",
    "language",
    "rules",
    "dedup",
    "quality",
    "toxicity",
    "pii",
    "decontaminate",
    "takedown",
    "cap",
]

Limit = float | Mapping[str | None, float | None] | None
"""A number, None for no limit, or one for each language, with the key None for all others."""


@dataclass(frozen=True)
class Rule:
    """Drop a document when a SQL condition over its signals holds. Null does not drop."""

    when: str
    stage: StageName
    reason: str
    setting: str
    """The key that sets it, from the source down, such as `rules.min_words`."""
    value: Any = True
    """That key's value, as plans show it."""
    signal: str | None = None
    comparison: str | None = None
    limit: str | None = None
    """With `signal` and `comparison`, the parts of a plain threshold. It is SQL, as it may vary by language."""


TOO_SHORT = "too_short_after_edits"


def settings_of(rules: Sequence[Rule]) -> dict[str, Any]:
    """The value of each key that sets a rule. An edit's length rule only repeats `min_words`, so it comes last."""
    return {rule.setting: rule.value for rule in sorted(rules, key=lambda rule: rule.reason == TOO_SHORT)[::-1]}


def below(signal: str, limit: Limit, *, stage: StageName, reason: str, setting: str) -> Rule | None:
    return threshold(signal, "<", limit, stage=stage, reason=reason, setting=setting)


def above(signal: str, limit: Limit, *, stage: StageName, reason: str, setting: str) -> Rule | None:
    return threshold(signal, ">", limit, stage=stage, reason=reason, setting=setting)


def threshold(
    signal: str, comparison: str, limit: Limit, *, stage: StageName, reason: str, setting: str
) -> Rule | None:
    if limit is None:
        return None
    if isinstance(limit, Mapping):
        cases = "".join(f"WHEN {literal(key)} THEN {literal(value)} " for key, value in limit.items() if key)
        otherwise = literal(limit.get(None))
        sql = f"CASE language {cases}ELSE {otherwise} END" if cases else otherwise
        value: Any = {key or "other": value for key, value in limit.items()}
    else:
        sql, value = literal(limit), limit
    return Rule(f"{identifier(signal)} {comparison} {sql}", stage, reason, setting, value, signal, comparison, sql)
