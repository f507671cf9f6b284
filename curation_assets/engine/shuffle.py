"""The shuffle: an out-of-core sort by which rows change hands between workers that share only the store.

Each task sorts its rows by key and writes them to `job.shared` as a run: one file of checksummed chunks. The
coordinator gets only the index of the chunks, with the lowest and highest key of each. From that it cuts the keys into
ranges of even size, whatever their distribution, and a reader fetches its range with one request to each run. Where
that would take too many requests, runs are merged first. Every step skips the tasks that finished before a kill.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import orjson
import polars as pl
from numpy.typing import NDArray

from curation_assets.engine.asset import Node
from curation_assets.engine.job import Job
from curation_assets.engine.parts import Part, Parts, Stats, total
from curation_assets.engine.runs import (
    Chunks,
    Keys,
    adjacent,
    empty_table,
    keys_of,
    no_chunks,
    read_chunks,
    run_name,
    write_run,
)
from curation_assets.resources import locations
from curation_assets.resources.hashing import bytes_digest, digest
from curation_assets.resources.locations import Location
from curation_assets.resources.records import encode
from curation_assets.resources.store import Store
from curation_assets.resources.workers import Workers

Result = TypeVar("Result")

PARTITION_BYTES = 32 * 2**20
"""The rows that one task holds at a time. Its memory is a few times this."""
MAX_RUNS = 128
"""The most runs that one task reads from."""


@dataclass(frozen=True, eq=False)
class Shuffled:
    """A handle on shuffled rows: on all of them, or on those with keys from `start` up to but not including `stop`."""

    folder: Location
    schema: pl.Schema
    by: int
    """The key is so many leading columns."""
    partition_bytes: int
    chunks: Chunks = field(repr=False)
    stats: Stats = field(default_factory=dict)
    """The sum of the counts that the tasks gave."""
    start: Any = None
    stop: Any = None

    @property
    def rows(self) -> int:
        """For a range of keys this is an upper bound, since it counts whole chunks."""
        return int(self.chunks["rows"].sum())

    def __add__(self, other: "Shuffled") -> "Shuffled":
        """The rows of two shuffles with the same columns."""
        theirs = other.chunks.copy()
        theirs["run"] += self.chunks["run"].max(initial=0) + 1
        return replace(self, chunks=np.concatenate([self.chunks, theirs]), stats=total([self.stats, other.stats]))

    def partitions(self) -> list["Shuffled"]:
        """Ranges of keys in rising order, of about `partition_bytes` each. Equal keys are never parted."""
        if not len(self.chunks):
            return []
        chunks = self.chunks[np.argsort(self.chunks["low"], kind="stable")]
        before = (np.cumsum(chunks["size"]) - chunks["size"]) // self.partition_bytes
        starts = np.unique(chunks["low"][np.flatnonzero(np.diff(before, prepend=-1))])
        return self._split(starts[1:])

    def buckets(self, job: Job, count: int, step: int = 1) -> list["Shuffled"]:
        """For keys in `range(count)`: a handle on the rows of each key, or of each `step` keys."""
        bounds = np.arange(step, count, step).astype(self.chunks["low"].dtype)
        # Many small buckets must not each visit many runs.
        most = min(max(4, MAX_RUNS * len(self.partitions()) // (len(bounds) + 1)), MAX_RUNS)
        return _merged(job, self, most, delete=False)._split(bounds)[:count]

    def read(self) -> pl.DataFrame:
        """The rows, in no particular order."""
        if isinstance(self.folder, Path):
            return _joined(self.schema, list(self.scan()))
        with ThreadPoolExecutor(16) as threads:  # A bucket is slow to answer, but answers many at once.
            return _joined(self.schema, list(threads.map(self._fetch, adjacent(self.chunks))))

    def scan(self) -> Iterator[pl.DataFrame]:
        """The rows a file at a time, for where one key may have more than fit in memory."""
        return map(self._fetch, adjacent(self.chunks))

    def delete(self) -> None:
        """Free the space, once every step that reads these rows has ended."""
        locations.delete_below(self.folder, map(run_name, np.unique(self.chunks["file"]).tolist()))

    def _split(self, bounds: Keys) -> list["Shuffled"]:
        """The ranges below, between and above the bounds. A chunk is listed in each range that it overlaps."""
        first, last = (np.searchsorted(bounds, self.chunks[edge], "right") for edge in ("low", "high"))
        spans = last - first + 1
        listed = np.repeat(np.arange(len(spans)), spans)
        ranges = np.arange(len(listed)) - (np.cumsum(spans) - spans - first)[listed]
        chunks = self.chunks[listed[np.argsort(ranges, kind="stable")]]
        pieces = np.split(chunks, np.cumsum(np.bincount(ranges, minlength=len(bounds) + 1))[:-1])
        edges = pairwise([self.start, *bounds, self.stop])
        return [
            replace(self, chunks=piece, stats={}, start=start, stop=stop)
            for piece, (start, stop) in zip(pieces, edges, strict=True)
        ]

    def _fetch(self, chunks: Chunks) -> pl.DataFrame:
        rows = read_chunks(self.folder, chunks, self.schema)
        if self.start is None and self.stop is None:
            return rows
        keys = keys_of(rows, self.by)
        first = 0 if self.start is None else int(np.searchsorted(keys, self.start))
        return rows[first : len(rows) if self.stop is None else int(np.searchsorted(keys, self.stop))]


@dataclass(frozen=True, eq=False, kw_only=True)
class _InMemory(Shuffled):
    """The rows of a build that runs within one task, which never leave its memory."""

    table: pl.DataFrame

    @property
    def rows(self) -> int:
        return len(self.table)

    def __add__(self, other: Shuffled) -> Shuffled:
        return replace(self, table=self.table.vstack(other.read()), stats=total([self.stats, other.stats]))

    def partitions(self) -> list[Shuffled]:
        return [self] if self.rows else []

    def buckets(self, job: Job, count: int, step: int = 1) -> list[Shuffled]:
        if count <= step:
            return [self] if count else []
        bucket = pl.first() // step
        return [replace(self, table=self.table.filter(bucket == number)) for number in range(math.ceil(count / step))]

    def read(self) -> pl.DataFrame:
        return self.table

    def scan(self) -> Iterator[pl.DataFrame]:
        yield self.table


def shuffle(
    job: Job,
    name: str,
    function: Callable[..., pl.DataFrame | Iterable[pl.DataFrame | Stats]],
    tasks: Sequence[Any],
    schema: Mapping[str, Any],
    *,
    by: int = 1,
    beside: Shuffled | None = None,
    partition_bytes: int | None = None,
) -> Shuffled:
    """Sort the rows that `function(task)` gives by their first `by` columns, which are numbers and never null or NaN.

    The function returns a table with the columns of `schema`, or yields such tables and counts for `stats`. `name` is
    unique within the job. For `beside`, see `map_beside`.
    """
    empty = no_rows(job, schema, by, partition_bytes)
    if isinstance(empty, _InMemory):
        counts: list[Stats] = []
        tables = list(_tables(empty.schema, function, _Group(0, tasks, beside), counts))
        return replace(empty, table=_joined(empty.schema, tables), stats=total(counts))
    written = _in_groups(job, name, partial(_write_runs, name, empty, function), tasks, beside)
    runs = [run for some, _ in written for run in some]
    return _merged(job, replace(_of_runs(empty, runs), stats=total(stats for _, stats in written)), MAX_RUNS)


def map_beside(
    job: Job, name: str, function: Callable[[Any, pl.DataFrame], Result], tasks: Sequence[Any], beside: Shuffled
) -> list[Result]:
    """`function(task, rows)` for each task, with the rows whose key is the task's index.

    That is how results get back to the parts that they concern.
    """
    results = _in_groups(job, name, partial(_call_each, job.store, function), tasks, beside)
    return [result for some in results for result in some]


def parts_beside(
    job: Job,
    name: str,
    function: Callable[[Any, pl.DataFrame], Mapping[str, Part]],
    tasks: Sequence[Any],
    beside: Shuffled,
) -> Parts:
    """`map_beside` for tasks that give named parts, which the coordinator then holds only in their compact form."""
    encoded = map_beside(job, name, partial(_encoded, function), tasks, beside)
    return Parts.from_rows(pair for some in encoded for pair in orjson.loads(some).items())


def in_one_task_if_small(job: Job, parts: int, build: Callable[[Job], Result]) -> Result:
    """`build(job)`. For a single part, one worker does all its steps, with no round trips and no files in the store."""
    if parts > 1:
        return build(job)
    results: list[Result] = job.map(partial(_build_alone, job.node, job.identity, job.store), [build])
    return results[0]


def no_rows(job: Job, schema: Mapping[str, Any], by: int = 1, partition_bytes: int | None = None) -> Shuffled:
    table = empty_table(schema)
    empty = job.shared, table.schema, by, partition_bytes or PARTITION_BYTES, no_chunks(schema, by)
    return _InMemory(*empty, table=table) if isinstance(job, _LocalJob) else Shuffled(*empty)


def by_key(rows: pl.DataFrame, by: int = 1) -> pl.DataFrame:
    """Sorted by the leading columns, with equal keys in any order."""
    if by > 1:
        return rows.sort(rows.columns[:by])
    first = rows.to_series()
    # NumPy's sort uses vector instructions, and is the quicker.
    return rows.rechunk() if first.is_sorted() else rows[np.argsort(first.to_numpy())]


def groups(keys: Keys) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Where each group of equal keys starts in a sorted array, and its size."""
    starts = np.flatnonzero(np.concatenate((np.ones(min(len(keys), 1), np.bool_), keys[1:] != keys[:-1])))
    return starts, np.diff(starts, append=len(keys))


