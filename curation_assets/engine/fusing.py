"""Fusing neighbouring measurers and deciders into one task a part, which then reads and unpacks its text once.

A fused pass only fills each asset's log of finished tasks. The assets are then built as usual, and find their work
done. So whatever a pass leaves undone, or fails at, is met again by the asset that it belongs to.
"""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from curation_assets.engine.asset import Asset, Node
from curation_assets.engine.job import ByPart, Job, Work, one_part, run_group, timed
from curation_assets.engine.parts import Part, Results
from curation_assets.engine.planner import Planner
from curation_assets.engine.selection import Batch, Selection
from curation_assets.engine.task_log import MAX_EARLIER, TaskLog, parts_of_task
from curation_assets.resources.store import Store
from curation_assets.resources.workers import CancelledRunError

MAX_MEMORY = 256 * 2**20
"""An asset with a larger model runs by itself, since it may have to do with fewer workers."""
MAX_MODELS = 3
"""A pass takes so many assets with a model. A worker keeps only a few loaded, and would reload more for each part."""

_Task = tuple[str, Results, Sequence[Mapping[str, bytes]]]
"""A part's name, what the built assets have for it, and for each step its earlier results by key, the latest first."""
_Finished = tuple[str, str, dict[str, Part]]


@dataclass(frozen=True)
class _Step:
    asset: str
    function: Callable[[Batch], Part]
    selection: Selection
    field_types: Mapping[str, Any]
    log: TaskLog
    memory: int


class Fuser:
    """For the nodes of one run, given with parents first. Several threads may share it."""

    def __init__(self, planner: Planner, nodes: Iterable[Node]) -> None:
        self._planner = planner
        self._waiting: dict[tuple[str | None, str | None], list[Node]] = defaultdict(list)
        for node in nodes:
            asset = planner.graph.assets[node.asset]
            if (
                isinstance(asset.build, ByPart)
                and asset.build.memory < MAX_MEMORY
                and node.snapshot
                and not asset.alone
            ):
                self._waiting[self._place(node)].append(node)
        self._locks = {node: lock for its in self._waiting.values() for lock in [threading.Lock()] for node in its}
        self._done: dict[Node, Work] = {}
        self.running: set[Node] = set()
        """The nodes of the passes that are under way."""

    def _place(self, node: Node) -> tuple[str | None, str | None]:
        return self._planner.graph.assets[node.asset].partitioned_by, node.snapshot

    def work_for(self, job: Job) -> Work | None:
        """Run the job's tasks with those of all that can follow it, unless a pass has. It returns the job's share."""
        if lock := self._locks.get(job.node):
            with lock:
                if job.node in (waiting := self._waiting[self._place(job.node)]):
                    nodes = self._unblocked(waiting)
                    waiting[:] = [node for node in waiting if node not in nodes]
                    if len(nodes) > 1:
                        self._run(job, nodes)
        return self._done.pop(job.node, None)

    def _unblocked(self, waiting: Sequence[Node]) -> list[Node]:
        """The nodes that wait for nothing but each other's rows."""
        planner, nodes, room = self._planner, list[Node](), MAX_MODELS
        for node in waiting:
            models = [each.key for each in planner.graph.assets[node.asset].references if isinstance(each, Asset)]
            unbuilt = [parent for parent in planner.parents(node) if not planner.artifact(parent)]
            is_free = all(parent in nodes and parent.asset not in models for parent in unbuilt)
            if is_free and not planner.artifact(node) and (room or not models):
                nodes.append(node)
                room -= bool(models)
        return nodes

    def _run(self, job: Job, nodes: Sequence[Node]) -> None:
        def progress(_: Node, done: int, total: int) -> None:
            for node in nodes:
                job.progress(node, done, total)

        started, work = time.perf_counter(), [Work() for _ in nodes]
        self.running.update(nodes)
        try:
            steps, snapshot = list(map(self._step, nodes)), job.node.snapshot or ""
            run, memory = partial(_run_steps, job.store, snapshot, steps), sum(step.memory for step in steps)
            for _, more in replace(job, progress=progress).in_groups(run, self._tasks(steps, snapshot), memory):
                work = [so_far + its for so_far, its in zip(work, more, strict=True)]
        except Exception as error:
            if isinstance(error, CancelledRunError):
                raise
        finally:
            self.running.difference_update(nodes)
        # The pass's time on the clock is shared out as the workers' was.
        scale = (time.perf_counter() - started) / (sum(its.seconds for its in work) or 1)
        self._done |= {node: replace(its, seconds=its.seconds * scale) for node, its in zip(nodes, work, strict=True)}

    def _step(self, node: Node) -> _Step:
        planner, asset = self._planner, self._planner.graph.assets[node.asset]
        assert isinstance(asset.build, ByPart)
        selection, identity = asset.arguments["documents"], planner.identity(node)
        function = asset.build.task(identity, planner.arguments(node, without="documents"))
        field_types = selection.field_types(planner.built(selection.documents, node.snapshot))
        log = TaskLog.of(planner.store, identity, node.snapshot)
        return _Step(asset.key, function, selection, field_types, log, asset.build.memory)

    def _tasks(self, steps: Sequence[_Step], snapshot: str) -> list[_Task]:
        built = {key for step in steps for key in step.selection.assets} - {step.asset for step in steps}
        lists = {key: self._planner.built(key, snapshot).parts for key in built}
        logs = [step.log.read() for step in steps]

        def earlier(name: str) -> list[dict[str, bytes]]:
            return [{key: results[key] for key in keys.get(name, ())[:MAX_EARLIER]} for results, keys in logs]

        parts = Results.by_part(lists, lists[steps[0].selection.documents])
        return [(name, results, earlier(name)) for name, results in parts]


def _run_steps(store: Store, snapshot: str, steps: Sequence[_Step], tasks: Sequence[_Task]) -> list[Work]:
    finished: list[list[_Finished]] = [[] for _ in steps]

    def run(task: _Task) -> None:
        name, built, earlier = task
        parts = dict(built)
        with store.reading_once():
            for step, known, its_finished in zip(steps, earlier, finished, strict=True):
                results = Results.of({key: parts[key] for key in step.selection.assets})
                batch = step.selection.batch(store, snapshot, name, results, step.field_types)
                if (key := step.log.key(batch.task)) in known:
                    made = parts_of_task(known[key])
                else:
                    made = timed(partial(one_part, step.function), batch, known.values())
                    its_finished.append((key, name, made))
                parts[step.asset] = made[name]

    run_group(store, run, tasks)
    for step, its in zip(steps, finished, strict=True):
        step.log.add(its)
    return [Work.of(parts for _, _, parts in its) for its in finished]
