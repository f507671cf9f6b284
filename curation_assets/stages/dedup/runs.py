"""Records that change hands between workers: each task writes one sorted run, and each reader takes a range of all."""

import tempfile
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from curation_assets.engine.job import Job

Task = TypeVar("Task")

SHARE_BYTES = 32 * 2**20
"""Records that one reader takes. Its memory is a few times this."""
MAX_RUNS = 512
"""Every reader opens every run, so more than this are first merged into half as many."""


@dataclass(frozen=True)
class Runs:
    """Arrow files, each in order of its first column."""

    folder: Path
    numbers: range
    rows: int
    size: int

    def paths(self) -> Iterator[Path]:
        return (self.folder / f"{number}.arrow" for number in self.numbers)

    def scan(self) -> Iterator[pl.DataFrame]:
        """Every run in turn."""
        return map(read_arrow, self.paths())

    def shares(self) -> list["Share"]:
        """Even ranges of a 64-bit hash. Their number depends on the data alone."""
        count = self.size // SHARE_BYTES + 1
        bounds = (2**64 * number // count for number in range(count + 1))
        return [Share(self, low, end - 1) for low, end in pairwise(bounds) if self.numbers]

    def delete(self) -> None:
        for path in self.paths():
            path.unlink()


@dataclass(frozen=True)
class Share:
    """The records whose first column, a 64-bit hash, lies in `low..high`, both included."""

    runs: Runs
    low: int
    high: int

    def scan(self) -> Iterator[pl.DataFrame]:
        return map(pl.DataFrame, self._pieces())

    def read(self) -> pl.DataFrame:
        import pyarrow as pa

        return pl.DataFrame(pa.concat_batches(list(self._pieces())))

    def _pieces(self) -> Iterator[Any]:
        import pyarrow as pa

        for path in self.runs.paths():
            with pa.memory_map(str(path)) as file:
                yield from self._within(pa.ipc.open_file(file))

    def _within(self, run: Any) -> Iterator[Any]:
        last = run.num_record_batches - 1
        first = bisect_left(range(last), self.low, key=lambda number: run.get_batch(number)[0][-1].as_py())
        for batch in map(run.get_batch, range(first, last + 1)):
            keys = batch[0].to_numpy()
            end = np.searchsorted(keys, np.uint64(self.high), "right")
            yield batch[np.searchsorted(keys, np.uint64(self.low)) : end]
            if end < len(keys):
                break


def scatter(job: Job, function: Callable[[Task], pl.DataFrame], tasks: Sequence[Task]) -> Runs:
    """Write the records of each task as a run. Those with an equal first column come in any order."""
    return _write_runs(job, partial(_whole, function), tasks)[0]


def exchange(job: Job, function: Callable[[Task], pl.DataFrame], tasks: Sequence[Task]) -> Runs:
    """Like `scatter`, for records that start with a 64-bit hash and are read in shares."""
    runs, sizes = _write_runs(job, partial(_whole, function), tasks)
    while len(sizes) > MAX_RUNS:
        step = min(-(-2 * len(sizes) // MAX_RUNS), MAX_RUNS)
        some = (slice(first, first + step) for first in range(0, len(sizes), step))
        merged, sizes = _write_runs(job, _merge, [Runs(runs.folder, runs.numbers[s], 0, sum(sizes[s])) for s in some])
        runs.delete()
        runs = merged
    return runs


def _whole(function: Callable[[Task], pl.DataFrame], task: Task) -> list[pl.DataFrame]:
    return [function(task)]


def _merge(runs: Runs) -> Iterator[pl.DataFrame]:
    return (share.read() for share in runs.shares())


def _write_runs(
    job: Job, function: Callable[[Task], Iterable[pl.DataFrame]], tasks: Sequence[Task]
) -> tuple[Runs, list[int]]:
    folder = Path(tempfile.mkdtemp(dir=job.scratch))
    written = job.map(partial(_write_run, function, folder), list(enumerate(tasks)))
    sizes = [size for _, size in written]
    return Runs(folder, range(len(tasks)), sum(rows for rows, _ in written), sum(sizes)), sizes


def _write_run(
    function: Callable[[Task], Iterable[pl.DataFrame]], folder: Path, task: tuple[int, Task]
) -> tuple[int, int]:
    import pyarrow as pa

    tables = (by_first_column(piece).to_arrow(compat_level=pl.CompatLevel.oldest()) for piece in function(task[1]))
    first, rows, size = next(tables), 0, 0
    with pa.ipc.new_file(str(folder / f"{task[0]}.arrow"), first.schema) as file:
        for table in filter(len, chain([first], tables)):
            file.write_table(table)
            rows, size = rows + len(table), size + table.nbytes
        if not rows:
            file.write_batch(pa.RecordBatch.from_pylist([], first.schema))
    return rows, size


def read_arrow(path: Path) -> pl.DataFrame:
    """Polars would take a path with brackets in it for a pattern."""
    with path.open("rb") as file:
        return pl.read_ipc(file)


def by_first_column(records: pl.DataFrame) -> pl.DataFrame:
    first = records.to_series()
    return records.rechunk() if first.is_sorted() else records[np.argsort(first.to_numpy())]


def groups(keys: NDArray[Any]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Where each group of equal keys starts in a sorted array, and its size."""
    starts = np.flatnonzero(np.concatenate((np.ones(min(len(keys), 1), np.bool_), keys[1:] != keys[:-1])))
    return starts, np.diff(starts, append=len(keys))


def is_repeated(hashes: pl.Series) -> pl.Series:
    """`is_duplicated`, several times faster where most values are unique."""
    ordered = np.sort(hashes.to_numpy())
    return hashes.is_in(pl.Series(ordered[1:][ordered[1:] == ordered[:-1]]).set_sorted().unique().implode())
