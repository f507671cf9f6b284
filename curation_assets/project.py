"""A recipe and its store: what the command line, Dagster and notebooks all work through."""

import logging
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import polars as pl

from curation_assets.engine.asset import Node
from curation_assets.engine.builder import Builder, Built, prepare_worker
from curation_assets.engine.checks import failed_checks, require_invariants
from curation_assets.engine.graph import Graph
from curation_assets.engine.job import Progress
from curation_assets.engine.maintenance import Garbage, Verification, collect, find_garbage, verify
from curation_assets.engine.pipeline import Names, Pipeline, listed
from curation_assets.engine.planner import Planned
from curation_assets.engine.versions import CURRENT, Version
from curation_assets.lineage.diff import Diff, diff
from curation_assets.lineage.display import Displayed, Rows
from curation_assets.lineage.explain import Story, explain
from curation_assets.lineage.funnel import funnel
from curation_assets.lineage.search import Among, Found, search
from curation_assets.lineage.show import ShownDocument, show
from curation_assets.lineage.viewer import Viewer
from curation_assets.lineage.views import VIEWS, answering, open_views
from curation_assets.lineage.whatif import Outcome, whatif
from curation_assets.orchestration.erasure import EXCERPTS
from curation_assets.orchestration.execution import through_dagster
from curation_assets.resources.errors import CurateError, RecipeError, nearest
from curation_assets.resources.locations import Location
from curation_assets.resources.workers import Workers
from curation_assets.takedowns.mentions import fingerprint_garbage
from curation_assets.takedowns.operations import TakedownReport, lift, requested, take_down
from curation_assets.takedowns.purge import Purge, purge
from curation_assets.takedowns.screen import Screen

Execute = Callable[[Builder, Sequence[Node], set[Node]], None]
"""Builds nodes, given in a valid order, forcing those in the set."""


class Plan(Displayed, list[Planned]):
    def rows(self) -> Rows:
        stale = [step for step in self if step.status != "up to date"]
        yield from ((step.status, str(step.node), step.reasons) for step in stale)
        yield "up to date", f"{len(self) - len(stale):,} of {len(self):,}"


@dataclass(frozen=True, repr=False)
class Run(Displayed):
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
    def shards(self) -> Location | None:
        built = self.results.get(Node("shards"))
        return built.artifact.location if built else None

    def rows(self) -> Rows:
        yield "version", self.version.id if self.version else "none, since other assets are out of date"
        yield "assets", {"computed": len(self.computed), "reused": len(self.reused)}
        for source in self.version.layouts if self.version else ():
            assert self.version
            yield from (
                (f"{source}: {level.stage}", level.documents, level.dropped) for level in funnel(self.version, source)
            )
        yield from (("check failed", name, message) for name, message in self.failed_checks.items())
        yield "shards", self.shards


def in_process(builder: Builder, nodes: Sequence[Node], forced: set[Node]) -> None:
    """Build without Dagster, and so without a trace in its history."""
    for _ in builder.build_many(nodes, forced):
        pass


