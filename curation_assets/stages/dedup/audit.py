"""Checking near-dedup by brute force: each document of a sample is compared with every survivor of its scope."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from curation_assets.engine.asset import Node
from curation_assets.engine.job import Job
from curation_assets.engine.lsh import DROPPABLE
from curation_assets.engine.parts import Stats
from curation_assets.engine.planner import Planner
from curation_assets.engine.sampling import draws, in_share
from curation_assets.engine.selection import Batch, Selection
from curation_assets.engine.shuffle import Shuffled, shuffle
from curation_assets.resources import locations
from curation_assets.resources.errors import CurateError
from curation_assets.resources.workers import Workers
from curation_assets.stages.dedup.earlier import Earlier
from curation_assets.stages.dedup.scope import NumberedBatch, number_documents
from curation_assets.stages.dedup.settings import Near
from curation_assets.text.buffers import lists
from curation_assets.text.hashes import Hashes
from curation_assets.text.minhash import SEED, shingles

CURVE_PAIRS = 2000
CURVE_FLOOR = 0.3
_PRODUCT_CELLS = 2**22
_PAIRS = {"sampled": pl.Int64, "row": pl.Int64, "similarity": pl.Float64}
_SAMPLE = {"document": pl.Int64, "duplicate_kind": pl.String, "duplicate_of": pl.Int64, "shingles": pl.List(pl.UInt64)}

_Task = tuple[NumberedBatch, Callable[[list[str]], pl.DataFrame] | None]
"""A part, and a reader of its verdicts unless it belongs to `against`."""


@dataclass(frozen=True)
class Audit:
    sampled: int
    duplicates: int
    """Sampled documents that reach the threshold with an earlier survivor."""
    found: int
    """Those of them that were dropped."""
    dropped: int
    justified: int
    """Dropped documents that reach the threshold with the survivor that they name."""
    curve: list[tuple[float, bool]]
    """For some pairs, their similarity, and whether datasketch's LSH proposes them with the same bands."""

    @property
    def recall(self) -> float | None:
        return self.found / self.duplicates if self.duplicates else None

    @property
    def precision(self) -> float | None:
        return self.justified / self.dropped if self.dropped else None


