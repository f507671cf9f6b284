"""One writer at a time: by the kernel's lock on a disk, and by a lease in a bucket. Readers need neither."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from curation_assets.resources.errors import CurateError
from curation_assets.resources.lease import Lease
from curation_assets.resources.locations import Location


class StoreBusyError(CurateError):
    """Another process is writing to the store."""


class _FileLock:
    def __init__(self, path: Path) -> None:
        from filelock import FileLock

        self._lock = FileLock(path, thread_local=False)

    def acquire(self) -> bool:
        from filelock import Timeout

        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            return False
        return True

    def confirm(self) -> None:
        """The kernel never takes a lock away."""

    def release(self) -> None:
        self._lock.release()


@dataclass
class _Hold:
    lock: _FileLock | Lease
    depth: int = 0


_HOLDS: dict[str, _Hold] = {}
_GUARD = threading.Lock()


@contextmanager
def locked(home: Location, wait: bool) -> Iterator[None]:
    """A process that holds the lock may take it again."""
    if not _enter(home):
        if not wait:
            raise StoreBusyError(f"another run is at work on {home.parent}")
        logging.getLogger("curate").warning("Waiting for another run on %s to finish", home.parent)
        while not _enter(home):
            time.sleep(0.1 if isinstance(home, Path) else 1)
    try:
        yield
    finally:
        with _GUARD:
            hold = _HOLDS[_name(home)]
            hold.depth -= 1
            if not hold.depth:
                _HOLDS.pop(_name(home)).lock.release()


def confirm(home: Location) -> None:
    """Raise if this process took the lock and has lost it."""
    if not isinstance(home, Path) and (hold := _HOLDS.get(_name(home))):
        hold.lock.confirm()


def _enter(home: Location) -> bool:
    with _GUARD:
        if _name(home) not in _HOLDS:
            lock = _FileLock(home / "lock") if isinstance(home, Path) else Lease(home / "leases")
            if not lock.acquire():
                return False
            _HOLDS[_name(home)] = _Hold(lock)
        _HOLDS[_name(home)].depth += 1
        return True


def _name(home: Location) -> str:
    return str(home.resolve() if isinstance(home, Path) else home)
