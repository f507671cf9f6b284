"""Users' local files, identified by content, and checked against that identity when they are used."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar, cast

from curation_assets.resources import locations
from curation_assets.resources.errors import CurateError
from curation_assets.resources.hashing import digest, file_digest
from curation_assets.resources.locations import Location
from curation_assets.resources.store import Store

T = TypeVar("T")

# A file written this recently could change again within one tick of the file system's clock.
_SETTLED_NS = 50_000_000
_MAX_COPIED_BYTES = 256 * 2**20

_IN_USE: ContextVar[set["InputFile"] | None] = ContextVar("in_use", default=None)


class InputChangedError(CurateError):
    def __init__(self, location: object) -> None:
        super().__init__(location)

    def __str__(self) -> str:
        return f"{self.args[0]} changed after it was listed. Run again once it is no longer being written."


@dataclass(frozen=True)
class InputFile:
    """A file or folder as an asset's argument. Where it lies enters no address."""

    origin: Path = field(compare=False)
    digest: str
    stamp: str = field(compare=False)
    """Of its sizes and times when it was hashed. Empty if it was too new for those to prove anything."""
    store: Store = field(compare=False, repr=False)

    @property
    def path(self) -> Path:
        """Where this machine has that very content. A task that asks for it fails if it changes meanwhile."""
        if self.is_unchanged():
            if (used := _IN_USE.get()) is not None:
                used.add(self)
            return self.origin
        if self.store.record(self._shipped_record):
            return self.store.download(self._shipped / self.origin.name)
        raise InputChangedError(self.origin)

    def is_unchanged(self) -> bool:
        try:
            return _stamp(self.origin) == self.stamp or _content(self.origin, file_digest) == self.digest
        except FileNotFoundError:
            return False

    def ship(self) -> None:
        """Put a copy in the store, for workers that cannot see this machine's files."""
        files = _files(self.origin)
        # Workers that share the store's disk are taken to share that of large models too.
        is_shared = not self.store.is_remote and sum(file.stat().st_size for file in files) > _MAX_COPIED_BYTES
        if is_shared or self.store.record(self._shipped_record):
            return
        for file in files:
            target = self._shipped / file.relative_to(self.origin.parent).as_posix()
            if self.store.is_remote:
                locations.copy(file, target)
            else:
                locations.write(target, file.read_bytes())  # A link would change with the file.
        if not self.is_unchanged():
            raise InputChangedError(self.origin)
        self.store.put_record(self._shipped_record, True)

    @property
    def _shipped_record(self) -> str:
        return f"scratch/inputs/{digest(self.digest, self.origin.name)}"

    @property
    def _shipped(self) -> Location:
        return self.store.home / "scratch" / "inputs" / self.digest


@contextmanager
def unchanged_inputs() -> Iterator[None]:
    """Raise at the end of the block if a file that it used has changed, so that its result is never recorded."""
    used: set[InputFile] = set()
    token = _IN_USE.set(used)
    try:
        yield
        for file in used:
            if not file.is_unchanged():
                raise InputChangedError(file.origin)
    finally:
        _IN_USE.reset(token)


class Fingerprints:
    """Remembers what a pass over a file found, for as long as its size and times stay the same."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._changed = False
        self.identified: dict[Path, InputFile] = {}

    @cached_property
    def _known(self) -> dict[str, Any]:
        return self._store.local.record("cache/fingerprints") or {}

    def scan(self, path: Path, function: Callable[[Path], T]) -> T:
        """`function(path)`, which must return plain JSON values."""
        stat = path.stat()
        name, stamp = f"{function.__name__}:{str(path)!a}", [stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]
        if (known := self._known.get(name)) and known[0] == stamp:
            return cast(T, known[1])
        settled = time.time_ns() - stat.st_ctime_ns > _SETTLED_NS
        found = function(path)
        if settled:
            self._known[name] = [stamp, found]
            self._changed = True
        return found

    def digest(self, path: Path) -> str:
        return _content(path, lambda file: self.scan(file, file_digest))

    def identify(self, path: Path) -> InputFile:
        """A side file or model, which every worker may need."""
        stamp = _stamp(path) if all(map(_is_settled, _files(path))) else ""
        self.identified[path] = InputFile(path, self.digest(path), stamp, self._store)
        return self.identified[path]

    def save(self) -> None:
        """Also lets go of what it knows, which is much for many files."""
        if self._changed:
            self._store.local.put_record("cache/fingerprints", self._known)
            self._changed = False
        vars(self).pop("_known", None)


def visible_files(folder: Path, pattern: str = "**/*") -> list[str]:
    """Sorted names below a folder, without hidden files."""
    names = (path.relative_to(folder) for path in folder.glob(pattern) if path.is_file())
    return sorted(name.as_posix() for name in names if not any(part.startswith(".") for part in name.parts))


def _files(path: Path) -> list[Path]:
    return [path / name for name in visible_files(path)] if path.is_dir() else [path]


def _is_settled(path: Path) -> bool:
    return time.time_ns() - path.stat().st_ctime_ns > _SETTLED_NS


def _stamp(path: Path) -> str:
    return digest([(stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for stat in map(Path.stat, _files(path))])


def _content(path: Path, of_file: Callable[[Path], str]) -> str:
    return digest({name: of_file(path / name) for name in visible_files(path)}) if path.is_dir() else of_file(path)
