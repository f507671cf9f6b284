"""What a build function works with: the store, the workers, and ways to run tasks that outlast a kill."""

import pickle
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

import orjson

from curation_assets.engine.artifact import Output
from curation_assets.engine.asset import Node
from curation_assets.engine.parts import Part, Parts
from curation_assets.engine.selection import Batch
from curation_assets.engine.task_log import MAX_EARLIER, TaskLog, parts_of_task, read_all
from curation_assets.resources import locations
from curation_assets.resources.files import unchanged_inputs
from curation_assets.resources.hashing import file_digest
from curation_assets.resources.locations import Location
from curation_assets.resources.records import seal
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


@dataclass(frozen=True)
class Work:
    """What some tasks did afresh."""

    processed: int = 0
    """The documents that they read, measured or decided."""
    is_new: bool = False
    """False if they only recalled earlier values."""
    seconds: float = 0

    @classmethod
    def of(cls, results: Iterable[Mapping[str, Part]]) -> "Work":
        parts = [part for result in results for part in result.values()]
        processed = sum(part.stats.get("in", 0) if part.processed is None else part.processed for part in parts)
        return cls(processed, any(part.processed != 0 for part in parts), sum(part.seconds for part in parts))

    def __add__(self, other: "Work") -> "Work":
        return Work(self.processed + other.processed, self.is_new or other.is_new, self.seconds + other.seconds)


@dataclass
class Job:
    node: Node
    identity: str
    """See `Planner.identity`."""
    store: Store
    workers: Workers
    scratch: Path
    """A folder on the coordinator's disk, which workers may not see. It goes when the build ends."""
    progress: Progress
    force: bool = False
    address: str = ""
    work: Work | None = None
    """What its remembered tasks computed afresh; None if it has none."""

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
        results = dict(self.in_groups(partial(run_group, self.store, function), tasks, memory))
        return [result for number in range(len(results)) for result in results[number]]

    def resumable(self, name: str, function: Callable[[T], R], tasks: Sequence[T], *, memory: int = 0) -> list[R]:
        """Like `map`, but skipping the tasks that a killed build at this address finished.

        `name` tells the steps of one build apart. The tasks must follow from the build's arguments alone, and a task
        may refer only to `shared`, to stored tables and to broadcasts.
        """
        folder = self.shared / "finished" / f"{name}-{len(tasks)}"
        results: dict[int, R] = {}
        for body in filter(None, read_all(folder) if self._is_resumed else ()):
            results |= pickle.loads(body)
        left = [(number, task) for number, task in enumerate(tasks) if number not in results]
        for _, finished in self.in_groups(partial(_run_and_note, self.store, folder, function), left, memory):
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
        log = TaskLog.of(self.store, self.identity, self.node.snapshot, memo)
        finished, by_label = ({}, {}) if self.force else log.read()
        left = [
            (key, own[0], task, [finished[old] for label in own for old in by_label.get(label, ())][:MAX_EARLIER])
            for name, task in tasks.items()
            if (key := log.key(name)) not in finished
            for own in [labels(task)]
        ]
        run, retry = (f and partial(_run_and_remember, self.store, log, f) for f in (function, after_crash))
        assert run is not None

        def in_order() -> Iterator[bytes]:
            """Each result is passed on, to be compressed, as soon as those before it have come."""
            keys, so_far = deque(map(log.key, tasks)), self.work or Work()
            for _, (results, work) in self.in_groups(run, left, memory, limit, retry, len(tasks) - len(left)):
                finished.update(results)
                so_far += work
                while keys and keys[0] in finished:
                    yield finished.pop(keys.popleft())
            self.work = so_far
            yield from map(finished.pop, keys)

        return Parts.from_rows(pair for result in in_order() for pair in orjson.loads(result).items())

    def each_part(self, function: Callable[[Batch], Part], batches: Sequence[Batch], **options: Any) -> Parts:
        """One remembered task a part, for a function that reads nothing but its batch and the asset's settings."""
        tasks = {batch.task: batch for batch in batches}
        return self.remembered(partial(one_part, function), tasks, lambda batch: [batch.part], **options)

    def in_groups(
        self,
        function: Callable[[Sequence[T]], R],
        tasks: Sequence[T],
        memory: int,
        limit: TaskLimit | None = None,
        after_crash: Callable[[Sequence[T]], R] | None = None,
        done: int = 0,
    ) -> Iterator[tuple[int, R]]:
        """Each group's number and result, as it ends. `done` counts the tasks that an earlier run or pass finished.

        Groups are large enough to spare the coordinator and the store, and small enough to keep all workers busy.
        """
        size = len(tasks) // (_GROUPS_A_WORKER * max(1, self.workers.count)) if len(tasks) >= MIN_GROUPED else 1
        size, count = min(max(size, 1), MAX_GROUP), done + len(tasks)
        groups = [tasks[first : first + size] for first in range(0, len(tasks), size)]
        with ExitStack() as stack:
            workers = self.workers.fitting(memory) if memory and groups else self.workers
            if workers is not self.workers:
                stack.enter_context(_OWN_POOL)
                stack.enter_context(workers)
            self.progress(self.node, done, count)
            for number, result in workers.map(function, groups, limit=limit, after_crash=after_crash):
                done += len(groups[number])
                yield number, result
                self.progress(self.node, done, count)


@dataclass(frozen=True)
class ByPart:
    """The build of an asset that needs nothing but `function(batch, identity, **arguments)` for each of `documents`."""

    function: Callable[..., Part]
    memory: int = 0

    def task(self, identity: str, arguments: Mapping[str, Any]) -> Callable[[Batch], Part]:
        return partial(self.function, identity=identity, **arguments)

    def __call__(self, job: Job, documents: list[Batch], **arguments: Any) -> Output:
        parts = job.each_part(self.task(job.identity, arguments), documents, memory=self.memory)
        return Output(parts, stats=parts.total())


def run_group(store: Store, function: Callable[[T], R], tasks: Sequence[T]) -> list[R]:
    with unchanged_inputs(), store.sparing_requests(), store.packing() if len(tasks) > 1 else ExitStack():
        return [function(task) for task in tasks]


def _run_and_note(
    store: Store, folder: Location, function: Callable[[T], R], tasks: Sequence[tuple[int, T]]
) -> dict[int, R]:
    numbers = [number for number, _ in tasks]
    results = dict(zip(numbers, run_group(store, function, [task for _, task in tasks]), strict=True))
    store.write(folder / f"{numbers[0]}-{numbers[-1]}", seal(pickle.dumps(results)))
    return results


def _run_and_remember(
    store: Store,
    log: TaskLog,
    function: Callable[[T, Earlier], Mapping[str, Part]],
    tasks: Sequence[tuple[str, str, T, Sequence[bytes]]],
) -> tuple[dict[str, bytes], Work]:
    made = run_group(store, lambda task: timed(function, task[2], task[3]), tasks)
    return log.add((key, label, its) for (key, label, *_), its in zip(tasks, made, strict=True)), Work.of(made)


def timed(function: Callable[[T, Earlier], Mapping[str, Part]], task: T, earlier: Iterable[bytes]) -> dict[str, Part]:
    """A task's parts, each with its share of the time."""
    started = time.perf_counter()
    made = function(task, list(map(parts_of_task, earlier)))
    seconds = round((time.perf_counter() - started) / len(made), 4)
    return {name: replace(part, seconds=seconds) for name, part in made.items()}


def one_part(function: Callable[[Batch], Part], batch: Batch, earlier: Earlier) -> dict[str, Part]:
    return {batch.part: function(replace(batch, earlier=[result[batch.part] for result in earlier]))}
