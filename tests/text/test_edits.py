import random

import numpy as np
import polars as pl
import pytest

from curation_assets.text.edits import EDITS, apply_edits, edit_column, edits_between


def test_random_edits_equal_plain_slicing():
    chance = random.Random(0)
    texts, edits, expected = [], [], []
    for _ in range(300):
        text = "".join(chance.choices("aé漢😀 \n", k=chance.randrange(12)))
        cuts = sorted(chance.choices(range(len(text) + 1), k=2 * chance.randrange(4)))
        spans = [(a, b, chance.choice(["", "ü", "<X>"])) for a, b in zip(cuts[::2], cuts[1::2], strict=True)]
        edited = text
        for start, end, replacement in reversed(spans):
            edited = edited[:start] + replacement + edited[end:]
        size = lambda at, text=text: len(text[:at].encode())  # noqa: E731
        texts.append(text)
        edits.append([{"start": size(a), "end": size(b), "replacement": new} for a, b, new in spans] or None)
        expected.append(edited)
    assert apply_edits(pl.Series(texts)[5:], pl.Series(edits, dtype=EDITS)[5:]).to_list() == expected[5:]


@pytest.mark.parametrize("starts, ends", [([0, 1], [2, 3]), ([2], [9]), ([3], [1])])
def test_impossible_edits_are_refused(starts, ends):
    edits = edit_column(2, np.zeros(len(starts), int), np.array(starts), np.array(ends))
    with pytest.raises(ValueError, match="edits overlap"):
        apply_edits(pl.Series(["abcd", "efghijklmn"]), edits)


def test_a_cut_inside_a_character_is_refused():
    with pytest.raises(pl.exceptions.ComputeError):
        apply_edits(pl.Series(["é"]), edit_column(1, np.array([0]), np.array([0]), np.array([1])))


@pytest.mark.parametrize("seed", range(5))
def test_the_edits_between_two_texts_turn_one_into_the_other(seed):
    chance = random.Random(seed)
    old, new = (["".join(chance.choices("aé中\n\r ", k=chance.randrange(30))) for _ in range(200)] for _ in range(2))
    assert apply_edits(pl.Series(old), edits_between(pl.Series(old), new)).to_list() == new
