"""An n-gram language model over integer symbols (token ids or word hashes), with modified Kneser-Ney smoothing.

Sequence `i` is `symbols[offsets[i]:offsets[i + 1]]`. No n-gram spans two sequences. The start of a sequence is known
to the model, and its end is not predicted: append an end-of-text symbol to have it predicted.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from curation_assets.text.buffers import Offsets
from curation_assets.text.jit import inline, kernel

Symbols = NDArray[np.integer[Any]]

# One open-addressing table holds every order. Costs are in bits; a key of 0 marks a free slot.
_ENTRY = np.dtype([("key", "<u8"), ("bits", "<f4"), ("backoff", "<f4")])
_START = np.uint64(0xFFFF_FFFF_FFFF_FFFF)
_EMPTY_CONTEXT = np.uint64(0x9E37_79B9_7F4A_7C15)
_MULTIPLIER = np.uint64(0xD6E8_FEB8_6659_FD93)


@dataclass(frozen=True)
class NgramModel:
    table: NDArray[np.void]
    order: int
    unseen_bits: float
    """The cost of a symbol that training never saw, after backing off to no context."""

    @classmethod
    def train(
        cls, symbols: Symbols, offsets: Offsets, order: int, vocabulary: int | None = None, min_count: int = 1
    ) -> "NgramModel":
        """Estimate a model whose probabilities sum to 1 over `vocabulary` symbols in every context.

        Without `vocabulary`, all unseen symbols count as one. N-grams of three or more symbols that occur under
        `min_count` times leave their probability to shorter ones, which shrinks the model several times over.
        """
        stream = np.insert(symbols[offsets[0] : offsets[-1]].astype(np.uint64), offsets[:-1] - offsets[0], _START)
        if len(stream) == len(offsets) - 1:
            raise ValueError("an n-gram model needs at least one symbol to learn from")
        levels = _count(stream, order)
        seen = len(levels[0].keys) - 1
        if vocabulary is not None and seen > vocabulary:
            raise ValueError(f"{seen} different symbols do not fit a vocabulary of {vocabulary}")
        uniform = 1 / (vocabulary or seen + 1)

        kept = [level.occurrences >= (min_count if n > 2 else 0) for n, level in enumerate(levels, 1)]
        probabilities, backoffs = [np.array([uniform], np.float32)], []
        for level, longer, keep in zip(levels, [*levels[1:], None], kept, strict=True):
            counts = level.occurrences
            if longer:
                # Kneser-Ney counts the symbols that come before an n-gram. None does if it opens a sequence.
                before = np.bincount(longer.suffix, minlength=len(counts))
                counts = np.where(before, before, counts)
            discounts = np.where(keep, _discounts(counts)[np.minimum(counts, 3)], counts)
            totals = np.bincount(level.context, counts, len(probabilities[-1]))
            spare = np.bincount(level.context, discounts, len(totals))
            lower = spare[level.context] * probabilities[-1][level.suffix]
            probabilities.append(((counts - discounts + lower) / totals[level.context]).astype(np.float32))
            backoffs.append(np.divide(spare, totals, out=np.ones(len(totals), np.float32), where=totals > 0))
        backoffs.append(np.ones_like(probabilities[-1]))

        table = np.zeros(int(sum(map(np.count_nonzero, kept)) * 1.5) + 1, _ENTRY)
        for level, keep, probability, backoff in zip(levels, kept, probabilities[1:], backoffs[1:], strict=True):
            _fill(table, level.keys[keep], -np.log2(probability[keep]), -np.log2(backoff[keep]))
        table.flags.writeable = False  # As when mapped from disk, so that both share one compiled kernel.
        return cls(table, order, float(-np.log2(backoffs[0][0] * uniform)))

    def bits(self, symbols: Symbols, offsets: Offsets) -> NDArray[np.float32]:
        """For each symbol, minus the binary logarithm of its probability after those before it in its sequence."""
        bits = np.zeros(len(symbols), np.float32)
        state = np.zeros((2, self.order + 1), _ENTRY)
        _score(self.table, self.unseen_bits, symbols.astype(np.uint64), offsets.astype(np.int64), state, bits)
        return bits

    def total_bits(self, symbols: Symbols, offsets: Offsets) -> NDArray[np.float64]:
        """The cost of each sequence, which does not depend on the others."""
        filled = np.flatnonzero(np.diff(offsets))
        totals = np.zeros(len(offsets) - 1)
        totals[filled] = np.add.reduceat(self.bits(symbols, offsets)[: offsets[-1]].astype(np.float64), offsets[filled])
        return totals

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        np.save(folder / "table.npy", self.table)
        np.save(folder / "constants.npy", [self.order, self.unseen_bits])

    @classmethod
    def load(cls, folder: Path) -> "NgramModel":
        """Map the model from disk: the processes of one machine share a single copy."""
        order, unseen_bits = np.load(folder / "constants.npy")
        return cls(np.asarray(np.load(folder / "table.npy", mmap_mode="r")), int(order), float(unseen_bits))


@dataclass
class _Level:
    """The distinct n-grams of one length."""

    keys: NDArray[np.uint64]
    occurrences: NDArray[np.int64]
    context: NDArray[np.int64]
    """The n-gram without its last symbol, as an index into the level below."""
    suffix: NDArray[np.int64]
    """The n-gram without its first symbol, likewise."""


def _count(stream: NDArray[np.uint64], order: int) -> list[_Level]:
    levels = []
    ids = np.zeros(len(stream), np.int32)
    shorter = np.array([_EMPTY_CONTEXT])
    slots = np.empty(2 * len(stream), np.int32)
    for n in range(1, order + 1):
        slots.fill(-1)
        keys = np.empty(len(stream), np.uint64)
        columns = np.zeros((3, len(stream)), np.int64)
        found = _number_ngrams(stream, n, shorter, ids, slots, keys, columns)
        shorter = keys[:found]
        levels.append(_Level(shorter, *columns[:, :found]))
    levels[0].occurrences[0] = 0  # The start mark is only ever a context.
    return levels


def _discounts(counts: NDArray[np.int64]) -> NDArray[np.float64]:
    """What counts of 0, 1, 2 and 3 or more give up (Chen and Goodman), or fixed amounts if the data is too scant."""
    seen = np.bincount(np.minimum(counts, 5), minlength=6)[1:5]
    if seen.all():
        times = np.arange(1, 4)
        estimated = times - (times + 1) * seen[0] / (seen[0] + 2 * seen[1]) * seen[1:] / seen[:-1]
        if (estimated > 0).all():
            return np.concatenate(([0], estimated))
    return np.array([0, 0.5, 1, 1.5])


@inline
def _extend(context: np.uint64, symbol: np.uint64) -> np.uint64:
    """The key of the n-gram that is `context` and then `symbol`."""
    key = (context ^ symbol) * _MULTIPLIER
    key = (key ^ (key >> np.uint64(32))) * _MULTIPLIER
    return (key ^ (key >> np.uint64(29))) | np.uint64(1)


@inline
def _home(key: np.uint64, slots: int) -> Any:
    return np.int64(((key >> np.uint64(32)) * np.uint64(slots)) >> np.uint64(32))


@inline
def _find(table: NDArray[np.void], key: np.uint64) -> Any:
    """The slot that holds `key`, or else the free one where it belongs."""
    slot = _home(key, len(table))
    while table[slot]["key"] != key and table[slot]["key"] != 0:
        slot = slot + 1 if slot + 1 < len(table) else 0
    return slot


@kernel
def _number_ngrams(
    stream: NDArray[np.uint64],
    n: int,
    shorter: NDArray[np.uint64],
    ids: NDArray[np.int32],
    slots: NDArray[np.int32],
    keys: NDArray[np.uint64],
    columns: NDArray[np.int64],
) -> int:
    """Replace the id of the (n-1)-gram that ends at each position with the n-gram's, or -1 where none fits."""
    found = 0
    suffix = 0
    for position in range(len(stream)):
        context, suffix = suffix, ids[position]
        if n > 1 and (context < 0 or stream[position] == _START):
            ids[position] = -1
            continue
        key = _extend(shorter[context], stream[position])
        slot = _home(key, len(slots))
        while slots[slot] >= 0 and keys[slots[slot]] != key:
            slot = slot + 1 if slot + 1 < len(slots) else 0
        if slots[slot] < 0:
            slots[slot] = found
            keys[found] = key
            columns[1, found] = context
            columns[2, found] = suffix
            found += 1
        ids[position] = slots[slot]
        columns[0, slots[slot]] += 1
    return found


