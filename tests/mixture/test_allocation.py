import re

import numpy as np
import pytest
from pydantic import ValidationError

from curation_assets.recipe.amounts import amount, parse_amount
from curation_assets.recipe.mixture import Mixture
from curation_assets.resources.errors import RecipeError
from curation_assets.stages.mixture.allocation import Cell, allocate
from curation_assets.stages.mixture.pools import check_names

T = 10**12
FRONTIER = [Cell("web", 15 * T), Cell("code", 2 * T), Cell("maths", 4 * T // 10)]
LLAMA = {"tokens": "15.6T", "weights": {"web": 0.6, "code": 0.15, "maths": 0.25}}


def pools(cells, **settings):
    return {pool.name: pool for pool in allocate(Mixture(**settings), cells).pools}


@pytest.mark.parametrize(
    ("text", "count"),
    [("2B", 2 * 10**9), ("15.6T", 156 * 10**11), ("1.1k", 1100), (5e8, 5 * 10**8), ("3 M", 3 * 10**6)],
)
def test_amounts(text, count):
    assert parse_amount(text) == parse_amount(amount(count)) == count


@pytest.mark.parametrize("text", ["2GB", "", "-1", "1.5", "nan", "inf", "1e999999999", True, "1,5B"])
def test_bad_amounts(text):
    with pytest.raises(ValueError, match="not a whole amount"):
        parse_amount(text)


def test_budgets():
    assert Mixture(parameters="1B").budget == 20 * 10**9
    assert Mixture(parameters="1B", tokens_per_parameter=100).budget == 100 * 10**9
    assert Mixture(flops=1.2e20).budget == 20 * 10**9
    assert Mixture(flops=1.2e20, parameters="2B").budget == 10 * 10**9


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"tokens": 5, "flops": 1e9}, "given twice"),
        ({"weights": {"a": 0}}, "above 0"),
        ({"phases": [{"name": "a"}]}, "either tokens or share"),
        ({"phases": [{"name": "a", "share": 1}]}, "needs a budget"),
        ({"tokens": 1000, "phases": [{"name": "a", "share": 0.9}]}, "add up to 900"),
        ({"phases": [{"name": "a", "tokens": 1}, {"name": "A", "tokens": 1}]}, "name of its own"),
        ({"phases": [{"name": "validation", "tokens": 1}]}, "name of its own"),
    ],
)
def test_contradictions_are_refused(settings, message):
    with pytest.raises(ValidationError, match=message):
        Mixture(**settings)


def test_unknown_names_are_refused():
    with pytest.raises(RecipeError, match=r"'wbe'; did you mean 'web'") as error:
        check_names(Mixture(phases=[{"name": "a", "tokens": 1, "weights": {"wbe": 1}}]), ["web", "code"])
    assert error.value.key == "mixture.phases.0.weights.wbe"
    with pytest.raises(RecipeError, match="name of a source"):
        check_names(Mixture(slices={"web": "true"}), ["web"])


def test_the_default_is_everything_once():
    assert {name: pool.tokens for name, pool in pools(FRONTIER).items()} == {c.source: c.tokens for c in FRONTIER}


def test_without_a_budget_the_scarcest_pool_is_read_once():
    result = pools([Cell("a", 900), Cell("b", 100), Cell("c", 5)], weights={"a": 3, "b": 1})
    assert [pool.tokens for pool in result.values()] == [300, 100, 0]


def test_temperature():
    result = pools([Cell("a", 900), Cell("b", 100)], tokens=100, temperature=2)
    assert [pool.tokens for pool in result.values()] == [75, 25]


def test_a_phases_own_weights_are_not_bent_by_the_mixtures_temperature():
    phases = [{"name": "one", "tokens": 100}, {"name": "two", "tokens": 100, "weights": {"a": 0.6, "b": 0.4}}]
    allocation = allocate(Mixture(temperature=2, phases=phases), [Cell("a", 900), Cell("b", 100)])
    assert [pool.tokens for pool in allocation.pools] == [75, 25, 60, 40]


def test_effective_tokens_follow_the_published_curve():
    (pool,) = pools([Cell("a", 10**6)], tokens="4M").values()
    assert pool.effective_tokens == pytest.approx(10**6 * (1 + 15.387756 * (1 - np.exp(-3 / 15.387756))), abs=1)
    assert pools([Cell("a", 1000)], tokens=500)["a"].effective_tokens == 500


