"""One document in several sources, by `from` or `rephrase`. Its forms may share few words, so keys tie them."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from curation_assets.engine.graph import Graph
from curation_assets.engine.job import Job
from curation_assets.engine.keys import source_offset
from curation_assets.engine.selection import Batch

Withheld = tuple[Batch, pl.DataFrame]
"""A part, and the `key` and `near_duplicate_of` of its documents that are kept from training."""


def families_of(graph: Graph) -> list[list[str]]:
    """Each group of two or more sources that are made from the same files."""

    def root(name: str) -> str:
        parent = graph.flows[name].parent
        return root(parent) if parent else name

    families: dict[str, list[str]] = {}
    for name in sorted(graph.flows):
        families.setdefault(root(name), []).append(name)
    return [family for family in families.values() if len(family) > 1]


def with_relatives(job: Job, parts: Sequence[Withheld]) -> list[Withheld]:
    """The parts of one family, in which a document that is withheld in one form is withheld in all."""
    origins = [
        rows.select(origin=pl.col("key") - source_offset(batch.source), held=pl.coalesce("near_duplicate_of", "key"))
        for batch, rows in parts
    ]
    if not origins:
        return []
    path = job.scratch / f"relatives-{parts[0][0].source}.npy"
    np.save(path, pl.concat(origins).sort("origin", "held").to_numpy().T.copy())
    return list(zip((batch for batch, _ in parts), job.map(partial(_widened, path), parts), strict=True))


def _widened(path: Path, part: Withheld) -> pl.DataFrame:
    (batch, rows), (origins, held) = part, np.load(path, "r")
    keys = batch.read([]).join(rows, "key", how="anti", maintain_order="left")["key"].to_numpy()
    first, last = (np.searchsorted(origins, keys - source_offset(batch.source), side) for side in ("left", "right"))
    return rows.vstack(pl.DataFrame([keys[last > first], held[first[last > first]]], rows.schema, orient="col"))
