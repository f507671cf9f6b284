"""The weights that a search may propose: those that the recipe's real run could draw within its caps."""

from dataclasses import dataclass
from functools import cached_property
from math import floor

import numpy as np
from numpy.typing import NDArray

from curation_assets.experiments.samples import shares_of
from curation_assets.experiments.trainer import Variant
from curation_assets.recipe.amounts import amount
from curation_assets.recipe.mixture import Mixture
from curation_assets.resources.errors import RecipeError
from curation_assets.stages.mixture.allocation import Allocation, allocate
from curation_assets.stages.mixture.supply import Floats

_DIGITS = 4
_MARGIN = 0.998  # Weights rounded to so many digits, and scaled to sum to 1, stay under the caps.


@dataclass(frozen=True)
class WeightSpace:
    """Weights are arrays in the order of `names`."""

    variant: Variant
    proxy_tokens: int = 0

    @cached_property
    def sizes(self) -> dict[str, int]:
        """The pools that the recipe's weights name with more than 0, or else all; but not empty ones."""
        written = self.variant.mixture.weights
        even = {name: float(weight > 0) for name, weight in written.items()} if isinstance(written, dict) else "uniform"
        mixture = Mixture(slices=self.variant.mixture.slices, weights=even, redistribute=True)
        has_tokens = any(cell.tokens for cell in self.variant.cells)
        pools = allocate(mixture, self.variant.cells).pools if has_tokens else []
        sizes = {pool.name: pool.pool_tokens for pool in pools if pool.weight and pool.pool_tokens}
        if len(sizes) < 2:
            raise RecipeError(f"a search needs two or more sources or slices with tokens, and there are {len(sizes)}")
        return sizes

    @property
    def names(self) -> list[str]:
        return list(self.sizes)

    @property
    def barred(self) -> dict[str, float]:
        """Pools with the weight 0 keep it: such a slice takes its documents out of their sources."""
        written = self.variant.mixture.weights
        return {name: 0.0 for name in written if not written[name]} if isinstance(written, dict) else {}

    @cached_property
    def natural(self) -> Floats:
        sizes = self._members @ [cell.tokens * cell.copies for cell in self.variant.cells]
        return np.asarray(sizes / sizes.sum())

    @cached_property
    def budget(self) -> int:
        """The real run's tokens, or without a budget those of the pools together. Proxies must fit the caps too."""
        planned = sum(phase.budget or 0 for phase in self.variant.mixture.curriculum().values())
        whole = int(sum(self.sizes.values()) * min(self.variant.mixture.max_epochs * _MARGIN, 1))
        budget, cap = max(planned or whole, self.proxy_tokens), self.variant.mixture.max_epochs
        if budget > (room := sum(self.sizes.values()) * cap * _MARGIN):
            raise RecipeError(
                f"{amount(budget)} tokens do not fit under the cap of {cap:g} epochs with any weights: the pools have "
                f"room for {amount(room, floor)}. Lower the budget, or raise mixture.max_epochs",
                "mixture" if budget == planned else "experiments.tokens",
            )
        return budget

    def _allocation(self, weights: Floats) -> Allocation:
        mixture = self.variant.mixture
        keys = {
            "weights": self.barred
            | dict(zip(self.names, np.maximum(weights / weights.sum(), 1e-9).tolist(), strict=True)),
            "tokens": self.budget,
            "slices": mixture.slices,
            "quality_curve": mixture.quality_curve,
            "max_epochs": mixture.max_epochs * _MARGIN,
            "max_synthetic": mixture.max_synthetic * (_MARGIN if mixture.max_synthetic < 1 else 1),
            "redistribute": True,
        }
        return allocate(Mixture.model_validate(keys), self.variant.cells)

    @cached_property
    def _members(self) -> NDArray[np.bool_]:
        allocation = self._allocation(np.ones(len(self.names)))
        homes = np.array([allocation.pools[pool].name for pool in allocation.membership[0]])
        return np.asarray(homes == np.array(self.names)[:, None])

    def feasible(self, weights: Floats) -> Floats:
        """What the caps deny one pool goes to the others."""
        shares = {pool.name: pool.share for pool in self._allocation(weights).pools}
        return np.array([shares[name] for name in self.names])

    def shares(self, weights: Floats) -> Floats:
        """Each cell's share of the tokens, once the weights are made `feasible`."""
        return shares_of(self._allocation(weights), self.variant.cells)

    def pool_shares(self) -> Floats:
        """For each pool, the share of its tokens that each cell gives."""
        member = self._members * self.shares(self.natural)
        return np.asarray(member / member.sum(axis=1, keepdims=True))

    def written(self, weights: Floats) -> dict[str, float]:
        return {
            name: float(f"{share:.{_DIGITS}g}") for name, share in zip(self.names, self.feasible(weights), strict=True)
        }
