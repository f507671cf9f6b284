import numpy as np
import polars as pl
import pytest
from pydantic import ValidationError

from curation_assets.stages.dedup.settings import Near
from curation_assets.text.bands import choose_bands, match_probability, s_curve
from curation_assets.text.minhash import SEED, Shingling, minhashes, shingles, sign

LICENCE_HEADERS = [
    "#!/bin/sh\n\n# Copyright A\n#\n# Use it as you like.\n\n",
    "\ufeff// Copyright A\r\n\r\n// Licensed to all.\r\n//\r\n// No warranty.\r\n",
    "/**\n * The B License\n **/\n",
]
DIFFERENT_SIGNS = [
    ("a + b", "a - b"),
    ("a <= b", "a =< b"),
    ("(a + b) * c", "a + (b * c)"),
    ("-a b", "a b"),
    ("a b!", "a b"),
    ("a -b", "a b-"),
    ("y' = y", "y = y"),
    ("a x²", "a x₂"),
    ("a ≤ b", "a ≥ b"),
]


@pytest.mark.parametrize("count", [7, 112, 130])
def test_values_equal_those_of_datasketch(count):
    from datasketch import MinHash

    offsets = np.array([0, 0, 1, 40, 700])
    members = np.random.default_rng(0).integers(0, 2**64, 700, np.uint64)
    sets = [(part % 2**32).tolist() for part in np.split(members, offsets[1:-1])]
    expected = [sketch.hashvalues for sketch in MinHash.bulk(sets, num_perm=count, seed=SEED, hashfunc=int)]
    assert np.array_equal(minhashes(members, offsets, count), expected)


@pytest.mark.parametrize(("shared", "own"), [(80, 10), (50, 25)])
def test_stored_bytes_follow_the_s_curve(shared, own):
    pairs, search = 3000, Near().lsh
    members = np.random.default_rng(0).integers(0, 2**64, (pairs, shared + 2 * own), np.uint64)
    offsets = np.arange(pairs + 1) * (shared + own)
    one, other = (sign(half.ravel(), offsets, search.hashes) for half in (members[:, own:], members[:, :-own]))
    proposed = search.band_keys(one) == search.band_keys(other)
    expected = match_probability(shared / 100, search.bands, search.rows)
    assert proposed.any(axis=1).mean() == pytest.approx(expected, abs=5 * (expected * (1 - expected) / pairs) ** 0.5)


def test_sets_of_one_member_do_not_crowd_into_few_buckets():
    members = np.random.default_rng(0).integers(0, 2**64, 5000, np.uint64)
    assert len(np.unique(Near().lsh.band_keys(sign(members, np.arange(5001), 112)))) == 5000 * 18


@pytest.mark.parametrize("threshold", [0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99, 1])
def test_chosen_bands_and_the_signature_test_lose_under_one_percent(threshold):
    from scipy.stats import binom

    search = Near(threshold=threshold).lsh
    assert search.hashes == 112 >= search.bands * search.rows
    assert match_probability(threshold, search.bands, search.rows) >= 0.99
    assert binom.cdf(search.least_agreement - 1, search.hashes, threshold) < 1e-4


def test_the_curve_of_fineweb():
    assert choose_bands(0.8, 112) == (18, 6)
    curve = dict(s_curve(14, 8))
    assert [round(curve[at], 3) for at in (0.5, 0.7, 0.75, 0.8, 0.85)] == [0.053, 0.565, 0.772, 0.924, 0.988]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"bands": 14}, "both bands and rows"),
        ({"threshold": 0.1}, "raise hashes"),
        ({"bands": 999, "rows": 99}, "most"),
    ],
)
def test_bands_that_cannot_work_are_refused(settings, message):
    with pytest.raises(ValidationError, match=message):
        Near(**settings)


@pytest.mark.parametrize(
    ("shingling", "one", "other", "same"),
    [
        (Shingling(2), "Red, green; BLUE!", "red green\nblue", True),
        (Shingling(2), "costs 12.50 now", "costs 7 now", False),
        (Shingling(2, fold_numbers=True), "costs 12.50 now", "costs 7 now", True),
        (Shingling(3, "characters"), " Café \n au", "cafe\u0301 au", True),
        (Shingling(3, "characters"), "a + b", "a - b", False),
        (Shingling(2), "a + b", "a - b", True),
        *((Shingling(2, symbols=True), *pair, False) for pair in DIFFERENT_SIGNS),
        *((Shingling(2, symbols=True), header + "a = b + c", "a = b + c", True) for header in LICENCE_HEADERS),
        (Shingling(2, symbols=True), "# Copyright A\n#include <b>\nc d", "# Copyright A\n#include <e>\nc d", False),
        (Shingling(2, symbols=True), "# Copyright A\n\n# Adds b.\nc d", "# Copyright A\n\n# Adds e.\nc d", False),
        (Shingling(2, symbols=True), "/* a */ b; /* licence */ c d", "/* a */ e; /* licence */ c d", False),
        (Shingling(2, symbols=True), 'Print( "a" ,\n\tb − 1 )', "print('a', b-1)", True),
    ],
)
def test_what_shingles_ignore(shingling, one, other, same):
    members, offsets = shingles(pl.Series(["", one, other]), shingling)
    assert offsets[1] == 0 < offsets[2]
    assert np.array_equal(members[: offsets[2]], members[offsets[2] :]) == same
