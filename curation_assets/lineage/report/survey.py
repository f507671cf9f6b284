"""The report's questions about one source, asked of the catalogue."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import polars as pl

from curation_assets.lineage.catalogue import Catalogue
from curation_assets.lineage.lookup import Place
from curation_assets.lineage.thresholds import SHOWABLE, Drop
from curation_assets.resources.catalog import identifier, literal
from curation_assets.text.pii.spans import mask

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

Records = list[dict[str, Any]]

LENGTH = """CASE WHEN extracted_bytes < 1000 THEN 'under 1 kB' WHEN extracted_bytes < 4000 THEN '1 to 4 kB'
    WHEN extracted_bytes < 16000 THEN '4 to 16 kB' ELSE '16 kB or more' END"""
_GROUPS = {"topic": "topics", "page_kind": "kinds of page", "language": "languages", "domain": "domains"}
_SHOWN = 8


@dataclass
class Example:
    place: Place
    signals: dict[str, Any]
    """Those that tell why."""
    survivor: "Example | None" = None


@dataclass
class Survey:
    connection: "DuckDBPyConnection"
    catalogue: Catalogue
    source: str
    examples: list[Example] = field(default_factory=list)
    """All that the answers so far would like shown."""

    def __post_init__(self) -> None:
        self.layout = self.catalogue.version.layouts[self.source]

    def table(self, query: str) -> pl.DataFrame:
        view = self.catalogue.view_of(self.source)
        return pl.DataFrame(self.connection.sql(f"WITH documents AS (FROM {view}) {query}").pl())

    def records(self, query: str) -> Records:
        """A column `name` may hold crawled text, and is masked."""
        table = self.table(query)
        return (table.with_columns(mask(table["name"].cast(pl.String))) if "name" in table else table).to_dicts()

    def contents(self) -> dict[str, Records]:
        """What the corpus holds: the values with the most tokens, and how much of each was kept."""
        groups = {
            title: identifier(name) for name, title in _GROUPS.items() if name in ("domain", *self.layout.signals)
        }
        found = {title: self._shares(sql, "tokens DESC, name") for title, sql in groups.items()}
        found["lengths"] = self._shares(LENGTH, "shortest")
        return {title: rows for title, rows in found.items() if rows}

    def _shares(self, group: str, order: str) -> Records:
        return self.records(
            f"""
            SELECT name, documents, tokens / sum(tokens) OVER () AS share, documents / measured AS keep_rate
            FROM (SELECT {group} AS name, count(*) AS measured, count(*) FILTER (stage IS NULL) AS documents,
                         sum(_tokens) FILTER (stage IS NULL) AS tokens, min(extracted_bytes) AS shortest
                  FROM documents WHERE {SHOWABLE} GROUP BY 1)
            QUALIFY name IS NOT NULL AND documents > 0 ORDER BY {order} LIMIT {_SHOWN}
            """
        )

    def chosen(self, where: str, signals: list[str], order: str = "hash(key)", count: int = 3) -> list[Example]:
        signals = [name for name in dict.fromkeys(signals) if name in self.layout.signals]
        columns = "".join(f", {identifier(name)}" for name in signals)
        query = f"SELECT _part, key{columns} FROM documents WHERE {where} AND {SHOWABLE} ORDER BY {order} LIMIT {count}"
        found = [
            Example(self.catalogue.place(part, key), dict(zip(signals, values, strict=True)))
            for part, key, *values in self.table(query).iter_rows()
        ]
        self.examples += found
        return found

    def sides(self, drop: Drop) -> dict[str, list[Example]]:
        """Documents that a reason dropped, and for a threshold also those nearest to it on each side."""
        own, rule = f"stage = {literal(drop.stage)} AND reason = {literal(drop.reason)}", drop.rule
        signals = self.layout.columns_in([rule.rule.when]) if rule else []
        signals += ["language", "language_score"] if drop.stage == "language" else []
        if drop.reason.endswith("_duplicate"):
            return {"Dropped, each with the document that stays in its place": self._duplicates(own, drop.reason)}
        sides = {}
        if rule and rule.rule.signal:
            for title, failing in ("Just dropped", True), ("Just kept", False):
                keys = rule.nearest(failing=failing, count=2)
                sides[title] = self.chosen(f"key IN ({', '.join(map(str, keys))})", signals) if keys else []
        seen = ", ".join(["-1", *(str(example.place.key) for example in sides.get("Just dropped", []))])
        sides["Dropped, at random"] = self.chosen(f"{own} AND key NOT IN ({seen})", signals, count=2 if sides else 4)
        return {title: examples for title, examples in sides.items() if examples}

    def _duplicates(self, where: str, reason: str) -> list[Example]:
        prefix = "semantic_" * reason.startswith("semantic")
        found = self.chosen(where, [f"{prefix}similarity", f"{prefix}duplicate_of"])
        for example in found:
            key = example.signals.pop(f"{prefix}duplicate_of", None) or -1
            for (part,) in self.connection.execute(f"SELECT _part FROM catalogue WHERE key = {key:d}").fetchall():
                example.survivor = Example(self.catalogue.place(part, key), {})
                self.examples.append(example.survivor)
        return found

    def clusters(self) -> list[Example]:
        if "cluster_size" not in self.layout.signals:
            return []
        return self.chosen("cluster_size > 1 AND duplicate_of IS NULL", ["cluster_size"], "cluster_size DESC, key", 5)