def is_repeated(hashes: pl.Series) -> pl.Series:
    """The same as `is_duplicated`, but several times faster where most values are unique."""
    ordered = np.sort(hashes.to_numpy())
    return hashes.is_in(pl.Series(ordered[1:][ordered[1:] == ordered[:-1]]).set_sorted().unique().implode())


@dataclass(frozen=True, slots=True)
class _Group:
    """Tasks that one worker does in a row, so that they share files and requests. It yields their arguments."""

    first: int
    tasks: Sequence[Any]
    beside: Shuffled | None

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        if self.beside is None:
            yield from zip(self.tasks)
            return
        if len(self.tasks) == 1:
            yield self.tasks[0], self.beside.read()
            return
        rows = by_key(self.beside.read())
        starts = np.searchsorted(rows.to_series().to_numpy(), self.first + np.arange(len(self.tasks) + 1))
        yield from zip(self.tasks, (rows[start:end] for start, end in pairwise(starts.tolist())), strict=True)


def _in_groups(
    job: Job, name: str, function: Callable[[_Group], Result], tasks: Sequence[Any], beside: Shuffled | None
) -> list[Result]:
    """Groups follow from the tasks alone, so a run with other workers can resume them. Up to 256 tasks stay single."""
    ranges = [(task.start, task.stop) for task in tasks if isinstance(task, Shuffled)]
    step = 1 if ranges else min(max(math.ceil(math.sqrt(len(tasks)) / 16), 1), 16)
    firsts = range(0, len(tasks), step)
    rows = [None] * len(firsts) if beside is None else beside.buckets(job, len(tasks), step)
    grouped = [_Group(first, tasks[first : first + step], own) for first, own in zip(firsts, rows, strict=True)]
    # Should an earlier step have been redone and cut differently, the results for its old ranges do not count.
    return job.resumable(f"{name}-{digest(step, repr(ranges))[:16]}", function, grouped) if tasks else []


