"""A corpus version as DuckDB views over its Parquet files.

A taken-down document looks in them as it will after a purge: its text is empty, and whatever may quote it is null.
"""

import logging
import os
import re
import threading
import uuid
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import polars as pl

from curation_assets.engine.artifact import total
from curation_assets.engine.fields import field_columns, field_types
from curation_assets.engine.selection import DOMAIN
from curation_assets.engine.versions import Version
from curation_assets.lineage.viewer import Viewer
from curation_assets.resources.catalog import connect, identifier, literal
from curation_assets.resources.errors import CurateError, RecipeError, nearest
from curation_assets.resources.scanning import scan
from curation_assets.takedowns.blanking import HARMLESS
from curation_assets.text.edits import apply_edits
from curation_assets.text.urls import registered_domains

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection, DuckDBPyRelation

MEMORY_LIMIT = "2GB"
"""Past this, DuckDB spills to disk."""
VIEWS = ("documents", "signals", "decisions", "corpus")
_EDITS = 'STRUCT(start UINTEGER, "end" UINTEGER, replacement VARCHAR)[]'
_NAMES = "d.source, d.snapshot, d.id, d.url"
# Each dedup stage has its own pair of columns.
_DUPLICATES = {"duplicate_of": "similarity", "semantic_duplicate_of": "semantic_similarity"}


def connect_for(version: Version) -> "DuckDBPyConnection":
    connection = connect(version.store.local_home / "scratch" / uuid.uuid4().hex)
    # Left alone, DuckDB hashes the wide side of each of a view's joins, which takes several times the memory.
    connection.execute("SET disabled_optimizers = 'build_side_probe_side'")
    connection.execute(f"SET memory_limit = {literal(os.environ.get('CURATE_MEMORY_LIMIT', MEMORY_LIMIT))}")
    return connection


def open_views(viewer: Viewer, names: Iterable[str] = VIEWS) -> "DuckDBPyConnection":
    """Every view also has `key`, on which they join, since ids may repeat."""
    version, connection = viewer.version, connect_for(viewer.version)
    fields = _fields(version)
    options: Any = {"type": "arrow", "null_handling": "special"}
    connection.create_function("apply_edits", _apply_edits, ["VARCHAR", _EDITS], "VARCHAR", **options)
    connection.create_function("registered_domain", _registered_domain, ["VARCHAR"], "VARCHAR", **options)
    # As a function, it costs only the queries that read such a column a search for what is taken down.
    connection.create_function("is_taken_down", _TakenDown(viewer).among, ["BIGINT"], "BOOLEAN", **options)
    for name in names:
        is_clean = viewer.is_corpus_clean if name == "corpus" else not viewer.screen
        sources = [SourceViews(connection, version, source, screened=not is_clean) for source in version.layouts]
        selects = [getattr(source, name)(fields) for source in sources]
        connection.execute(f"CREATE VIEW {name} AS {' UNION ALL BY NAME '.join(f'({sql})' for sql in selects)}")
    return connection


@contextmanager
def answering(viewer: Viewer, query: str) -> Iterator["DuckDBPyRelation"]:
    """A user's query. DuckDB's errors, also those that come while the rows are read, become ours."""
    import duckdb

    try:
        with open_views(viewer, _views_in(query)) as connection:
            result = connection.sql(query)
            yield connection.sql("SELECT true AS done") if result is None else result
    except duckdb.ProgrammingError as error:
        if unknown := re.search(r'Table with name "?([^\s"]+)"? does not exist', str(error)):
            raise RecipeError(f"no view is called '{unknown[1]}'; {nearest(unknown[1], VIEWS)}") from None
        raise RecipeError(str(error)) from None
    except duckdb.Error as error:
        raise CurateError(str(error)) from None


def _views_in(query: str) -> list[str]:
    """Making a view opens its files, so a query gets only those that it may use."""
    if re.search(r"\b(show|information_schema|duckdb_\w+)\b", query, re.IGNORECASE):
        return list(VIEWS)
    return [name for name in VIEWS if name in query.lower()]


