import numpy as np
import pytest
from scipy import stats

from curation_assets.experiments.comparison import compare
from curation_assets.experiments.estimates import ScoreEstimate


def test_with_one_source_of_noise_it_is_student_s_interval():
    values = np.array([2.0, 2.4, 2.1, 2.9])
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    for estimate in (
        ScoreEstimate.of_ratio(values[:, None], [1]),
        ScoreEstimate.of_ratio([values, values], np.ones(4)),
    ):
        assert (estimate.interval().low, estimate.interval().high) == pytest.approx(expected)


def runs(random, effects, seed_noise, item_noise, blocks=40):
    """Items differ far more than variants do, and alike for all of them."""
    size, hardness = random.integers(500, 1500, blocks), random.normal(2, 0.5, blocks)
    made = {}
    for name, effect in enumerate(effects):
        rates = hardness + effect + random.normal(0, item_noise, blocks) + random.normal(0, seed_noise, (3, 1))
        made[str(name)] = [{"set": {"bits": list(own * size), "bytes": list(size)}} for own in rates]
    return made


@pytest.mark.parametrize(("seed_noise", "item_noise"), [(0.01, 0), (0, 0.05), (0.01, 0.05)])
def test_equal_variants_are_seldom_told_apart(seed_noise, item_noise):
    random = np.random.default_rng(0)
    results = [compare(runs(random, [0] * 4, seed_noise, item_noise), ["set"], []) for _ in range(300)]
    assert np.mean([any(row.verdict in ("better", "worse") for row in own[0][0].rows) for own in results]) < 0.08
    assert np.mean([best is not None for _, best, _ in results]) < 0.01


def test_a_small_difference_shows_through_hard_and_easy_items():
    [panel], best, conclusion = compare(runs(np.random.default_rng(0), [0, 0.03, -0.03], 0.001, 0.01), ["set"], [])
    assert [row.verdict for row in panel.rows] == ["baseline", "worse", "better"]
    assert panel.rows[0].score.high > panel.rows[1].score.mean
    assert best == "2" and "more than noise" in conclusion


def test_a_tie_at_the_top_is_said_plainly():
    _, best, conclusion = compare(runs(np.random.default_rng(0), [0.5, 0, 0], 0.001, 0.01), ["set"], [])
    assert best is None and "is noise. It does beat 0." in conclusion