def _call_each(store: Store, function: Callable[..., Result], group: _Group) -> list[Result]:
    with store.packing() if len(group.tasks) > 1 else nullcontext():
        return [function(*arguments) for arguments in group]


def _encoded(function: Callable[..., Mapping[str, Part]], *arguments: Any) -> bytes:
    return encode({name: part.row() for name, part in function(*arguments).items()})


class _LocalJob(Job):
    """A job within one task."""

    @property
    def shared(self) -> Location:
        return self.scratch

    def resumable(self, name: str, function: Callable[[Any], Result], tasks: Sequence[Any], **_: int) -> list[Result]:
        return [function(task) for task in tasks]


def _build_alone(node: Node, identity: str, store: Store, build: Callable[[Job], Result]) -> Result:
    with store.scratch() as scratch:
        return build(_LocalJob(node, identity, store, Workers(0), scratch, lambda *_: None))


def _tables(
    schema: pl.Schema, function: Callable[..., Any], group: _Group, counts: list[Stats]
) -> Iterator[pl.DataFrame]:
    """The rows that the tasks give, in the columns of the schema. Their counts are appended to `counts`."""
    for arguments in group:
        given = function(*arguments)
        for each in [given] if isinstance(given, pl.DataFrame) else given:
            if not isinstance(each, pl.DataFrame):
                counts.append(each)
            elif not each.is_empty():
                yield pl.DataFrame([each.get_column(name).cast(dtype) for name, dtype in schema.items()])