def test_too_many_epochs_are_refused_with_choices_that_fit():
    with pytest.raises(RecipeError) as error:
        pools(FRONTIER, **LLAMA)
    message = str(error.value)
    assert "maths: 3.9T tokens from a pool of 400B take it to 9.75 epochs, 2.3T short" in message
    budget = re.search(r"budget to (\S+)", message)[1]
    share = float(re.search(r"maths to ([\d.]+)", message)[1])
    epochs = float(re.search(r"max_epochs to ([\d.]+)", message)[1])
    assert (budget, share, epochs) == ("6.4T", 0.1025, 9.75)
    weights = {"web": 0.85 - share, "code": 0.15, "maths": share}
    for change in [{"tokens": budget}, {"max_epochs": epochs}, {"weights": weights}, {"redistribute": True}]:
        assert pools(FRONTIER, **LLAMA | change)["maths"].epochs >= 3.99


def test_redistribution_keeps_the_ratios_of_the_rest():
    result = pools(FRONTIER, **LLAMA, redistribute=True)
    assert [result[name].tokens for name in ("web", "code", "maths")] == [11.2 * T, 2.8 * T, 1.6 * T]


def test_redistribution_cannot_make_data():
    with pytest.raises(RecipeError, match="short") as error:
        pools(FRONTIER, **LLAMA | {"tokens": "100T"}, redistribute=True)
    assert "redistribute" not in str(error.value)


def test_a_weight_on_an_empty_pool_is_refused():
    cells = [Cell("a", 100), Cell("b", 0)]
    with pytest.raises(RecipeError, match="b: 100 tokens from a pool of 0"):
        pools(cells, weights={"a": 1, "b": 1})
    with pytest.raises(RecipeError, match="is empty"):
        pools(cells, weights={"b": 1})
    assert pools(cells, weights="uniform")["a"].tokens == 100


def test_the_synthetic_cap():
    cells = [Cell("a", 1000), Cell("b", 1000), Cell("made", 1000, synthetic=True)]
    settings = {"tokens": 1000, "weights": {"a": 3, "b": 1, "made": 4}, "max_synthetic": 0.2}
    with pytest.raises(RecipeError, match=r"50\.0% of the tokens would be synthetic, over the cap of 20\.0%"):
        pools(cells, **settings)
    assert [pool.tokens for pool in pools(cells, **settings, redistribute=True).values()] == [600, 200, 200]
    none = pools(cells, **settings | {"max_synthetic": 0}, redistribute=True)
    assert [pool.tokens for pool in none.values()] == [750, 250, 0]
    with pytest.raises(RecipeError, match="add text that is not synthetic"):
        pools(cells, **settings | {"tokens": 11_000}, redistribute=True)


def test_a_slice_shares_its_cap_with_its_source():
    cells = [Cell("web", 900), Cell("web", 100, slices=("best",))]
    phases = [
        {"name": "main", "tokens": 3000, "weights": {"web": 1}},
        {"name": "anneal", "tokens": 100, "weights": {"best": 1}},
    ]
    allocation = allocate(Mixture(slices={"best": "true"}, phases=phases), cells)
    assert allocation.epochs.tolist() == [[3, 3], [3, 4]]
    phases[1]["tokens"] = 150
    with pytest.raises(RecipeError, match=r"(?s)phase anneal: .*best: .* 4\.50 epochs, 50 short"):
        allocate(Mixture(slices={"best": "true"}, phases=phases), cells)


def test_upsampled_copies_count_towards_the_cap():
    cells = [Cell("web", 900), Cell("web", 100, copies=5)]
    with pytest.raises(RecipeError, match="raise max_epochs to 5"):
        pools(cells)
    assert pools(cells, max_epochs=5)["web"].tokens == 1400


@pytest.mark.parametrize("seed", range(40))
def test_whatever_is_allowed_meets_budget_and_caps(seed):
    random = np.random.default_rng(seed)
    cells = [
        Cell(source, int(random.integers(1, 10**6)), slices, int(random.integers(1, 3)), source == "d")
        for source in "abcd"
        for slices in [(), ("s",)]
    ]
    phases = [
        {
            "name": name,
            "tokens": int(random.integers(1, 10**6)),
            "weights": dict(zip("abcds", random.random(5), strict=True)),
        }
        for name in ("one", "two")
    ]
    mixture = Mixture(slices={"s": "true"}, phases=phases, redistribute=True, max_synthetic=0.2, max_epochs=3)
    allocation = allocate(mixture, cells)
    drawn = np.diff(allocation.epochs, axis=0, prepend=0) * [cell.tokens for cell in cells]
    assert drawn.sum(axis=1) == pytest.approx([phase["tokens"] for phase in phases])
    assert (drawn[:, 6:].sum(axis=1) <= 0.2000001 * drawn.sum(axis=1)).all()
    assert allocation.epochs.max() <= 3.000001
