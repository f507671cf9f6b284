"""Building nodes whose parents are built, side by side, and publishing their manifests."""

import gc
import logging
import threading
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from graphlib import TopologicalSorter
from heapq import heappop, heappush

from curation_assets.engine.artifact import Artifact, Manifest, Output
from curation_assets.engine.asset import Node, plain
from curation_assets.engine.checks import require_invariants
from curation_assets.engine.fusing import Fuser
from curation_assets.engine.job import Job, Progress, Work
from curation_assets.engine.maintenance import repair, verify
from curation_assets.engine.parts import DIGEST, KEPT, SECONDS, Parts
from curation_assets.engine.planner import Planner
from curation_assets.engine.versions import CURRENT, Versions
from curation_assets.resources import locations
from curation_assets.resources.errors import CurateError, DamagedError
from curation_assets.resources.files import unchanged_inputs
from curation_assets.resources.hashing import digest
from curation_assets.resources.workers import CancelledRunError, Workers

_MAX_SIDE_BY_SIDE = 32
_MUCH_DAMAGE = 4


@dataclass(frozen=True)
class Built:
    artifact: Artifact
    computed: bool
    """Whether it did real work, rather than find its result, or all its parts, in the store."""
    processed: int = 0
    """The documents that it read, measured or decided afresh."""