class Project(Pipeline):
    """Every operation on a recipe and its store."""

    def plan(self, assets: Names = (), snapshots: Names = ()) -> Plan:
        """What a run would build, and why."""
        return Plan(super().plan(assets, snapshots))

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
            planner = self.planner(snapshots)
            targets = planner.targets(listed(assets), listed(snapshots))
            nodes = planner.with_ancestors(targets)
            builder = Builder(planner, pool, progress)
            try:
                execute(builder, nodes, set(targets) if force else set())
                results = {node: builder.results.get(node) or builder.build(node) for node in nodes}
                for node in nodes:
                    require_invariants(planner, node)
            except CurateError as error:
                if built := self.versions.record(planner, str(error)):
                    error.add_note(f"`curate sql --version {built.id}` and `explain` read what was built.")
                raise
            return Run(results, self.versions.record(planner), failed_checks(planner, nodes))

    def version(self, name: str = CURRENT) -> Version:
        """By tag or id. With overrides, `current` stands for the version that a run with them recorded.

        It logs a warning if `current` is not what the recipe would give now.
        """
        if name != CURRENT:
            return self.versions.get(name)
        if self.recipe_file.is_trial:
            if version := self.versions.record(self.planner()):
                return version
            raise CurateError("no corpus is built with these settings: `curate run` with the same --set builds one")
        return self._current()

    def _current(self) -> Version:
        state, warn = self.versions.state(), logging.getLogger("curate").warning
        version = self.versions.get(CURRENT if state.current or not state.latest else state.latest)
        if version.failure:
            warn("Version %s is what a failed run had built: %s", version.id, version.failure)
        elif state.latest != state.current:
            warn(
                "The last run failed, so this is the older version %s; `--version latest` is what it built.",
                version.id,
            )
        elif state.settings not in (None, self.recipe_file.settings_digest):
            warn("The recipe has changed since version %s was built. `curate run` builds the new corpus.", version.id)
        return version

    def tag(self, name: str, version: str = CURRENT, *, move: bool = False) -> Version:
        """Name a version, which keeps it from `gc`."""
        with self.store.locked():
            tagged = self.version(version)
            self.versions.tag(name, tagged, move=move)
        return tagged

    def untag(self, name: str) -> None:
        with self.store.locked():
            self.versions.untag(name)

    def verify(self) -> Verification:
        """Check every stored file. What is damaged is restored from its copy, or removed for a run to rebuild."""
        with self.store.locked():
            return verify(self.store)

    def gc(self, confirm: bool | Callable[[Garbage], bool] = False) -> Garbage:
        """What no current or tagged version needs. It is deleted if `confirm` is true, or says so on seeing it."""
        with self.store.locked():
            planner = self.planner()
            built = (artifact.manifest.address for node in planner.targets() if (artifact := planner.artifact(node)))
            garbage = find_garbage(self.store, also_keep=built)
            if confirm(garbage) if callable(confirm) else confirm:
                fingerprint_garbage(self.store, garbage, EXCERPTS)
                collect(self.store, garbage)
        return garbage

    def takedown(self, *documents: str, note: str = "", files: bool = False, **entries: Names) -> TakedownReport:
        """Remove documents, by id or URL, and their copies from every later version. With none, list the takedowns.

        `entries` are `urls`, `domains`, `ids` and `texts`, as in a recipe. With `files`, they are the paths of lists.
        """
        return take_down(self, documents, requested(entries, files), note)

    def lift(self, *documents: str, files: bool = False, **entries: Names) -> TakedownReport:
        """Take back takedowns that have not been purged."""
        return lift(self, documents, requested(entries, files))

    def purge(self, confirm: bool | Callable[[Purge], bool] = False) -> Purge:
        """What a purge would erase of taken-down text. It is erased if `confirm` is true, or says so on seeing it."""
        return purge(self, confirm, EXCERPTS)

    def sql(self, query: str, version: str = CURRENT) -> pl.DataFrame:
        with answering(self.viewer(version), query) as result:
            return pl.DataFrame(result.pl())

    def viewer(self, version: str = CURRENT) -> Viewer:
        """A version with today's takedowns, which decide what of it may be shown."""
        corpus = self.version(version)
        return Viewer(corpus, Screen.of(self.recipe_file, self.store, corpus))

    def search(self, phrase: str, among: Among = "kept", limit: int = 10, version: str = CURRENT) -> Found:
        """The documents that hold these words in a row, in any case. The index is built on first use."""
        return search(self.viewer(version), phrase, among, limit)

    def show(
        self,
        where: str | None = None,
        among: Among | None = None,
        count: int = 3,
        seed: int | None = None,
        version: str = CURRENT,
    ) -> list[ShownDocument]:
        """Whole documents at random: kept ones, or any that meet a SQL condition."""
        seed = random.randrange(2**31) if seed is None else seed
        return show(self.viewer(version), where, among or ("all" if where else "kept"), count, seed)

    def explain(self, name: str, version: str = CURRENT) -> list[Story]:
        """The story of each document with this id, URL or file."""
        return explain(self.viewer(version), name)

    def whatif(self, *edits: str, samples: int = 3) -> list[Outcome]:
        """What `KEY=VALUE` edits would drop or admit. `KEY=A,B,C` tries each value."""
        version, variants = self._current(), self.recipe_file.variants(edits)
        viewer = Viewer(version, Screen.of(self.recipe_file, self.store, version))
        with variants[0].located():
            return whatif(viewer, [Graph(variant, self.store) for variant in variants], samples)

    def diff(self, first: str, second: str = CURRENT) -> Diff:
        return diff(self.versions.get(first), self.version(second))

    def view(self, name: str, version: str = CURRENT) -> pl.LazyFrame:
        if name not in VIEWS:
            raise RecipeError(f"no view is called '{name}'; {nearest(name, VIEWS)}")
        rows: pl.LazyFrame = open_views(self.viewer(version), [name]).view(name).pl(lazy=True)
        return rows