def _write_runs(name: str, empty: Shuffled, function: Callable[..., Any], group: _Group) -> tuple[list[Chunks], Stats]:
    runs, held, counts, size = [], [], list[Stats](), 0.0
    for table in _tables(empty.schema, function, group, counts):
        held.append(table)
        size += table.estimated_size()
        if size >= empty.partition_bytes:
            runs.append(_write_run(name, empty, held))
            size = 0
    return [*runs, _write_run(name, empty, held)] if held else runs, total(counts)


def _write_run(name: str, empty: Shuffled, held: list[pl.DataFrame]) -> Chunks:
    """Move the held rows to a file, and return the index of its chunks."""
    rows = _joined(empty.schema, held)
    held.clear()
    for column in rows[:, : empty.by]:
        if column.has_nulls() or (column.dtype.is_float() and column.is_nan().any()):
            raise ValueError(f"the shuffle {name} cannot sort by {column.name}, which has a null or NaN")
    return write_run(empty.folder, name, by_key(rows, empty.by), empty.by, empty.partition_bytes // MAX_RUNS)


def _of_runs(like: Shuffled, runs: Sequence[Chunks]) -> Shuffled:
    chunks = np.concatenate([like.chunks[:0], *runs])
    chunks["run"] = np.repeat(np.arange(len(runs)), [len(run) for run in runs])
    return replace(like, chunks=chunks)


def _merged(job: Job, rows: Shuffled, most: int, *, delete: bool = True) -> Shuffled:
    """The same rows in at most so many runs. A merged run lies in several files, each written by a task of its own."""
    while (count := int(rows.chunks["run"].max(initial=0)) + 1) > most:
        step = min(math.ceil(count / most), MAX_RUNS)
        together = np.split(rows.chunks, np.flatnonzero(np.diff(rows.chunks["run"] // step)) + 1)
        merges = [list(_merges(replace(rows, chunks=chunks))) for chunks in together]
        name = f"merge-{step}-{bytes_digest(rows.chunks['file'].tobytes())}"
        write = partial(_write_runs, name, _of_runs(rows, []), Shuffled.read)
        written = iter(_in_groups(job, name, write, [task for some in merges for task in some], None))
        runs = [np.concatenate([rows.chunks[:0], *(run for _ in some for run in next(written)[0])]) for some in merges]
        if delete:
            rows.delete()
        rows = _of_runs(rows, runs)
    return rows


def _merges(runs: Shuffled) -> Iterator[Shuffled]:
    """The partitions, with one that a frequent key has made too large in pieces."""
    for partition in runs.partitions():
        pieces = np.cumsum(partition.chunks["size"]) // (4 * runs.partition_bytes)
        for chunks in np.split(partition.chunks, np.flatnonzero(np.diff(pieces)) + 1):
            yield replace(partition, chunks=chunks)


def _joined(schema: pl.Schema, tables: list[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(tables, rechunk=True) if tables else empty_table(schema)
