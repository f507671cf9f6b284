"""What each rule costs, and what another limit would cost, from a version's catalogue."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from curation_assets.engine.rules import TOO_SHORT, Rule
from curation_assets.lineage.catalogue import Catalogue
from curation_assets.recipe.reference import meaning_of
from curation_assets.resources.catalog import identifier, literal
from curation_assets.stages.filters.fineweb2 import LIMITS

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

BINS = 36
# For these, the description of the setting would not tell why a document is dropped.
_MEANINGS = {
    TOO_SHORT: "An edit, such as the cutting of lines, left too few words.",
    "other_language": "The text is in a language that the source does not keep.",
}
_NUMBER = re.compile(r"(?:^|(?<=ELSE ))(-?[\d.]+|NULL)(?= END$|$)")
"""In a limit's SQL, the recipe's number. It holds for the documents that have no limit of their own."""
_PUBLISHED = re.compile(rf"WHEN {LIMITS} IS NOT NULL THEN {LIMITS}\.\w+ ")
"""FineWeb-2's figures for each language. A number that the recipe writes replaces them."""
_WORDS = {"<": "under", "<=": "at most", ">": "over", ">=": "at least"}


class Cost(NamedTuple):
    documents: int
    tokens: int


@dataclass(frozen=True)
class Histogram:
    low: float
    high: float
    is_logarithmic: bool
    is_whole: bool
    """Whether the signal holds whole numbers."""
    bars: list[tuple[int, int]]
    """How many documents of each bin pass the rule, and how many fail it. The outer bins hold all that lie beyond."""

    def position(self, value: float) -> float:
        """From 0 at the left edge to 1 at the right."""
        points = np.array([self.low, self.high, min(max(value, self.low), self.high)], np.float64)
        low, high, at = np.log(points) if self.is_logarithmic else points
        return float((at - low) / (high - low))

    def value(self, position: float) -> float:
        span = np.geomspace if self.is_logarithmic else np.linspace
        value = float(span(self.low, self.high, 1001)[round(position * 1000)])
        return round(value) if self.is_whole else float(f"{value:.2g}")

    @property
    def tallest(self) -> int:
        return max(1, *map(sum, self.bars))


