"""Surviving a page or PDF that crashes or hangs its extractor.

A task first extracts in its own process, under an alarm that ends the process. When a worker has died, its tasks are
run again with extraction in a child process, whose death tells which document is at fault. Nothing is written down, so
this works wherever a worker runs.
"""

import os
import signal
from collections.abc import Callable
from multiprocessing.connection import Connection, Pipe
from typing import Any, Self, TypeVar

R = TypeVar("R")

# A process may also die innocently, when the machine is short of memory.
_ATTEMPTS = 2


class ExtractorCrashed(Exception):
    def __init__(self, timed_out: bool) -> None:
        super().__init__("it outlasted `page_timeout`" if timed_out else "it crashed the extractor")
        self.timed_out = timed_out


class Watchdog:
    """Ends this process if a call outlasts the timeout."""

    def __init__(self, timeout: float) -> None:
        self.timeout = timeout

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        pass

    def call(self, function: Callable[..., R], *arguments: Any) -> R:
        # With no handler the alarm ends the process, even in a parser that never returns to Python.
        signal.setitimer(signal.ITIMER_REAL, self.timeout)
        try:
            return function(*arguments)
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)


class ChildWatchdog(Watchdog):
    """Makes each call in a child process, and raises ExtractorCrashed if that dies.

    The child is forked, since a Dask worker may start no `multiprocessing` process, and so it knows the plug-ins too.
    """

    _child: tuple[int, Connection] | None = None

    def __exit__(self, *exception: object) -> None:
        self._end_child()

    def call(self, function: Callable[..., R], *arguments: Any) -> R:
        for _ in range(_ATTEMPTS):
            _, pipe = self._child = self._child or self._fork()
            try:
                pipe.send((function, arguments))
                error, result = pipe.recv()
            except (EOFError, ConnectionError):
                timed_out = self._end_child() == -signal.SIGALRM
                continue
            if error:
                raise error
            return result  # type: ignore[no-any-return]
        raise ExtractorCrashed(timed_out)

    def _fork(self) -> tuple[int, Connection]:
        ours, theirs = Pipe()
        if process := os.fork():
            theirs.close()
            return process, ours
        try:
            ours.close()
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            while True:
                function, arguments = theirs.recv()
                try:
                    theirs.send((None, super().call(function, *arguments)))
                except Exception as error:
                    theirs.send((error, None))
        finally:
            os._exit(0)

    def _end_child(self) -> int | None:
        """Its exit code, which is minus the signal that ended it."""
        if self._child is None:
            return None
        (process, pipe), self._child = self._child, None
        pipe.close()
        os.kill(process, signal.SIGKILL)
        return os.waitstatus_to_exitcode(os.waitpid(process, 0)[1])
