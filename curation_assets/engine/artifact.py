"""What building an asset returns, and how that is kept in the store."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from curation_assets.resources.errors import DamagedError
from curation_assets.resources.store import Folder, Store, Table

Stats = dict[str, Any]


@dataclass(frozen=True)
class Part:
    """An asset's result for one part. Its table `rows` has the column `key`, ascending."""

    tables: dict[str, Table]
    digest: str
    kept: str = ""
    """Deciders only: the digest of the surviving keys, which is all that later work depends on."""
    stats: Stats = field(default_factory=dict)
    """Nested numbers, which add up to the asset's stats."""
    seconds: float = field(default=0, compare=False)
    """How long its task took."""

    @classmethod
    def of(cls, store: Store, rows: pl.DataFrame, stats: Stats | None = None) -> "Part":
        table = store.put(rows.sort("key"))
        return cls({"rows": table}, table.digest, stats=stats or {})

    @classmethod
    def load(cls, record: Mapping[str, Any]) -> "Part":
        return cls(**{**record, "tables": load_tables(record["tables"])})


@dataclass(frozen=True)
class Check:
    passed: bool
    message: str


@dataclass(frozen=True)
class Output:
    """The result of one build. All of it must follow from the build's arguments: no clock times, no paths."""

    parts: Mapping[str, Part] = field(default_factory=dict)
    tables: Mapping[str, Table] = field(default_factory=dict)
    folder: Folder | None = None
    stats: Stats = field(default_factory=dict)
    checks: Mapping[str, Check] = field(default_factory=dict)


@dataclass(frozen=True)
class Manifest:
    """All that planning reads. The list of parts, which may be long, is a record of its own."""

    asset: str
    snapshot: str | None
    address: str
    digest: str
    kept: str
    settings: dict[str, Any]
    libraries: dict[str, str]
    inputs: dict[str, str]
    tables: dict[str, Table]
    folder: Folder | None
    stats: Stats
    checks: dict[str, Check]
    seconds: float
    core_seconds: float


@dataclass(frozen=True)
class Artifact:
    """A built asset. Equal by digest, so `functools.cache` can key a loaded model on it."""

    store: Store = field(compare=False)
    manifest: Manifest = field(compare=False)
    digest: str

    @classmethod
    def find(cls, store: Store, address: str) -> "Artifact | None":
        record = store.record(f"manifests/{address}")
        if record is None:
            return None
        record["tables"] = load_tables(record["tables"])
        record["folder"] = record["folder"] and Folder(**record["folder"])
        record["checks"] = {name: Check(**check) for name, check in record["checks"].items()}
        return cls(store, Manifest(**record), record["digest"])

    @classmethod
    def save(cls, store: Store, manifest: Manifest, parts: Mapping[str, Part], arguments: Any) -> "Artifact":
        store.put_record(f"contents/{manifest.address}", {"parts": parts, "arguments": arguments})
        store.put_record(f"manifests/{manifest.address}", manifest)  # Last: it declares the rest complete.
        store.record_path(f"damaged/{manifest.address}").unlink(missing_ok=True)
        artifact = cls.find(store, manifest.address)
        assert artifact is not None
        return artifact

    @staticmethod
    def mark_damaged(store: Store, address: str) -> None:
        """The planner then builds it again, while versions can still read what is left of it."""
        store.put_record(f"damaged/{address}", True)

    @staticmethod
    def is_damaged(store: Store, address: str) -> bool:
        return store.record_path(f"damaged/{address}").exists()

    @cached_property
    def contents(self) -> dict[str, Any]:
        name = f"contents/{self.manifest.address}"
        contents: dict[str, Any] | None = self.store.record(name)
        if contents is None:
            raise DamagedError(self.store.record_path(name))
        return contents

    @cached_property
    def parts(self) -> dict[str, Part]:
        return {name: Part.load(part) for name, part in self.contents["parts"].items()}

    @property
    def stats(self) -> Stats:
        return self.manifest.stats

    @property
    def folder(self) -> Path:
        assert self.manifest.folder is not None, f"{self.manifest.asset} has no folder"
        return self.store.path(self.manifest.folder)

    def table(self, name: str) -> pl.DataFrame:
        return self.store.read(self.manifest.tables[name])


def load_tables(record: Mapping[str, Any]) -> dict[str, Table]:
    return {name: Table(**table) for name, table in record.items()}


def total(counts: Iterable[Stats]) -> Stats:
    """Add up nested counts."""

    def add(into: Stats, more: Stats) -> Stats:
        for name, value in more.items():
            into[name] = add(into.get(name, {}), value) if isinstance(value, dict) else into.get(name, 0) + value
        return into

    result: Stats = {}
    for more in counts:
        add(result, more)
    return result
