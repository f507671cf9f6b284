"""What a build function works with: the store, the workers and a scratch folder."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from curation_assets.engine.artifact import Part
from curation_assets.engine.asset import Node
from curation_assets.engine.selection import Batch
from curation_assets.resources.hashing import digest
from curation_assets.resources.store import Store
from curation_assets.resources.workers import Workers

T = TypeVar("T")
R = TypeVar("R")

Progress = Callable[[Node, int, int], None]
"""Told how many of a node's tasks are done, and of how many."""


@dataclass
class Job:
    node: Node
    identity: str
    """The hash of the asset's code, settings and models: of all but its selections and per-snapshot arguments."""
    store: Store
    workers: Workers
    scratch: Path
    progress: Progress
    force: bool = False
    fresh: list[Part] | None = field(default=None, init=False)
    """The parts that `remembered` had to compute; None if it was never called."""
    processed: int | None = field(default=None, init=False)
    """The documents worked on, where a build knows. With none, the asset counts as reused."""

    def map(self, function: Callable[[T], R], tasks: Sequence[T], *, retries: int = 1, memory: int = 0) -> list[R]:
        """Run a module-level function, or a partial of one, on the workers. Return references, not data.

        `retries` is how often a task is tried alone after a crash; `memory` is the bytes that each worker needs.
        """
        results: dict[int, R] = {}
        with ExitStack() as stack:
            workers = self.workers.fitting(memory) if memory and tasks else self.workers
            if workers is not self.workers:
                stack.enter_context(workers)
            self.progress(self.node, 0, len(tasks))
            for index, result in workers.map(function, tasks, retries):
                results[index] = result
                self.progress(self.node, len(results), len(tasks))
        return [results[index] for index in range(len(tasks))]

    def remembered(
        self, function: Callable[[T], Mapping[str, Part]], tasks: Mapping[str, T], **options: int
    ) -> dict[str, Part]:
        """Like `map`, for tasks that give named parts, skipping those that any earlier run finished.

        `tasks` is keyed by a digest of all that the task reads beyond the job's identity.
        """
        names = {name: f"tasks/{address[:2]}/{address}" for name in tasks for address in [digest(self.identity, name)]}
        known = {} if self.force else {name: self.store.record(record) for name, record in names.items()}
        missing = [name for name in tasks if known.get(name) is None]
        work = [(names[name], tasks[name]) for name in missing]
        done = dict(zip(missing, self.map(partial(_remember, self.store, function), work, **options), strict=True))
        self.fresh = (self.fresh or []) + [part for parts in done.values() for part in parts.values()]
        parts: dict[str, Part] = {}
        for name in tasks:
            parts |= done[name] if name in done else {label: Part.load(part) for label, part in known[name].items()}
        return parts

    def each_part(self, function: Callable[[Batch], Part], batches: Sequence[Batch], **options: int) -> dict[str, Part]:
        """One remembered task a part, for a function that reads nothing but its batch and the asset's settings."""
        tasks = {digest(batch.part, batch.digest): batch for batch in batches}
        return self.remembered(partial(_named, function), tasks, **options)


def _remember(store: Store, function: Callable[[Any], Mapping[str, Part]], work: tuple[str, Any]) -> dict[str, Part]:
    record, task = work
    started = time.perf_counter()
    made = function(task)
    parts = {name: replace(part, seconds=(time.perf_counter() - started) / len(made)) for name, part in made.items()}
    store.put_record(record, parts)
    return parts


def _named(function: Callable[[Batch], Part], batch: Batch) -> dict[str, Part]:
    return {batch.part: function(batch)}
