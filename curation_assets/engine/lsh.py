"""Near copies among any number of documents, by locality-sensitive hashing (LSH) over the shuffle.

1. Each signature is cut into bands, and documents with an equal band are linked.
2. The links form connected components. Most documents have none, and their text is never read.
3. Each component goes whole to one worker, which visits it in order and verifies every match (`text.near_copies`).
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray

from curation_assets.engine.job import Job
from curation_assets.engine.parts import Stats
from curation_assets.engine.shuffle import Shuffled, by_key, groups, is_repeated, shuffle
from curation_assets.resources.errors import CurateError
from curation_assets.resources.store import Store
from curation_assets.text.buffers import Bytes
from curation_assets.text.hashes import BASE, Hashes, mix
from curation_assets.text.jit import inline, kernel
from curation_assets.text.minhash import as_matrix
from curation_assets.text.near_copies import (
    COSINE,
    JACCARD,
    Buckets,
    Comparison,
    HashSets,
    NearMatches,
    Numbers,
    search,
)

# A document's id has, from the top: a bit that is set if it may be dropped, its number in the order of visit, and the
# index of its part. So the lower of two ids is the one that stays, and an id tells where to send a verdict.
DROPPABLE = 2**62
PARTS = 2**24

LINKS = pl.Schema(
    {
        "part": pl.UInt32(),
        "document": pl.Int64(),
        "original": pl.Int64(),
        "original_key": pl.Int64(),
        "similarity": pl.Float32(),
        "kind": pl.UInt8(),
    }
)
"""A row for each duplicate: its id, and the id and key of the document that it gives way to."""

_BANDS = {"hash": pl.UInt64, "document": pl.Int64}
_EDGES = {"document": pl.Int64, "first": pl.Int64}
_ROOTS = {"part": pl.UInt32, "document": pl.Int64, "root": pl.Int64}
_CANDIDATES = {
    "component": pl.UInt64,
    **dict.fromkeys(["document", "key", "root"], pl.Int64),
    "signature": pl.Binary,
    "members": pl.List(pl.UInt64),
}
_STEP = 2**13


def document_ids(numbers: Numbers, part: int, droppable: Any) -> Numbers:
    """`numbers` are unique among all parts, and `droppable` is one flag or one for each."""
    if part >= PARTS or numbers.max(initial=0) + 1 >= DROPPABLE // PARTS:
        raise CurateError("over 270 billion documents or 16 million parts are compared: use `dedup.scope: snapshot`")
    return np.asarray(droppable, np.int64) * DROPPABLE + (numbers + 1) * PARTS + part


def part_of(ids: str) -> pl.Expr:
    return (pl.col(ids) % PARTS).alias("part")


@dataclass(frozen=True)
class Lsh:
    threshold: float
    hashes: int
    width: int
    """The bytes of each value in a signature."""
    bands: int
    rows: int
    max_comparisons: int
    unverified: int = 0
    """A component of up to this size is one cluster, however little its members resemble each other."""
    measure: int = JACCARD
    among_droppable: bool = True
    """False compares droppable documents with the others only, and not with each other."""

    @property
    def least_agreement(self) -> int:
        """Fewer than 1 in 10,000 pairs at the threshold agree in fewer signature bytes. Those are not verified."""
        chance = byte_agreement(self.threshold) if self.measure == COSINE else self.threshold
        mean = self.hashes * chance
        return self.width * math.floor(mean - 4 * math.sqrt(mean * (1 - chance)) - 2)

    def band_keys(self, signatures: Bytes) -> Hashes:
        """The bucket of each signature in each band."""
        keys = np.empty((len(signatures), self.bands), np.uint64)
        _hash_bands(signatures, self.rows * self.width, keys)
        return keys


def byte_agreement(cosine: float) -> float:
    """The chance that two vectors lie on the same side of eight random planes, which make a byte of a signature."""
    return (1 - math.acos(cosine) / math.pi) ** 8


class Compared(Protocol):
    """One part of what is compared: documents as sets of shingles, or repositories as sets of files."""

    def signatures(self, *beside: pl.DataFrame) -> pl.DataFrame:
        """The id (`document`) and `signature` of all that take part."""

    def contents(self, ids: pl.Series) -> pl.DataFrame:
        """The `key`, `signature` and `members` of these, in the same order."""


def find_near_copies(
    job: Job, name: str, parts: Sequence[Compared], lsh: Lsh, kind: int = 0, beside: Shuffled | None = None
) -> Shuffled:
    """The LINKS of this `kind`, with counts of the work done. `beside` is passed on to each part's `signatures`."""
    bands = shuffle(job, f"{name}-bands", partial(_bands, lsh), parts, _BANDS, beside=beside)
    edges = shuffle(job, f"{name}-edges", partial(_edges, lsh), bands.partitions(), _EDGES)
    bands.delete()
    roots = shuffle(job, f"{name}-roots", partial(_roots, job.store), [edges] if edges.rows else [], _ROOTS)
    edges.delete()
    candidates = shuffle(job, f"{name}-candidates", _candidates, parts if roots.rows else [], _CANDIDATES, beside=roots)
    roots.delete()
    links = shuffle(job, f"{name}-links", partial(_verify, job.store, lsh, kind), candidates.partitions(), LINKS)
    candidates.delete()
    links.stats.update({"overflows": 0, **links.stats}, bands=lsh.bands, rows=lsh.rows, candidates=candidates.rows)
    return links