@dataclass
class Builder:
    planner: Planner
    workers: Workers
    progress: Progress = lambda node, done, total: None
    results: dict[Node, Built] = field(default_factory=dict)
    failures: dict[Node, Exception] = field(default_factory=dict)
    """What each node that failed in `build_many` raised."""
    computing: set[Node] = field(default_factory=set, init=False)
    _fused: dict[Node, Work] = field(default_factory=dict, init=False)
    _stopping: threading.Event = field(default_factory=threading.Event, init=False)
    _shipping: threading.Lock = field(default_factory=threading.Lock, init=False)
    _shipped: bool = field(default=False, init=False)

    def __post_init__(self) -> None:
        self.fuser = Fuser(self.planner, (), self._fused)

    def build(self, node: Node, *, force: bool = False) -> Built:
        """Bring a node up to date. The caller holds the store's lock, and has built the node's parents.

        A result that breaks an invariant is stored, so that it can be looked at, and raises `InvariantError`.
        """
        found = None if force else self.planner.artifact(node)
        if found:
            self.results.setdefault(node, Built(found, computed=False))
        else:
            self.computing.add(node)
            try:
                with self.planner.graph.recipe_file.located():
                    self.results[node] = self._compute(node, force)
            finally:
                self.computing.remove(node)
        require_invariants(self.planner, node)
        return self.results[node]

    def build_many(self, nodes: Sequence[Node], forced: Collection[Node] = ()) -> Iterator[tuple[Node, Built]]:
        """Build nodes side by side, and yield each as it ends, after its parents.

        A failure holds up only what depends on it. All are in `failures`, and the first is raised at the end. A
        damaged file that a build meets is made again, so the node that it belongs to may be yielded twice.
        """
        store, met, told = self.planner.store, set[str](), dict[Node, Built]()
        while True:
            for node, built in self._build_all(nodes, set(forced) - told.keys()):
                if told.get(node) is not built:
                    told[node] = built
                    yield node, built
            errors = (error for error in self.failures.values() if isinstance(error, DamagedError))
            if not (damaged := {error.path for error in errors if str(error.path) not in met}):
                break
            for path in damaged:
                logging.getLogger("curate").warning("%s is missing or damaged, and is being rebuilt", path)
                met.add(str(path))
                repair(store, path)
            if len(met) - len(damaged) < _MUCH_DAMAGE <= len(met):  # Finding all the rest at once is then quicker.
                verify(store)
            self.planner.refresh()
            nodes = self.planner.with_ancestors(nodes)
        if self.failures:
            raise next(self.failures[node] for node in nodes if node in self.failures)

    def _build_all(self, nodes: Sequence[Node], forced: Collection[Node]) -> Iterator[tuple[Node, Built]]:
        places = {node: place for place, node in enumerate(nodes)}
        order = TopologicalSorter({node: [p for p in self.planner.parents(node) if p in places] for node in places})
        order.prepare()
        ready: list[tuple[int, Node]] = []
        running: dict[Future[Built], Node] = {}
        width = min(2 * self.workers.count, _MAX_SIDE_BY_SIDE)
        self.failures.clear()
        # A forced node looks built while it is computed again, so a pass could read it as it changes.
        self.fuser = Fuser(self.planner, () if forced else nodes, self._fused)
        with ThreadPoolExecutor(max(width, 1)) as threads:
            try:
                while True:
                    for node in order.get_ready():
                        heappush(ready, (places[node], node))
                    if ready and self._may_start(ready[0][1], running.values(), width):
                        node = heappop(ready)[1]
                        is_found = node not in forced and self.planner.artifact(node)
                        # In this thread if nothing could run beside it, so that Ctrl-C reaches it at once.
                        if is_found or not width or not (running or ready):
                            ended = {self._here(node, node in forced): node}
                        else:
                            running[threads.submit(self.build, node, force=node in forced)] = node
                            continue
                    elif running:
                        ended = {future: running.pop(future) for future in wait(running, None, FIRST_COMPLETED).done}
                    else:
                        break
                    for future, node in ended.items():
                        if isinstance(error := future.exception(), Exception):
                            self.failures[node] = error
                        else:
                            order.done(node)
                            yield node, future.result()
            finally:
                if running:
                    self._stop(running)

    def _may_start(self, node: Node, running: Iterable[Node], width: int) -> bool:
        others = list(running)
        alone = any(self.planner.graph.assets[each.asset].alone for each in [node, *others])
        return not others or (len(others) < width and not alone)

    def _here(self, node: Node, force: bool) -> Future[Built]:
        future: Future[Built] = Future()
        try:
            future.set_result(self.build(node, force=force))
        except Exception as error:
            future.set_exception(error)
        return future

    def _stop(self, running: Iterable[Future[Built]]) -> None:
        self._stopping.set()
        try:
            while True:
                self.workers.close()
                if not wait(running, 0.5).not_done:
                    return
        finally:
            self._stopping.clear()

    def _report(self, node: Node, done: int, total: int) -> None:
        if self._stopping.is_set():
            raise CancelledRunError("the run was interrupted")
        self.progress(node, done, total)

    def _compute(self, node: Node, force: bool) -> Built:
        planner, store, asset = self.planner, self.planner.store, self.planner.graph.assets[node.asset]
        address = planner.address(node)
        assert address is not None, f"the parents of {node} are not built"
        self._ship_inputs()
        with store.scratch() as scratch, unchanged_inputs():
            job = Job(node, planner.identity(node), store, self.workers, scratch, self._report, force, address)
            if force:
                locations.delete_folder(job.shared)
            self._report(node, 0, 0)
            job.work = self.fuser.work_for(job)
            started = time.perf_counter() - (job.work.seconds if job.work else 0)
            output = asset.build(job, **planner.arguments(node))
        seconds, parts = time.perf_counter() - started, Parts.of(output.parts)
        summaries = [(name, row[DIGEST], row[KEPT], row[SECONDS]) for name, row in parts.rows()]
        manifest = Manifest(
            asset=node.asset,
            snapshot=node.snapshot,
            address=address,
            digest=_digest(output, {name: its_digest for name, its_digest, _, _ in summaries}),
            kept=digest([(name, kept) for name, _, kept, _ in summaries]),
            settings=asset.settings(node.snapshot),
            libraries=asset.library_versions,
            inputs=planner.inputs(node),
            tables=dict(output.tables),
            folder=output.folder,
            stats=output.stats,
            checks=dict(output.checks),
            seconds=seconds,
            core_seconds=sum(summary[3] for summary in summaries) or seconds * max(1, self.workers.count),
        )
        if force and (old := Artifact.find(store, address)) and old.digest != manifest.digest:
            self._require_untagged(node, address)
        arguments = plain(asset.arguments, node.snapshot) if asset.varies_by_snapshot else None
        artifact = Artifact.save(store, manifest, parts if summaries else None, arguments)
        planner.note_built(node, artifact)
        locations.delete_folder(job.shared)
        return Built(artifact, job.work.is_new, job.work.processed) if job.work else Built(artifact, computed=True)

    def _require_untagged(self, node: Node, address: str) -> None:
        """A version names its assets by address, so another result at that address would change it."""
        versions = Versions(self.planner.store, self.planner.graph.recipe_file.name)
        for tag, name in versions.tags().items():
            if tag.partition(":")[0] != CURRENT and address in versions.get(name).addresses.values():
                raise CurateError(
                    f"{node} came out differently, and would change the version tagged '{tag}': edit its code or "
                    "settings, so that both results can be kept, or delete the tag"
                )

    def _ship_inputs(self) -> None:
        with self._shipping:
            if not self.workers.is_local and not self._shipped:
                for file in self.planner.graph.fingerprints.identified.values():
                    file.ship()
            self._shipped = True


def prepare_worker() -> None:
    """Load what nearly every run needs: the libraries, Numba's runtime and the tables of characters."""
    import polars as pl

    from curation_assets.engine.expressions import evaluate
    from curation_assets.text.words import count_words

    evaluate(pl.DataFrame({"key": count_words(pl.Series([""]))}), {}, {})
    gc.freeze()  # The pool collects garbage after a worker's first task, and would walk all that was just imported.


def _digest(output: Output, parts: dict[str, str]) -> str:
    return digest(parts, {name: table.digest for name, table in output.tables.items()}, output.folder, output.stats)
