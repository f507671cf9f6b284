"""Corpus versions: what each finished run built, and all that is needed to read or rebuild it."""

import os
import re
from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from curation_assets.engine.artifact import Artifact, Check
from curation_assets.engine.asset import Node, library_version
from curation_assets.engine.checks import broken_invariants, checks_of
from curation_assets.engine.flow import Flow
from curation_assets.engine.graph import Graph
from curation_assets.engine.layout import Layout
from curation_assets.engine.planner import Planner
from curation_assets.engine.selection import Batch, Selection
from curation_assets.recipe.operating import Checks
from curation_assets.resources.errors import CurateError, DamagedError, RecipeError, nearest
from curation_assets.resources.hashing import digest
from curation_assets.resources.store import Store
from curation_assets.resources.vault import LostError

CURRENT, LATEST = "current", "latest"
_CORE_LIBRARIES = ("curation-assets", "duckdb", "numba", "numpy", "polars", "pyarrow")


@dataclass(frozen=True)
class Version:
    store: Store
    record: dict[str, Any] = field(repr=False)
    _artifacts: dict[Node, Artifact] = field(default_factory=dict, repr=False, compare=False)

    @property
    def id(self) -> str:
        return str(self.record["id"])

    @property
    def failure(self) -> str | None:
        """Why the run that built it failed. Such a version can be queried, and never exported."""
        failure: str | None = self.record["failure"]
        return failure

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
            source: {a.manifest.snapshot: a.arguments for a in self.artifacts(layout.documents)}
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


def version_checks(version: Version) -> dict[Node, dict[str, Check]]:
    bounds = Checks(**version.record["recipe"]["checks"])
    layouts = {key: layout for layout in version.layouts.values() for key in layout.deciders}
    return {
        node: checks_of(node, layouts.get(node.asset), bounds, lambda other: version.artifact(*other))
        for node in version.addresses
    }


@dataclass(frozen=True)
class RecipeState:
    """What the store knows of one recipe file."""

    recipe: str
    current: str | None = None
    """Its last complete version that passed every invariant."""
    settings: str | None = None
    """The digest of the recipe as it was then, or None where that is not known."""
    latest: str | None = None
    """Its last version of any kind: after a failed run, what that run had built."""


