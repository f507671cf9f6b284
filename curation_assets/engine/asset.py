"""The declaration of an asset: a plain function and the arguments that decide its result."""

import dataclasses
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from functools import cache, cached_property, partial
from importlib import metadata
from typing import Any, NamedTuple

from pydantic import BaseModel

from curation_assets.engine.artifact import Output
from curation_assets.engine.selection import DOMAIN, Selection
from curation_assets.recipe.plugins import versions_behind
from curation_assets.resources.errors import RecipeError
from curation_assets.resources.hashing import digest
from curation_assets.text.unicode import text_versions

_LISTED = 24


class Node(NamedTuple):
    """An asset, and for a partitioned one a snapshot: the unit that is planned and built."""

    asset: str
    snapshot: str | None = None

    def __str__(self) -> str:
        return self.asset if self.snapshot is None else f"{self.asset}[{self.snapshot}]"


@dataclass(frozen=True)
class PerSnapshot:
    """An argument that differs by snapshot. The function gets its snapshot's value."""

    values: Mapping[str, Any]


@dataclass(frozen=True)
class Unhashed:
    """An argument that cannot change the result, or that is secret. It enters no address and no manifest."""

    value: Any = field(compare=False, repr=False)


@dataclass(frozen=True, eq=False)
class Asset:
    """`build(job, **arguments)` makes it. A `Selection` arrives as a list of `Batch`, an `Asset` as its `Artifact`."""

    key: str
    build: Callable[..., Output]
    arguments: Mapping[str, Any]
    version: int
    description: str = ""
    libraries: Sequence[str] = ()
    """Distributions whose version affects the result."""
    partitioned_by: str | None = None
    """The source by whose snapshots it is partitioned."""
    checks: Mapping[str, str] = field(default_factory=dict)
    """The checks that its output reports, described."""
    invariants: Mapping[str, str] = field(default_factory=dict)
    """More checks, whose failure means a wrong corpus: it fails the run, and nothing downstream is built."""
    alone: bool = False
    """Nothing is built beside it, such as for an asset that bounds its own requests to a server."""
    shown: Mapping[str, Any] | None = None
    """Its settings as users know them, where the arguments read badly."""
    measures: Callable[..., Any] | None = None
    """For a measurer, its function."""
    plugins: Mapping[str, str] = field(init=False)
    """The digest of each plug-in whose code it may run."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "description", self.description or inspect.getdoc(self.measures or self.build) or "")
        if isinstance(self.build, partial) or isinstance(self.measures, partial):
            raise RecipeError(f"{self.key}: what a partial binds is in no address: pass it in the arguments")
        modules = [getattr(function, "__module__", "") for function in (self.build, self.measures)]
        object.__setattr__(self, "plugins", versions_behind(modules))

    def resolved(self, replace: Callable[[Any], Any], without: str = "") -> dict[str, Any]:
        """The arguments, with each reference replaced, also inside plain lists, tuples and dictionaries."""
        return {name: _replaced(value, replace) for name, value in self.arguments.items() if name != without}

    @cached_property
    def references(self) -> list["Asset | Selection"]:
        found: list[Any] = []
        self.resolved(found.append)
        return [value for value in found if isinstance(value, Asset | Selection)]

    @cached_property
    def parents(self) -> list[str]:
        keys = ([value.key] if isinstance(value, Asset) else value.assets for value in self.references)
        return list(dict.fromkeys(key for group in keys for key in group))

    @cached_property
    def library_versions(self) -> dict[str, str]:
        selections = [value for value in self.references if isinstance(value, Selection)]
        names = [*self.libraries, *["duckdb"] * any(each.has_sql for each in selections)]
        names += ["tldextract"] * any(DOMAIN in each.columns for each in selections)  # It holds the suffix list.
        return {name: library_version(name) for name in names} | text_versions() | dict(self.plugins)

    @cached_property
    def varies_by_snapshot(self) -> bool:
        found: list[Any] = []
        self.resolved(found.append)
        return any(isinstance(value, PerSnapshot) for value in found)

    @cached_property
    def identity(self) -> str:
        """The hash of its code and its own settings: of all but its inputs."""
        return digest(self.key, self.version, self.library_versions, plain(self.arguments))

    def settings(self, snapshot: str | None) -> dict[str, Any]:
        """One flat, short mapping, for plans and the UI."""
        flat: dict[str, Any] = {}

        def add(name: str, value: Any) -> None:
            if isinstance(value, dict | list) and len(value) > _LISTED and name:
                flat[name] = f"{len(value):,} entries ({digest(value)[:8]})"
            elif isinstance(value, dict):
                for key, item in value.items():
                    add(f"{name}.{key}" if name else key, item)
            else:
                flat[name] = value

        add("", plain(self.arguments if self.shown is None else self.shown, snapshot))
        return flat


def _replaced(value: Any, replace: Callable[[Any], Any]) -> Any:
    if isinstance(value, Asset | Selection | PerSnapshot | Unhashed):
        return replace(value)
    if type(value) is dict:
        return {name: _replaced(item, replace) for name, item in value.items()}
    return type(value)(_replaced(item, replace) for item in value) if type(value) in (list, tuple) else value


def plain(value: Any, snapshot: str | None = None) -> Any:
    """What an argument says, as JSON values. A dataclass's fields with `compare=False` say nothing."""
    match value:
        case Enum():
            return plain(value.value)
        case float() if value.is_integer() and abs(value) < 2**53:
            return int(value)  # So that 120 and 120.0 are one setting.
        case str() | int() | float() | None:
            return value
        case Asset():
            return value.key
        case Selection() | Unhashed():
            return {}
        case PerSnapshot():
            return {} if snapshot is None else plain(value.values[snapshot])
        case Mapping():
            return {str(name): plain(item, snapshot) for name, item in value.items()}
        case list() | tuple():
            return [plain(item, snapshot) for item in value]
        case set() | frozenset():
            return sorted(plain(item) for item in value)
        case BaseModel():
            return plain(dict(value), snapshot)
        case _ if dataclasses.is_dataclass(value):
            return {f.name: plain(getattr(value, f.name), snapshot) for f in dataclasses.fields(value) if f.compare}
    raise TypeError(f"{value!r} cannot be hashed into an address; pass a file as an InputFile")


@cache
def library_version(name: str) -> str:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        raise RecipeError(f"this recipe needs the package '{name}', which is not installed") from None
