"""The search for near copies that dedup, the validation split and takedowns share.

An index lists sets in buckets, under keys that the caller derives from them, such as MinHash bands. A query is
compared with the sets in its own buckets, the likeliest first, and matches the first whose true similarity reaches the
threshold. Buckets and comparisons are capped, so that many pages of one template cost linear time.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from curation_assets.text.buffers import Bytes, Offsets
from curation_assets.text.hashes import Hashes
from curation_assets.text.jit import inline, kernel

Numbers = NDArray[np.int64]
Flags = NDArray[np.bool_]

JACCARD, SAMPLED, COSINE = range(3)
"""The measures of similarity. With SAMPLED the index holds only a sample of each set. With COSINE each signature is
followed by an int8 vector, and then by a byte that tells whether the vector covers only the start of its text."""
MIN_JACCARD = 0.3
"""Where a vector covers only a start, the sets must have this Jaccard similarity too."""


class HashSets(NamedTuple):
    """Set `i` has the `sizes[i]` members from `starts[i]` on. A search overwrites them with the distinct ones."""

    members: Hashes
    starts: Numbers
    sizes: Numbers
    signatures: Bytes = np.empty((0, 0), np.uint8)
    """If given, `signatures[rows[i]]` is that of set `i`, and sets that agree in more bytes are compared sooner."""
    rows: Numbers = np.empty(0, np.int64)
    whole_sizes: Numbers = np.empty(0, np.int64)
    """For SAMPLED, the size of each whole set; or 0 for a passage, which matches any set that contains most of it."""


class Comparison(NamedTuple):
    measure: int
    threshold: float
    bucket_size: int
    max_comparisons: int
    signature_bytes: int = 0
    least_agreement: int = 0
    """Sets whose signatures agree in fewer bytes are not compared."""


class NearMatches(NamedTuple):
    """The result for each query."""

    originals: Numbers
    """The set that it matched, or -1. One that is entered beforehand is taken on trust, and only measured."""
    similarities: NDArray[np.float32]
    overflows: Flags
    """Whether it matched nothing but met a cap."""

    @classmethod
    def none(cls, queries: int) -> "NearMatches":
        return cls(np.full(queries, -1), np.zeros(queries, np.float32), np.zeros(queries, np.bool_))


class Buckets(NamedTuple):
    """The index: a hash table whose slots each start a chain of entries."""

    slots: Numbers
    entries: Numbers
    """Rows of (key, set, next entry). Row 0 ends every chain, and holds the number of entries."""
    seen: Numbers
    """The last query that met each set, so that several shared buckets cost one comparison."""
    ranks: Numbers
    """The sets that the current query met, each as `agreement * sets - 1 - set`."""

    @classmethod
    def empty(cls, sets: int, keys: int) -> "Buckets":
        slots = np.zeros(2 ** (keys // 4).bit_length(), np.int64)  # Pages that are never written cost no memory.
        return cls(slots, np.zeros((keys + 1, 3), np.int64), np.full(sets, -1), np.zeros(sets + 1, np.int64))

    def for_new_queries(self) -> "Buckets":
        """The same index, for queries that are numbered from 0 again."""
        return self._replace(seen=np.full_like(self.seen, -1), ranks=np.zeros_like(self.ranks))


def search(
    comparison: Comparison,
    buckets: Buckets,
    indexed: HashSets,
    queries: HashSets,
    matches: NearMatches,
    keys: tuple[Hashes, Offsets],
    *,
    first: int = 0,
    look: Flags | bool = True,
    add: Flags | bool = False,
) -> None:
    """Visit the queries from `first` on in order, one for each run of `keys`, and fill in their `matches`.

    A query with `look` is compared with the index. One with `add` joins the index unless it matched, and must be one of
    the `indexed` sets. Duplicates so never chain: what was dropped is never matched.
    """
    values, offsets = keys
    count = len(offsets) - 1
    table = np.empty(8 * queries.sizes[first : first + count].max(initial=1), np.uint64)
    held = np.zeros(np.diff(offsets).max(initial=0), np.int64)
    flags = np.full(count, look), np.full(count, add)
    _visit(comparison, buckets, indexed, queries, matches, values.astype(np.int64), offsets, first, *flags, table, held)


@kernel
def _visit(
    comparison: Comparison,
    buckets: Buckets,
    indexed: HashSets,
    queries: HashSets,
    matches: NearMatches,
    all_keys: Numbers,
    offsets: Offsets,
    first: int,
    look: Flags,
    add: Flags,
    whole_table: Hashes,
    held: Numbers,
) -> None:
    slots, entries, _, ranks = buckets
    originals, similarities, overflows = matches
    for step in range(len(offsets) - 1):
        this, keys = first + step, all_keys[offsets[step] : offsets[step + 1]]
        trusted = originals[this] >= 0
        if trusted:
            ranks[0], found = -originals[this] - 1, 1
        else:
            found = _gather(comparison, buckets, indexed, queries, this, keys, held) * look[step]

        table = whole_table
        if found or add[step]:
            start = queries.starts[this]
            table, queries.sizes[this] = _fill(whole_table, queries.members[start : start + queries.sizes[this]])
        for tried in range(min(found, comparison.max_comparisons)):
            # One step of a selection sort. The first try usually matches, so a full sort would be wasted.
            for at in range(tried + 1, found if len(indexed.rows) else 0):
                ranks[tried], ranks[at] = max(ranks[tried], ranks[at]), min(ranks[tried], ranks[at])
            other = (-ranks[tried] - 1) % len(indexed.sizes)
            similarity = _similarity(comparison, table, queries, this, indexed, other)
            if trusted or similarity >= comparison.threshold:
                originals[this], similarities[this] = other, similarity
                break

        if originals[this] < 0:
            overflows[this] = found > comparison.max_comparisons
            for place in range(len(keys)):
                if held[place] == comparison.bucket_size:
                    overflows[this] = True
                elif add[step]:
                    entry, slot = entries[0, 0] + 1, keys[place] & len(slots) - 1
                    entries[entry, 0], entries[entry, 1], entries[entry, 2] = keys[place], this, slots[slot]
                    slots[slot] = entries[0, 0] = entry


@kernel
def _gather(
    comparison: Comparison,
    buckets: Buckets,
    indexed: HashSets,
    queries: HashSets,
    this: int,
    keys: Numbers,
    held: Numbers,
) -> int:
    """Put the sets of a query's buckets in `ranks`, and count them. `held` gets the size of each bucket."""
    slots, entries, seen, ranks = buckets
    ours, theirs, found = queries.signatures, indexed.signatures, 0
    for place, key in enumerate(keys):
        held[place], entry = 0, slots[key & len(slots) - 1]
        while entry:
            other = entries[entry, 1]
            held[place] += entries[entry, 0] == key
            if entries[entry, 0] == key and seen[other] != this:
                seen[other], agreement = this, 0
                if len(indexed.rows):
                    our_row, their_row = queries.rows[this], indexed.rows[other]
                    for at in range(comparison.signature_bytes):
                        agreement += ours[our_row, at] == theirs[their_row, at]
                if agreement >= comparison.least_agreement:
                    ranks[found] = agreement * len(seen) - other - 1
                    found += 1
            entry = entries[entry, 2]
    return found


