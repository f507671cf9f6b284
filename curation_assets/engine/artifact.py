"""What building an asset returns, and how that is kept in the store."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import orjson
import polars as pl

from curation_assets.engine.parts import Part as Part
from curation_assets.engine.parts import Parts
from curation_assets.engine.parts import Stats as Stats
from curation_assets.engine.parts import total as total
from curation_assets.resources import locations, locking
from curation_assets.resources.locations import Location
from curation_assets.resources.store import Folder, Store, Table
from curation_assets.resources.vault import COPIES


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
    """All that planning reads. The lists of parts and of input files, which may be long, are tables of their own."""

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
    parts: Table | None = None
    arguments: Table | None = None

    @classmethod
    def load(cls, record: Mapping[str, Any]) -> "Manifest":
        typed = {
            "tables": {name: Table(**table) for name, table in record["tables"].items()},
            "folder": record["folder"] and Folder(**record["folder"]),
            "checks": {name: Check(**check) for name, check in record["checks"].items()},
            **{name: record[name] and Table(**record[name]) for name in ("parts", "arguments")},
        }
        return cls(**{**record, **typed})


@dataclass(frozen=True)
class Artifact:
    """A built asset. Equal by digest, so `functools.cache` can key a loaded model on it."""

    store: Store = field(compare=False)
    manifest: Manifest = field(compare=False)
    digest: str

    @classmethod
    def find(cls, store: Store, address: str) -> "Artifact | None":
        record = store.record(f"manifests/{address}")
        return record and cls(store, Manifest.load(record), record["digest"])

    @classmethod
    def save(
        cls, store: Store, manifest: Manifest, parts: Mapping[str, Part] | None = None, arguments: Any = None
    ) -> "Artifact":
        """Write the manifest, last, since it declares the rest complete. Lists that are not given stay as they are."""
        if parts:
            manifest = replace(manifest, parts=store.put(Parts.of(parts).table))
        if arguments is not None:
            manifest = replace(manifest, arguments=store.put(pl.DataFrame({"json": [orjson.dumps(arguments)]})))
        locking.confirm(store.home)
        name = f"manifests/{manifest.address}"
        if locations.exists(store.record_path(f"{COPIES}/{name}")):
            store.put_record(f"{COPIES}/{name}", manifest)
        store.put_record(name, manifest)
        # As JSON gives it back, so that a result is the same whether it was just built or found.
        record = orjson.loads(orjson.dumps(manifest, option=orjson.OPT_SERIALIZE_NUMPY))
        return cls(store, Manifest.load(record), manifest.digest)

    @staticmethod
    def mark_damaged(store: Store, address: str) -> None:
        """The planner then builds it again, while versions can still read what is left of it."""
        store.put_record(f"damaged/{address}", True)

    @staticmethod
    def damaged(store: Store) -> set[str]:
        """The addresses that are so marked."""
        return {name.removeprefix("damaged/") for name in store.record_names("damaged")}

    def keep_twice(self) -> None:
        """Copy the records without which `gc` could not tell which files are this artifact's."""
        store, manifest = self.store, self.manifest
        lists = [store.name(table) for table in (manifest.parts, manifest.arguments) if table]
        for name in [*lists, f"manifests/{manifest.address}.json"]:
            locations.write(store.home / COPIES / name, locations.read(store.home / name), sync=True)

    @cached_property
    def parts(self) -> Parts:
        return Parts(self.store.read(self.manifest.parts)) if self.manifest.parts else Parts.from_rows([])

    @property
    def arguments(self) -> Any:
        """In full, for an asset that reads files; otherwise None."""
        return self.manifest.arguments and orjson.loads(self.store.read(self.manifest.arguments).item())

    @property
    def stats(self) -> Stats:
        return self.manifest.stats

    @property
    def location(self) -> Location:
        """Where its folder lies in the store. Read large folders, such as shards, from here."""
        assert self.manifest.folder is not None, f"{self.manifest.asset} has no folder"
        return self.store.path(self.manifest.folder)

    @property
    def folder(self) -> Path:
        """Its folder on this machine's disk. From a bucket, all of it is downloaded."""
        return self.store.download(self.location)

    def table(self, name: str) -> pl.DataFrame:
        return self.store.read(self.manifest.tables[name])

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "parts"}
