"""Fusing neighbouring measurers and deciders into one task a part, which then reads and unpacks its text once.

A fused pass only fills each asset's log of finished tasks, and keeps its errors for it. The assets are then built as
usual, and find their work done. After a worker's crash they do the rest themselves, which tells whose fault it is.
"""

import threading
import time
import traceback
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
from curation_assets.recipe.plugins import blamed
from curation_assets.resources.errors import CurateError
from curation_assets.resources.store import Store

MAX_MEMORY = 256 * 2**20
"""An asset with a larger model runs by itself, since it may have to do with fewer workers."""
MAX_STEPS, MAX_MODELS = 16, 3
"""A worker keeps only so many users' functions, and models that are assets. It would load more anew for each part."""

_Task = tuple[str, Results, Mapping[str, Mapping[str, bytes]]]
"""A part's name, what the built assets have for it, and by asset its earlier results by key, the latest first."""
_Outcome = tuple[Work, Exception | None]


@dataclass
class _Step:
    node: Node
    function: Callable[[Batch], Part]
    selection: Selection
    field_types: Mapping[str, Any]
    log: TaskLog
    memory: int
    is_stopped: bool = False
    """Tasks that are sent from now on leave it out, with all that reads it."""


class Fuser:
    """For the nodes of one run, given with parents first. Several threads may share it."""

    def __init__(self, planner: Planner, nodes: Iterable[Node], done: dict[Node, Work]) -> None:
        """`done` is where the work of passes waits for its node."""
        self._planner, self._done = planner, done
        self._waiting: dict[tuple[str | None, str | None], list[Node]] = defaultdict(list)
        for node in nodes:
            asset = planner.graph.assets[node.asset]
            is_light = isinstance(asset.build, ByPart) and asset.build.memory < MAX_MEMORY and not asset.alone
            if is_light and asset.partitioned_by:
                self._waiting[asset.partitioned_by, node.snapshot].append(node)
        self._locks = {place: threading.Lock() for place in self._waiting}
        self._errors: dict[Node, Exception] = {}
        self._fusible = {node: place for place, its in self._waiting.items() for node in its}
        self.running: set[Node] = set()
        """The nodes of the passes that are under way."""

    def work_for(self, job: Job) -> Work | None:
        """Run the job's tasks with those of all that can follow it, unless a pass has. It returns the job's share."""
        if place := self._fusible.get(job.node):
            with self._locks[place]:
                if job.node in (waiting := self._waiting[place]):
                    nodes = self._unblocked(dict.fromkeys([job.node, *waiting]))
                    waiting[:] = [node for node in waiting if node not in nodes]
                    if len(nodes) > 1:
                        self._run(job, nodes)
        if job.node in self._errors:
            raise self._errors[job.node]
        return self._done.pop(job.node, None)

    def _unblocked(self, waiting: Iterable[Node]) -> list[Node]:
        """The nodes that wait for nothing but each other's rows."""
        planner, nodes, room = self._planner, list[Node](), MAX_MODELS
        for node in waiting:
            models = [each.key for each in planner.graph.assets[node.asset].references if isinstance(each, Asset)]
            unbuilt = [parent for parent in planner.parents(node) if not planner.artifact(parent)]
            is_free = all(parent in nodes and parent.asset not in models for parent in unbuilt)
            if is_free and not planner.artifact(node) and (room or not models):
                nodes.append(node)
                room -= bool(models)
        return nodes[:MAX_STEPS]

    def _run(self, job: Job, nodes: Sequence[Node]) -> None:
        started, work = time.perf_counter(), dict.fromkeys(nodes, Work())

        def progress(_: Node, done: int, total: int) -> None:
            for node in nodes:
                if node == job.node or work[node].is_new:  # The others may yet turn out to be up to date.
                    job.progress(node, done, total)

        self.running.update(nodes)
        try:
            steps = list(map(self._step, nodes))
            run, memory = partial(_run_steps, job.store, steps), sum(step.memory for step in steps)
            groups = replace(job, progress=progress).in_groups(run, self._tasks(steps), memory, after_crash=_give_up)
            for _, outcomes in groups:
                for step, (more, error) in zip(steps, outcomes or [(Work(), None)] * len(steps), strict=True):
                    work[step.node] += more
                    step.is_stopped |= bool(error) or not outcomes
                    if error:
                        self._errors.setdefault(step.node, error)
        except Exception as error:  # It is no one step's, as when an input has changed.
            self._errors |= {node: error for node in nodes if node not in self._errors}
        finally:
            self.running.difference_update(nodes)
        # The pass's time on the clock is shared out as the workers' was.
        scale = (time.perf_counter() - started) / (sum(its.seconds for its in work.values()) or 1)
        for node, its in work.items():
            self._done[node] = self._done.get(node, Work()) + replace(its, seconds=its.seconds * scale)

    def _step(self, node: Node) -> _Step:
        planner, asset = self._planner, self._planner.graph.assets[node.asset]
        assert isinstance(asset.build, ByPart)
        selection, identity = asset.arguments["documents"], planner.identity(node)
        function = asset.build.task(identity, planner.arguments(node, without="documents"))
        field_types = selection.field_types(planner.built(selection.documents, node.snapshot))
        log = TaskLog.of(planner.store, identity, node.snapshot)
        return _Step(node, function, selection, field_types, log, asset.build.memory)

    def _tasks(self, steps: Sequence[_Step]) -> list[_Task]:
        built = {key for step in steps for key in step.selection.assets} - {step.node.asset for step in steps}
        lists = {key: self._planner.built(key, steps[0].node.snapshot).parts for key in built}
        earlier: dict[str, dict[str, Mapping[str, bytes]]] = defaultdict(dict)
        for step in steps:
            results, by_part = step.log.read()
            for name, keys in by_part.items():
                earlier[name][step.node.asset] = {key: results[key] for key in keys[:MAX_EARLIER]}
        parts = Results.by_part(lists, lists[steps[0].selection.documents])
        return [(name, results, earlier.get(name, {})) for name, results in parts]


def _run_steps(store: Store, steps: Sequence[_Step], tasks: Sequence[_Task]) -> list[_Outcome]:
    finished: dict[Node, list[tuple[str, str, dict[str, Part]]]] = {step.node: [] for step in steps}
    errors: dict[Node, Exception] = {}

    def run_step(step: _Step, name: str, parts: Mapping[str, Part], known: Mapping[str, bytes]) -> Part:
        results = Results.of({key: parts[key] for key in step.selection.assets})
        batch = step.selection.batch(store, step.node.snapshot or "", name, results, step.field_types)
        if (key := step.log.key(batch.task)) in known:
            return parts_of_task(known[key])[name]
        made = timed(partial(one_part, step.function), batch, known.values())
        finished[step.node].append((key, name, made))
        return made[name]

    def run_part(task: _Task) -> None:
        name, built, earlier = task
        parts = dict(built)
        with store.reading_once():
            for step in steps:
                if step.is_stopped or step.node in errors or not parts.keys() >= set(step.selection.assets):
                    continue
                try:
                    parts[step.node.asset] = run_step(step, name, parts, earlier.get(step.node.asset, {}))
                except Exception as error:
                    errors[step.node] = named = blamed(error)
                    if not isinstance(named, CurateError | OSError):  # A bug's traceback would stay in the worker.
                        named.add_note(traceback.format_exc())

    run_group(store, run_part, tasks)
    for step in steps:
        step.log.add(finished[step.node])
    return [(Work.of(made for _, _, made in finished[step.node]), errors.get(step.node)) for step in steps]


def _give_up(tasks: Sequence[_Task]) -> list[_Outcome]:
    return []
