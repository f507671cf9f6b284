"""The arithmetic of a mixture: how many tokens each pool gives in each phase. It needs sizes, not documents."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from curation_assets.engine.cuts import Counts
from curation_assets.recipe.mixture import Mixture
from curation_assets.resources.errors import RecipeError
from curation_assets.stages.mixture.caps import Demand, within_caps
from curation_assets.stages.mixture.pools import Cell, check_values, pools_of, weights_of
from curation_assets.stages.mixture.supply import TIERS, UNRANKED, Floats, Supply, ratio

__all__ = ["Allocation", "Cell", "Pool", "allocate", "allocate_uncapped", "loops_of"]

REPETITION_DECAY = 15.387756
"""R* of Muennighoff et al. (2023): the repetitions after which one more is worth 1/e of fresh data."""


@dataclass(frozen=True)
class Pool:
    """What a source, a part of one or a slice gives to one phase."""

    phase: str
    name: str
    pool_tokens: int
    weight: float
    """The share asked for; `share` differs only after redistribution."""
    share: float
    tokens: int
    epochs: float
    """How often the phase sees the pool's documents, here and as copies in other sources."""
    peak_epochs: float
    """The same for the pool's most repeated documents, earlier phases included."""
    effective_tokens: int
    curve: tuple[float | None, ...] = ()
    """With a quality curve, the epochs of each tier from the worst up, or None for an empty tier."""


@dataclass(frozen=True)
class Allocation:
    pools: list[Pool]
    membership: Counts
    """By phase and cell: the index in `pools`."""
    epochs: Floats
    """By phase and cell: the epochs drawn from the cell by the end of the phase."""


def loops_of(cells: Sequence[Cell]) -> Counts:
    """Each cell's loop: the documents that it draws in turn. Cells that hold the same documents share one."""
    index: dict[tuple[int, int], int] = {}
    loops = [index.setdefault((cell.shared, 0 if cell.shared else i), len(index)) for i, cell in enumerate(cells)]
    return np.array(loops, np.int64)


def allocate(mixture: Mixture, cells: Sequence[Cell]) -> Allocation:
    """Share out each phase's budget, or refuse with the choices that would fit."""
    check_values(mixture, cells)
    tokens = np.array([cell.tokens for cell in cells], float)
    copies = np.array([cell.copies if cell.tokens else 0 for cell in cells], float)
    tiers, loops = np.array([cell.tier for cell in cells], np.int64), loops_of(cells)
    synthetic = np.array([cell.synthetic for cell in cells], bool)

    def with_copies(epochs: Floats) -> Floats:
        return np.bincount(loops, epochs)[loops].astype(float)

    pools: list[Pool] = []
    membership, reached = [], [np.zeros(len(cells))]
    for name, phase in mixture.curriculum().items():
        names, home = pools_of(phase, cells)
        seen = with_copies(reached[-1])
        supply = Supply(phase, len(names), home, tokens, copies, tiers, np.maximum(phase.max_epochs - seen, 0))
        size = supply.by_pool(tokens * copies)
        weights = weights_of(phase, names, size)
        budget = phase.budget or _longest_single_pass(weights, size)
        if not budget and size.any():
            raise RecipeError("every source or slice with a weight is empty", "mixture.weights")

        # Cells that hold the same documents divide what the cap leaves them, in proportion to what they ask for.
        asked = supply.uncapped_epochs(weights * budget)
        supply = replace(supply, left=supply.left * ratio(asked, with_copies(asked)))
        needed = supply.highest((seen + with_copies(asked)) * (asked > 0))
        demand = Demand(names, weights, budget, size, needed, supply, tokens * synthetic)
        drawn = within_caps(demand, name if mixture.phases else None) if budget else np.zeros(len(names))

        own = supply.epochs(drawn)
        together, unique = with_copies(own), supply.by_pool(tokens)
        worth = tokens * (_worth(seen + together) - _worth(seen)) * ratio(own, together)
        columns = zip(
            names,
            np.rint(unique).astype(np.int64).tolist(),
            weights.tolist(),
            (drawn / (budget or 1)).tolist(),
            np.rint(drawn).astype(np.int64).tolist(),
            ratio(drawn + supply.by_pool(tokens * (together - own) * (own > 0)), unique).tolist(),
            supply.highest(seen + together).tolist(),
            np.rint(supply.by_pool(worth)).astype(np.int64).tolist(),
            _curves(supply, own),
            strict=True,
        )
        membership.append(len(pools) + home)
        reached.append(reached[-1] + own)
        pools += [Pool(name, *values) for values in columns]
    return Allocation(pools, np.array(membership), np.array(reached[1:]))


def allocate_uncapped(mixture: Mixture, cells: Sequence[Cell]) -> Allocation:
    """The mixture's allocation, or if its caps refuse it, the one that its weights ask for."""
    try:
        return allocate(mixture, cells)
    except RecipeError:
        phases = tuple(phase.model_copy(update={"max_synthetic": None}) for phase in mixture.phases)
        with suppress(RecipeError):
            return allocate(
                mixture.model_copy(update={"max_epochs": 1e30, "max_synthetic": 1, "phases": phases}), cells
            )
        raise


def _longest_single_pass(weights: Floats, size: Floats) -> float:
    drawn = size * weights > 0
    return float(min(size[drawn] / weights[drawn], default=0))


def _worth(epochs: Floats) -> Floats:
    """The passes over fresh data that so many passes over the same data are worth."""
    return np.minimum(epochs, 1) - REPETITION_DECAY * np.expm1(-np.maximum(epochs - 1, 0) / REPETITION_DECAY)


def _curves(supply: Supply, epochs: Floats) -> list[tuple[float | None, ...]]:
    ranked = supply.tier != UNRANKED
    places, tokens = (supply.home * TIERS + supply.tier)[ranked], supply.tokens[ranked]
    held, drawn = (
        np.bincount(places, values, supply.pools * TIERS).astype(float) for values in (tokens, tokens * epochs[ranked])
    )
    copies = ratio(drawn, held).round(4).astype(object)
    copies[held == 0] = None
    steps = copies.reshape(-1, TIERS).tolist()
    return [tuple(own) if any(own) else () for own in steps]
