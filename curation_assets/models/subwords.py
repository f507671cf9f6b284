"""fastText's language identifiers, several times faster than fastText runs them.

These models average the vectors of every word's character n-grams, and fastText looks those up again each time that a
word occurs. Here each word's sum is kept. The file is mapped, so the workers of a machine share one copy of it.
"""

from functools import lru_cache
from heapq import heappop, heappush
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from curation_assets.models.fasttext import (
    HEADER,
    HIERARCHICAL,
    SOFTMAX,
    Header,
    as_lines,
    damaged,
    model_labels,
    predict,
    read_header,
)
from curation_assets.text.buffers import Bytes, Offsets, utf8
from curation_assets.text.hashes import BASE, Hashes, mix
from curation_assets.text.jit import inline, leaf

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Integers = NDArray[np.int32]

_CACHE_BYTES = 2**22
_ADDED = 1e-5
"""fastText adds this to every chance."""
_SEPARATES = np.isin(np.arange(256), list(b" \n\r\t\v\f\0"))
_OPEN, _CLOSE = b"<>"
_FNV_START, _FNV_FACTOR = np.uint64(2166136261), np.uint64(16777619)


class Dictionary(NamedTuple):
    hashes: Hashes
    """Of the words, sorted."""
    word_rows: Offsets
    ngram_rows: Integers
    """For each bucket of character n-grams; -1 where pruning has removed it."""
    is_kept: Bytes
    """A bit for each bucket that has a row. Unlike `ngram_rows`, this fits in the processor's cache."""
    shortest: int
    longest: int


class _Identifier(NamedTuple):
    dictionary: Dictionary
    vectors: Floats
    outputs: Floats
    tree: Offsets
    """The two children of each inner node, for a hierarchical softmax; else empty."""
    labels: pl.Series


class _WordCache(NamedTuple):
    """A slot has a word's hash, and the number and the sum of its vectors. A newcomer replaces its holder."""

    keys: Hashes
    counts: Integers
    sums: Floats


