"""Locality-sensitive hashing: bands propose groups of candidates, and each group is then settled by one worker."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray

from curation_assets.engine.job import Job
from curation_assets.stages.dedup.ledger import DiskArray, Ledger, Numbers
from curation_assets.stages.dedup.runs import Runs, Share, by_first_column, exchange, groups, is_repeated, scatter
from curation_assets.stages.dedup.verify import Search, settle
from curation_assets.text.buffers import Bytes, Offsets, lists
from curation_assets.text.hashes import BASE, Hashes
from curation_assets.text.jit import kernel
from curation_assets.text.minhash import as_column


class Sets(Protocol):
    """Some of the sets to compare: the shingles of documents, or the files of repositories."""

    def signatures(self) -> tuple[Numbers, Bytes]:
        """The sets' numbers in the ledger, and a row for each."""

    def members(self, numbers: Numbers) -> tuple[Hashes, Offsets]:
        """The contents of the sets with these numbers."""


def find_similar(job: Job, sets: Sequence[Sets], ledger: Ledger, search: Search) -> tuple[Runs, dict[str, int]]:
    """Links from the sets that are dropped to their survivors, and counts of the work done."""
    bands = exchange(job, partial(_band_records, search), sets)
    edges = scatter(job, _bucket_edges, bands.shares())
    bands.delete()
    shares = []
    if edges.rows:
        [components] = job.map(partial(_components, job.scratch, ledger.total), [edges])
        shares = exchange(job, partial(_candidates, search, *components), sets).shares()
    links = scatter(job, partial(settle, job.scratch, search, ledger.protected), shares)
    counts = {"bands": search.bands, "rows": search.rows, "candidates": shares[0].runs.rows if shares else 0}
    return links, {**counts, "overflows": sum(int(run["overflow"].sum()) for run in links.scan())}


def _band_records(search: Search, sets: Sets) -> pl.DataFrame:
    numbers, signatures = sets.signatures()
    keys = search.band_keys(signatures)
    return pl.DataFrame({"hash": keys.ravel(), "document": np.repeat(numbers, search.bands)})


def _bucket_edges(share: Share) -> pl.DataFrame:
    """An edge from each member of a bucket to the first: as many as there are members, never all pairs."""
    records = share.read()
    records = by_first_column(records.filter(is_repeated(records["hash"])))
    documents = records["document"].to_numpy()
    starts, sizes = groups(records["hash"].to_numpy())
    edges = pl.DataFrame({"document": documents, "first": np.repeat(np.minimum.reduceat(documents, starts), sizes)})
    return edges.filter(pl.col("document") != pl.col("first")).unique()


def _components(scratch: Path, total: int, edges: Runs) -> tuple[DiskArray, DiskArray]:
    """For each document, how far back the first of its connected component lies; and for that one, how many follow."""
    steps, followers = DiskArray.zeros(scratch, total, np.int64), DiskArray.zeros(scratch, total, np.int64)
    back, counts = steps.open("r+"), followers.open("r+")
    for run in edges.scan():
        _unite(np.asarray(back), run.to_numpy(order="c", writable=True).reshape(-1))
    _flatten(np.asarray(back), np.asarray(counts))
    back.flush()
    counts.flush()
    return steps, followers


def _candidates(search: Search, steps: DiskArray, followers: DiskArray, sets: Sets) -> pl.DataFrame:
    """The sets that have any candidate, hashed so that each component goes whole to one worker."""
    numbers, signatures = sets.signatures()
    roots = numbers - steps.open()[numbers]
    sizes = followers.open()[roots] + 1
    hashes = roots.astype(np.uint64) * BASE
    chosen = np.flatnonzero(sizes > 1)
    chosen = chosen[np.argsort(hashes[chosen])]
    members, offsets = sets.members(numbers[chosen]) if len(chosen) else (np.empty(0, np.uint64), np.zeros(1, np.int64))
    return pl.DataFrame(
        {
            "hash": hashes[chosen],
            "document": numbers[chosen],
            "root": np.where(sizes <= search.unverified, roots, -1)[chosen],
            "signature": as_column(signatures[chosen]),
            "members": lists(pl.Series(members), offsets),
        }
    )


@kernel
def _unite(back: NDArray[Any], pairs: NDArray[Any]) -> None:
    for at in range(len(pairs)):
        node = pairs[at]
        while back[node]:
            back[node] += back[node - back[node]]  # Path halving.
            node -= back[node]
        pairs[at] = node
        if at % 2:
            back[max(node, pairs[at - 1])] = abs(node - pairs[at - 1])


@kernel
def _flatten(back: NDArray[Any], followers: NDArray[Any]) -> None:
    for node in range(len(back)):
        if back[node]:
            back[node] += back[node - back[node]]
            followers[node - back[node]] += 1
