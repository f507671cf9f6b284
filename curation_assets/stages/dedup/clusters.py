"""The layers that drop whole documents. Each sees only what those before it left."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import polars as pl

from curation_assets.engine.artifact import Check, Output
from curation_assets.engine.job import Job
from curation_assets.engine.lsh import LINKS, find_near_copies
from curation_assets.engine.parts import Stats
from curation_assets.engine.selection import Batch
from curation_assets.engine.shuffle import Shuffled, in_one_task_if_small, no_rows
from curation_assets.resources.errors import RecipeError, nearest
from curation_assets.stages.dedup.equal import OWN_COLUMNS, field_keys, find_equal, text_keys, url_keys
from curation_assets.stages.dedup.links import KINDS, write_signals
from curation_assets.stages.dedup.repositories import find_forked_files
from curation_assets.stages.dedup.scope import Against, NumberedBatch, number_documents
from curation_assets.stages.dedup.settings import Near, Repositories
from curation_assets.text.buffers import lists
from curation_assets.text.minhash import Shingling, shingles

GIANT = 100
"""A cluster of up to this size is never giant, however small the source."""
CHECKS = {"no_giant_cluster": "No cluster of duplicates holds a large share of the documents."}


@dataclass(frozen=True, slots=True)
class _ShingleSets:
    part: NumberedBatch
    shingling: Shingling

    def signatures(self, *dropped: pl.DataFrame) -> pl.DataFrame:
        return self.part.survivors(dropped[0], "signature").drop_nulls()

    def contents(self, ids: pl.Series) -> pl.DataFrame:
        documents = self.part.pick(ids, "signature", "text")
        members, offsets = shingles(documents["text"], self.shingling)
        return documents.with_columns(members=lists(pl.Series(members), offsets))


def duplicate_clusters(job: Job, documents: list[Batch], against: Against, **layers: Any) -> Output:
    """For each duplicate, the survivor that it gave way to and their similarity; for all, the size of the cluster."""
    _require_field(documents, layers["field"], "field")
    _require_field(documents, layers["repositories"] and layers["repositories"].field, "repositories.field")
    build = partial(_clusters, documents=documents, against=against, **layers)
    return in_one_task_if_small(job, len(documents) + 2 * len(against), build)


def _clusters(
    job: Job,
    documents: list[Batch],
    against: Against,
    url: bool,
    field: str | None,
    repositories: Repositories | None,
    exact: bool,
    near: Near | None,
    max_cluster_share: float,
) -> Output:
    parts = number_documents(job, against, documents)
    layers: list[Shuffled] = []
    stats: Stats = {}

    def dropped() -> Shuffled:
        return sum(layers, no_rows(job, LINKS))

    if url:
        layers.append(find_equal(job, parts, dropped(), url_keys, "url"))
    if field:
        layers.append(find_equal(job, parts, dropped(), partial(field_keys, field), "field"))
    if repositories:
        layers.append(find_forked_files(job, parts, dropped(), repositories))
        stats["repositories"] = layers[-1].stats
    if exact or near:
        # Texts that are shorter than a shingle have no signature, and their copies are found only here.
        layers.append(find_equal(job, parts, dropped(), text_keys, "exact" if exact else "near"))
    if near:
        sets = [_ShingleSets(part, near.shingling) for part in parts]
        layers.append(find_near_copies(job, "near", sets, near.lsh, KINDS.index("near"), dropped()))
        stats |= {"threshold": near.threshold, "verified": near.verify, **layers[-1].stats}
    signals, counts = write_signals(job, parts, layers)

    largest, limit = counts["largest_cluster"], max(GIANT, max_cluster_share * counts["documents"])
    check = Check(largest <= limit, f"the largest cluster holds {largest:,} of {counts['documents']:,} documents")
    return Output(signals, stats=stats | counts, checks={"no_giant_cluster": check})


def _require_field(documents: Sequence[Batch], name: str | None, key: str) -> None:
    if not name or name in OWN_COLUMNS or not any(batch.rows for batch in documents):
        return
    known = {known for batch in documents for known in _paths(dict(batch.field_types))}
    if name not in known:
        message = f"no document has the field '{name}'; {nearest(name, sorted(known))}"
        raise RecipeError(message, f"sources.{documents[0].source}.dedup.{key}")


def _paths(types: Stats) -> list[str]:
    below = (f"{name}.{path}" for name, kind in types.items() if isinstance(kind, dict) for path in _paths(kind))
    return [*types, *below]
