"""What a run's log and the partitions' status show while a build is at work."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from curation_assets.engine.asset import Node
from curation_assets.engine.builder import Builder

# A node that is done sooner is never shown as running, which halves the events of many small snapshots.
SLOW_SECONDS = 2.0
LOG_SECONDS = 15.0
_LISTED = 5


@contextmanager
def every(seconds: float, action: Callable[[], None]) -> Iterator[None]:
    """Do something again and again in a thread of its own, until the block ends."""
    ended = threading.Event()

    def repeat() -> None:
        while not ended.wait(seconds):
            action()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


@contextmanager
def forwarding(log: logging.Logger) -> Iterator[None]:
    """Copy the engine's warnings, such as that it waits for the lock, to a run's log."""

    class Forward(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            log.log(record.levelno, "%s", record.getMessage())
            if not logging.getLogger().handlers and logger.handlers == [self] and logging.lastResort:
                logging.lastResort.handle(record)  # Python would have printed it, were it not for this handler.

    logger, handler = logging.getLogger("curate"), Forward(logging.WARNING)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


@dataclass
class _Running:
    since: float = field(default_factory=time.monotonic)
    done: int = 0
    total: int = 0
    announced: bool = False


class Watcher:
    """It announces each slow node once, and logs how far the running ones are."""

    def __init__(self, log: logging.Logger, announce: Callable[[Node], None]) -> None:
        self._log, self._announce = log, announce
        self._running: dict[Node, _Running] = {}
        self._logged = float("-inf")
        self._lock = threading.Lock()

    @contextmanager
    def watching(self, builder: Builder) -> Iterator[None]:
        terminal = builder.progress

        def progress(node: Node, done: int, total: int) -> None:
            with self._lock:
                running = self._running.setdefault(node, _Running())
                running.done, running.total = done, total
            terminal(node, done, total)

        builder.progress = progress
        try:
            with every(SLOW_SECONDS / 2, lambda: self._look(builder)):
                yield
        finally:
            builder.progress = terminal

    def finish(self, node: Node) -> bool:
        """Tell whether the node was announced. No announcement follows this call."""
        with self._lock:
            return self._running.pop(node, _Running()).announced

    def _look(self, builder: Builder) -> None:
        now = time.monotonic()
        with self._lock:
            at_work = builder.computing | builder.fuser.running
            slow = {n: r for n, r in self._running.items() if now - r.since >= SLOW_SECONDS and n in at_work}
            for node, running in slow.items():
                # Dagster would show the later assets of a fused pass as failed, should an earlier one fail.
                if not running.announced and node in builder.computing:
                    self._announce(node)
                    running.announced = True
            lines = [_line(node, running, now) for node, running in slow.items()]
        if lines and now - self._logged >= LOG_SECONDS:
            self._logged = now
            more = [f"and {len(lines) - _LISTED} more"] if len(lines) > _LISTED else []
            self._log.info("Building %s", "; ".join(lines[:_LISTED] + more))


def _line(node: Node, running: _Running, now: float) -> str:
    tasks = f"{running.done:,} of {running.total:,} tasks, " if running.total else ""
    return f"{node}: {tasks}{now - running.since:,.0f} s so far"
