"""A version as the browser holds it open: its catalogue, and the lists of documents that filters give."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache
from typing import Any
from urllib.parse import urlencode

import polars as pl

from curation_assets.browse.comparison import Outcomes
from curation_assets.lineage.search import AROUND, Among, match_in, pattern_of, texts_with
from curation_assets.lineage.thresholds import SHOWABLE, Drop, connect_screened, drops
from curation_assets.lineage.viewer import OPENING, Listed, Shown, Viewer, with_masks
from curation_assets.resources.catalog import identifier, literal
from curation_assets.resources.errors import RecipeError
from curation_assets.text.pii.spans import mask

PAGE = 20
CHOICES = ("source", "snapshot", "reason", "language", "topic", "page_kind")
_MAX_CHOICES = 200
_SHOWN_CHARACTERS = 300

Record = dict[str, Any]


@dataclass(frozen=True)
class Filters:
    """What a URL's query says. An empty value selects everything."""

    verdict: str = ""
    source: str = ""
    snapshot: str = ""
    stage: str = ""
    reason: str = ""
    domain: str = ""
    language: str = ""
    topic: str = ""
    page_kind: str = ""
    signal: str = ""
    min: str = ""
    max: str = ""
    q: str = ""
    not_in: str = ""
    """Another version: only the documents that it does not keep."""
    version: str = ""
    unmasked: str = ""

    @classmethod
    def of(cls, query: Mapping[str, str]) -> "Filters":
        return cls(**{each.name: query.get(each.name, "").replace("\0", "").strip() for each in fields(cls)})

    @property
    def among(self) -> Among:
        if self.verdict in ("kept", "dropped", "all"):
            return self.verdict  # type: ignore[return-value]
        return "dropped" if self.reason or self.stage else "kept"

    def query(self, **changes: object) -> str:
        """This query with some values changed."""
        return urlencode({name: value for name, value in (vars(self) | changes).items() if value not in ("", None)})

    def fresh(self, **values: object) -> str:
        """A query for other documents of the same version."""
        return Filters(version=self.version, unmasked=self.unmasked).query(**values)


