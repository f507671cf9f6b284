"""The caps on epochs and on synthetic text: met by redistribution, or refused with the choices that would fit."""

from dataclasses import dataclass
from functools import cached_property
from math import ceil, floor

import numpy as np

from curation_assets.recipe.amounts import amount
from curation_assets.recipe.mixture import MAX_EPOCHS
from curation_assets.resources.errors import RecipeError
from curation_assets.stages.mixture.supply import SLACK, Floats, Supply, ratio

_LISTED = 8  # A refusal names at most so many pools.


@dataclass(frozen=True)
class Demand:
    """What one phase asks of its pools. Each array but the last has one entry for each pool."""

    names: list[str]
    weights: Floats
    budget: float
    size: Floats
    epochs: Floats
    """The epoch cap that the weights would need."""
    supply: Supply
    synthetic: Floats
    """Each cell's synthetic tokens."""

    @cached_property
    def room(self) -> Floats:
        """The tokens that the epoch cap still allows."""
        return self.supply.by_pool(self.supply.tokens * self.supply.most)

    def synthetic_share(self, drawn: Floats) -> float:
        return float(self.supply.epochs(drawn) @ self.synthetic) / self.budget


def within_caps(demand: Demand, phase: str | None) -> Floats:
    """The tokens to draw from each pool."""
    settings, where = demand.supply.phase, f"phase {phase}: " if phase else ""
    drawn = demand.weights * demand.budget
    if (drawn > demand.room * SLACK).any():
        if not settings.redistribute or demand.budget > _total_room(demand) * SLACK:
            raise RecipeError(where + _shortfall(demand), "mixture.phases" if phase else "mixture")
        drawn = fill(demand.weights, demand.room, demand.budget)

    if settings.max_synthetic == 1 or demand.synthetic_share(drawn) <= settings.max_synthetic * SLACK:
        return drawn
    damped = _with_less_synthetic(demand, settings.max_synthetic)
    if settings.redistribute and damped is not None:
        return damped
    share = ceil(round(demand.synthetic_share(drawn) * 1000, 6)) / 1000
    raise RecipeError(
        f"{where}{share:.1%} of the tokens would be synthetic, over the cap of {settings.max_synthetic:.1%}. "
        f"Raise max_synthetic to {share:g}, or "
        + ("add text that is not synthetic." if damped is None else "change the weights, or set redistribute: true."),
        "mixture.max_synthetic",
    )


def _total_room(demand: Demand) -> float:
    return float(demand.room[demand.weights > 0].sum())


def fill(weights: Floats, room: Floats, budget: float) -> Floats:
    """Tokens in proportion to `weights`, but for the pools that run full. Falls short if all of them do."""
    full = np.zeros(len(weights), bool)
    while True:
        drawn = np.where(full, room, ratio(weights * (budget - room[full].sum()), weights[~full].sum()))
        if not (drawn > room).any():
            return drawn
        full |= drawn > room


def _with_less_synthetic(demand: Demand, allowed: float) -> Floats | None:
    """Scale down the weights of the pools with synthetic text, by bisection, until the cap is just met."""

    has_synthetic = demand.supply.by_pool(demand.synthetic) > 0

    def damped(factor: float) -> Floats:
        return fill(demand.weights * np.where(has_synthetic, factor, 1), demand.room, demand.budget)

    low, high = 0.0, 1.0
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (middle, high) if demand.synthetic_share(damped(middle)) <= allowed * SLACK else (low, middle)
    return damped(low) if damped(low).sum() * SLACK >= demand.budget else None


def _shortfall(demand: Demand) -> str:
    settings, wanted = demand.supply.phase, demand.weights * demand.budget
    short = np.flatnonzero(wanted > demand.room * SLACK)
    lines = [f"{amount(demand.budget)} tokens do not fit under the cap of {settings.max_epochs:g} epochs."]
    listed = np.sort(short[np.argsort((demand.room - wanted)[short], kind="stable")[:_LISTED]])
    for i in listed:
        lines.append(
            f"  {demand.names[i]}: {amount(wanted[i])} tokens from a pool of {amount(demand.size[i])} "
            + (f"take it to {demand.epochs[i]:.2f} epochs, " if demand.size[i] else "cannot be drawn, ")
            + f"{amount(wanted[i] - demand.room[i], ceil)} short"
        )
    if len(short) > len(listed):
        lines.append(f"  {len(short) - len(listed):,} more pools are short, by less.")
    if settings.slices and not demand.size[short].all():
        lines.append("  A document belongs only to the first of the weighted slices that matches it.")
    choices = []
    largest = _total_room(demand) if settings.redistribute else min(demand.room[short] / demand.weights[short])
    if largest >= 1:
        choices.append(f"lower the budget to {amount(largest, floor)} tokens")
    if demand.budget <= _total_room(demand) * SLACK:
        shares = (f"{demand.names[i]} to {floor(demand.room[i] / demand.budget * 1e4 * SLACK) / 1e4:g}" for i in short)
        if len(short) == len(listed):
            choices.append(f"lower the share of {' and '.join(shares)}")
        choices.append("set redistribute: true")
    if demand.size[short].all() and demand.epochs.max() <= MAX_EPOCHS:
        choices.append(f"raise max_epochs to {ceil(round(demand.epochs.max() * 100, 6)) / 100:g}")
    lacking = " and ".join(demand.names[i] for i in short) if len(short) == len(listed) else "those pools"
    choices.append(f"add data to {lacking}")
    return "\n".join([*lines, "Any one of these would fit:", *(f"  - {choice}" for choice in choices)])
