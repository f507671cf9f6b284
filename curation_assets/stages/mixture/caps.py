"""The caps on epochs and on synthetic text: met by redistribution, or refused with the choices that would fit."""

from dataclasses import dataclass
from math import ceil, floor

import numpy as np
from numpy.typing import NDArray

from curation_assets.recipe.amounts import amount
from curation_assets.recipe.mixture import MAX_EPOCHS, Mixture
from curation_assets.resources.errors import RecipeError

Floats = NDArray[np.float64]

_SLACK = 1 + 1e-12  # A draw of exactly the cap must survive rounding.


@dataclass(frozen=True)
class Demand:
    """What one phase asks of its pools. Each array has one entry per pool."""

    names: list[str]
    weights: Floats
    budget: float
    size: Floats
    room: Floats
    """The tokens that the epoch cap still allows."""
    epochs: Floats
    """The epoch cap that the weights would need."""
    synthetic: Floats
    """The synthetic share of the pool."""


def ratio(above: Floats, below: Floats) -> Floats:
    """Division in which an empty denominator gives 0."""
    return np.divide(above, below, out=np.zeros(len(above)), where=below > 0)


def within_caps(demand: Demand, settings: Mixture, phase: str | None) -> Floats:
    """The tokens to draw from each pool."""
    where = f"phase {phase}: " if phase else ""
    drawn = demand.weights * demand.budget
    if (drawn > demand.room * _SLACK).any():
        if not settings.redistribute or demand.budget > _total_room(demand) * _SLACK:
            raise RecipeError(where + _shortfall(demand, settings), "mixture.phases" if phase else "mixture")
        drawn = _fill(demand.weights, demand.room, demand.budget)

    allowed = settings.max_synthetic * demand.budget
    if drawn @ demand.synthetic <= allowed * _SLACK:
        return drawn
    damped = _with_less_synthetic(demand, allowed)
    if settings.redistribute and damped is not None:
        return damped
    share = ceil(round(float(drawn @ demand.synthetic) / demand.budget * 1000, 6)) / 1000
    raise RecipeError(
        f"{where}{share:.1%} of the tokens would be synthetic, over the cap of {settings.max_synthetic:.1%}. "
        f"Raise max_synthetic to {share:g}, or "
        + ("add text that is not synthetic." if damped is None else "change the weights, or set redistribute: true."),
        "mixture.max_synthetic",
    )


def _total_room(demand: Demand) -> float:
    return float(demand.room[demand.weights > 0].sum())


def _fill(weights: Floats, room: Floats, budget: float) -> Floats:
    """Tokens in proportion to `weights`, but for the pools that run full. Falls short if all of them do."""
    full = np.zeros(len(weights), bool)
    while True:
        drawn = np.where(full, room, ratio(weights * (budget - room[full].sum()), weights[~full].sum()))
        if not (drawn > room).any():
            return drawn
        full |= drawn > room


def _with_less_synthetic(demand: Demand, allowed: float) -> Floats | None:
    """Scale down the weights of the pools with synthetic text, by bisection, until the cap is just met."""

    def damped(factor: float) -> Floats:
        return _fill(demand.weights * np.where(demand.synthetic > 0, factor, 1), demand.room, demand.budget)

    low, high = 0.0, 1.0
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (middle, high) if damped(middle) @ demand.synthetic <= allowed * _SLACK else (low, middle)
    return damped(low) if damped(low).sum() * _SLACK >= demand.budget else None


def _shortfall(demand: Demand, settings: Mixture) -> str:
    wanted = demand.weights * demand.budget
    short = np.flatnonzero(wanted > demand.room * _SLACK)
    lines = [f"{amount(demand.budget)} tokens do not fit under the cap of {settings.max_epochs:g} epochs."]
    for i in short:
        lines.append(
            f"  {demand.names[i]}: {amount(wanted[i])} tokens from a pool of {amount(demand.size[i])} "
            + (f"take it to {demand.epochs[i]:.2f} epochs, " if demand.size[i] else "cannot be drawn, ")
            + f"{amount(wanted[i] - demand.room[i], ceil)} short"
        )
    if settings.slices and not demand.size[short].all():
        lines.append("  A document belongs only to the first of the weighted slices that matches it.")
    choices = []
    largest = _total_room(demand) if settings.redistribute else min(demand.room[short] / demand.weights[short])
    if largest >= 1:
        choices.append(f"lower the budget to {amount(largest, floor)} tokens")
    if demand.budget <= _total_room(demand) * _SLACK:
        shares = (f"{demand.names[i]} to {floor(demand.room[i] / demand.budget * 1e4 * _SLACK) / 1e4:g}" for i in short)
        choices += [f"lower the share of {' and '.join(shares)}", "set redistribute: true"]
    if demand.size[short].all() and demand.epochs.max() <= MAX_EPOCHS:
        choices.append(f"raise max_epochs to {ceil(round(demand.epochs.max() * 100, 6)) / 100:g}")
    choices.append(f"add data to {' and '.join(demand.names[i] for i in short)}")
    return "\n".join([*lines, "Any one of these would fit:", *(f"  - {choice}" for choice in choices)])
