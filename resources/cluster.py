"""Workers on a Dask cluster. They reach the store through a bucket, or a file system that all share."""

from collections.abc import Callable
from concurrent.futures import Executor, Future
from functools import partial
from operator import call
from typing import Any

from curation_assets.resources.errors import CurateError, RecipeError
from curation_assets.resources.workers import R, T, Workers

_LEAST_IN_FLIGHT = 8  # An adaptive cluster grows only when tasks are waiting.


class DaskWorkers(Workers):
    """Dask itself reruns the tasks of a worker that it loses."""

    is_local = False

    def __init__(self, address: str) -> None:
        try:
            from distributed import KilledWorker
        except ImportError:
            raise RecipeError("a cluster needs the extra: pip install '.[dask]'", "workers.dask") from None
        super().__init__(_LEAST_IN_FLIGHT)
        self.address, self.crashes = address, (KilledWorker,)
        self._client: Any = None

    def _new_executor(self) -> Executor:
        from distributed import Client

        try:
            self._client = Client(self.address, set_as_default=False)  # type: ignore[no-untyped-call]
        except (OSError, ValueError) as error:
            raise CurateError(f"cannot reach the Dask scheduler at {self.address}: {error}") from error
        self.count = max(_LEAST_IN_FLIGHT, sum(self._client.nthreads().values()))
        executor: Executor = self._client.get_executor(pure=False)
        return executor

    def warm_up(self, function: Callable[[], object]) -> None:
        """Only connects. A cluster's workers outlive a run and may serve others, so they are not ours to prepare."""
        self.start()

    def _send(self, function: Callable[[T], R], task: T) -> Future[R]:
        # Inside a partial, Dask neither searches a task for futures nor takes a tuple for a task of its own.
        return self.start().submit(call, partial(function, task))

    def fitting(self, memory: int) -> Workers:
        """A cluster's workers are sized by whoever starts them."""
        return self

    def _new_spare(self) -> Workers:
        return DaskWorkers(self.address)

    def _discard(self, executor: Executor | None) -> None:
        """The cluster outlives a crash, and other threads may be using it, so only `close` disconnects."""

    def close(self) -> None:
        with self._guard:
            super().close()
            if self._executor is not None:
                self._executor.shutdown(wait=False)
                self._client.close()
                self._executor = None
