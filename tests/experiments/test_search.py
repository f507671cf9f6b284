import json

import numpy as np
import pytest

from curation_assets.experiments.doremi import reweighted
from curation_assets.experiments.regmix import Regression, propose
from curation_assets.recipe.yaml import parse
from curation_assets.resources.errors import RecipeError
from tests.prose import prose

TRIALS = ("regmix", 12)


@pytest.fixture
def study(study):
    return study.recipe(["web", "sums"], experiments={"tokens": "8K"})


def normalised(weights):
    return weights / weights.sum()


def test_the_regression_finds_a_known_optimum():
    """The cross-entropy of a target under the weights is least at the target."""
    target, random = np.array([0.5, 0.3, 0.15, 0.05]), np.random.default_rng(0)
    tried = propose(np.full(4, 0.25), 48, lambda weights: weights)
    regression = Regression.fit(tried, -np.log(tried + 0.003) @ target + random.normal(0, 0.005, 48))
    assert regression.optimum(np.full(4, 0.25), normalised, penalty=0) == pytest.approx(target, abs=0.03)


def test_searched_weights_win_on_text_that_the_search_never_saw(study):
    study.recipe(["web", "sums"], experiments={"tokens": "8K", "seeds": 5})
    found = study.search(*TRIALS)
    assert found.weights["web"] > 0.75 and found.comparison.best == "searched"
    [test] = [panel for panel in found.comparison.panels if panel.held_out]
    assert min(test.rows, key=lambda row: row.score.mean).variant == "searched"
    assert study.trainer.trained == 12 + 15
    assert study.search("regmix", 14).regression["trials"][:12] == found.regression["trials"]
    assert study.trainer.reused >= 12 + 10


def test_a_held_out_set_does_not_move_the_weights(study):
    found = study.search(*TRIALS)
    assert study.search(*TRIALS, set=["experiments.evaluate.test.path=sums_test.jsonl"]).weights == found.weights


@pytest.mark.parametrize("method", ["regmix", "doremi"])
def test_the_pasted_block_runs_under_the_caps(study, method):
    mixture = {"tokens": "60K", "max_epochs": 1.2, "temperature": 3, "slices": {"long": "tokens > 600"}}
    study.recipe(["web", "sums"], experiments={"tokens": "8K"}, mixture=mixture)
    found = study.search(method, 12)
    assert 1.15 < max(found.epochs.values()) <= 1.2
    run = study.bench.run(set=[f"mixture={json.dumps(mixture | parse(found.block, 'the block'))}"])
    planned = {pool["name"]: pool["planned_share"] for pool in run.version.artifact("mixture").stats["pools"]}
    assert planned == pytest.approx(found.weights, abs=1e-3)


def test_the_cap_on_synthetic_text_holds(study):
    found = study.search(*TRIALS, set=["sources.web.synthetic=true", "mixture.max_synthetic=0.4"])
    assert 0.38 < found.weights["web"] <= 0.4


def test_only_the_pools_that_the_recipe_weighs_are_searched(study):
    study.bench.write("other.jsonl", [prose(seed) for seed in range(100, 120)])
    study.recipe(["web", "sums", "other"], mixture={"weights": {"web": 1, "sums": 3}})
    found = study.search(*TRIALS)
    assert list(found.weights) == ["sums", "web"] and found.baselines["recipe"] == {"sums": 0.75, "web": 0.25}


def test_what_has_the_weight_0_stays_out(study):
    mixture = {"slices": {"long": "tokens > 600"}, "weights": {"web": 1, "sums": 1, "long": 0}}
    found = study.recipe(["web", "sums"], mixture=mixture).search(*TRIALS)
    assert list(found.weights) == ["sums", "web"] and found.block.endswith("\n  long: 0")


def test_group_dro_moves_weight_to_the_pool_that_lags():
    weights = reweighted(np.array([0.5, 0.5]), np.array([np.log(3), 0]))
    assert weights == pytest.approx([0.75, 0.25], abs=1e-3) and weights.sum() == pytest.approx(1)


@pytest.mark.parametrize("proxy", ["ngram", pytest.param("gpt", marks=pytest.mark.slow)])
def test_doremi_gives_little_to_text_that_is_learnt_at_once(study, proxy):
    if proxy == "gpt":
        pytest.importorskip("torch")
    study.bench.write("sums.jsonl", ["ab" * 200] * 60)
    gpt = "experiments.gpt={layers: 1, width: 32, context: 16, learning_rate: 0.01}"
    found = study.search("doremi", set=[f"experiments.proxy={proxy}", "experiments.tokens=16K", gpt])
    assert found.weights["web"] > 0.6


@pytest.mark.parametrize(
    ("overrides", "trials", "message"),
    [
        (["mixture.weights={web: 1}"], 12, "two or more sources or slices"),
        (["mixture.tokens=1B"], 12, "do not fit under the cap of 4 epochs"),
        (["experiments.tokens=1B"], 12, "do not fit under the cap of 4 epochs"),
        (["mixture.phases=[{name: a, tokens: 9K, weights: uniform}]"], 12, "which no phase uses"),
        ([], 3, "needs 8 trials"),
    ],
)
def test_a_search_that_cannot_succeed_is_refused(study, overrides, trials, message):
    with pytest.raises(RecipeError, match=message):
        study.search("regmix", trials, set=overrides)


def test_among_many_pools_only_those_with_evidence_leave_their_natural_shares():
    random = np.random.default_rng(0)
    natural = normalised(random.uniform(1, 5, 100))
    tried = propose(natural, 500, normalised)
    noise = random.normal(0, 0.005, 500)
    assert Regression.fit(tried, noise).optimum(natural, normalised) == pytest.approx(natural, rel=0.1)
    moved = Regression.fit(tried, noise - 0.01 * np.log(tried[:, 7] + 0.003)).optimum(natural, normalised) / natural
    assert moved[7] > 3 and np.delete(moved, 7) == pytest.approx(0.95, abs=0.1)


def test_split_pools_are_searched_and_pasted(study):
    mixture = {"pools": {"web": "CASE WHEN tokens > 600 THEN 'long: yes' ELSE 'short' END"}, "quality_curve": "tokens"}
    found = study.recipe(["web", "sums"], experiments={"tokens": "8K"}, mixture=mixture).search(*TRIALS)
    assert list(found.weights) == ["sums", "web/long: yes", "web/short"]
    assert study.bench.run(set=[f"mixture={json.dumps(mixture | parse(found.block, 'the block'))}"]).shards