class OpenCorpus:
    def __init__(self, viewer: Viewer) -> None:
        self.viewer, self.version, self.catalogue = viewer, viewer.version, viewer.catalogue
        self._texts_with = lru_cache(16)(lambda phrase, among: texts_with(viewer, phrase, among).to_frame("hash"))
        self._opening = threading.Lock()

    def opened(self) -> "OpenCorpus":
        """All but `outcomes` needs this first. It writes the catalogue, if that is missing."""
        with self._opening:
            if not hasattr(self, "columns"):
                self.connection = connect_screened(self.catalogue, self.viewer.hidden)
                self.columns = dict(row[:2] for row in self.connection.execute("DESCRIBE catalogue").fetchall())
        return self

    @property
    def is_stale(self) -> bool:
        return hasattr(self, "columns") and not self.catalogue.folder.exists()

    def table(self, query: str, **tables: pl.DataFrame) -> pl.DataFrame:
        with self.connection.cursor() as cursor:
            for name, table in tables.items():
                cursor.register(name, table.to_arrow())
            return pl.DataFrame(cursor.sql(query).pl())

    @cached_property
    def choices(self) -> dict[str, list[str]]:
        """The commonest values of each column that a menu filters by."""
        query = "SELECT {0}::VARCHAR FROM catalogue WHERE {0} IS NOT NULL AND {1} GROUP BY 1 ORDER BY count(*) DESC, 1"
        return {
            name: sorted(self.table(f"{query.format(name, SHOWABLE)} LIMIT {_MAX_CHOICES}").to_series())
            for name in CHOICES
            if name in self.columns
        }

    @cached_property
    def signals(self) -> list[str]:
        """Those that hold numbers."""
        named = (name for layout in self.version.layouts.values() for name in layout.signals)
        numbers = (name for name in named if self.columns[name] not in ("VARCHAR", "BOOLEAN"))
        return sorted({name for name in numbers if not name.endswith("duplicate_of")})

    @cached_property
    def drops(self) -> dict[str, list[Drop]]:
        return {source: drops(self.connection, self.catalogue, source) for source in self.version.layouts}

    @cached_property
    def outcomes(self) -> Outcomes:
        return Outcomes.of(self.viewer)

    def _selected(self, filters: Filters, other: "OpenCorpus | None") -> tuple[str, str, dict[str, pl.DataFrame]]:
        """SQL for the documents and for their order, and the tables that it names."""
        verdict = {"kept": "stage IS NULL", "dropped": "stage IS NOT NULL", "all": "true"}[filters.among]
        conditions, tables = [verdict, SHOWABLE], {}
        for name in (*CHOICES, "stage", "domain"):
            if value := getattr(filters, name):
                value = value.lower().removeprefix("www.") if name == "domain" else value
                conditions.append(f"{name}::VARCHAR = {literal(value)}" if name in self.columns else "false")
        if filters.signal:
            if filters.signal not in self.signals:
                raise RecipeError(f"no signal with numbers is called '{filters.signal}'")
            bounds = ((comparison, bound) for comparison, bound in ((">=", filters.min), ("<=", filters.max)) if bound)
            conditions += [f"{identifier(filters.signal)} {sign} {literal(number_in(bound))}" for sign, bound in bounds]
        if filters.q:
            tables["matching"] = self._texts_with(filters.q, filters.among)
            conditions.append("_text IN (FROM matching)")
        if other:
            tables["theirs"] = other.outcomes.kept.select("hash")
            conditions.append("_extracted NOT IN (FROM theirs)")
        # With a phrase the texts have to be read, which is quickest where they lie together.
        return f"catalogue WHERE {' AND '.join(conditions)}", "_row" if filters.q else "hash(key)", tables

    def totals(self, filters: Filters, other: "OpenCorpus | None" = None) -> tuple[int, int]:
        """Documents and tokens."""
        rows, _, tables = self._selected(filters, other)
        return self.table(f"SELECT count(*), coalesce(sum(_tokens), 0)::BIGINT FROM {rows}", **tables).row(0)

    def commonest(self, column: str, filters: Filters) -> list[tuple[str, int]]:
        rows, _, tables = self._selected(filters, None)
        query = f"SELECT {column}, count(*) FROM {rows} AND {column} IS NOT NULL GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 12"
        return self.table(query, **tables).rows()

    def page(self, filters: Filters, other: "OpenCorpus | None", number: int, size: int = PAGE) -> list[Record]:
        rows, order, tables = self._selected(filters, other)
        keys = self.table(f"SELECT key FROM {rows} ORDER BY {order} LIMIT {size} OFFSET {number * size}", **tables)
        return self.cards(keys["key"].to_list(), filters, filters.signal)

    def neighbours(self, key: int, filters: Filters, other: "OpenCorpus | None") -> tuple[int | None, int | None]:
        """The documents before and after one in its list."""
        rows, order, tables = self._selected(filters, other)
        here = f"(SELECT {order} FROM catalogue WHERE key = {key:d})"
        sides = f"arg_max(key, {order}) FILTER ({order} < {here}), arg_min(key, {order}) FILTER ({order} > {here})"
        return self.table(f"SELECT {sides} FROM {rows}", **tables).row(0)

    def cards(self, keys: list[int], filters: Filters, signal: str = "") -> list[Record]:
        """What a list shows of each of these documents."""
        extra = [name for name in dict.fromkeys(["language", "topic", "page_kind", signal]) if name in self.columns]
        columns = ", ".join(
            ["key, _row, _part, _tokens, _extracted, source, id, url, stage, reason", *map(identifier, extra)]
        )
        listed = ", ".join(map(str, [-1, *keys]))
        found = self.table(f"SELECT {columns} FROM catalogue WHERE key IN ({listed}) AND {SHOWABLE}")
        table = pl.DataFrame({"key": keys}, {"key": pl.Int64}).join(found, "key", maintain_order="left")
        table = table.with_columns(_text=pl.Series(self.viewer.openings(table["_row"].to_list()), dtype=pl.String))
        matches = self._matches(table, filters) if filters.q else {}
        if not filters.unmasked:
            table = table.with_columns(mask(table[name]) for name in ("id", "url", "_text"))
        start = pl.col("_text").str.head(_SHOWN_CHARACTERS)
        cards = table.with_columns(
            _text=start + pl.when(start != pl.col("_text")).then(pl.lit("…")).otherwise(pl.lit("")),
            _span=None,
            _version=pl.lit(self.version.id),
        ).to_dicts()
        return [card | matches.get(card["key"], {}) for card in cards]

    def _matches(self, table: pl.DataFrame, filters: Filters) -> dict[int, Record]:
        """Each document's excerpt around the phrase. Its whole part is read, unless its opening will do."""
        pattern, texts, places = pattern_of(filters.q), {}, []
        for row in table.iter_rows(named=True):
            found = pattern.search(opening := row["_text"])
            if len(opening) < OPENING or (found and found.end() + AROUND <= _SHOWN_CHARACTERS):
                texts[row["key"]] = Shown(**{each.name: row[each.name] for each in fields(Listed)}, text=opening)
            else:
                places.append(self.catalogue.place(row["_part"], row["key"]))
        documents = list((texts | self.viewer.read(places, masked=False)).values())
        matches = (match_in(each, pattern) for each in (documents if filters.unmasked else with_masks(documents)))
        return {match.key: {"_text": match.excerpt, "_span": match.span} for match in matches}


def number_in(text: str) -> float:
    try:
        if abs(number := float(text)) < 1e18:
            return number
    except ValueError:
        pass
    raise RecipeError(f"'{text[:40]}' is not a number")