@kernel
def _similarity(
    comparison: Comparison, table: Hashes, queries: HashSets, this: int, indexed: HashSets, other: int
) -> float:
    """`table` holds the members of the query."""
    theirs, shared = indexed.members[indexed.starts[other] : indexed.starts[other] + indexed.sizes[other]], 0
    for at in range(len(theirs)):
        shared += table[_slot(table, theirs[at] | np.uint64(1))] != 0
    size = queries.sizes[this]
    if comparison.measure == SAMPLED:
        contained, whole = shared / len(theirs), float(indexed.whole_sizes[other])
        return min(contained, contained * whole / (size + whole - contained * whole)) if whole else contained
    jaccard: float = shared / max(size + len(theirs) - shared, 1)
    if comparison.measure == JACCARD:
        return jaccard
    one, two = queries.signatures[queries.rows[this]], indexed.signatures[indexed.rows[other]]
    if (one[-1] or two[-1]) and jaccard < MIN_JACCARD:
        return 0.0
    return _cosine(one[comparison.signature_bytes : -1], two[comparison.signature_bytes : -1])


@inline
def _cosine(one: Bytes, other: Bytes) -> float:
    """The sums are of integers, so every machine gets the same result."""
    product = ones = others = 0
    for at in range(len(one)):
        a, b = int(np.int8(one[at])), int(np.int8(other[at]))
        product, ones, others = product + a * b, ones + a * a, others + b * b
    return float(product / np.sqrt(max(ones * others, 1)))


@inline
def _slot(table: Hashes, member: np.uint64) -> np.uint64:
    """Where a member is, or would go, in a hash table whose free slots are 0. Members have their lowest bit set."""
    mask = np.uint64(len(table) - 1)
    slot = member >> np.uint64(1) & mask
    while table[slot] != member and table[slot] != 0:
        slot = (slot + np.uint64(1)) & mask
    return slot


@kernel
def _fill(whole_table: Hashes, members: Hashes) -> tuple[Hashes, int]:
    """A hash table of the members, and the number of distinct ones, which are moved to the front."""
    slots, distinct = 1, 0
    # A sparse table is quicker, but that of a huge text must fit in memory.
    while slots < min(4 * len(members), len(members) * 5 // 4 + 2**20):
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
