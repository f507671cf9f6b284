"""Pools split by a column, the quality curve, and documents that several sources hold."""

import json
from collections import Counter

import numpy as np
import polars as pl
import pytest

from curation_assets.engine.asset import Node
from curation_assets.engine.checks import InvariantError
from curation_assets.recipe.mixture import Mixture
from curation_assets.resources.errors import RecipeError
from curation_assets.stages.mixture import census
from curation_assets.stages.mixture.allocation import Cell, allocate
from curation_assets.stages.mixture.drawing import Turns, draw_documents
from curation_assets.stages.shards.manifest import read_manifest
from curation_assets.stages.shards.positions import shard_positions

TOPICS = [
    Cell("code", 500),
    *(Cell("web", size, pool=f"web/{name}") for name, size in [("a/x", 900), ("a/y", 100), ("b", 3000)]),
]
TIERS = [Cell("web", 1000, tier=tier) for tier in range(20)]
SHARDS = {"tokenizer": "bytes", "shards": True}


def drawn(cells, **settings):
    return {pool.name: pool.tokens for pool in allocate(Mixture(**settings), cells).pools}


def times_drawn(bench, run):
    """How often the shards hold each text."""
    keys = Counter(shard_positions(run.shards, 0)["key"])
    times = Counter()
    for key, text in bench.sql("SELECT key, text FROM corpus"):
        times[text] += keys[key]
    return times


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"weights": {"web": 4, "code": 1}}, [200, 180, 20, 600]),
        ({"weights": {"web": 1, "web/a": 1}}, [0, 450, 50, 500]),
        ({"weights": {"web": 1, "web/a/x": 0, "web/b": 3}}, [0, 0, 250, 750]),
        ({"weights": {"web/a": 16, "code": 1}, "temperature": 2}, [200, 600, 200, 0]),
        ({"weights": "uniform"}, [250] * 4),
    ],
)
def test_pools_divide_the_weight_of_the_longest_name_that_they_lie_within(settings, expected):
    assert list(drawn(TOPICS, tokens=1000, **settings).values()) == expected


def test_a_misspelt_pool_is_refused_even_with_the_weight_0():
    with pytest.raises(RecipeError, match="did you mean 'web/a/x'"):
        drawn(TOPICS, weights={"web": 1, "web/a/xx": 0})


def test_a_refusal_of_hundreds_of_pools_is_short():
    with pytest.raises(RecipeError, match="472 more pools") as error:
        drawn([Cell("web", 10, pool=f"web/{i}") for i in range(480)], tokens="1M")
    assert len(str(error.value).splitlines()) < 20


def test_an_exhausted_slice_leaves_its_source_open():
    cells = [Cell("web", 9900), Cell("web", 100, slices=("best",))]
    phases = [
        {"name": "a", "tokens": 400, "weights": {"best": 1}},
        {"name": "b", "tokens": 19_800, "weights": {"web": 1}},
    ]
    assert allocate(Mixture(slices={"best": "true"}, phases=phases), cells).epochs.tolist() == [[0, 4], [2, 4]]


@pytest.mark.parametrize(("budget", "cap", "top"), [(10_000, 7, None), (40_000, 20, 7), (40_000, 4, 4), (48_000, 4, 4)])
def test_the_curve_rises_meets_the_budget_and_keeps_under_the_cap(budget, cap, top):
    [copies] = allocate(Mixture(tokens=budget, max_epochs=cap, quality_curve="score"), TIERS).epochs
    assert copies.sum() * 1000 == pytest.approx(budget)
    assert not copies[:8].any() and copies[8] > 0 and (np.diff(copies) > -1e-9).all()
    if top:
        assert copies[-1] == pytest.approx(top, abs=1e-3)
    else:
        above = np.arange(12) / 20 + 0.025
        assert np.ptp(copies[8:] / (above * np.exp(2 * above))) < 1e-9


def test_a_curve_without_steepness_is_a_flat_cut():
    settings = {"quality_curve": {"signal": "score", "drop": 0.7, "steepness": 0}}
    assert allocate(Mixture(tokens=12_000, **settings), TIERS).epochs.tolist() == [[0] * 14 + [2] * 6]
    with pytest.raises(RecipeError, match=r"(?s)budget to 24K.*max_epochs to 5\b"):
        allocate(Mixture(tokens=30_000, **settings), TIERS)


