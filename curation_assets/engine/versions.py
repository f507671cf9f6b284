"""Corpus versions: what each finished run built, and all that is needed to read or rebuild it."""

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from curation_assets.engine.artifact import Artifact
from curation_assets.engine.asset import Node, library_version
from curation_assets.engine.layout import Layout
from curation_assets.engine.planner import Planner
from curation_assets.engine.selection import Batch, Selection
from curation_assets.resources.errors import CurateError, DamagedError, RecipeError, nearest
from curation_assets.resources.hashing import digest
from curation_assets.resources.store import Store

CURRENT = "current"
_CORE_LIBRARIES = ("curation-assets", "duckdb", "numba", "numpy", "polars", "pyarrow")


@dataclass(frozen=True)
class Version:
    store: Store
    record: dict[str, Any] = field(repr=False)
    _artifacts: dict[Node, Artifact] = field(default_factory=dict, repr=False, compare=False)

    @property
    def id(self) -> str:
        return str(self.record["id"])

    @cached_property
    def addresses(self) -> dict[Node, str]:
        return {Node(asset, snapshot): address for asset, snapshot, address in self.record["assets"]}

    @cached_property
    def layouts(self) -> dict[str, Layout]:
        return {name: Layout.load(layout) for name, layout in self.record["sources"].items()}

    def artifact(self, key: str, snapshot: str | None = None) -> Artifact:
        node = Node(key) if Node(key) in self.addresses else Node(key, snapshot)
        if node not in self._artifacts:
            found = Artifact.find(self.store, self.addresses[node])
            if found is None:
                raise DamagedError(self.store.record_path(f"manifests/{self.addresses[node]}"))
            self._artifacts[node] = found
        return self._artifacts[node]

    def artifacts(self, key: str) -> list[Artifact]:
        """Of every snapshot; none if the version has no such asset."""
        return [self.artifact(*node) for node in self.addresses if node.asset == key]

    def manifest(self) -> dict[str, Any]:
        """All that rebuilding it takes, with each source's input files."""
        files = {
            source: {a.manifest.snapshot: a.contents["arguments"] for a in self.artifacts(layout.documents)}
            for source, layout in self.layouts.items()
        }
        digests = {str(node): self.artifact(*node).digest for node in self.addresses}
        return {name: value for name, value in self.record.items() if name != "sources"} | {
            "files": files,
            "assets": digests,
        }

    def batches(self, selection: Selection) -> list[Batch]:
        snapshots = selection.snapshots or self.layouts[selection.source].snapshots
        return [batch for snapshot in snapshots for batch in selection.batches(self.artifact, snapshot)]


@dataclass(frozen=True)
class Versions:
    store: Store

    def record(self, planner: Planner) -> Version | None:
        """Record the corpus if every asset is up to date. It becomes `current` unless `--set` made it."""
        graph = planner.graph
        artifacts = {node: planner.artifact(node) for node in planner.targets()}
        if not all(artifacts.values()):
            return None
        assets = [(*node, artifact.manifest.address) for node, artifact in artifacts.items() if artifact]
        name = digest(sorted(assets, key=str))[:12]
        if self.store.record(f"versions/{name}") is None:
            libraries = {name: library_version(name) for name in _CORE_LIBRARIES}
            record = {
                "id": name,
                "created": datetime.now(UTC).isoformat(timespec="milliseconds"),
                "overrides": graph.recipe_file.overrides,
                "recipe": graph.recipe.model_dump(mode="json", by_alias=True, exclude={"store", "workers"}),
                "inputs": graph.inputs,
                "libraries": libraries | {k: v for a in graph.assets.values() for k, v in a.library_versions.items()},
                "sources": {name: flow.layout for name, flow in graph.flows.items()},
                "assets": assets,
            }
            self.store.put_record(f"versions/{name}", record)
        if not graph.recipe_file.overrides and self.store.record(f"tags/{CURRENT}") != name:
            self.store.put_record(f"tags/{CURRENT}", name)
        return self.get(name)

    def ids(self) -> list[str]:
        return [name.removeprefix("versions/") for name in self.store.record_names("versions")]

    def all(self) -> list[Version]:
        """Oldest first."""
        records = filter(None, (self.store.record(f"versions/{name}") for name in self.ids()))
        return [Version(self.store, record) for record in sorted(records, key=lambda record: record["created"])]

    def tags(self) -> dict[str, str]:
        return {name.removeprefix("tags/"): self.store.record(name) for name in self.store.record_names("tags")}

    def current(self) -> Version | None:
        record = self.store.record(f"versions/{self.store.record(f'tags/{CURRENT}')}")
        return record and Version(self.store, record)

    def get(self, name: str = CURRENT) -> Version:
        """By tag, id, or the start of an id."""
        tags, ids = self.tags(), self.ids()
        matches = [tags[name]] if name in tags else [known for known in ids if name and known.startswith(name)]
        if name == CURRENT and not matches:
            raise CurateError("there is no corpus yet: `curate run` builds one")
        if len(matches) != 1:
            problem = f"several versions start with '{name}'" if matches else f"no version is called '{name}'"
            raise RecipeError(f"{problem}; {nearest(name, matches or [*tags, *ids])}")
        if (record := self.store.record(f"versions/{matches[0]}")) is None:
            raise DamagedError(self.store.record_path(f"versions/{matches[0]}"))
        return Version(self.store, record)

    def tag(self, name: str, version: Version, *, move: bool = False) -> None:
        if name.lower() == CURRENT or not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,63}", name, re.ASCII):
            raise RecipeError(f"'{name}' cannot be a tag: use letters, digits, '.', '_' and '-', and not '{CURRENT}'")
        if not move and (held := self.tags().get(name, version.id)) != version.id:
            raise RecipeError(f"the tag '{name}' already names version {held}; --force moves it")
        self.store.put_record(f"tags/{name}", version.id)

    def untag(self, name: str) -> None:
        tags = [tag for tag in self.tags() if tag != CURRENT]
        if name not in tags:
            raise RecipeError(f"no tag is called '{name}'; {nearest(name, tags)}")
        self.store.record_path(f"tags/{name}").unlink()