@dataclass(frozen=True)
class RuleInUse:
    """One rule of one source, with the questions that the report and the browser ask about it."""

    connection: "DuckDBPyConnection"
    catalogue: Catalogue
    source: str
    number: int
    """Its place among the source's rules."""

    @property
    def rule(self) -> Rule:
        return self.catalogue.version.layouts[self.source].rules[self.number]

    @property
    def key(self) -> str:
        return f"sources.{self.source}.{self.rule.setting}"

    @property
    def meaning(self) -> str:
        setting = self.rule.setting.replace(".fallback.", ".")
        meaning = _MEANINGS.get(self.rule.reason) or meaning_of(f"sources.{self.source}.{setting}")
        if setting == self.rule.setting:
            return meaning
        return f"{meaning} This is its fallback, for texts that the page model does not judge."

    @property
    def is_published(self) -> bool:
        return bool(_PUBLISHED.search(self.rule.limit or ""))

    @cached_property
    def limit(self) -> float | None:
        found = _NUMBER.search(self.rule.limit or "")
        return float(found[0]) if found and found[0] != "NULL" and not self.is_published else None

    @property
    def is_adjustable(self) -> bool:
        """Whether its limit is the very number that the recipe sets, or would give way to one."""
        value = self.rule.value.get("other") if isinstance(self.rule.value, dict) else self.rule.value
        return self.is_published or (self.limit is not None and self.limit == value and self.rule.reason != TOO_SHORT)

    @property
    def condition(self) -> str:
        rule = self.rule
        if rule.signal is None:
            return rule.when
        limit = "its language's limit" if self.limit is None else f"{self.limit:,.6g}"
        if self.limit is not None and isinstance(rule.value, dict):
            limit += ", or its language's own limit"
        return f"{rule.signal} is {_WORDS.get(rule.comparison or '', rule.comparison)} {limit}"

    def _rows(self, query: str) -> list[Any]:
        with self.connection.cursor() as cursor:
            return cursor.execute(f"WITH documents AS (FROM {self.catalogue.view_of(self.source)}) {query}").fetchall()

    @property
    def _its_own(self) -> str:
        return f"(stage = {literal(self.rule.stage)} AND reason = {literal(self.rule.reason)})"

    def fails(self, limit: float | None = None) -> str:
        """SQL for a threshold, at its own limit or at another."""
        rule = self.rule
        if limit is None:
            return f"(({rule.when}) IS TRUE)"
        tried = _PUBLISHED.sub("WHEN false THEN NULL ", _NUMBER.sub(literal(limit), rule.limit or ""))
        return f"(({identifier(rule.signal or '')} {rule.comparison} {tried}) IS TRUE)"

    @property
    def _judged(self) -> str:
        """SQL for the documents that have both the signal and a limit."""
        return f"{identifier(self.rule.signal or '')} IS NOT NULL AND ({self.rule.limit}) IS NOT NULL"

    @cached_property
    def failing(self) -> tuple[int, int]:
        """How many documents fail it, whichever rule dropped them first; and how many fail no other."""
        fails = self.fails() if self.rule.signal else self._its_own
        [counts] = self._rows(f"SELECT count(*), count(*) FILTER (_failed = 1) FROM documents WHERE {fails}")
        return counts[0], counts[1]

    def effect(self, limit: float) -> tuple[Cost, Cost]:
        """What another limit gains and loses. Those gained have yet to pass the stages that they never reached."""
        gained = f"{self._its_own} AND _failed = 1 AND NOT {self.fails(limit)}"
        lost = f"stage IS NULL AND {self.fails(limit)}"
        sums = (f"count(*) FILTER ({c}), coalesce(sum(_tokens) FILTER ({c}), 0)" for c in (gained, lost))
        [row] = self._rows(f"SELECT {', '.join(sums)} FROM documents")
        return Cost(*row[:2]), Cost(*row[2:])

    def nearest(self, *, failing: bool, count: int, limit: float | None = None) -> list[int]:
        """The keys of the documents nearest the limit on one side, of those whose fate this rule alone decides."""
        signal = identifier(self.rule.signal or "")
        falling = (self.rule.comparison or "").startswith("<") == failing
        decided = f"(stage IS NULL OR ({self._its_own} AND _failed = 1))"
        side = self.fails(limit) if failing else f"NOT {self.fails(limit)}"
        order = f"{signal} {'DESC' if falling else 'ASC'}, key"
        where = f"{decided} AND {side} AND {self._judged} AND {SHOWABLE}"
        return [key for (key,) in self._rows(f"SELECT key FROM documents WHERE {where} ORDER BY {order} LIMIT {count}")]

    @cached_property
    def histogram(self) -> Histogram | None:
        if self.rule.signal is None:
            return None
        value = f"{identifier(self.rule.signal)}::DOUBLE"
        measured = f"FROM documents WHERE isfinite({value}) AND {self._judged}"
        summary = f"quantile_cont(v, [0.002, 0.5, 0.99]), bool_and(v = round(v)) FROM (SELECT {value} AS v {measured}"
        [(quantiles, is_whole)] = self._rows(f"SELECT {summary} AND hash(key) % {self._thinning} = 0)")
        if quantiles is None:
            return None
        low, middle, high = quantiles
        if (limit := self.limit) is not None:
            # A limit far out, such as 100,000 words, would squeeze all documents into one bar.
            low, high = min(low, limit), max(high, limit)
            low, high = (limit / 2 if 0 < low == limit else low), (limit * 1.25 if high == limit else high)
            high = min(high, 1) if max(limit, quantiles[2]) < 1 else high  # The recipe refuses a share above 1.
        is_whole = is_whole and (limit is None or limit.is_integer())
        is_logarithmic = low >= 0 and high > 20 * max(middle, 1)
        low = max(low, 1) if is_logarithmic else low
        high = max(high, low + (4 if is_whole else 1e-3))
        bins = min(BINS, int(high - low) + 1) if is_whole and not is_logarithmic else BINS
        scaled = f"ln(greatest({value}, {low!r}) / {low!r}) / {np.log(high / low)}" if is_logarithmic else None
        place = f"least({bins - 1}, greatest(0, floor({scaled or f'({value} - {low!r}) / {high - low!r}'} * {bins})))"
        counts = f"count(*) FILTER (NOT {self.fails()}), count(*) FILTER ({self.fails()})"
        found = {
            int(n): (passed, failed)
            for n, passed, failed in self._rows(f"SELECT {place}, {counts} {measured} GROUP BY 1")
        }
        return Histogram(low, high, is_logarithmic, is_whole, [found.get(n, (0, 0)) for n in range(bins)])

    @property
    def _thinning(self) -> int:
        """The axis is chosen from a sample, while the bars count every document."""
        [(documents,)] = self._rows("SELECT count(*) FROM documents")
        return int(documents) // 50_000 + 1


SHOWABLE = "key NOT IN (FROM hidden)"
"""For a connection from `connect_screened`."""


def connect_screened(catalogue: Catalogue, hidden: Any) -> "DuckDBPyConnection":
    connection = catalogue.connect()
    connection.from_arrow(hidden.to_frame("key").to_arrow()).create("hidden")
    return connection


@dataclass(frozen=True)
class Drop:
    """The documents of a source that one reason dropped."""

    stage: str
    reason: str
    cost: Cost
    rule: RuleInUse | None
    """None for what could not be read or extracted."""


def drops(connection: "DuckDBPyConnection", catalogue: Catalogue, source: str) -> list[Drop]:
    """Every reason of a source, those that cost the most tokens first, and those that drop nothing last."""
    with connection.cursor() as cursor:
        query = f"SELECT stage, reason, count(*), sum(_tokens) FROM {catalogue.view_of(source)} GROUP BY ALL"
        costs = {(stage, reason): Cost(*cost) for stage, reason, *cost in cursor.execute(query).fetchall() if stage}
    rules: dict[tuple[str, str], RuleInUse] = {}
    for number, rule in enumerate(catalogue.version.layouts[source].rules):
        name, used = (rule.stage, rule.reason), RuleInUse(connection, catalogue, source, number)
        # A threshold shares its reason with its fallback, and the one that more documents fail stands for both.
        if name not in rules or (name in costs and used.failing[0] > rules[name].failing[0]):
            rules[name] = used
    found = [Drop(name[0], name[1], costs.get(name, Cost(0, 0)), rules.get(name)) for name in rules | costs]
    return sorted(found, key=lambda drop: (-drop.cost.tokens, -drop.cost.documents, drop.reason))
