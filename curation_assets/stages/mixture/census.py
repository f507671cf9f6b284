"""Counting a corpus's cells, which is all that the arithmetic of a mixture needs to know of it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from itertools import count
from typing import Any

import polars as pl

from curation_assets.engine.artifact import Artifact, Output
from curation_assets.engine.graph import Graph
from curation_assets.engine.job import Job
from curation_assets.engine.sampling import draws
from curation_assets.engine.selection import Batch
from curation_assets.resources.errors import RecipeError
from curation_assets.resources.store import Table
from curation_assets.stages.mixture.cells import CellRules, cell_sizes, tier_bounds, with_sharing, with_tiers
from curation_assets.stages.mixture.validation import HELD_OUT

MAX_POOLS = 10_000
RANKED_SAMPLE = 20_000
"""The documents of each pool from which the bounds of its tiers are found, to about 0.4 percentage points."""

_SALT = 2**63 + 2  # No seed is this large.
_TASKS = 64  # A pass over the corpus has at least so many tasks, if it has as many parts,
_TASK_PARTS = 256  # and a task has at most so many parts.

Mapper = Callable[[str, Callable[[Any], Any], Sequence[Any]], Iterable[Any]]
"""Runs a function on each task of a named pass, as `Job.resumable` does."""


@dataclass(frozen=True, slots=True)
class CorpusPart:
    number: int
    """Its place among all parts that have documents, by source and snapshot. Draws are sent back to it by this."""
    batch: Batch
    held_out: Table | None

    def withheld(self) -> pl.DataFrame:
        return self.batch.store.read(self.held_out) if self.held_out else HELD_OUT.to_frame()


Siblings = list[CorpusPart]
"""The parts that hold the same documents: one part, and its copies in the sources that are made `from` its source."""


def originals_of(graph: Graph) -> dict[str, str]:
    """For each source with `from`, the source whose texts it holds. A rewriting is a text of its own."""

    def original(name: str) -> str:
        parent = getattr(graph.flows[name].source, "from_source", None)
        return original(parent) if parent else name

    return {name: original(name) for name in sorted(graph.flows) if original(name) != name}


def siblings_of(
    documents: Mapping[str, list[Batch]], originals: Mapping[str, str], validation: Artifact | None
) -> list[Siblings]:
    """A source with `from` has a part for each part of its parent, in the same order within a snapshot."""
    found: dict[tuple[str, str, int], Siblings] = {}
    numbers = count()
    for source, batches in documents.items():
        places: dict[str, int] = {}
        for batch in batches:
            places[batch.snapshot] = place = places.get(batch.snapshot, 0) + 1
            if batch.rows:
                held_out = validation.parts[batch.name].tables["rows"] if validation else None
                part = CorpusPart(next(numbers), batch, held_out)
                found.setdefault((originals.get(source, source), batch.snapshot, place), []).append(part)
    return list(found.values())


@dataclass(frozen=True)
class CellReader:
    """Reads the documents that may be trained on, with their cells."""

    rules: CellRules
    sources: Sequence[str]
    signals: frozenset[str]
    field_types: Mapping[str, Any]
    bounds: pl.DataFrame = field(default_factory=pl.DataFrame)

    @classmethod
    def of(cls, documents: Mapping[str, list[Batch]], rules: CellRules) -> "CellReader":
        snapshots = {(batch.source, batch.snapshot): batch for batches in documents.values() for batch in batches}
        fields = {name: kind for batch in snapshots.values() for name, kind in batch.field_types.items()}
        signals = frozenset(name for batch in snapshots.values() for name in batch.selection.columns)
        return cls(rules, list(documents), signals, fields)

    def read(self, siblings: Siblings) -> pl.DataFrame:
        return with_sharing(with_tiers(pl.concat(map(self._classified, siblings)), self.bounds))

    def _classified(self, part: CorpusPart) -> pl.DataFrame:
        """As in the views, a column that only other sources have is null."""
        batch = part.batch
        documents = batch.read().join(part.withheld(), "key", how="anti", maintain_order="left")
        if "tokens" not in documents:  # The tokenizer is yet to be trained, and GPT-2's gives four bytes a token.
            documents = documents.with_columns(tokens=pl.col("text_bytes") // 4 + 1).with_columns(
                joined_tokens="tokens"
            )
        foreign = dict.fromkeys(sorted(self.signals - {*documents.columns, *batch.field_types}))
        documents = documents.with_columns(source=pl.lit(batch.source), **foreign)
        classified = self.rules.classify(documents, batch.source, {**self.field_types, **batch.field_types})
        return classified.with_columns(part=pl.lit(part.number, pl.UInt32))


def in_tasks(corpus: Sequence[Siblings]) -> list[Sequence[Siblings]]:
    step = min(max(len(corpus) // _TASKS, 1), _TASK_PARTS)
    return [corpus[start : start + step] for start in range(0, len(corpus), step)]


def take_census(run: Mapper, reader: CellReader, corpus: Sequence[Siblings]) -> tuple[CellReader, pl.DataFrame]:
    """The reader, which now knows the bounds of the quality tiers, and the size of each cell."""
    tasks = in_tasks(corpus)
    if reader.rules.score and tasks:
        scored = pl.concat(run("scored", partial(_scored_tokens, reader), tasks)).group_by("ranked_in").sum()
        if scored.is_empty():
            raise RecipeError("the signal is null for every document", "mixture.quality_curve")
        _refuse_too_many(scored["ranked_in"])
        reader = replace(reader, bounds=tier_bounds(pl.concat(run("scores", partial(_sample, reader, scored), tasks))))
    sizes = list(run("cells", partial(_sizes, reader), tasks))

    # A source without documents still has a cell, so that it is shown.
    absent = set(reader.sources) - {source for own in sizes for source in own["source"].unique()}
    nothing = pl.DataFrame({"key": 0, "tokens": 0})
    sizes += [cell_sizes(CellRules().classify(nothing, source)) for source in absent]
    cells = cell_sizes(pl.concat(sizes))
    _refuse_too_many(cells["pool"])
    return reader, cells


def _sizes(reader: CellReader, task: Sequence[Siblings]) -> pl.DataFrame:
    def added(sizes: pl.DataFrame, more: pl.DataFrame) -> pl.DataFrame:
        return cell_sizes(pl.concat([sizes, more]))

    sizes = reduce(added, (cell_sizes(reader.read(siblings)) for siblings in task))
    _refuse_too_many(sizes["pool"])
    return sizes


def _scored_tokens(reader: CellReader, task: Sequence[Siblings]) -> pl.DataFrame:
    sums = pl.col("tokens").cast(pl.Int64).sum().alias("pool_tokens"), pl.len().cast(pl.Int64).alias("documents")
    parts = pl.concat(reader.read(siblings).drop_nulls("score").group_by("ranked_in").agg(*sums) for siblings in task)
    _refuse_too_many(parts["ranked_in"])
    return parts.group_by("ranked_in").sum()


def _sample(reader: CellReader, scored: pl.DataFrame, task: Sequence[Siblings]) -> pl.DataFrame:
    """A document is sampled in proportion to its tokens, and then stands for `weight` tokens. A small pool is whole."""
    step = pl.when(pl.col("documents") > RANKED_SAMPLE).then(pl.col("pool_tokens") / RANKED_SAMPLE).otherwise(1)
    samples = []
    for siblings in task:
        rows = reader.read(siblings).drop_nulls("score").join(scored, "ranked_in")
        rows = rows.with_columns(weight=pl.max_horizontal("tokens", step), luck=draws(_SALT, rows["key"]) / 2.0**64)
        samples.append(rows.filter(pl.col("luck") * step < pl.col("tokens")).select("ranked_in", "score", "weight"))
    return pl.concat(samples)


def _refuse_too_many(pools: pl.Series) -> None:
    if pools.n_unique() > MAX_POOLS:
        source = pools.unique().str.split("/").list.first().mode().sort()[0]
        raise RecipeError(f"this makes over {MAX_POOLS:,} pools: split by a coarser column", f"mixture.pools.{source}")


def pools(
    job: Job,
    documents: dict[str, list[Batch]],
    rules: CellRules,
    originals: dict[str, str],
    validation: Artifact | None,
) -> Output:
    """The size of each pool, and the bounds of its quality tiers. Editing weights or budgets reuses them."""
    corpus = siblings_of(documents, originals, validation)
    reader, cells = take_census(job.resumable, CellReader.of(documents, rules), corpus)
    tables = {"cells": cells} | ({"bounds": reader.bounds} if len(reader.bounds) else {})
    stats = {"pools": cells["pool"].n_unique(), "tokens": int(cells["tokens"].sum())}
    return Output(tables={name: job.store.put(table) for name, table in tables.items()}, stats=stats)


def census_of(
    run: Mapper, reader: CellReader, corpus: Sequence[Siblings], counted: Artifact | None
) -> tuple[CellReader, pl.DataFrame]:
    """`take_census`, unless the asset `pools` has its result."""
    if counted is None:
        return take_census(run, reader, corpus)
    if "bounds" in counted.manifest.tables:
        reader = replace(reader, bounds=counted.table("bounds"))
    return reader, counted.table("cells")