def audit(planner: Planner, node: Node, workers: Workers, size: int) -> Audit:
    """Of a `duplicate_clusters` node, on about `size` documents. It reads the scope's text twice."""
    clusters, arguments = planner.artifact(node), planner.graph.assets[node.asset].arguments
    if clusters is None:
        raise CurateError(f"{node} is not built with these settings: `curate run` with the same --set builds it")

    def batches(selection: Selection) -> list[Batch]:
        snapshots = planner.snapshots(node, selection)
        return [batch for name in snapshots for batch in selection.batches(planner.built, name or "")]

    against = [some if isinstance(some, Earlier) else batches(some) for some in arguments["against"]]
    documents = batches(arguments["documents"])
    near, share = arguments["near"], size / max(1, clusters.stats["documents"])
    with planner.store.scratch() as scratch:
        job = Job(node, "", planner.store, workers, scratch, lambda *_: None)
        try:
            parts = number_documents(job, against, documents)
            verdicts = [partial(job.store.read, clusters.parts[batch.part].tables["rows"]) for batch in documents]
            tasks = list(zip(parts, [*[None] * (len(parts) - len(documents)), *verdicts], strict=True))
            sample = shuffle(job, "sample", partial(_sample, near, share), tasks[-len(documents) :], _SAMPLE)
            results = job.map(partial(_compare, near, sample, CURVE_PAIRS // len(parts) + 1), tasks)
        finally:
            locations.delete_folder(job.shared)
    pairs = pl.concat(pairs for pairs, _ in results)
    duplicates = pairs.filter(pl.col("survivor") < pl.col("document")).unique("document")
    # A duplicate of an earlier corpus names no document, so any of that corpus will do.
    is_named = (pl.col("key") == pl.col("duplicate_of")).fill_null(pl.col("survivor") < DROPPABLE)
    is_named &= pl.col("duplicate_kind").is_not_null()
    return Audit(
        sampled=sample.rows,
        duplicates=len(duplicates),
        found=duplicates["duplicate_kind"].count(),
        dropped=sample.stats["dropped"],
        justified=pairs.filter(is_named)["document"].n_unique(),
        curve=sorted(point for _, curve in results for point in curve),
    )


def _sets(near: Near, task: _Task, chosen: pl.Expr) -> pl.DataFrame:
    """The chosen documents with their verdicts and distinct `shingles`, leaving out those that have none."""
    part, verdicts = task
    schema = pl.Schema({"key": pl.Int64(), "duplicate_kind": pl.String(), "duplicate_of": pl.Int64()})
    signals = verdicts(schema.names()) if verdicts else schema.to_frame()
    documents = part.read("text").join(signals, "key", how="left", maintain_order="left").filter(chosen)
    members, offsets = shingles(documents["text"], near.shingling)
    documents = documents.drop("text").with_columns(shingles=lists(pl.Series(members), offsets).list.unique())
    return documents.filter(pl.col("shingles").list.len() > 0)


def _sample(near: Near, share: float, task: _Task) -> Iterator[pl.DataFrame | Stats]:
    drawn = pl.Series(in_share(draws(SEED, task[0].read()["key"]), share))
    sample = _sets(near, task, (pl.col("duplicate_kind").fill_null("near") == "near") & drawn)
    yield sample
    yield {"dropped": sample["duplicate_kind"].count()}


def _compare(
    near: Near, sampled: Shuffled, curve_pairs: int, task: _Task
) -> tuple[pl.DataFrame, list[tuple[float, bool]]]:
    """The pairs of a sampled document and a survivor of this part that reach the threshold; and some of the curve."""
    sample, survivors = sampled.read().sort("document"), _sets(near, task, pl.col("duplicate_kind").is_null())
    pairs = similar_pairs(sample["shingles"], survivors["shingles"], min(CURVE_FLOOR, near.threshold))
    pairs = pairs.hstack(survivors.select("key", survivor="document")[pairs["row"]])
    pairs = pairs.hstack(sample.drop("shingles")[pairs["sampled"]]).filter(pl.col("survivor") != pl.col("document"))
    # Few pairs are very similar, so each tenth of the range gets its turn.
    turn = pl.int_range(pl.len()).shuffle(SEED).over((pl.col("similarity") * 10).floor())
    curve = [
        (similarity, _proposed(near, sample["shingles"][ours], survivors["shingles"][row]))
        for ours, row, similarity in pairs.sort(turn, maintain_order=True).head(curve_pairs).select(*_PAIRS).rows()
    ]
    return pairs.filter(pl.col("similarity") >= near.threshold), curve


def similar_pairs(sampled: pl.Series, others: pl.Series, least: float) -> pl.DataFrame:
    """The exact Jaccard `similarity` of each `sampled` set and `row` of the others that reach `least`."""
    vocabulary = np.unique(sampled.explode().drop_nulls().to_numpy())
    ours, step = _incidence(sampled, vocabulary), _PRODUCT_CELLS // (len(sampled) + 1) + 1
    our_sizes, their_sizes = (sets.list.len().to_numpy() for sets in (sampled, others))
    found = [pl.DataFrame(schema=_PAIRS)]
    for first in range(0, len(others), step):
        shared = (ours @ _incidence(others[first : first + step], vocabulary).T).tocoo()
        similarity = shared.data / (our_sizes[shared.row] + their_sizes[first + shared.col] - shared.data)
        found.append(pl.DataFrame([shared.row, first + shared.col, similarity], _PAIRS).filter(similarity >= least))
    return pl.concat(found)


def _incidence(sets: pl.Series, vocabulary: Hashes) -> Any:
    from scipy.sparse import csr_array

    members = sets.to_frame("member").with_row_index("row").explode("member")
    members = members.join(pl.DataFrame({"member": vocabulary}).with_row_index("column"), "member")
    places = members["row"].to_numpy(), members["column"].to_numpy()
    return csr_array((np.ones(len(members), np.int32), places), (len(sets), len(vocabulary)))


def _proposed(near: Near, *sets: pl.Series) -> bool:
    from datasketch import MinHash, MinHashLSH

    low_bits = ((members % 2**32).to_list() for members in sets)
    ours, theirs = MinHash.bulk(low_bits, num_perm=near.signature_length, seed=SEED, hashfunc=int)
    index = MinHashLSH(num_perm=near.signature_length, params=near.banding)
    index.insert("theirs", theirs)
    return bool(index.query(ours))