@kernel
def _fill(
    table: NDArray[np.void], keys: NDArray[np.uint64], bits: NDArray[np.float32], backoffs: NDArray[np.float32]
) -> None:
    for index in range(len(keys)):
        entry = table[_find(table, keys[index])]
        entry["key"] = keys[index]
        entry["bits"] = bits[index]
        entry["backoff"] = backoffs[index]


@kernel
def _score(
    table: NDArray[np.void],
    unseen_bits: float,
    symbols: NDArray[np.uint64],
    offsets: Offsets,
    state: NDArray[np.void],
    bits: NDArray[np.float32],
) -> None:
    """Row `position & 1` of `state` holds the known n-grams that end just before `position`, by length."""
    order = state.shape[1] - 1
    state[0, 0]["key"] = state[1, 0]["key"] = _EMPTY_CONTEXT
    start = _find(table, _extend(_EMPTY_CONTEXT, _START))
    for sequence in range(len(offsets) - 1):
        state[offsets[sequence] & 1, 1] = table[start]
        matched = 1
        for position in range(offsets[sequence], offsets[sequence + 1]):
            row = position & 1
            context = min(matched, order - 1)
            cost = unseen_bits
            matched = 0
            while matched <= context:
                slot = _find(table, _extend(state[row, matched]["key"], symbols[position]))
                if table[slot]["key"] == 0:
                    break
                matched += 1
                state[1 - row, matched] = table[slot]
                cost = table[slot]["bits"]
            for length in range(max(matched, 1), context + 1):
                cost += state[row, length]["backoff"]
            bits[position] = cost