def test_480_pools_keep_their_shares_and_are_ranked_apart():
    random = np.random.default_rng(0)
    topic = random.integers(0, 480, 100_000)
    documents = pl.DataFrame({"topic": topic, "score": topic + random.random(len(topic)), "source": "web"})
    documents = documents.with_columns(key=pl.int_range(pl.len()), tokens=random.integers(50, 500, len(topic)))
    weights = {f"web/{i}": weight for i, weight in enumerate(random.uniform(1, 2, 480))}
    mixture = Mixture(tokens="20M", pools={"web": "topic"}, weights=weights, quality_curve="score", max_epochs=7)
    draws = draw_documents(documents, mixture)
    for pool, tokens in draws.group_by("pool").agg(pl.sum("tokens")).iter_rows():
        assert tokens / 2e7 == pytest.approx(weights[pool] / sum(weights.values()), abs=2e-4)
    seen = documents.join(draws.group_by("key").len(), "key", how="left").fill_null(0)
    copies = seen.group_by(tenth=(pl.col("score") % 1 * 10).floor()).agg(pl.mean("len")).sort("tenth")["len"]
    assert copies[:3].max() == 0 and copies[3:].is_sorted() and copies[-1] > 2.5


@pytest.mark.parametrize("share", [0.1, 0.5, 2.4])
def test_tiers_of_one_or_two_documents_still_meet_the_budget(share):
    random = np.random.default_rng(0)
    documents = pl.DataFrame(
        {"key": range(3000), "score": random.random(3000), "tokens": random.integers(100, 900, 3000)}
    )
    documents = documents.with_columns(source=pl.lit("web"), topic=pl.col("key") % 100)
    budget = int(share * documents["tokens"].sum())
    draws = draw_documents(
        documents, Mixture(tokens=budget, pools={"web": "topic"}, quality_curve="score", redistribute=True)
    )
    assert draws["tokens"].sum() == pytest.approx(budget, rel=0.03)
    assert draws["key"].value_counts()["count"].max() <= 4


@pytest.mark.parametrize(("signal", "kept"), [("quality_rank", 0), ("key", 9), ("wiki_perplexity", 0)])
def test_ranks_and_perplexities_are_better_when_lower(signal, kept):
    documents = pl.DataFrame({"key": range(10), "source": "web", "tokens": 10})
    documents = documents.with_columns(quality_rank="key", wiki_perplexity="key")
    draws = draw_documents(documents, Mixture(tokens=10, quality_curve={"signal": signal, "drop": 0.9}))
    assert draws["key"].to_list() == [kept]


def test_equal_missing_and_lone_scores_are_drawn_evenly():
    documents = pl.DataFrame({"score": [1, 1, 1, None, None, 5], "kind": list("aaabbc"), "key": range(6)})
    mixture = Mixture(pools={"web": "kind"}, quality_curve={"signal": "score", "drop": 0.8})
    assert sorted(draw_documents(documents.with_columns(source=pl.lit("web"), tokens=9), mixture)["key"]) == [*range(6)]


@pytest.fixture
def topical(bench):
    kinds = ["science", "C++ / ../x", None]
    documents = [{"text": f"{i:04} " + "x" * 44, "kind": kinds[i % 3], "stars": i} for i in range(600)]
    return lambda **mixture: bench.source(documents, SHARDS | {"mixture": {"pools": {"web": "kind"}} | mixture})


def test_pools_and_the_curve_in_a_recipe(topical, monkeypatch):
    monkeypatch.setattr(census, "RANKED_SAMPLE", 150)
    bench = topical(quality_curve="stars", tokens=20_000, weights={"web": 1, "web/science": 1})
    assert "`curate run pools`" in bench.cli("mix").stderr
    bench.run("tokens")
    early = bench.cli("mix").stdout
    run = bench.run()
    assert "95 to 100%" in early and "▁" in early and bench.cli("mix").stdout == early
    [shard] = read_manifest(run.shards)["shards"]
    assert shard["pools"] == pytest.approx(
        {"web/science": 10_000, "web/C++ _ .._x": 5000, "web/unknown": 5000}, abs=150
    )
    times = times_drawn(bench, run)
    assert not any(times[text] for text in bench.corpus()[:200]) and all(times[text] for text in bench.corpus()[-40:])
    assert len(json.loads(bench.cli("samples", "--pool", "web", "--json").stdout)["samples"]) == 5
    assert bench.run(set=["mixture.weights.web=2"]).computed == ["mixture", "shards"]


