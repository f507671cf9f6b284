"""How the tokens that a pool gives to a phase are spread over its cells: by copies, by quality, and under the cap."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from curation_assets.engine.cuts import Counts
from curation_assets.recipe.mixture import Mixture, QualityCurve

Floats = NDArray[np.float64]

TIERS = 20
"""The steps of the quality curve. Each holds 5% of a pool's tokens, and the worst is step 0."""
UNRANKED = -1
"""The tier of a document without a score. It is drawn as often as its pool is on average."""

SLACK = 1 + 1e-12
"""A draw of exactly the cap must survive rounding."""


def ratio(above: Floats, below: Floats) -> Floats:
    """Division in which an empty denominator gives 0."""
    return np.divide(above, below, out=np.zeros(len(above)), where=below > 0)


def curve_steps(curve: QualityCurve, steepness: Floats) -> Floats:
    """For each steepness s, the height of each tier, and last their mean, which is that of `UNRANKED`.

    At the percentile x, above the dropped share a, Olmo 3's curve is C (x - a)^p e^(L (x - a)). We take p = s and
    L = 2s, which leaves one number to solve for beside C.
    """
    above = np.maximum((np.arange(TIERS) + 0.5) / TIERS - curve.drop, 0)
    heights = (above * np.exp(2 * above)) ** steepness[:, None] * (above > 0)
    return np.column_stack([heights, heights.mean(axis=1)])


@dataclass(frozen=True)
class Supply:
    """What a phase can draw on. The fields have one entry for each cell."""

    phase: Mixture
    pools: int
    home: Counts
    tokens: Floats
    copies: Floats
    tier: Counts
    left: Floats
    """The epochs that the cap still allows."""

    def by_pool(self, values: Floats) -> Floats:
        return np.bincount(self.home, values, self.pools).astype(float)

    def highest(self, values: Floats) -> Floats:
        """For each pool, the highest value among its cells that have tokens."""
        highest = np.zeros(self.pools)
        np.maximum.at(highest, self.home, values * (self.tokens > 0))
        return highest

    @cached_property
    def most(self) -> Floats:
        """The epochs that each cell can give. A pool is full once its most upsampled cells would pass the cap."""
        in_proportion = (
            self.copies * ratio(np.full(self.pools, self.phase.max_epochs), self.highest(self.copies))[self.home]
        )
        return np.minimum(self.left, in_proportion) * (self._rates(np.zeros(self.pools)) > 0)

    def epochs(self, drawn: Floats) -> Floats:
        """Each cell's epochs, given each pool's tokens. What a full cell cannot give falls to the rest of its pool."""
        rates, full = self._rates(self._steepness(drawn)), np.zeros(len(self.home), bool)
        while True:
            level = ratio(
                drawn - self.by_pool(self.tokens * self.most * full), self.by_pool(self.tokens * rates * ~full)
            )
            epochs = np.where(full, self.most, level[self.home] * rates)
            if not (over := epochs > self.most * SLACK).any():
                return epochs
            full |= over

    def uncapped_epochs(self, drawn: Floats) -> Floats:
        """The same with no cap and a flat curve, which shows the cap that the draw needs."""
        rates = self._rates(np.zeros(self.pools))
        return ratio(drawn, self.by_pool(self.tokens * rates))[self.home] * rates

    @cached_property
    def _lifted_tier(self) -> Counts:
        """A pool of a few documents may have none above the cut, and then keeps its best."""
        assert self.phase.quality_curve
        best = self.highest(np.where(self.tier == UNRANKED, TIERS, self.tier).astype(float))[self.home]
        return np.where(
            (self.tier == best) & (best + 0.5 < self.phase.quality_curve.drop * TIERS), TIERS - 1, self.tier
        )

    def _rates(self, steepness: Floats) -> Floats:
        """How often each cell is drawn, relative to the others of its pool."""
        if not (curve := self.phase.quality_curve):
            return self.copies
        return self.copies * curve_steps(curve, steepness)[self.home, self._lifted_tier]

    def _steepness(self, drawn: Floats) -> Floats:
        """For each pool, the recipe's steepness, lowered by bisection where the curve's top would be too high."""
        if not (curve := self.phase.quality_curve):
            return np.zeros(self.pools)

        def fits(steepness: Floats) -> NDArray[np.bool_]:
            rates = self._rates(steepness)
            top = ratio(drawn, self.by_pool(self.tokens * rates)) * self.highest(rates)
            return top <= min(curve.max_copies, self.phase.max_epochs)

        high = np.full(self.pools, curve.steepness, float)
        low = np.where(fits(high), high, 0)
        while (high - low).max(initial=0) > 1e-6:
            fitting = fits(middle := (low + high) / 2)
            low, high = np.where(fitting, middle, low), np.where(fitting, high, middle)
        return low