def _fields(version: Version) -> dict[str, str]:
    """SQL for users' fields, typed by all sources together: one may have an object where another has a word."""
    layouts = version.layouts.values()
    seen = total(a.stats.get("fields", {}) for layout in layouts for a in version.artifacts(layout.documents))
    signals = [name for layout in layouts for name in layout.signals]
    taken = ["source", "snapshot", "id", "url", "text", "key", "file", "record", *signals]
    types = {name: kind for name, kind in field_types(seen).items() if name != DOMAIN or DOMAIN in signals}
    return field_columns(types, [*taken, DOMAIN])


def _listed(columns: Mapping[str, str]) -> str:
    return "".join(f", {sql} AS {identifier(name)}" for name, sql in columns.items())


class _TakenDown:
    """The SQL function that tells which keys are hidden. DuckDB calls it from several threads."""

    def __init__(self, viewer: Viewer) -> None:
        self._viewer, self._lock, self._has_warned = viewer, threading.Lock(), False

    def among(self, keys: Any) -> Any:
        with self._lock:
            found = pl.Series(keys).is_in(self._viewer.hidden.implode())
            if found.any() and not self._has_warned:
                logging.getLogger("curate").warning("Taken-down documents have an empty text here.")
                self._has_warned = True
        return found.to_arrow()


def _registered_domain(urls: Any) -> Any:
    return registered_domains(pl.Series(urls)).to_arrow(compat_level=pl.CompatLevel.oldest())


def _apply_edits(texts: Any, edits: Any) -> Any:
    return apply_edits(pl.Series(texts), pl.Series(edits)).to_arrow(compat_level=pl.CompatLevel.oldest())


