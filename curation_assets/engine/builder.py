"""Building one node whose parents are built, and publishing its manifest."""

import gc
import time
from dataclasses import dataclass, field
from typing import Any

from curation_assets.engine.artifact import Artifact, Manifest, Output
from curation_assets.engine.asset import Asset, Node, PerSnapshot, Unhashed, plain
from curation_assets.engine.job import Job, Progress
from curation_assets.engine.planner import Planner
from curation_assets.engine.selection import Selection
from curation_assets.resources.hashing import digest
from curation_assets.resources.workers import Workers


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

    def build(self, node: Node, *, force: bool = False) -> Built:
        """Bring a node up to date. The caller holds the store's lock, and has built the node's parents."""
        found = None if force else self.planner.artifact(node)
        with self.planner.graph.recipe_file.located():
            if found:
                return self.results.setdefault(node, Built(found, computed=False))
            self.results[node] = self._compute(node, force)
        return self.results[node]

    def _compute(self, node: Node, force: bool) -> Built:
        planner, store, asset = self.planner, self.planner.store, self.planner.graph.assets[node.asset]
        address = planner.address(node)
        assert address is not None, f"the parents of {node} are not built"
        models = [
            planner.built(reference.key, snapshot).digest
            for reference in asset.references
            if isinstance(reference, Asset)
            for snapshot in planner.snapshots(node, reference)
        ]
        started = time.perf_counter()
        with store.scratch() as scratch:
            job = Job(node, digest(asset.identity, models), store, self.workers, scratch, self.progress, force)
            self.progress(node, 0, 0)
            output = asset.build(job, **asset.resolved(lambda value: self._argument(node, value)))
        seconds = time.perf_counter() - started
        manifest = Manifest(
            asset=node.asset,
            snapshot=node.snapshot,
            address=address,
            digest=_digest(output),
            kept=digest([(name, part.kept) for name, part in output.parts.items()]),
            settings=asset.settings(node.snapshot),
            libraries=asset.library_versions,
            inputs=planner.inputs(node),
            tables=dict(output.tables),
            folder=output.folder,
            stats=output.stats,
            checks=dict(output.checks),
            seconds=seconds,
            core_seconds=sum(part.seconds for part in output.parts.values()) or seconds * max(1, self.workers.count),
        )
        artifact = Artifact.save(store, manifest, output.parts, plain(asset.arguments, node.snapshot))
        planner.refresh({node: artifact})
        if job.processed is not None:
            return Built(artifact, job.processed > 0, job.processed)
        if job.fresh is not None:
            return Built(artifact, bool(job.fresh), sum(part.stats.get("in", 0) for part in job.fresh))
        return Built(artifact, computed=True)

    def _argument(self, node: Node, value: Asset | Selection | PerSnapshot | Unhashed) -> Any:
        if isinstance(value, Unhashed):
            return value.value
        if isinstance(value, PerSnapshot):
            return value.values[node.snapshot or ""]
        snapshots = self.planner.snapshots(node, value)
        if isinstance(value, Selection):
            return [batch for snapshot in snapshots for batch in value.batches(self.planner.built, snapshot or "")]
        if value.partitioned_by in (None, self.planner.graph.assets[node.asset].partitioned_by):
            return self.planner.built(value.key, node.snapshot)
        return {snapshot: self.planner.built(value.key, snapshot) for snapshot in snapshots}


def prepare_worker() -> None:
    """Load what nearly every run needs: the libraries, Numba's runtime and the tables of characters."""
    import polars as pl

    from curation_assets.engine.expressions import evaluate
    from curation_assets.text.words import count_words

    evaluate(pl.DataFrame({"key": count_words(pl.Series([""]))}), {}, {})
    gc.freeze()  # The pool collects garbage after a worker's first task, and would walk all that was just imported.


def _digest(output: Output) -> str:
    parts = {name: part.digest for name, part in output.parts.items()}
    return digest(parts, {name: table.digest for name, table in output.tables.items()}, output.folder, output.stats)
