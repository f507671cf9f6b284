"""Variants side by side: each one's scores, how it differs from the first, and what can be concluded."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import comb
from typing import Literal

from curation_assets.experiments.estimates import Interval, ScoreEstimate
from curation_assets.experiments.trials import Scores
from curation_assets.recipe.amounts import amount

Metric = Literal["bits_per_byte", "accuracy"]
Verdict = Literal["baseline", "better", "worse", "noise", "identical"]

MEAN = "(mean)"
"""Stands for all the sets that are used to choose, or all that are held out. No set can have this name."""


@dataclass(frozen=True)
class ScoreRow:
    variant: str
    score: Interval
    seeds: list[float]
    difference: Interval
    """How the score differs from that of the baseline, which is the first variant."""
    verdict: Verdict


@dataclass(frozen=True)
class ScoreTable:
    set: str
    metric: Metric
    held_out: bool
    rows: list[ScoreRow]

    @property
    def title(self) -> str:
        name = self.set + " (held out)" * self.held_out
        if self.set == MEAN:
            name = "all held-out sets" if self.held_out else "all sets that choose"
        return f"{name}: {self.metric.replace('_', ' ')}"


@dataclass(frozen=True)
class VariantComparison:
    proxy: str
    tokens: int
    seeds: int
    panels: list[ScoreTable]
    best: str | None
    """None unless a variant beats every other by more than noise."""
    conclusion: str

    @property
    def heading(self) -> str:
        return f"{self.proxy} proxies, {amount(self.tokens)} tokens each, {self.seeds} seeds, 95% intervals"


def compare(
    runs: Mapping[str, Sequence[Scores]], choosing: Sequence[str], multiple_choice: Sequence[str]
) -> tuple[list[ScoreTable], str | None, str]:
    """`runs` has each variant's scores by seed. Only bits per byte on the `choosing` sets reach the conclusion."""

    def estimates(name: str, metric: Metric) -> dict[str, ScoreEstimate]:
        return {
            variant: ScoreEstimate.of_ratio([run[name]["correct"] for run in own], own[0][name]["items"])
            if metric == "accuracy"
            else ScoreEstimate.of_ratio([run[name]["bits"] for run in own], own[0][name]["bytes"])
            for variant, own in runs.items()
        }

    def averaged(names: Sequence[str]) -> dict[str, ScoreEstimate]:
        by_set = [estimates(name, "bits_per_byte") for name in names]
        return {variant: ScoreEstimate.average([own[variant] for own in by_set]) for variant in runs}

    baseline = next(iter(runs.values()))
    identical = {variant for variant, own in runs.items() if own == baseline}
    measures: list[tuple[str, Metric]] = [(name, "bits_per_byte") for name in baseline[0]]
    measures += [(name, "accuracy") for name in multiple_choice]
    panels = [
        _panel(name, metric, name not in choosing, estimates(name, metric), identical) for name, metric in measures
    ]
    for names in (choosing, [name for name in baseline[0] if name not in choosing]):
        if len(names) > 1:
            panels.append(_panel(MEAN, "bits_per_byte", names is not choosing, averaged(names), identical))
    if len(identical) == len(runs):
        return panels, None, "Every variant gives the proxies the same training text, so there is nothing to choose."
    return panels, *_conclude(averaged(choosing), ", ".join(choosing))


def _panel(
    name: str, metric: Metric, held_out: bool, estimates: dict[str, ScoreEstimate], identical: set[str]
) -> ScoreTable:
    baseline, rows = next(iter(estimates.values())), list[ScoreRow]()
    for variant, estimate in estimates.items():
        difference = (estimate - baseline).interval(len(estimates) - 1)
        verdict: Verdict = "better" if (difference.mean > 0) == (metric == "accuracy") else "worse"
        if difference.holds_zero:
            verdict = "baseline" if not rows else "identical" if variant in identical else "noise"
        rows.append(ScoreRow(variant, estimate.interval(), estimate.by_seed.tolist(), difference, verdict))
    return ScoreTable(name, metric, held_out, rows)


def _conclude(estimates: dict[str, ScoreEstimate], sets: str) -> tuple[str | None, str]:
    """The leader is picked after looking, so the intervals allow for every pair."""
    leader = min(estimates, key=lambda variant: estimates[variant].mean)
    gaps = {
        variant: (estimate - estimates[leader]).interval(comb(len(estimates), 2))
        for variant, estimate in estimates.items()
        if variant != leader
    }
    level = [variant for variant, gap in gaps.items() if gap.holds_zero]
    if not level:
        lead = min(gap.mean for gap in gaps.values())
        return leader, f"Best on {sets}: {leader}, by {lead:.4f} bits per byte, which is more than noise."
    if len(level) == len(gaps):
        return None, f"No variant is best on {sets}: the differences are noise. More seeds or more text may tell."
    tied, beaten = " and ".join(level), " and ".join(variant for variant in gaps if variant not in level)
    return None, f"{leader} leads on {sets}, but its lead over {tied} is noise. It does beat {beaten}."
