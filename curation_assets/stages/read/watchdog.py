"""Surviving a page that crashes or hangs the extractor.

Each attempt at a task notes, in a file, the page that it is extracting. The workers retry a task whose process died,
alone, and a page on which two attempts died is passed over.
"""

import os
import signal
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from curation_assets.resources.errors import CurateError

RETRIES = 50
_SLOT = 8
_NO_PAGE = 0
# Attempts also die innocently, when the pool is ended over another task's crash.
_MAX_OTHER_DEATHS = 3


class Watchdog:
    def __init__(self, notes: Path, timeout: float, task: str) -> None:
        self._notes, self._timeout = notes, timeout
        earlier = notes.read_bytes() if notes.exists() else b""
        self._slot = len(earlier)
        self._deaths = Counter(int.from_bytes(earlier[at : at + _SLOT]) for at in range(0, len(earlier), _SLOT))
        if self._deaths[_NO_PAGE] >= _MAX_OTHER_DEATHS:
            raise CurateError(f"workers keep dying on {task}, outside extraction: they may be short of memory")

    def __enter__(self) -> "Watchdog":
        self._file = os.open(self._notes, os.O_WRONLY | os.O_CREAT, 0o666)
        self._note(_NO_PAGE)
        return self

    def __exit__(self, *exception: object) -> None:
        os.close(self._file)

    def is_fatal(self, key: int) -> bool:
        return self._deaths[key] >= 2

    @contextmanager
    def watching(self, key: int) -> Iterator[None]:
        self._note(key)
        # With no handler the alarm ends the process, even in a parser that never returns to Python.
        signal.setitimer(signal.ITIMER_REAL, self._timeout)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            self._note(_NO_PAGE)

    def _note(self, key: int) -> None:
        os.pwrite(self._file, key.to_bytes(_SLOT), self._slot)
