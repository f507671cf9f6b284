"""What a build function works with: the store, the workers, and ways to run tasks that outlast a kill."""

import pickle
import threading
import time
import uuid
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

import orjson

from curation_assets.engine.asset import Node
from curation_assets.engine.parts import Part, Parts, Row
from curation_assets.engine.selection import Batch
from curation_assets.resources import locations
from curation_assets.resources.files import unchanged_inputs
from curation_assets.resources.hashing import digest, file_digest
from curation_assets.resources.locations import Location
from curation_assets.resources.records import encode, read_sealed, seal
from curation_assets.resources.store import Store
from curation_assets.resources.workers import TaskLimit, Workers

T = TypeVar("T")
R = TypeVar("R")

Progress = Callable[[Node, int, int], None]
"""Told how many of a node's tasks are done, and of how many. Several threads may call it."""

Earlier = list[dict[str, Part]]
"""What tasks with the same label gave before, from other inputs, the latest first."""

MAX_GROUP = 64
"""The most tasks that go to a worker at once, and share their files."""
MIN_GROUPED = 256
"""Fewer tasks than this go one by one."""
_GROUPS_A_WORKER = 8
_MAX_EARLIER = 12
_OWN_POOL = threading.Lock()


@dataclass(frozen=True)
class Broadcast:
    """A file that the coordinator made for its workers."""

    store: Store
    location: Location

    @property
    def path(self) -> Path:
        """On this machine's disk, for reading only."""
        return self.store.download(self.location)


@dataclass
class Job:
    node: Node
    identity: str
    """The hash of the asset's code, settings and models: of all but its selections and per-snapshot arguments."""
    store: Store
    workers: Workers
    scratch: Path
    """A folder on the coordinator's disk, which workers may not see. It goes when the build ends."""
    progress: Progress
    force: bool = False
    address: str = ""
    processed: int | None = field(default=None, init=False)
    """The documents that were worked on afresh, where the build knows."""
    worked: bool | None = field(default=None, init=False)
    """Whether `remembered` had to compute anything; None if it was never called."""

    @property
    def shared(self) -> Location:
        """A folder in the store, for what workers pass to each other. It outlasts a kill, and goes on success."""
        return self.store.home / "scratch" / (self.address or self.scratch.name)

    @cached_property
    def _is_resumed(self) -> bool:
        return bool(locations.listing(self.shared / "finished"))

    def broadcast(self, path: Path) -> Broadcast:
        """Make a finished file of `scratch` readable on every worker."""
        target = self.shared / "broadcast" / file_digest(path) / path.name
        locations.copy(path, target)
        return Broadcast(self.store, target)

    def map(self, function: Callable[[T], R], tasks: Sequence[T], *, memory: int = 0) -> list[R]:
        """Run a module-level function, or a partial of one, on the workers. Return references, not data.

        `memory` is the bytes that each worker needs.
        """
        groups = self._groups(tasks)
        results = dict(self._run(partial(_run_group, self.store, function), groups, memory))
        return [result for number in range(len(groups)) for result in results[number]]

    def resumable(self, name: str, function: Callable[[T], R], tasks: Sequence[T], *, memory: int = 0) -> list[R]:
        """Like `map`, but skipping the tasks that a killed build at this address finished.

        `name` tells the steps of one build apart. The tasks must follow from the build's arguments alone, and a task
        may refer only to `shared`, to stored tables and to broadcasts.
        """
        folder = self.shared / "finished" / f"{name}-{len(tasks)}"
        results: dict[int, R] = {}
        for body in filter(None, _read_all(folder) if self._is_resumed else ()):
            results |= pickle.loads(body)
        groups = self._groups([(number, task) for number, task in enumerate(tasks) if number not in results])
        for _, finished in self._run(partial(_run_and_note, self.store, folder, function), groups, memory):
            results |= finished
        return [results[number] for number in range(len(tasks))]

    def remembered(
        self,
        function: Callable[[T, Earlier], Mapping[str, Part]],
        tasks: Mapping[str, T],
        labels: Callable[[T], Sequence[str]],
        *,
        memo: str | None = None,
        memory: int = 0,
        limit: TaskLimit | None = None,
        after_crash: Callable[[T, Earlier], Mapping[str, Part]] | None = None,
    ) -> Parts:
        """Run tasks that give named parts, skipping those that any earlier run finished.

        `tasks` is keyed by a digest of all that a task reads beyond the job's identity. A task that has to run gets
        the earlier results under its `labels`, of which the first is its own, and may reuse what still holds of them.
        Jobs with one `memo` see each other's earlier results; by default those are the jobs with one identity.
        """
        folder = self.store.home / "tasks" / digest(memo or self.identity, self.node.snapshot)
        finished, by_label = ({}, {}) if self.force else _finished_tasks(folder)
        prefix = self.identity[:16]
        work = [
            (name, own[0], task, tuple(result for label in own for result in by_label.get(label, ()))[:_MAX_EARLIER])
            for name, task in tasks.items()
            if prefix + name not in finished
            for own in [labels(task)]
        ]
        run, retry = (f and partial(_run_and_remember, self.store, folder, prefix, f) for f in (function, after_crash))
        assert run is not None
        self.processed, self.worked = self.processed or 0, bool(self.worked)

        def in_order() -> Iterator[bytes]:
            """Each result is passed on, to be compressed, as soon as those before it have come."""
            names = deque(tasks)
            for _, (results, processed, worked) in self._run(run, self._groups(work), memory, limit, retry):
                finished.update(results)
                self.processed = (self.processed or 0) + processed
                self.worked = self.worked or worked
                while names and prefix + names[0] in finished:
                    yield finished.pop(prefix + names.popleft())
            yield from (finished.pop(prefix + name) for name in names)

        return Parts.from_rows(pair for result in in_order() for pair in orjson.loads(result).items())

    def each_part(self, function: Callable[[Batch], Part], batches: Sequence[Batch], **options: Any) -> Parts:
        """One remembered task a part, for a function that reads nothing but its batch and the asset's settings."""
        tasks = {digest(batch.part, batch.digest): batch for batch in batches}
        return self.remembered(partial(_one_part, function), tasks, lambda batch: [batch.part], **options)

    def _groups(self, tasks: Sequence[T]) -> list[Sequence[T]]:
        """Large enough to spare the coordinator and the store, and small enough to keep all workers busy."""
        size = len(tasks) // (_GROUPS_A_WORKER * max(1, self.workers.count)) if len(tasks) >= MIN_GROUPED else 1
        size = min(max(size, 1), MAX_GROUP)
        return [tasks[first : first + size] for first in range(0, len(tasks), size)]

    def _run(
        self,
        function: Callable[[Sequence[T]], R],
        groups: Sequence[Sequence[T]],
        memory: int,
        limit: TaskLimit | None = None,
        after_crash: Callable[[Sequence[T]], R] | None = None,
    ) -> Iterator[tuple[int, R]]:
        done, count = 0, sum(map(len, groups))
        with ExitStack() as stack:
            workers = self.workers.fitting(memory) if memory and groups else self.workers
            if workers is not self.workers:
                stack.enter_context(_OWN_POOL)
                stack.enter_context(workers)
            self.progress(self.node, 0, count)
            for number, result in workers.map(function, groups, limit=limit, after_crash=after_crash):
                done += len(groups[number])
                yield number, result
                self.progress(self.node, done, count)


