import numpy as np
import polars as pl
import pytest

from curation_assets.engine.cuts import with_segments
from curation_assets.engine.sampling import draws as rank
from curation_assets.recipe.mixture import Mixture
from curation_assets.resources.errors import RecipeError
from curation_assets.stages.mixture.drawing import draw_documents


def corpus(**lengths):
    frames = [pl.DataFrame({"source": name, "tokens": np.asarray(tokens, int)}) for name, tokens in lengths.items()]
    return pl.concat(frames).with_columns(key=pl.int_range(pl.len()))


def small():
    random = np.random.default_rng(0)
    return corpus(web=random.integers(1, 200, 1000), code=random.integers(1, 200, 300))


def times_seen(documents, draws):
    return documents.join(draws.group_by("key").len("seen"), "key", how="left").fill_null(0)


def test_ranks_are_splitmix64():
    assert rank(0).tolist() == [0xE220A8397B1DCDAF]


def test_cuts_hit_their_targets():
    keys = pl.int_range(200_000, eager=True)
    rows = pl.DataFrame({"group": keys % 2, "rank": rank(keys), "tokens": keys % 97 + 1})
    targets = np.array([0, 1000, 1000, 3_000_000, 4_000_000])
    for own in with_segments(rows, lambda group: targets).partition_by("group"):
        assert np.cumsum(np.bincount(own["segment"], own["tokens"]))[:-1] == pytest.approx(targets, abs=3)


def test_the_default_draws_each_document_once():
    assert sorted(draw_documents(small(), Mixture())["key"]) == list(range(1300))


@pytest.mark.parametrize("seed", range(3))
def test_shares_hold_at_100m_tokens_with_whole_books(seed):
    random = np.random.default_rng(seed)
    documents = corpus(
        web=random.lognormal(6.5, 1.2, 60_000) + 1,
        code=random.lognormal(7, 1.5, 2000) + 1,
        books=random.integers(20_000, 400_000, 40),
    )
    weights = {"web": 0.63, "code": 0.17, "books": 0.2}
    draws = draw_documents(documents, Mixture(tokens="100M", weights=weights, seed=seed))
    for pool, tokens in draws.group_by("pool").agg(pl.sum("tokens")).iter_rows():
        assert tokens / draws["tokens"].sum() == pytest.approx(weights[pool], abs=0.001)


def test_fractional_epochs_are_even_over_phases():
    phases = [{"name": name, "tokens": tokens} for name, tokens in [("a", 30_000), ("b", 45_000), ("c", 90_000)]]
    draws = draw_documents(small(), Mixture(weights="uniform", phases=phases))
    assert draws["phase"].rle().struct.field("value").to_list() == ["a", "b", "c"]
    assert not draws.select("key", "epoch").is_duplicated().any()
    for done in ("a", "ab", "abc"):
        seen = times_seen(small(), draws.filter(pl.col("phase").is_in(list(done))))
        assert seen.group_by("source").agg(pl.max("seen") - pl.min("seen"))["seen"].to_list() == [1, 1]


def test_the_seed_decides_and_the_input_order_does_not():
    mixture = Mixture(tokens=50_000)
    draws = draw_documents(small(), mixture)
    assert draws.equals(draw_documents(small().reverse(), mixture))
    assert set(draws["key"]) != set(draw_documents(small(), Mixture(tokens=50_000, seed=1))["key"])


def test_a_document_belongs_to_the_first_weighted_slice():
    slices = {"unused": "true", "long": "tokens > 150 AND source = 'web'", "longish": "tokens > 100"}
    mixture = Mixture(slices=slices, weights={"longish": 1, "long": 1, "web": 2}, tokens=20_000)
    draws = draw_documents(small(), mixture).join(small().select("key", "source"), "key")
    assert draws.filter(pool="long")["tokens"].min() > 150
    assert draws.filter(pool="longish", source="web")["tokens"].max() <= 150
    assert draws.filter(pool="web")["tokens"].max() <= 100
    assert draws.filter(pool="long")["tokens"].sum() == pytest.approx(5000, abs=100)


def test_a_bad_slice_is_named():
    with pytest.raises(RecipeError) as error:
        draw_documents(small(), Mixture(slices={"odd": "no_such_signal > 1"}))
    assert error.value.key == "mixture.slices.odd"


def test_upsampling_by_cluster_size():
    documents = corpus(web=[10] * 6).with_columns(cluster_size=pl.Series([None, 1, 2, 4, 5, 1000]))
    draws = draw_documents(documents, Mixture(upsample={1000: 1, 2: 2, 5: 3}))
    assert times_seen(documents, draws).sort("key")["seen"].to_list() == [1, 1, 2, 2, 3, 1]
