"""Naming the documents that an asset reads, and reading them one part at a time."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from curation_assets.engine.artifact import Artifact, Manifest
from curation_assets.engine.expressions import evaluate
from curation_assets.engine.fields import domains, field_types
from curation_assets.engine.parts import DIGEST, KEPT, STATS, Part, Results
from curation_assets.resources.hashing import digest
from curation_assets.resources.store import Store
from curation_assets.text.edits import apply_edits

EXTRACTED = "extracted"
DOMAIN = "domain"

Lookup = Callable[[str, str], Artifact]
"""From an asset's key and a snapshot to what was built."""


@dataclass(frozen=True)
class Selection:
    """The survivors of one decider, with some of their columns."""

    source: str
    documents: str
    decider: str | None
    """None selects every document, dropped ones too."""
    texts: tuple[str, ...]
    """The versions of the text so far, oldest first."""
    columns: tuple[str, ...]
    providers: Mapping[str, str]
    """The asset behind each stored column that `columns` needs."""
    snapshots: tuple[str, ...] | None = None
    """By default, the snapshot being built, or all of them for an asset that has none."""
    aligned: bool = False
    """For another source's documents: only its snapshot of the name being built."""
    has_sql: bool = False
    """Whether users' SQL is run over it, whose results may change with DuckDB's version."""

    @cached_property
    def assets(self) -> list[str]:
        return list(dict.fromkeys([self.documents, *filter(None, [self.decider]), *self.providers.values()]))

    @cached_property
    def read(self) -> list[str]:
        """The assets whose columns are read."""
        return list(dict.fromkeys([self.documents, *self.providers.values()]))

    def digest(self, lookup: Callable[[str], Manifest]) -> str:
        """Of what is read, given each asset's manifest."""
        kept = self.decider and lookup(self.decider).kept
        return digest(self.columns, list(self.providers), kept, [lookup(key).digest for key in self.read])

    def stand_in(self, column: str) -> str:
        """What tells whether a column has changed: for a text its hash, and for anything else itself."""
        return stand_in(column, self.texts)

    def batches(self, lookup: Lookup, snapshot: str, parts: Iterable[str] | None = None) -> list["Batch"]:
        """Of all the snapshot's parts, or of those named."""
        artifacts = {key: lookup(key, snapshot) for key in self.assets}
        documents = artifacts[self.documents]
        types, lists = self.field_types(documents), {key: artifact.parts for key, artifact in artifacts.items()}
        found = Results.by_part(lists, documents.parts if parts is None else parts)
        return [self.batch(documents.store, snapshot, name, results, types) for name, results in found]

    def batch(self, store: Store, snapshot: str, part: str, results: Results, types: Mapping[str, Any]) -> "Batch":
        counted, count = (self.decider, "kept") if self.decider else (self.documents, "in")
        return Batch(store, self, snapshot, part, results, types, results.row(counted)[STATS][count])

    def field_types(self, documents: Artifact) -> Mapping[str, Any]:
        return field_types(documents.stats.get("fields", {})) if "fields" in self.providers else {}


