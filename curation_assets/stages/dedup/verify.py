"""Candidates are visited in order. One is dropped only for a survivor whose true similarity reaches the threshold."""

import math
import tempfile
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import DTypeLike, NDArray

from curation_assets.stages.dedup.ledger import Numbers
from curation_assets.stages.dedup.runs import Share
from curation_assets.stages.dedup.settings import Near, Similarity
from curation_assets.text.buffers import Bytes
from curation_assets.text.hashes import BASE, Hashes, mix
from curation_assets.text.jit import inline, kernel
from curation_assets.text.minhash import as_matrix

LINKS = {"document": pl.Int64, "original": pl.Int64, "similarity": pl.Float32, "overflow": pl.Boolean}
_STEP = 2**13


class Search(NamedTuple):
    threshold: float
    hashes: int
    width: int
    """The bytes of each value in a signature."""
    bands: int
    rows: int
    max_comparisons: int
    unverified: int = 0
    """Connected components of up to this size are one cluster, however little their members resemble each other."""

    @classmethod
    def of(cls, settings: Similarity) -> "Search":
        unverified = settings.max_cluster if isinstance(settings, Near) and not settings.verify else 0
        signature = settings.signature_length, settings.value_bytes
        return cls(settings.threshold, *signature, *settings.banding, settings.max_comparisons, unverified)

    @property
    def least_agreement(self) -> int:
        """Fewer than 1 in 10,000 pairs at the threshold agree in fewer signature bytes. Those are not verified."""
        mean = self.hashes * self.threshold
        return self.width * math.floor(mean - 4 * math.sqrt(mean * (1 - self.threshold)) - 2)

    def band_keys(self, signatures: Bytes) -> Hashes:
        """The bucket of each signature in each band."""
        keys = np.empty((len(signatures), self.bands), np.uint64)
        _hash_bands(signatures, self.rows * self.width, keys)
        return keys


class _Candidates(NamedTuple):
    """In order of visit. Candidate `i` has `signatures[rows[i]]` and `sizes[i]` members from `starts[i]`."""

    signatures: Bytes
    members: Hashes
    rows: Numbers
    starts: Numbers
    sizes: Numbers
    originals: Numbers
    """Negative for a survivor. Given beforehand in a cluster that is not verified."""
    similarities: NDArray[np.float32]
    overflows: NDArray[np.bool_]


