import numpy as np
import polars as pl
import pytest

from curation_assets.engine.sampling import draws, in_share, lowest, text_draws, uniform

KEYS = pl.Series(np.arange(20_000))


def test_draws_never_change_since_stored_corpora_rest_on_them():
    assert draws(0).tolist() == [0xE220A8397B1DCDAF]  # SplitMix64's first output.
    assert draws(7, KEYS[:1]).tolist() == [13309476754707697221]
    assert text_draws(pl.Series(["", None]), 0).tolist() == [0x2D06800538D394C2] * 2  # XXH3 of no bytes.
    assert uniform(KEYS[:1], 7, "rephrase").tolist() == [0.3431904911994934]


def test_a_share_has_its_size_and_holds_every_smaller_one():
    drawn = draws(3, KEYS)
    assert [in_share(drawn, share).mean() for share in (0, 0.1, 1)] == pytest.approx([0, 0.1, 1], abs=0.006)
    assert in_share(drawn, 0.2)[in_share(drawn, 0.1)].all()


def test_seeds_and_purposes_are_independent():
    numbers = [uniform(KEYS, 0, "one"), uniform(KEYS, 1, "one"), uniform(KEYS, 0, "two"), draws(0, KEYS) / 2**64]
    assert np.corrcoef(numbers) == pytest.approx(np.eye(4), abs=0.03)


def test_parts_can_be_sampled_apart():
    table = pl.DataFrame({"key": KEYS, "draw": draws(0, KEYS % 15_000)})
    assert lowest(pl.concat(lowest(part, 50) for part in table.iter_slices(3_000)), 50).equals(lowest(table, 50))
