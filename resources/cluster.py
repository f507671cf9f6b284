"""Workers on a Dask cluster that shares a file system with this machine."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from functools import partial
from operator import call
from typing import Any

from curation_assets.resources.errors import CurateError, RecipeError
from curation_assets.resources.workers import R, T, Workers

_LEAST_IN_FLIGHT = 8  # An adaptive cluster grows only when tasks are waiting.


class DaskWorkers(Workers):
    """Dask itself reruns the tasks of a worker that it loses."""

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

    def map(self, function: Callable[[T], R], tasks: Sequence[T], retries: int = 1) -> Iterator[tuple[int, R]]:
        # Inside a partial, Dask neither searches a task for futures nor takes a tuple for a task of its own.
        return super().map(call, [partial(function, task) for task in tasks], retries)

    def fitting(self, memory: int) -> Workers:
        """A cluster's workers are sized by whoever starts them."""
        return self

    def close(self) -> None:
        if self._executor is not None:
            self._executor.shutdown(wait=False)
            self._client.close()
            self._executor = None