class _Buckets(NamedTuple):
    """The survivors so far, as a hash table of chained entries (key, candidate, next). Entry 0 holds their number."""

    heads: Numbers
    entries: Numbers
    seen: Numbers
    """The last candidate that met each survivor."""
    held: Numbers
    """Survivors in each bucket of the current candidate."""
    ranks: Numbers
    """Those that are worth verifying, each as `agreement * candidates - 1 - survivor`."""

    @classmethod
    def empty(cls, candidates: int, search: Search) -> "_Buckets":
        return cls(  # Pages that are never written cost no memory.
            heads=np.zeros(2 ** (candidates * search.bands // 4).bit_length(), np.int64),
            entries=np.zeros((candidates * search.bands + 1, 3), np.int64),
            seen=np.full(candidates, -1),
            held=np.zeros(search.bands, np.int64),
            ranks=np.zeros(search.bands * search.max_comparisons, np.int64),
        )


def settle(scratch: Path, search: Search, protected: int, share: Share) -> pl.DataFrame:
    """A row for each candidate that is dropped, or (with a negative `original`) that survives but met a cap."""
    # A component can be of any size, so its bulk stays on disk.
    with tempfile.TemporaryFile(dir=scratch) as member_file, tempfile.TemporaryFile(dir=scratch) as signature_file:
        pieces = []
        for piece in share.scan():
            member_file.write(piece["members"].explode().drop_nulls().to_numpy().data)
            signature_file.write(as_matrix(piece["signature"], search.hashes * search.width).reshape(-1).data)
            pieces.append(piece.select("document", "root", pl.col("members").list.len()).to_numpy())
        index = np.concatenate(pieces)
        if not len(index):
            return pl.DataFrame(schema=LINKS)
        rows = np.argsort(index[:, 0])
        documents, roots, sizes = (column[rows] for column in index.T)
        starts = np.cumsum(index[:, 2])[rows] - sizes
        originals = np.where((roots < 0) | (roots == documents), -1, np.searchsorted(documents, roots))
        similarities, overflows = np.zeros(len(rows), np.float32), np.zeros(len(rows), np.bool_)

        buckets, table = _Buckets.empty(len(rows), search), np.empty(8 * sizes.max(), np.uint64)
        limits = search.threshold, search.least_agreement, search.max_comparisons
        for first in range(0, len(rows), _STEP):
            # Mapped anew at each step, which gives back the pages of the last.
            members = _mapped(member_file, np.uint64)
            signatures = _mapped(signature_file, np.uint8).reshape(-1, search.hashes * search.width)
            candidates = _Candidates(signatures, members, rows, starts, sizes, originals, similarities, overflows)
            keys = search.band_keys(signatures[rows[first : first + _STEP]]).view(np.int64)
            _visit(first, keys, candidates, buckets, table, int(np.searchsorted(documents, protected)), *limits)
    columns = [documents, np.where(originals < 0, -1, documents[originals]), similarities, overflows]
    return pl.DataFrame(columns, LINKS, orient="col").filter((originals >= 0) | overflows)


def _mapped(file: IO[bytes], dtype: DTypeLike) -> NDArray[Any]:
    file.flush()
    return np.asarray(np.memmap(file, dtype, "r+"))


@kernel
def _hash_bands(signatures: Bytes, rows: int, keys: Hashes) -> None:
    for document in range(len(keys)):
        for band in range(keys.shape[1]):
            key = np.uint64(band)
            for at in range(band * rows, band * rows + rows):
                key = key * BASE + np.uint64(signatures[document, at])
            keys[document, band] = mix(key)


@kernel
def _visit(
    first: int,
    keys: Numbers,
    candidates: _Candidates,
    buckets: _Buckets,
    whole_table: Hashes,
    protected: int,
    threshold: float,
    least_agreement: int,
    cap: int,
) -> None:
    _, members, _, starts, sizes, originals, similarities, overflows = candidates
    heads, entries, _, held, ranks = buckets
    for this in range(first, first + len(keys)):
        table, sizes[this] = _fill(whole_table, members[starts[this] : starts[this] + sizes[this]])
        unverified = originals[this] >= 0
        if unverified:
            ranks[0], found = -originals[this] - 1, 1
        else:
            found = _rank(this, keys[this - first], candidates, buckets, least_agreement) * (this >= protected)

        for tried in range(min(found, cap)):
            for at in range(tried + 1, found):  # Only as much sorting as is needed.
                ranks[tried], ranks[at] = max(ranks[tried], ranks[at]), min(ranks[tried], ranks[at])
            other = (-ranks[tried] - 1) % len(sizes)
            shared = _count(table, members[starts[other] : starts[other] + sizes[other]])
            similarity = shared / (sizes[this] + sizes[other] - shared)
            if unverified or similarity >= threshold:
                originals[this], similarities[this] = other, similarity
                break

        if originals[this] < 0:
            overflows[this] = found > cap
            for band, key in enumerate(keys[this - first]):
                if held[band] == cap:
                    overflows[this] = True
                else:
                    entry = entries[0, 0] = entries[0, 0] + 1
                    entries[entry, 0], entries[entry, 1], entries[entry, 2] = key, this, heads[key & len(heads) - 1]
                    heads[key & len(heads) - 1] = entry


@kernel
def _rank(this: int, keys: Numbers, candidates: _Candidates, buckets: _Buckets, least_agreement: int) -> int:
    """Collect the survivors in a candidate's buckets. More equal signature values rank higher, then earlier ones."""
    heads, entries, seen, held, ranks = buckets
    signatures, rows, found = candidates.signatures, candidates.rows, 0
    for band, key in enumerate(keys):
        held[band], entry = 0, heads[key & len(heads) - 1]
        while entry:
            other = entries[entry, 1]
            held[band] += entries[entry, 0] == key
            if entries[entry, 0] == key and seen[other] != this:
                seen[other], agreement, ours, theirs = this, 0, rows[this], rows[other]
                for at in range(signatures.shape[1]):
                    agreement += signatures[ours, at] == signatures[theirs, at]
                if agreement >= least_agreement:
                    ranks[found] = agreement * len(rows) - other - 1
                    found += 1
            entry = entries[entry, 2]
    return found


@inline
def _slot(table: Hashes, member: np.uint64) -> np.uint64:
    """Where a member is, or would go, in a hash table whose free slots are 0."""
    mask = np.uint64(len(table) - 1)
    slot = member >> np.uint64(1) & mask
    while table[slot] != member and table[slot] != 0:
        slot = (slot + np.uint64(1)) & mask
    return slot


@kernel
def _fill(whole_table: Hashes, members: Hashes) -> tuple[Hashes, int]:
    """A hash table of the members, and the number of distinct ones, which are moved to the front."""
    slots, distinct = 1, 0
    while slots < 4 * len(members):
        slots *= 2
    table = whole_table[:slots]
    for at in range(slots):
        table[at] = 0
    for at in range(len(members)):
        member = members[at] | np.uint64(1)
        slot = _slot(table, member)
        if table[slot] == 0:
            table[slot] = member
            if distinct < at:
                members[distinct] = member
            distinct += 1
    return table, distinct


@kernel
def _count(table: Hashes, members: Hashes) -> int:
    shared = 0
    for at in range(len(members)):
        shared += table[_slot(table, members[at] | np.uint64(1))] != 0
    return shared
