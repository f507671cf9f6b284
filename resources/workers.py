"""Fanning tasks out to worker processes."""

import atexit
import gc
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, ThreadPoolExecutor, wait
from typing import Self, TypeVar

from curation_assets.resources.errors import CurateError

T = TypeVar("T")
R = TypeVar("R")

# Parallelism comes from processes alone.
WORKER_ENVIRONMENT = {
    "POLARS_MAX_THREADS": "1",
    "RAYON_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "TOKENIZERS_PARALLELISM": "false",
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e15",  # A loaded model is no leak.
}


class Workers:
    """A pool of local processes, started on first use. A count of 0 works in this process, for profilers."""

    crashes: tuple[type[BaseException], ...] = (BrokenExecutor,)

    def __init__(self, count: int | None = None) -> None:
        import loky

        self.count: int = loky.cpu_count() if count is None else count
        self._executor: Executor | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def warm_up(self, function: Callable[[], object]) -> None:
        """Start the workers on what each must do once, such as imports, while the caller does something else."""
        if self._executor is None:
            for _ in range(self.count):
                self.start().submit(function)

    def start(self) -> Executor:
        if self._executor is None:
            self._executor = self._new_executor()
        return self._executor

    def _new_executor(self) -> Executor:
        import loky

        if not self.count:
            return ThreadPoolExecutor(1)
        pool: Executor = loky.ProcessPoolExecutor(
            self.count, initializer=_follow_parent, initargs=(os.getpid(),), env=WORKER_ENVIRONMENT
        )
        return pool

    def close(self) -> None:
        """Ends the workers at once, with whatever they were doing."""
        if self._executor is not None:
            options = {"kill_workers": True} if self.count else {"cancel_futures": True}
            self._executor.shutdown(**options)
            self._executor = None

    def fitting(self, memory: int) -> "Workers":
        """These workers, or fewer new ones if each needs so many bytes that they would not fit."""
        import psutil

        count = max(1, psutil.virtual_memory().available // memory)
        return self if count >= self.count else Workers(count)

    def map(self, function: Callable[[T], R], tasks: Sequence[T], retries: int = 1) -> Iterator[tuple[int, R]]:
        """(index, result) as each task ends. When a worker dies, the tasks in flight are each retried alone."""
        waiting = deque(range(len(tasks)))
        running: dict[Future[R], int] = {}
        try:
            while waiting or running:
                try:
                    while waiting and len(running) <= 2 * self.count:
                        running[self.start().submit(function, tasks[waiting[0]])] = waiting[0]
                        waiting.popleft()
                    for future in wait(running, return_when=FIRST_COMPLETED).done:
                        yield running[future], future.result()
                        del running[future]
                except self.crashes:
                    self.close()
                    for index in sorted(running.values()):
                        yield index, self._alone(function, tasks[index], retries)
                    running.clear()
        finally:
            if not all(future.done() for future in running):
                self.close()

    def _alone(self, function: Callable[[T], R], task: T, retries: int) -> R:
        for _ in range(retries):
            try:
                return self.start().submit(function, task).result()
            except self.crashes:
                self.close()
        raise CurateError("a worker died, and again when its task ran alone: it crashed or ran out of memory")


def collect_rarely() -> None:
    """For processes that are ours. Imports make no garbage, yet looking for it takes a fifth of their time."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def _follow_parent(parent: int) -> None:
    """Ctrl-C is the parent's to handle, and no worker outlives it."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    collect_rarely()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