class SourceViews:
    """One source's share of each view."""

    def __init__(self, connection: "DuckDBPyConnection", version: Version, source: str, *, screened: bool) -> None:
        self.connection, self.version, self.layout = connection, version, version.layouts[source]
        self.screened = screened
        self.rows = self._scan(self.layout.documents)

    def _scan(self, key: str, table: str = "rows") -> str:
        artifacts = self.version.artifacts(key)
        mine = {name for artifact in self.version.artifacts(self.layout.documents) for name in artifact.parts}
        tables = (part.tables[table] for artifact in artifacts for name, part in artifact.parts.items() if name in mine)
        stored = scan(self.connection, self.version.store, tables)
        return self._blanked(stored) if self.screened else stored

    def _blanked(self, stored: str) -> str:
        blanks = [
            f"if(is_taken_down(key), {'text[:0]' if name == 'text' else 'NULL'}, {column}) AS {column}"
            for name, kind, *_ in self.connection.execute(f"DESCRIBE FROM {stored}").fetchall()
            if re.search(r"VARCHAR|BLOB|[\[(]", kind) and name not in HARMLESS and (column := identifier(name))
        ]
        return f"(SELECT * REPLACE ({', '.join(blanks)}) FROM {stored})" if blanks else stored

    def _joins(self, columns: Iterable[str]) -> tuple[dict[str, str], str]:
        """SQL for each column, and the joins that it needs."""
        assets = {name: self.layout.columns[name] for name in columns}
        others = [key for key in dict.fromkeys(assets.values()) if key != self.layout.documents]
        alias = {self.layout.documents: "d"} | {key: f"a{n}" for n, key in enumerate(others)}
        joins = "".join(f" LEFT JOIN {self._scan(key)} {alias[key]} ON {alias[key]}.key = d.key" for key in others)
        return {name: f"{alias[key]}.{identifier(name)}" for name, key in assets.items()}, joins

    def _domain(self) -> str:
        """As `engine.fields.domains` has it."""
        documents = self.version.artifacts(self.layout.documents)
        has_own = any(DOMAIN in artifact.stats.get("fields", {}) for artifact in documents)
        own = "d.fields ->> 'domain', " if has_own else ""
        return f"coalesce({own}registered_domain(d.url)) AS {DOMAIN}"

    def documents(self, fields: Mapping[str, str]) -> str:
        text = self._scan(self.layout.documents, "text")
        columns = f"{_NAMES}, t.text{_listed(fields)}, d.file, d.record, d.key, {self._domain()}"
        return f"SELECT {columns} FROM {text} t JOIN {self.rows} d ON d.key = t.key"

    def signals(self, fields: Mapping[str, str], only: Container[str] | None = None) -> str:
        """DuckDB joins every asset of a view, whichever columns a query asks for; `only` spares it that."""
        wanted = (name for name in self.layout.signals if name not in _DUPLICATES and (only is None or name in only))
        columns, joins = self._joins(wanted)
        domain = "" if DOMAIN in columns else f", {self._domain()}"  # The user's own signal may have this name.
        return f"SELECT {_NAMES}{_listed(columns)}{_listed(fields)}, d.key{domain} FROM {self.rows} d{joins}"

    def _verdict(self) -> tuple[str, str, str]:
        """SQL for the stage and the reason, and the joins that they need."""
        deciders = {f"g{n}": key for n, key in enumerate(self.layout.deciders) if n}
        joins = "".join(
            f" LEFT JOIN {self._scan(key)} {alias} ON {alias}.key = d.key" for alias, key in deciders.items()
        )
        stage, reason = (
            f"coalesce({', '.join(f'{a}.{name}' for a in ['d', *deciders])})" for name in ("stage", "reason")
        )
        return stage, reason, joins

    def outcomes(self) -> str:
        """What became of each document, for comparing versions."""
        stage, reason, deciders = self._verdict()
        hashes = [f"{version}_hash" for version in reversed(self.layout.texts)]
        columns, joins = self._joins([*hashes, *{"tokens"} & set(self.layout.columns)])
        final = f"coalesce({', '.join(columns[name] for name in hashes)}) AS final_hash"
        verdict = f"{stage} IS NULL AS kept, {stage} || ': ' || {reason} AS verdict"
        tokens = f"{columns.get('tokens', 'NULL::INTEGER')} AS tokens"
        names = "d.key, d.snapshot, d.id, d.extracted_hash"
        return f"SELECT {names}, {final}, {verdict}, {tokens} FROM {self.rows} d{deciders}{joins}"

    def decisions(self, fields: Mapping[str, str]) -> str:
        stage, reason, joins = self._verdict()
        duplicate = "NULL::VARCHAR AS duplicate_of, NULL::DOUBLE AS similarity, NULL::BIGINT AS duplicate_key"
        if pairs := {key: value for key, value in _DUPLICATES.items() if key in self.layout.columns}:
            columns, more = self._joins([*pairs, *pairs.values()])
            survivor, value = (f"coalesce({', '.join(columns[n] for n in names)})" for names in (pairs, pairs.values()))
            sources = (
                SourceViews(self.connection, self.version, name, screened=False) for name in self.version.layouts
            )
            ids = " UNION ALL ".join(f"SELECT key, id FROM {source.rows}" for source in sources)
            joins += f"{more} LEFT JOIN ({ids}) o ON o.key = {survivor}"
            # Through text, so that a 32-bit 0.8 stays 0.8.
            similarity = f"CASE WHEN o.key IS NOT NULL THEN {value}::VARCHAR::DOUBLE END"
            duplicate = f"o.id AS duplicate_of, {similarity} AS similarity, o.key AS duplicate_key"
        verdict = f"{stage} IS NULL AS kept, {stage} AS stage, {reason} AS reason"
        place = f"d.file, d.record, d.key, {self._domain()}"
        return f"SELECT {_NAMES}, {verdict}, {duplicate}, {place} FROM {self.rows} d{joins}"

    def corpus(self, fields: Mapping[str, str]) -> str:
        edits = [f"{version}_edits" for version in self.layout.texts[1:]]
        kinds = {"language": "VARCHAR", "tokens": "UINTEGER"}
        columns, joins = self._joins([*edits, *(name for name in kinds if name in self.layout.columns)])
        text = "t.text"
        for name in edits:
            text = f"apply_edits({text}, {columns[name]})"
        own = {name.lower() for name in fields}
        measured = {name: columns.get(name, f"NULL::{kind}") for name, kind in kinds.items() if name not in own}
        last = f"d.key, {self._domain()}{_listed(measured)}"
        kept = f"SELECT key FROM {self._scan(next(reversed(self.layout.deciders)))} WHERE stage IS NULL"
        tables = f"{self._scan(self.layout.documents, 'text')} t JOIN {self.rows} d ON d.key = t.key{joins}"
        return f"SELECT {_NAMES}, {text} AS text{_listed(fields)}, {last} FROM {tables} WHERE d.key IN ({kept})"