def _run_group(store: Store, function: Callable[[T], R], tasks: Sequence[T]) -> list[R]:
    with unchanged_inputs(), store.sparing_requests(), store.packing() if len(tasks) > 1 else ExitStack():
        return [function(task) for task in tasks]


def _run_and_note(
    store: Store, folder: Location, function: Callable[[T], R], tasks: Sequence[tuple[int, T]]
) -> dict[int, R]:
    numbers = [number for number, _ in tasks]
    results = dict(zip(numbers, _run_group(store, function, [task for _, task in tasks]), strict=True))
    store.write(folder / f"{numbers[0]}-{numbers[-1]}", seal(pickle.dumps(results)))
    return results


def _run_and_remember(
    store: Store,
    folder: Location,
    prefix: str,
    function: Callable[[T, Earlier], Mapping[str, Part]],
    tasks: Sequence[tuple[str, str, T, Sequence[bytes]]],
) -> tuple[dict[str, bytes], int, bool]:
    """Each task's parts as JSON, the documents that were processed, and whether any work was new."""

    def run(work: tuple[str, str, T, Sequence[bytes]]) -> dict[str, Part]:
        started = time.perf_counter()
        made = function(work[2], list(map(parts_of_task, work[3])))
        seconds = round((time.perf_counter() - started) / len(made), 4)
        return {name: replace(part, seconds=seconds) for name, part in made.items()}

    made = _run_group(store, run, tasks)
    results, lines = {}, []
    for (name, label, *_), its in zip(tasks, made, strict=True):
        results[key := prefix + name] = encode({its_name: part.row() for its_name, part in its.items()})
        lines.append(b"%b\t%b\t%b" % (key.encode(), encode(label), results[key]))
    store.write(folder / f"{time.time_ns():x}-{uuid.uuid4().hex[:8]}", seal(b"\n".join(lines)))
    parts = [part for its in made for part in its.values()]
    processed = sum(part.stats.get("in", 0) if part.processed is None else part.processed for part in parts)
    return results, processed, any(part.processed != 0 for part in parts)


def _one_part(function: Callable[[Batch], Part], batch: Batch, earlier: Earlier) -> dict[str, Part]:
    return {batch.part: function(replace(batch, earlier=[result[batch.part] for result in earlier]))}


def _finished_tasks(folder: Location) -> tuple[dict[str, bytes], dict[str, list[bytes]]]:
    """Each finished task's parts as JSON: by the task's key, and by its label with the latest first."""
    finished, by_label = {}, defaultdict(list)
    for body in filter(None, _read_all(folder)):
        for key, label, result in task_lines(body):
            if key not in finished:
                finished[key] = result
                by_label[label].append(result)
    return finished, by_label


def task_lines(body: bytes) -> Iterator[tuple[str, str, bytes]]:
    """The key, label and result of each task in one file of `tasks/`."""
    for line in body.split(b"\n"):
        key, label, result = line.split(b"\t")
        yield key.decode(), orjson.loads(label), result


def parts_of_task(result: bytes) -> dict[str, Part]:
    rows: dict[str, Row] = orjson.loads(result)
    return {name: Part.from_row(row) for name, row in rows.items()}


def _read_all(folder: Location) -> Iterable[bytes | None]:
    """The sealed files of a folder, the last name first."""
    paths = [folder / name for name in reversed(locations.listing(folder))]
    if isinstance(folder, Path):
        return map(read_sealed, paths)
    with ThreadPoolExecutor(32) as threads:
        return threads.map(read_sealed, paths)
