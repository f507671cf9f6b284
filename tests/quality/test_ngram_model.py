from collections import Counter

import numpy as np
import pytest

from curation_assets.models.ngrams import NgramModel


def flat(sequences):
    symbols = np.array([symbol for sequence in sequences for symbol in sequence], np.uint16)
    return symbols, np.cumsum([0, *map(len, sequences)])


def zipf_sequences(seed, count, vocabulary):
    random = np.random.default_rng(seed)
    return [(random.zipf(1.4, random.integers(0, 40)) % vocabulary).tolist() for _ in range(count)]


def textbook(sequences, order, vocabulary):
    """Interpolated modified Kneser-Ney, straight from its definition."""
    marked = [("start", *sequence) for sequence in sequences]
    raw = Counter(s[i : i + n] for s in marked for n in range(1, order + 1) for i in range(len(s) - n + 1))
    del raw["start",]
    preceded = Counter(gram[1:] for gram in raw)
    counts = {gram: preceded[gram] or count for gram, count in raw.items()}

    def probability(context, symbol):
        seen = Counter(count for gram, count in counts.items() if len(gram) == len(context) + 1)
        discounts = [0, 0.5, 1, 1.5]
        if all(seen[k] for k in (1, 2, 3, 4)):
            y = seen[1] / (seen[1] + 2 * seen[2])
            estimated = [k - (k + 1) * y * seen[k + 1] / seen[k] for k in (1, 2, 3)]
            discounts = [0, *estimated] if min(estimated) > 0 else discounts
        lower = probability(context[1:], symbol) if context else 1 / vocabulary
        after = {gram[-1]: count for gram, count in counts.items() if gram[:-1] == context}
        if not after:
            return lower
        own = after.get(symbol, 0)
        spare = sum(discounts[min(count, 3)] for count in after.values())
        return (own - discounts[min(own, 3)] + spare * lower) / sum(after.values())

    return probability


@pytest.mark.parametrize("order", [1, 2, 3, 5])
def test_costs_are_those_of_kneser_ney(order):
    training = zipf_sequences(order, 60, 50)
    model = NgramModel.train(*flat(training), order, vocabulary=60)
    probability = textbook(training, order, 60)
    tested = [*training[:2], [], [0, 59, 1, 1], *zipf_sequences(99, 2, 60)]
    expected = [
        -np.log2(probability(("start", *sequence)[max(0, i + 2 - order) : i + 1], symbol))
        for sequence in tested
        for i, symbol in enumerate(sequence)
    ]
    assert model.bits(*flat(tested)) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("min_count", [1, 2, 5])
@pytest.mark.parametrize("training", [zipf_sequences(0, 300, 40), [[7]], [[1, 2, 3]] * 50, [[], [0] * 9, []]])
def test_every_context_sums_to_one(training, min_count):
    model = NgramModel.train(*flat(training), 4, vocabulary=64, min_count=min_count)
    for context in [[], [63], [1, 2], [0, 0, 0, 0], *training[:10], *zipf_sequences(1, 10, 64)]:
        symbols, offsets = flat([[*context, symbol] for symbol in range(64)])
        assert np.exp2(-model.bits(symbols, offsets)[offsets[1:] - 1]).sum() == pytest.approx(1, abs=1e-5)


def test_a_sequence_costs_the_same_alone_in_company_and_from_disk(tmp_path):
    sequences = [[], *zipf_sequences(2, 50, 30), []]
    model = NgramModel.train(*flat(sequences), 3)
    model.save(tmp_path)
    together = NgramModel.load(tmp_path).total_bits(*flat(sequences))
    assert together.tolist() == [model.total_bits(*flat([sequence]))[0] for sequence in sequences]
    assert together[0] == 0 < together[1]


def test_impossible_training_is_refused():
    with pytest.raises(ValueError, match="at least one symbol"):
        NgramModel.train(*flat([[], []]), 3)
    with pytest.raises(ValueError, match="vocabulary of 2"):
        NgramModel.train(*flat([[1, 2, 3]]), 3, vocabulary=2)