def likeliest(path: Path, texts: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Each text's likeliest label and its chance, which is fastText's own to within rounding."""
    status = path.stat()
    if (model := _load(path, status.st_size, status.st_mtime_ns)) is None:
        best = predict(path, texts).select(pl.all().list.first())
        return best["labels"], best["scores"]
    labels, chances = np.empty(len(texts), np.int64), np.empty(len(texts), np.float32)
    width = model.outputs.shape[1]
    slots = 1 << max(14, (_CACHE_BYTES // (4 * width)).bit_length() - 1)
    cache = _WordCache(np.zeros(slots, np.uint64), np.empty(slots, np.int32), np.empty((slots, width), np.float32))
    nodes, buckets = len(model.labels) + 1, np.empty(256, np.int32)
    scratch = np.empty(width, np.float32), np.empty(nodes, np.int64), np.empty(nodes), buckets
    data, offsets = utf8(as_lines(texts) + " </s>")
    _classify(
        data, offsets, model.dictionary, model.vectors, model.outputs, model.tree, cache, scratch, labels, chances
    )
    return model.labels.gather(labels), pl.Series(chances).clip(0, 1)


@lru_cache(maxsize=4)
def _load(path: Path, size: int, modified: int) -> _Identifier | None:
    """None for a model of another kind than the published identifiers."""
    header = read_header(path)
    has_subwords = header.longest and header.buckets and header.version >= 12
    if not has_subwords or header.word_ngrams > 1 or header.loss not in (SOFTMAX, HIERARCHICAL):
        return None
    try:
        return _read(path, header)
    except (ValueError, IndexError, OverflowError):
        raise damaged(path) from None


def _read(path: Path, header: Header) -> _Identifier | None:
    file, at = np.asarray(np.memmap(path, np.uint8, "r")), HEADER.size

    def take(dtype: str, count: int = 1) -> NDArray[Any]:
        nonlocal at
        values = np.frombuffer(file, dtype, count, at)
        at += values.nbytes
        return values

    def decoded(codes: Bytes) -> Floats:
        """Each stretch of a row is one of 256 centroids."""
        width, _, stretch, _ = take("<i4", 4).tolist()
        centroids = np.split(take("<f4", 256 * width), range(256 * stretch, 256 * width, 256 * stretch))
        return np.hstack([each.reshape(256, -1)[code] for each, code in zip(centroids, codes.T, strict=True)])

    hashes, ends = np.empty(header.entries, np.uint64), np.empty(header.entries, np.int64)
    _read_entries(file, at, hashes, ends)
    at = int(ends[-1])
    ngram_rows = np.arange(header.words, header.words + header.buckets, dtype=np.int32)
    if header.pruned >= 0:
        buckets, rows = take("<i4", 2 * header.pruned).reshape(-1, 2).T
        ngram_rows[:] = -1
        ngram_rows[buckets] = header.words + rows

    if is_quantised := take("?")[0]:
        if header.pruned < 0:  # Its vectors would take gigabytes in every worker.
            return None
        has_scales, (count, _) = take("?")[0], take("<i8", 2)
        vectors = decoded(take("u1", int(take("<i4")[0])).reshape(count, -1))
        vectors *= decoded(take("u1", count)[:, None]) if has_scales else 1
        vectors.flags.writeable = False
    else:
        vectors = take("<f4", take("<i8", 2).prod()).reshape(-1, header.dimension)
    if take("?")[0] and is_quantised:  # So are the outputs.
        return None
    outputs = take("<f4", take("<i8", 2).prod()).reshape(header.labels, -1)
    if at != len(file) or max(header.words - 1, ngram_rows.max()) >= len(vectors):  # The kernels check no bounds.
        raise damaged(path)

    counts = [int.from_bytes(file[end - 9 : end - 1], "little") for end in ends[header.words :]]
    tree = _huffman_tree(counts) if header.loss == HIERARCHICAL else []
    order = hashes[: header.words].argsort()
    is_kept = np.packbits(ngram_rows >= 0, bitorder="little")
    dictionary = Dictionary(hashes[order], order, ngram_rows, is_kept, header.shortest, header.longest)
    return _Identifier(
        dictionary, vectors, outputs, np.array(tree, np.int64).reshape(-1, 2), pl.Series(model_labels(path))
    )


def _huffman_tree(counts: list[int]) -> list[list[int]]:
    """Nodes are numbered after the labels, which come commonest first. Of two equal counts a node's goes first."""
    waiting, children = sorted((count, 1, -label) for label, count in enumerate(counts)), list[list[int]]()
    while len(waiting) > 1:
        first, second = heappop(waiting), heappop(waiting)
        heappush(waiting, (first[0] + second[0], 0, len(counts) + len(children)))
        children.append([abs(first[2]), abs(second[2])])
    return children


@inline
def _word_hash(data: Bytes, at: int, end: int) -> tuple[np.uint64, int]:
    """The hash of the word that starts here, and where it ends."""
    word = np.uint64(1)
    while at < end and (data[np.uint64(at)] > 32 or not _SEPARATES[data[np.uint64(at)]]):
        word = word * BASE + np.uint64(data[np.uint64(at)])
        at += 1
    return mix(word), at


@leaf
def _read_entries(file: Bytes, at: int, hashes: Hashes, ends: Offsets) -> None:
    """An entry is a word, a zero, a count of eight bytes and a byte for its kind."""
    for entry in range(len(hashes)):
        hashes[entry], at = _word_hash(file, at, len(file))
        at = ends[entry] = at + 10


@inline
def _add_row(vectors: Floats, row: int, total: Floats) -> None:
    for place in range(len(total)):
        total[place] += vectors[np.uint64(row), place]


@inline
def _add_ngrams(buckets: Integers, waiting: int, dictionary: Dictionary, vectors: Floats, total: Floats) -> int:
    """Add the vectors of the first `waiting` buckets, and count them. No branch waits for a look-up."""
    count = 0
    for at in range(waiting):
        buckets[np.uint64(count)] = bucket = buckets[at]
        count += dictionary.is_kept[np.uint64(bucket >> 3)] >> (bucket & 7) & 1
    for at in range(count):
        _add_row(vectors, dictionary.ngram_rows[np.uint64(buckets[at])], total)
    return count


@inline
def _sum_word(
    word: Bytes,
    key: np.uint64,
    is_last: bool,
    dictionary: Dictionary,
    vectors: Floats,
    buckets: Integers,
    total: Floats,
) -> int:
    """Put the sum of a word's vectors in `total`, and count them: its own, and one for each n-gram of `<word>`."""
    for place in range(len(total)):
        total[place] = 0
    count, low, span = 0, 0, len(dictionary.hashes)
    while span > 1:
        low += (span >> 1) * (dictionary.hashes[low + (span >> 1)] <= key)
        span -= span >> 1
    if span and dictionary.hashes[low] == key:
        _add_row(vectors, dictionary.word_rows[low], total)
        count += 1
    size, waiting = len(word), 0
    for first in range(-1, -1 if is_last else size):
        if first >= 0 and word[first] & 0xC0 == 0x80:
            continue
        ngram, characters = _FNV_START, 0
        for at in range(first, size + 1):
            byte = _OPEN if at < 0 else _CLOSE if at == size else np.int8(word[at])  # fastText's bytes are signed.
            ngram = (ngram ^ np.uint64(byte)) * _FNV_FACTOR
            if at + 1 < size and word[at + 1] & 0xC0 == 0x80:
                continue
            characters += 1
            if characters >= dictionary.shortest and at >= 0:
                buckets[np.uint64(waiting)] = np.uint32(ngram) % np.uint32(len(dictionary.ngram_rows))
                waiting += 1
                if waiting == len(buckets):
                    count, waiting = count + _add_ngrams(buckets, waiting, dictionary, vectors, total), 0
            if characters == dictionary.longest:
                break
    return count + _add_ngrams(buckets, waiting, dictionary, vectors, total)


@leaf
def _score(outputs: Floats, row: int, mean: Floats) -> float:
    score = 0.0
    for place in range(len(mean)):
        score += outputs[row, place] * mean[place]
    return score


@leaf
def _search_tree(mean: Floats, outputs: Floats, tree: Offsets, nodes: Offsets, chances: Doubles) -> tuple[int, float]:
    """A hierarchical softmax: each node shares its chance between its children. The likelier is tried first."""
    labels, best, highest, waiting = len(outputs), 0, 0.0, 1
    nodes[0], chances[0] = labels + len(tree) - 1, 1
    while waiting:
        waiting -= 1
        node, chance = nodes[waiting], chances[waiting]
        if chance <= highest:
            continue
        if node < labels:
            best, highest = node, chance
            continue
        right = 1 / (1 + np.exp(-_score(outputs, node - labels, mean)))
        side = int(right > 0.5)
        nodes[waiting], chances[waiting] = tree[node - labels, 1 - side], chance * (min(right, 1 - right) + _ADDED)
        nodes[waiting + 1] = tree[node - labels, side]
        chances[waiting + 1] = chance * (max(right, 1 - right) + _ADDED)
        waiting += 2
    return best, highest


@leaf
def _softmax(mean: Floats, outputs: Floats, scores: Doubles) -> tuple[int, float]:
    best, total = 0, 0.0
    for label in range(len(outputs)):
        scores[label] = _score(outputs, label, mean)
        if scores[label] > scores[best]:
            best = label
    for label in range(len(outputs)):
        total += np.exp(scores[label] - scores[best])
    return best, 1 / total + _ADDED


@leaf
def _classify(
    data: Bytes,
    offsets: Offsets,
    dictionary: Dictionary,
    vectors: Floats,
    outputs: Floats,
    tree: Offsets,
    cache: _WordCache,
    scratch: tuple[Floats, Offsets, Doubles, Integers],
    labels: Offsets,
    scores: Floats,
) -> None:
    keys, counts, sums = cache
    mean, nodes, chances, buckets = scratch
    for document in range(len(labels)):
        for place in range(len(mean)):
            mean[place] = 0
        at, end, count = offsets[document], offsets[document + 1], 0
        while at < end:
            key, after = _word_hash(data, at, end)
            if after > at:
                slot = key & np.uint64(len(keys) - 1)
                if keys[slot] != key:
                    keys[slot] = key
                    counts[slot] = _sum_word(
                        data[at:after], key, after == end, dictionary, vectors, buckets, sums[slot]
                    )
                count += counts[slot]
                _add_row(sums, int(slot), mean)
            at = after + 1
        for place in range(len(mean)):
            mean[place] /= max(count, 1)
        if len(tree):
            labels[document], scores[document] = _search_tree(mean, outputs, tree, nodes, chances)
        else:
            labels[document], scores[document] = _softmax(mean, outputs, chances)
