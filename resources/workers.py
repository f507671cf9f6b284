"""Fanning tasks out to worker processes."""

import atexit
import gc
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor, wait
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple, Self, TypeVar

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
    # Allocators keep freed memory a while, since getting it anew from the system for each array is slow.
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**28),
    "MIMALLOC_PURGE_DELAY": "5000",
    "_RJEM_MALLOC_CONF": "dirty_decay_ms:5000",
}


class TaskLimit(NamedTuple):
    """The most tasks under one name that may be in flight, over all threads."""

    name: str
    tasks: int


class CancelledRunError(CurateError):
    """Work was given up, because the run that it belongs to is ending."""


class Workers:
    """A pool of local processes, started on first use. A count of 0 works in this process, for profilers.

    Several threads may share one.
    """

    is_local = True

    crashes: tuple[type[BaseException], ...] = (BrokenExecutor,)

    def __init__(self, count: int | None = None) -> None:
        import loky

        self.count: int = loky.cpu_count() if count is None else count
        self._executor: Executor | None = None
        self._guard = threading.RLock()
        self.caller: Callable[[bytes], Any] | None = None
        """Where set, a worker hands it each pickled function and task, to prepare for them and to run them."""
        self._maps = 0
        self._slots: dict[str, threading.Semaphore] = {}
        self._interrupts = 0
        self._retrying = threading.Lock()
        self._spare: Workers | None = None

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
        with self._guard:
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
        """Ends the workers at once, with whatever they were doing. The next task starts new ones."""
        with self._guard:
            self._interrupts += 1
            self._discard(self._executor)
            if self._spare:
                self._spare.close()

    def _discard(self, executor: Executor | None) -> None:
        """End a pool, unless another thread has replaced it already."""
        with self._guard:
            if executor is not None and executor is self._executor:
                self._executor = None
                self._shut_down(executor)

    def _shut_down(self, executor: Executor) -> None:
        executor.shutdown(**({"kill_workers": True} if self.count else {"cancel_futures": True}))

    def fitting(self, memory: int) -> "Workers":
        """These workers, or fewer new ones if each needs so many bytes that they would not fit."""
        import psutil

        count = max(1, psutil.virtual_memory().available // memory)
        fewer = self if count >= self.count else Workers(count)
        fewer.caller = self.caller
        return fewer

    def map(
        self,
        function: Callable[[T], R],
        tasks: Sequence[T],
        *,
        limit: TaskLimit | None = None,
        after_crash: Callable[[T], R] | None = None,
    ) -> Iterator[tuple[int, R]]:
        """(index, result) as each task ends. When a worker dies, the tasks in flight are each retried alone.

        The retry runs `after_crash`, if there is one, in place of the function.
        """
        slots = self._slots.setdefault(limit.name, threading.Semaphore(limit.tasks)) if limit else None
        waiting, interrupts = deque(range(len(tasks))), self._interrupts
        running: dict[Future[R], int] = {}
        # Waiting on the futures themselves would visit all of a cluster's thousands for each result.
        ended: SimpleQueue[Future[R]] = SimpleQueue()
        executor = None
        with self._guard:
            self._maps += 1
        try:
            while waiting or running:
                try:
                    with self._guard:
                        self._go_on(interrupts)
                        executor = executor if running else self.start()
                        while waiting and len(running) <= 2 * self.count and executor is self._executor:
                            if slots and not slots.acquire(blocking=False):
                                break
                            future = self._submit_in_slot(function, tasks[waiting[0]], slots)
                            running[future] = waiting.popleft()
                            future.add_done_callback(ended.put)
                    try:
                        # With none running, other threads have all the slots.
                        future = ended.get(timeout=1 if running else 0.05)
                    except Empty:
                        continue
                    if future in running:  # Else it was retried after a crash.
                        self._go_on(interrupts)
                        yield running[future], future.result()
                        del running[future]
                except self.crashes:
                    self._discard(executor)
                    for index in sorted(running.values()):
                        yield index, self._alone(after_crash or function, tasks[index], interrupts)
                    running.clear()
        finally:
            self._abandon(running, executor)

    def _submit_in_slot(self, function: Callable[[T], R], task: T, slots: threading.Semaphore | None) -> Future[R]:
        if slots is None:
            return self._submit(function, task)
        try:
            future = self._submit(function, task)
        except BaseException:
            slots.release()
            raise
        future.add_done_callback(lambda _: slots.release())
        return future

    def _submit(self, function: Callable[[T], R], task: T) -> Future[R]:
        if self.caller:
            import cloudpickle

            return self._send(self.caller, cloudpickle.dumps((function, task)))
        return self._send(function, task)

    def _send(self, function: Callable[[T], R], task: T) -> Future[R]:
        return self.start().submit(function, task)

    def _go_on(self, interrupts: int) -> None:
        if interrupts != self._interrupts:
            raise CancelledRunError("the run was interrupted")

    def _abandon(self, running: Iterable[Future[R]], executor: Executor | None) -> None:
        """No task outlives its `map`. The last one ends the workers; one among others has to wait for them."""
        unfinished = [future for future in running if not future.done() and (self.is_local or not future.cancel())]
        with self._guard:
            self._maps -= 1
            if unfinished and not self._maps:
                self._discard(executor)
        while unfinished and executor is self._executor:
            unfinished = list(wait(unfinished, 1).not_done)

    def _alone(self, function: Callable[[T], R], task: T, interrupts: int) -> R:
        """In a process of its own, so that a second crash is surely this task's doing."""
        with self._retrying:
            spare = self._spare = self._spare or self._new_spare()
            spare.caller = self.caller
            self._go_on(interrupts)
            try:
                return spare._submit(function, task).result()
            except self.crashes:
                spare._discard(spare._executor)
        raise CurateError("a worker died, and again when its task ran alone: it crashed or ran out of memory")

    def _new_spare(self) -> "Workers":
        return Workers(1)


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