def test_a_pool_that_the_weights_forget_is_reported(topical):
    assert "nothing is drawn from web/C++ _ .._x, web/unknown:" in str(
        topical(weights={"web/science": 1}).run().failed_checks
    )
    assert not topical(weights={"web/science": 1, "web": 0}).run().failed_checks


def test_a_pool_s_folder_is_safe_whatever_its_name(topical):
    folder = topical().run(set=["shards={layout: per_source}"]).shards
    streams = [stream["folder"] for stream in read_manifest(folder)["streams"]]
    assert streams == ["train/web+C~2B~2B~20_~20~2E~2E_x", "train/web+science", "train/web+unknown"]


@pytest.mark.parametrize(
    ("mixture", "message"),
    [
        ({"pools": {"wbe": "kind"}}, "mixture.pools.wbe: .*did you mean 'web'"),
        ({"pools": {"web": "kinf"}}, "mixture.pools.web: .*kinf"),
        ({"pools": {"web": "id"}}, "mixture.pools.web: .*over 100 pools"),
        ({"pools": {}, "weights": {"web/science": 1}}, "web is not split"),
        ({"quality_curve": "strs"}, "mixture.quality_curve.signal: .*strs"),
        ({"quality_curve": "kind"}, "mixture.quality_curve.signal: .*DOUBLE"),
        ({"quality_curve": "NULL"}, "null for every document"),
    ],
)
def test_wrong_pools_and_curves(topical, monkeypatch, mixture, message):
    monkeypatch.setattr(census, "MAX_POOLS", 100)
    with pytest.raises(RecipeError, match=message):
        topical(**mixture).run()


@pytest.fixture
def copied(bench):
    """The source `best` holds half of the documents of `web`, in two files."""
    for name in "ab":
        bench.write(f"web/{name}.jsonl", [{"text": f"{name}{i:03} " + "x" * (i % 90), "n": i} for i in range(100)])
    best = {"from": "web", "preset": "none", "drop_if": {"odd": "n % 2 = 1"}}
    sources = {"web": {"path": "web", "preset": "none"}, "best": best}
    return lambda **mixture: bench.recipe(sources=sources, mixture=mixture, **SHARDS)


def test_copies_in_another_source_count_as_epochs(copied):
    bench = copied()
    assert bench.run().results[Node("mixture")].artifact.stats["most_epochs"] == 2
    best, web = json.loads(bench.cli("mix", "--json").stdout)["pools"]
    assert (best["epochs"], web["epochs"], web["peak_epochs"]) == pytest.approx((2, 1.5, 2), abs=0.01)
    assert best["effective_tokens"] < best["tokens"]
    with pytest.raises(RecipeError, match="raise max_epochs to 2"):
        copied(max_epochs=1).run()


@pytest.mark.parametrize(("cap", "tokens"), [(1, 6000), (3, 20_500)])
def test_no_text_passes_the_cap_through_its_copies(copied, cap, tokens):
    phases = [{"name": "a", "share": 0.7}, {"name": "b", "share": 0.3}]
    bench = copied(max_epochs=cap, tokens=tokens, phases=phases)
    folder, texts = bench.run().shards, dict(bench.sql("SELECT key, text FROM corpus"))
    keys = pl.concat(shard_positions(folder, shard) for shard in range(2))["key"]
    assert max(Counter(texts[key] for key in keys).values()) == cap
    assert read_manifest(folder)["tokens"] == pytest.approx(tokens, abs=60)


def test_a_document_drawn_past_the_cap_fails_the_run(copied, monkeypatch):
    draws = Turns.draws
    monkeypatch.setattr(Turns, "draws", lambda self, rows: pl.concat([draws(self, rows)] * 2))
    with pytest.raises(InvariantError, match="epoch_cap"):
        copied(max_epochs=3).run()
