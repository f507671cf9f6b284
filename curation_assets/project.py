"""A recipe and its store: what the command line, Dagster and notebooks all work through."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from curation_assets.engine.asset import Node
from curation_assets.engine.builder import Builder, Built, prepare_worker
from curation_assets.engine.checks import failed_checks
from curation_assets.engine.graph import Graph
from curation_assets.engine.job import Progress
from curation_assets.engine.maintenance import verify
from curation_assets.engine.pipeline import Names, Pipeline, listed
from curation_assets.engine.versions import CURRENT, Version
from curation_assets.lineage.diff import Diff, diff
from curation_assets.lineage.explain import Story, explain
from curation_assets.lineage.views import VIEWS, answering, open_views
from curation_assets.lineage.whatif import Outcome, whatif
from curation_assets.orchestration.execution import through_dagster
from curation_assets.resources.errors import CurateError, DamagedError, RecipeError, nearest
from curation_assets.resources.workers import Workers

Execute = Callable[[Builder, Sequence[Node], set[Node]], None]
"""Builds nodes, given in a valid order, forcing those in the set."""


@dataclass(frozen=True)
class Run:
    results: dict[Node, Built]
    version: Version | None
    """None while some asset is still out of date."""
    failed_checks: dict[str, str]

    @property
    def computed(self) -> list[str]:
        """The assets that did real work."""
        return list(dict.fromkeys(node.asset for node, built in self.results.items() if built.computed))

    @property
    def reused(self) -> list[str]:
        computed = self.computed
        return list(dict.fromkeys(node.asset for node in self.results if node.asset not in computed))

    @property
    def processed(self) -> dict[str, int]:
        """For each asset that read, measured or decided documents afresh, how many."""
        counts: dict[str, int] = {}
        for node, built in self.results.items():
            if built.processed:
                counts[node.asset] = counts.get(node.asset, 0) + built.processed
        return counts

    @property
    def shards(self) -> Path | None:
        built = self.results.get(Node("shards"))
        return built.artifact.folder if built else None


def in_process(builder: Builder, nodes: Sequence[Node], forced: set[Node]) -> None:
    """Build without Dagster, and so without a trace in its history."""
    for node in nodes:
        builder.build(node, force=node in forced)


def _repairing(builder: Builder, work: Callable[[], None]) -> None:
    """A damaged file that the work comes upon is made again, once."""
    mended: set[Path] = set()
    while True:
        try:
            return work()
        except DamagedError as error:
            if error.path in mended:
                raise
            logging.getLogger("curate").warning("%s is missing or damaged, and is being rebuilt", error.path)
            mended |= {error.path, *verify(builder.planner.store).damaged}
            builder.planner.refresh()


class Project(Pipeline):
    """Every operation on a recipe and its store."""

    def run(
        self,
        assets: Names = (),
        snapshots: Names = (),
        *,
        workers: int | Workers | None = None,
        force: bool = False,
        progress: Progress = lambda node, done, total: None,
        execute: Execute = through_dagster,
    ) -> Run:
        """Bring these assets (by default, all) and their ancestors up to date. `force` recomputes the named ones."""
        with self.workers(workers) as pool, self.store.locked():
            if not self.versions.current():  # So there is work for certain.
                pool.warm_up(prepare_worker)
            planner = self.planner()
            targets = planner.targets(listed(assets), listed(snapshots))
            nodes = planner.with_ancestors(targets)
            builder = Builder(planner, pool, progress)
            _repairing(builder, lambda: execute(builder, nodes, set(targets) if force else set()))
            results = {node: builder.results.get(node) or builder.build(node) for node in nodes}
            return Run(results, self.versions.record(planner), failed_checks(planner, nodes))

    def version(self, name: str = CURRENT) -> Version:
        """By tag or id. With overrides, `current` stands for the version that a run with them recorded."""
        if name != CURRENT or not self.recipe_file.overrides:
            return self.versions.get(name)
        if version := self.versions.record(self.planner()):
            return version
        raise CurateError("no corpus is built with these settings: `curate run` with the same --set builds one")

    def sql(self, query: str, version: str = CURRENT) -> pl.DataFrame:
        with answering(self.version(version), query) as result:
            return pl.DataFrame(result.pl())

    def explain(self, name: str, version: str = CURRENT) -> list[Story]:
        """The story of each document with this id or URL."""
        return explain(self.version(version), name)

    def whatif(self, *edits: str, samples: int = 3) -> list[Outcome]:
        """What `KEY=VALUE` edits would drop or admit. `KEY=A,B,C` tries each value."""
        version, variants = self.versions.get(), self.recipe_file.variants(edits)
        with variants[0].located():
            return whatif(version, [Graph(variant, self.store) for variant in variants], samples)

    def diff(self, first: str, second: str = CURRENT) -> Diff:
        return diff(self.versions.get(first), self.version(second))

    def view(self, name: str, version: str = CURRENT) -> pl.LazyFrame:
        if name not in VIEWS:
            raise RecipeError(f"no view is called '{name}'; {nearest(name, VIEWS)}")
        rows: pl.LazyFrame = open_views(self.version(version), [name]).view(name).pl(lazy=True)
        return rows