@dataclass(slots=True)
class Batch:
    """A handle on the selected documents of one part, light enough to send to a worker."""

    store: Store
    selection: Selection
    snapshot: str
    part: str
    results: Results = field(repr=False)
    field_types: Mapping[str, Any] = field(repr=False)
    rows: int
    """The number of documents."""
    earlier: Sequence[Part] = field(default=(), repr=False)
    """Within `each_part`: what the same asset gave for this part before, from other inputs, the latest first."""

    @classmethod
    def of_documents(cls, store: Store, selection: Selection, part: Part) -> "Batch":
        """For a part of `documents` that belongs to no version, and a selection that needs no other asset."""
        return cls(store, selection, "", "", Results.of({selection.documents: part}), {}, part.stats["in"])

    @property
    def source(self) -> str:
        return self.selection.source

    @property
    def name(self) -> str:
        """The part's name in an asset of the whole corpus."""
        return f"{self.source}/{self.snapshot}/{self.part}"

    @property
    def digest(self) -> str:
        chosen, row = self.selection, self.results.row
        kept = chosen.decider and row(chosen.decider)[KEPT]
        return digest(
            chosen.columns, chosen.providers, kept, [row(key)[DIGEST] for key in chosen.read], self.field_types
        )

    @property
    def task(self) -> str:
        """The name of an asset's task for it."""
        return digest(self.part, self.digest)

    def read(self, columns: Sequence[str] | None = None, keys: Iterable[int] | None = None) -> pl.DataFrame:
        """`key` and the selection's columns (or just some of them), in order of key; with `keys`, only those rows."""
        columns = [name for name in (self.selection.columns if columns is None else columns) if name != "key"]
        texts = self.selection.texts
        table = {"key": self._keys(keys)}

        wanted: dict[str, list[str]] = {}
        for name in stored_columns(columns, texts, self.selection.providers):
            wanted.setdefault(self.selection.providers[name], []).append(name)
        for asset, names in wanted.items():
            table |= self._stored(table["key"], self.results[asset], names)

        if DOMAIN in columns and DOMAIN not in self.selection.providers:
            table[DOMAIN] = domains(table["url"], table["fields"])
        derived = {name: found for name in columns if (found := _derived(name, texts))}
        if depth := max((len(versions) for kind, versions in derived.values() if kind == "text"), default=0):
            stored = self.store.read(self.results[self.selection.documents].tables["text"])
            text = _rows_for(table["key"], stored)["text"]
            for version in texts[:depth]:
                text = text if version == EXTRACTED else apply_edits(text, table[f"{version}_edits"])
                table[f"{version}_text"] = text
        for name, (kind, versions) in derived.items():
            each = [table[f"{version}_{kind}"] for version in (versions[-1:] if kind == "text" else versions)]
            table[name] = _latest(each)
        return pl.DataFrame({name: table[name] for name in ["key", *columns]})

    def _keys(self, among: Iterable[int] | None) -> pl.Series:
        selection = self.selection
        verdicts = self.store.read(self.results[selection.decider or selection.documents].tables["rows"], _VERDICT)
        keys, stages = verdicts.get_columns()
        if selection.decider and stages.null_count() < len(stages):
            keys = keys.filter(stages.is_null())
        if among is None:
            return keys
        named = pl.Series(among, dtype=pl.Int64)
        return keys if keys.equals(named) else keys.filter(keys.is_in(named.implode()))

    def evaluate(self, expressions: Mapping[str, str]) -> pl.DataFrame:
        """`key` and a column for each SQL expression, by key. Select with `sql=` for the columns that they name."""
        return evaluate(self.read(), self.field_types, expressions)

    def only(self, *columns: str) -> "Batch":
        return replace(self, selection=replace(self.selection, columns=columns))

    def _stored(self, keys: pl.Series, part: Part, names: list[str]) -> dict[str, pl.Series]:
        table = _rows_for(keys, self.store.read(part.tables["rows"], ["key", *names]))
        for name in names:
            # For a large column, `rows` has only the checksum of the segment that holds each value.
            if segments := [segment for label, segment in part.tables.items() if label.startswith(f"{name}:")]:
                held = (keys.filter(table[name] == segment.checksum).to_frame() for segment in segments)
                values = (self.store.read(s).join(own, "key", "semi") for s, own in zip(segments, held, strict=True))
                table |= _rows_for(keys, pl.concat(values))
        return table


_VERDICT = ["key", "stage"]


def _rows_for(keys: pl.Series, table: pl.DataFrame) -> dict[str, pl.Series]:
    """A table's other columns, with a row for each key, which is null where the table has none."""
    if not keys.equals(own := table.get_column("key")):
        # Nearly always the keys are some of the table's, and both are in order, which spares a join.
        places = np.searchsorted(own.to_numpy(), keys.to_numpy())
        if len(own) and np.array_equal(own.to_numpy()[np.minimum(places, len(own) - 1)], keys.to_numpy()):
            table = table[places]
        else:
            table = keys.to_frame().join(table, "key", how="left", maintain_order="left")
    return {column.name: column for column in table.get_columns() if column.name != "key"}


def _latest(versions: list[pl.Series]) -> pl.Series:
    """Each document's value in the last version that changed it."""
    latest = versions[0]
    for values in versions[1:]:
        latest = latest if values.null_count() == len(values) else values.zip_with(values.is_not_null(), latest)
    return latest


def _derived(column: str, texts: tuple[str, ...]) -> tuple[str, tuple[str, ...]] | None:
    """For `text`, `text_hash`, `cleaned_text_bytes` and the like: its kind, and the versions behind it."""
    for depth, prefix in [(len(texts), ""), *((n + 1, f"{version}_") for n, version in enumerate(texts))]:
        for kind, name in (("text", "text"), ("hash", "text_hash"), ("bytes", "text_bytes")):
            if column == prefix + name:
                return kind, texts[:depth]
    return None


def stand_in(column: str, texts: tuple[str, ...]) -> str:
    found = _derived(column, texts)
    return f"{column}_hash" if found and found[0] == "text" else column


def text_columns(texts: Iterable[str]) -> list[str]:
    """The names under which the versions of the text can be read, and which no signal can have."""
    prefixes = ["", *(f"{version}_" for version in texts)]
    return [prefix + name for prefix in prefixes for name in ("text", "text_hash", "text_bytes")]


def stored_columns(columns: Iterable[str], texts: tuple[str, ...], known: Container[str]) -> list[str]:
    """The stored columns from which these are read or derived."""
    stored: list[str] = []
    for column in columns:
        match _derived(column, texts):
            case "text", versions:
                stored += [f"{version}_edits" for version in versions[1:]]
            case kind, versions:
                stored += [f"{version}_{kind}" for version in versions]
            case None if column == DOMAIN and column not in known:
                stored += ["url", "fields"]
            case None:
                stored.append(column)
    return list(dict.fromkeys(stored))
