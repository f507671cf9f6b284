"""Scores and their uncertainty, from two sources: the seed, and which items the evaluation set happens to hold."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from curation_assets.stages.mixture.supply import Floats

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Interval:
    mean: float
    low: float
    high: float

    @property
    def margin(self) -> float:
        return self.high - self.mean

    @property
    def holds_zero(self) -> bool:
        return self.low <= 0 <= self.high


@dataclass(frozen=True)
class ScoreEstimate:
    """A difference of two is paired: noise that they share, such as a hard item, cancels."""

    by_seed: Floats
    influences: tuple[Floats, ...]
    """For each evaluation set, how far each block of items pulls the mean."""

    @classmethod
    def of_ratio(cls, above: ArrayLike, below: ArrayLike) -> "ScoreEstimate":
        """Estimate a ratio from sums by seed and block, such as bits, over sums by block, such as bytes."""
        above, below = np.asarray(above, float), np.asarray(below, float)
        by_seed = above.sum(axis=1) / below.sum()
        return cls(by_seed, ((above.mean(axis=0) - by_seed.mean() * below) / below.sum(),))

    @classmethod
    def average(cls, estimates: Sequence["ScoreEstimate"]) -> "ScoreEstimate":
        """Over different evaluation sets."""
        influences = tuple(own / len(estimates) for estimate in estimates for own in estimate.influences)
        return cls(np.mean([estimate.by_seed for estimate in estimates], axis=0), influences)

    def __sub__(self, other: "ScoreEstimate") -> "ScoreEstimate":
        influences = tuple(own - theirs for own, theirs in zip(self.influences, other.influences, strict=True))
        return ScoreEstimate(self.by_seed - other.by_seed, influences)

    @property
    def mean(self) -> float:
        return float(self.by_seed.mean())

    def interval(self, comparisons: int = 1) -> Interval:
        """Student's t with Satterthwaite's degrees of freedom, and Bonferroni's correction for so many comparisons."""
        from scipy.special import stdtrit

        sources = [(self.by_seed - self.mean) / len(self.by_seed), *self.influences]
        freedoms = np.array([len(pulls) - 1 for pulls in sources if len(pulls) > 1])
        variances = np.array([pulls @ pulls for pulls in sources if len(pulls) > 1]) * (freedoms + 1) / freedoms
        margin = 0.0
        if variance := variances.sum():
            freedom = 1 / ((variances / variance) ** 2 / freedoms).sum()
            margin = float(stdtrit(freedom, 1 - (1 - CONFIDENCE) / 2 / max(comparisons, 1)) * np.sqrt(variance))
        return Interval(self.mean, self.mean - margin, self.mean + margin)