@dataclass(frozen=True)
class Versions:
    store: Store
    recipe: str = ""
    """The recipe that `current` and `latest` are of: see `RecipeFile.name`."""
    settings: str | None = None
    """Its `settings_digest`."""

    def record(self, planner: Planner, failure: str | None = None) -> Version | None:
        """Record the corpus if every asset is up to date. It becomes `current` unless `--set` made it.

        After a `failure`, record what was built, if every source has all its verdicts. That never becomes `current`.
        """
        graph = planner.graph
        if graph.is_narrowed:
            return self.record(Planner(Graph(graph.recipe_file, graph.store, graph.listings)), failure)
        artifacts = {node: found for node in planner.targets() if (found := planner.artifact(node))}
        complete = len(artifacts) == len(planner.targets())
        if complete and not failure:
            failure = next((str(error) for node in artifacts for error in broken_invariants(planner, node)), None)
        layouts = {name: flow.layout if complete else _built(flow, artifacts) for name, flow in graph.flows.items()}
        if not (complete or (failure and all(layouts.values()))):
            return None
        assets = [(*node, artifact.manifest.address) for node, artifact in artifacts.items()]
        name = digest(sorted(assets, key=str))[:12]
        checks = graph.recipe.model_dump(mode="json", include={"checks"})
        try:
            record = self.store.vault.get(f"versions/{name}")
        except LostError:
            record = None
        # The very assets that a failed run had built may be all that a later one asks for.
        if record is None or (record["failure"] and not failure):
            libraries = {name: library_version(name) for name in _CORE_LIBRARIES}
            record = {
                "id": name,
                "created": datetime.now(UTC).isoformat(timespec="milliseconds"),
                "recipe_file": self.recipe,
                "overrides": graph.recipe_file.trial_overrides,
                "failure": failure,
                "recipe": graph.recipe.model_dump(mode="json", by_alias=True, exclude={"store", "workers"}),
                "inputs": graph.inputs,
                "libraries": libraries | {k: v for a in graph.assets.values() for k, v in a.library_versions.items()},
                "sources": layouts,
                "assets": assets,
            }
            self.store.vault.put(f"versions/{name}", record)
        elif not graph.recipe_file.is_trial and (record["recipe"] | checks != record["recipe"] or record["overrides"]):
            # The same corpus, but its report must judge it by today's bounds, and it is a trial no more.
            changed = {"recipe": record["recipe"] | checks, "recipe_file": self.recipe, "overrides": []}
            self.store.vault.put(f"versions/{name}", record | changed)
        if not graph.recipe_file.is_trial:
            state = replace(before := self.state(), latest=name)
            state = state if failure else replace(state, current=name, settings=graph.recipe_file.settings_digest)
            if state != before:
                self.put_state(state)
        return self._load(name)

    def state(self) -> RecipeState:
        record = self.store.vault.get(f"recipes/{digest(self.recipe)}")
        if record:
            return RecipeState(**record)
        # A clone in a folder of another name is the same recipe, if it has the same file name and settings.
        for other in self.states() if self.store.is_remote and self.settings else ():
            if (Path(other.recipe).name, other.settings) == (Path(self.recipe).name, self.settings):
                return replace(other, recipe=self.recipe)
        return RecipeState(self.recipe)

    def put_state(self, state: RecipeState) -> None:
        self.store.vault.put(f"recipes/{digest(state.recipe)}", state)

    def states(self) -> list[RecipeState]:
        """Of every recipe that uses the store."""
        return [RecipeState(**self.store.vault.get(name)) for name in self.store.vault.names("recipes")]

    def ids(self) -> list[str]:
        return [name.removeprefix("versions/") for name in self.store.vault.names("versions")]

    def all(self) -> list[Version]:
        """Oldest first. One that is lost is left out here, and reported by `verify`."""
        found = []
        for name in self.ids():
            with suppress(LostError):
                found.append(self._load(name))
        return sorted(found, key=lambda version: version.record["created"])

    def tags(self) -> dict[str, str]:
        """Every name that keeps a version from `gc`. Another recipe's current version is `current:RECIPE`."""
        tags = {name.removeprefix("tags/"): self.store.vault.get(name) for name in self.store.vault.names("tags")}
        for state in self.states():
            if state.current:
                tags[CURRENT if state.recipe == self.recipe else f"{CURRENT}:{state.recipe}"] = state.current
        return dict(sorted(tags.items()))

    def current(self) -> Version | None:
        name = self.state().current
        record = name and self.store.vault.get(f"versions/{name}")
        return Version(self.store, record) if record else None

    def get(self, name: str = CURRENT) -> Version:
        """By tag, id, or the start of an id."""
        if name == CURRENT or (name == LATEST and not self.store.vault.get(f"tags/{LATEST}")):
            if found := getattr(self.state(), name):
                return self._load(found)
            others = [state.recipe for state in self.states() if state.recipe != self.recipe]
            whose = f" of {self.recipe} (the store has those of {', '.join(others)})" if others else ""
            raise CurateError(f"there is no corpus{whose} yet: `curate run` builds one")
        if name in (ids := self.ids()):
            return self._load(name)
        tags = self.tags()
        matches = [tags[name]] if name in tags else [known for known in ids if name and known.startswith(name)]
        if len(matches) != 1:
            problem = f"several versions start with '{name}'" if matches else f"no version is called '{name}'"
            raise RecipeError(f"{problem}; {nearest(name, matches or [*tags, *ids])}")
        return self._load(matches[0])

    def _load(self, name: str) -> Version:
        if (record := self.store.vault.get(f"versions/{name}")) is None:
            raise DamagedError(self.store.record_path(f"versions/{name}"))
        return Version(self.store, record)

    def tag(self, name: str, version: Version, *, move: bool = False) -> None:
        if name.lower() == CURRENT or not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,63}", name, re.ASCII):
            raise RecipeError(f"'{name}' cannot be a tag: use letters, digits, '.', '_' and '-', and not '{CURRENT}'")
        if not move and (held := self.store.vault.get(f"tags/{name}") or version.id) != version.id:
            raise RecipeError(f"the tag '{name}' already names version {held}; --force moves it")
        for node in version.addresses:
            artifact = version.artifact(*node)
            for table in filter(None, (artifact.manifest.parts, artifact.manifest.arguments)):
                self.store.read_bytes(table)  # It raises, or a damaged list would replace another tag's sound copy.
            artifact.keep_twice()
        if not self.store.is_remote:
            os.sync()  # A release's tables and shards, too, must outlast a power cut.
        self.store.vault.put(f"tags/{name}", version.id)

    def untag(self, name: str) -> None:
        """Also for `current:RECIPE`, once that recipe is gone."""
        tags = [tag.removeprefix("tags/") for tag in self.store.vault.names("tags")]
        others = {f"{CURRENT}:{state.recipe}": state.recipe for state in self.states() if state.recipe != self.recipe}
        if name not in (*tags, *others):
            raise RecipeError(f"no tag is called '{name}'; {nearest(name, [*tags, *others])}")
        self.store.vault.delete(f"recipes/{digest(others[name])}" if name in others else f"tags/{name}")


def _built(flow: Flow, built: Container[Node]) -> Layout | None:
    """A source's layout without the assets that a failed run did not reach, or None if it lacks a verdict."""
    layout = flow.layout
    has = {key: all(node in built for node in flow.graph.nodes(key)) for key in {*layout.columns.values()}}
    if not all(node in built for key in layout.deciders for node in flow.graph.nodes(key)):
        return None
    columns = {name: key for name, key in layout.columns.items() if has[key]}
    texts = [text for text in layout.texts if f"{text}_hash" in columns]
    return replace(layout, columns=columns, signals=[name for name in layout.signals if name in columns], texts=texts)
