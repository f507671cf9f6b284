"""Checking near-dedup by brute force: each document of a sample is compared with every survivor of its scope."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from curation_assets.engine.artifact import Artifact, Part
from curation_assets.engine.asset import Node
from curation_assets.engine.planner import Planner
from curation_assets.resources.errors import CurateError
from curation_assets.resources.workers import Workers
from curation_assets.stages.dedup.runs import read_arrow
from curation_assets.stages.dedup.scope import Block, number_documents
from curation_assets.stages.dedup.settings import Near
from curation_assets.text.buffers import lists
from curation_assets.text.hashes import BASE, Hashes
from curation_assets.text.minhash import SEED, shingles

CURVE_PAIRS = 2000
CURVE_FLOOR = 0.3
_PRODUCT_CELLS = 2**22
_PAIRS = {"sampled": pl.Int64, "row": pl.Int64, "similarity": pl.Float64}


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
    *against, documents = (
        [batch for name in planner.snapshots(node, selection) for batch in selection.batches(planner.built, name or "")]
        for selection in [*arguments["against"], arguments["documents"]]
    )
    blocks, own = number_documents(workers, against, documents)
    near, share = arguments["near"], size / max(1, clusters.stats["documents"])
    sampled = dict(workers.map(partial(_sample, near, share), _with_verdicts(own, clusters)))
    sample = pl.concat(sampled.values()).sort("document")
    with planner.store.scratch() as scratch:
        sample.write_ipc(scratch / "sample")
        compare = partial(_compare, near, scratch / "sample", CURVE_PAIRS // len(blocks) + 1)
        results = [result for _, result in workers.map(compare, _with_verdicts(blocks, clusters))]
    pairs = pl.concat(pairs for pairs, _ in results)
    pairs = pairs.hstack(sample.select("document", "duplicate_of")[pairs["sampled"]])
    duplicates = pairs.filter(pl.col("survivor") < pl.col("document")).unique("document")
    return Audit(
        sampled=len(sample),
        duplicates=len(duplicates),
        found=duplicates["duplicate_of"].count(),
        dropped=sample["duplicate_of"].count(),
        justified=len(pairs.filter(pl.col("key") == pl.col("duplicate_of"))),
        curve=sorted(point for _, curve in results for point in curve),
    )


def _with_verdicts(blocks: list[Block], clusters: Artifact) -> list[tuple[Block, Part | None]]:
    return [(block, clusters.parts.get(block.batch.part)) for block in blocks]


def _sets(near: Near, task: tuple[Block, Part | None], chosen: pl.Expr) -> pl.DataFrame:
    """The chosen documents with their verdicts and distinct `shingles`, leaving out those that have none."""
    block, verdicts = task
    schema = pl.Schema({"key": pl.Int64(), "duplicate_kind": pl.String(), "duplicate_of": pl.Int64()})
    signals = block.batch.store.read(verdicts.tables["rows"], schema.names()) if verdicts else schema.to_frame()
    documents = block.read("text").join(signals, "key", how="left", maintain_order="left").filter(chosen)
    members, offsets = shingles(documents["text"], near.shingling)
    documents = documents.drop("text").with_columns(shingles=lists(pl.Series(members), offsets).list.unique())
    return documents.filter(pl.col("shingles").list.len() > 0)


def _sample(near: Near, share: float, task: tuple[Block, Part | None]) -> pl.DataFrame:
    drawn = pl.Series(task[0].numbers.astype(np.uint64) * BASE / 2.0**64 < share)
    return _sets(near, task, (pl.col("duplicate_kind").fill_null("near") == "near") & drawn)


def _compare(
    near: Near, sample_file: Path, curve_pairs: int, task: tuple[Block, Part | None]
) -> tuple[pl.DataFrame, list[tuple[float, bool]]]:
    """The pairs of a sampled document and a survivor of this part that reach the threshold; and some of the curve."""
    sample, survivors = read_arrow(sample_file), _sets(near, task, pl.col("duplicate_kind").is_null())
    pairs = similar_pairs(sample["shingles"], survivors["shingles"], min(CURVE_FLOOR, near.threshold))
    pairs = pairs.hstack(survivors.select("key", survivor="document")[pairs["row"]])
    pairs = pairs.filter(pl.col("survivor") != sample["document"].gather(pairs["sampled"]))
    # Few pairs are very similar, so each tenth of the range gets its turn.
    turn = pl.int_range(pl.len()).shuffle(SEED).over((pl.col("similarity") * 10).floor())
    curve = [
        (similarity, _proposed(near, sample["shingles"][sampled], survivors["shingles"][row]))
        for sampled, row, similarity in pairs.sort(turn, maintain_order=True).head(curve_pairs).select(*_PAIRS).rows()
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