def _bands(lsh: Lsh, part: Compared, *beside: pl.DataFrame) -> pl.DataFrame:
    signed = part.signatures(*beside)
    keys = lsh.band_keys(as_matrix(signed["signature"]))
    return pl.DataFrame({"hash": keys.ravel(), "document": np.repeat(signed["document"].to_numpy(), lsh.bands)})


def _edges(lsh: Lsh, partition: Shuffled) -> pl.DataFrame:
    """An edge from each member of a bucket to the first: as many as there are members, never all pairs."""
    bands = partition.read()
    bands = by_key(bands.filter(is_repeated(bands["hash"])))
    documents = bands["document"].to_numpy()
    starts, sizes = groups(bands["hash"].to_numpy())
    firsts = np.repeat(np.minimum.reduceat(documents, starts), sizes)
    wanted = (documents != firsts) & (lsh.among_droppable | (firsts < DROPPABLE))
    return pl.DataFrame({"document": documents[wanted], "first": firsts[wanted]}).unique()


def _roots(store: Store, edges: Shuffled) -> Iterator[pl.DataFrame]:
    """The lowest id in each linked document's component, by union-find in a sparse file on this worker's disk."""
    with store.scratch() as scratch:
        # Row n has the id of the document with number n and that of its parent, or zeros.
        forest = np.zeros((0, 2), np.int64)
        for some in edges.scan():
            pairs = some.to_numpy(order="c", writable=True)
            if (needed := int((pairs % DROPPABLE).max(initial=0)) // PARTS + 1) > len(forest):
                with (scratch / "forest").open("ab") as file:
                    file.truncate(needed * 16)
                forest = _mapped(scratch / "forest", np.int64).reshape(-1, 2)
            _unite(forest, pairs)
        for first in range(0, len(forest), 2**20):
            ids = forest[first : first + 2**20, 0]
            ids = ids[ids > 0]
            yield pl.DataFrame({"part": ids % PARTS, "document": ids, "root": _find_all(forest, ids.copy())})


def _candidates(part: Compared, roots: pl.DataFrame) -> Iterator[pl.DataFrame]:
    if not roots.is_empty():
        # Sorting here, before the large columns are added, spares the shuffle a copy of them.
        roots = by_key(roots.select(pl.Series("component", roots["root"].to_numpy().view("u8") * BASE), pl.all()))
        yield roots.hstack(part.contents(roots["document"]).select("key", "signature", "members"))


def _verify(store: Store, lsh: Lsh, kind: int, partition: Shuffled) -> Iterator[pl.DataFrame | Stats]:
    with store.scratch() as scratch:
        candidates = _spill(partition, scratch)
        ids, keys, rows, starts, sizes, roots = (column.to_numpy(writable=True) for column in candidates)
        _, components, counts = np.unique(roots, return_inverse=True, return_counts=True)
        matches, droppable = NearMatches.none(len(ids)), ids >= DROPPABLE
        trusted = (counts[components] <= lsh.unverified) & (roots != ids)
        matches.originals[trusted] = np.searchsorted(ids, roots[trusted])

        cap = lsh.max_comparisons
        comparison = Comparison(lsh.measure, lsh.threshold, cap, cap, lsh.hashes * lsh.width, lsh.least_agreement)
        buckets = Buckets.empty(len(ids), len(ids) * lsh.bands)
        for first, end in pairwise([*range(0, len(ids), _STEP), len(ids)]):
            # Mapping the files anew at each step gives back the pages of the last.
            signatures = _mapped(scratch / "signatures", np.uint8).reshape(len(ids), -1)
            sets = HashSets(_mapped(scratch / "members", np.uint64), starts, sizes, signatures, rows)
            bands = lsh.band_keys(signatures[rows[first:end]]).ravel(), np.arange(end - first + 1) * lsh.bands
            look = droppable[first:end]
            search(
                comparison, buckets, sets, sets, matches, bands, first=first, look=look, add=lsh.among_droppable | ~look
            )
    originals = matches.originals
    links = {"original": ids[originals], "original_key": keys[originals], "similarity": matches.similarities}
    found = pl.DataFrame({"document": ids, **links}).filter((originals >= 0) & droppable)
    yield found.with_columns(part_of("document"), kind=kind)
    yield {"overflows": int(matches.overflows.sum())}


def _spill(partition: Shuffled, scratch: Path) -> pl.DataFrame:
    """A component can be of any size, so members and signatures go to files. Returns their places, in order of id."""
    places = [pl.DataFrame(schema=dict.fromkeys(["document", "key", "root", "size"], pl.Int64))]
    with (scratch / "members").open("wb") as members, (scratch / "signatures").open("wb") as signatures:
        for some in filter(len, partition.scan()):
            members.write(some["members"].explode().drop_nulls().to_numpy().data)
            signatures.write(as_matrix(some["signature"]).reshape(-1).data)
            places.append(some.select("document", "key", "root", size=pl.col("members").list.len().cast(pl.Int64)))
        members.write(bytes(8))  # An empty file cannot be mapped.
    size = pl.col("size")
    columns = {"row": pl.int_range(pl.len()), "start": size.cum_sum() - size, "size": size, "root": pl.col("root")}
    return pl.concat(places).select("document", "key", **columns).sort("document")


def _mapped(path: Path, dtype: type[np.generic]) -> NDArray[Any]:
    return np.asarray(np.memmap(path, dtype, "r+"))


@kernel
def _hash_bands(signatures: Bytes, rows: int, keys: Hashes) -> None:
    for document in range(len(keys)):
        for band in range(keys.shape[1]):
            key = np.uint64(band)
            for at in range(band * rows, band * rows + rows):
                key = key * BASE + np.uint64(signatures[document, at])
            keys[document, band] = mix(key)


@inline
def _row(document: int) -> int:
    return document % DROPPABLE // PARTS


@kernel
def _find(forest: Numbers, document: int) -> int:
    """The root above a document. Each one on the way is hung from its grandparent, which keeps the trees flat."""
    while forest[_row(document), 1]:
        row = _row(document)
        document = forest[row, 1]
        if forest[_row(document), 1]:
            document = forest[row, 1] = forest[_row(document), 1]
    return document


@kernel
def _unite(forest: Numbers, pairs: Numbers) -> None:
    for at in range(len(pairs)):
        one, other = pairs[at, 0], pairs[at, 1]
        forest[_row(one), 0], forest[_row(other), 0] = one, other
        one, other = _find(forest, one), _find(forest, other)
        if one != other:
            forest[_row(max(one, other)), 1] = min(one, other)


@kernel
def _find_all(forest: Numbers, ids: Numbers) -> Numbers:
    for at in range(len(ids)):
        ids[at] = _find(forest, ids[at])
    return ids
