"""Users' local files, identified by content."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar, cast

from curation_assets.resources.hashing import digest, file_digest
from curation_assets.resources.store import Store

T = TypeVar("T")

# A file written this recently could change again within one tick of the file system's clock.
_SETTLED_NS = 50_000_000


@dataclass(frozen=True)
class InputFile:
    """A file or folder as an asset's argument. Where it lies enters no address."""

    path: Path = field(compare=False)
    digest: str


class Fingerprints:
    """Remembers what a pass over a file found, for as long as its size and times stay the same."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._known: dict[str, Any] = store.record("cache/fingerprints") or {}
        self._changed = False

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

    def identify(self, path: Path) -> InputFile:
        if not path.is_dir():
            return InputFile(path, self.scan(path, file_digest))
        return InputFile(path, digest({name: self.identify(path / name).digest for name in visible_files(path)}))

    def save(self) -> None:
        if self._changed:
            self._store.put_record("cache/fingerprints", self._known)
            self._changed = False


def visible_files(folder: Path, pattern: str = "**/*") -> list[str]:
    """Sorted names below a folder, without hidden files."""
    names = (path.relative_to(folder) for path in folder.glob(pattern) if path.is_file())
    return sorted(name.as_posix() for name in names if not any(part.startswith(".") for part in name.parts))
