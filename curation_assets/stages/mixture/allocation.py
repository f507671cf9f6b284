"""The arithmetic of a mixture: how many tokens each pool gives in each phase. It needs sizes, not documents."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from curation_assets.recipe.mixture import Mixture
from curation_assets.resources.errors import RecipeError, nearest
from curation_assets.stages.mixture.caps import Demand, Floats, ratio, within_caps

REPETITION_DECAY = 15.387756
"""R* of Muennighoff et al. (2023): the repetitions after which one more is worth 1/e of fresh data."""


@dataclass(frozen=True)
class Cell:
    """Documents that no phase tells apart, and that are therefore always repeated alike."""

    source: str
    tokens: int
    slices: tuple[str, ...] = ()
    copies: int = 1
    synthetic: bool = False


@dataclass(frozen=True)
class Pool:
    """What a source or slice gives to one phase."""

    phase: str
    name: str
    pool_tokens: int
    weight: float
    """The share asked for; `share` differs only after redistribution."""
    share: float
    tokens: int
    epochs: float
    peak_epochs: float
    """Of the pool's most repeated documents, earlier phases included."""
    effective_tokens: int


@dataclass(frozen=True)
class Allocation:
    pools: list[Pool]
    membership: NDArray[np.int64]
    """By phase and cell: the index in `pools`."""
    epochs: Floats
    """By phase and cell: the epochs reached at the end of the phase."""


def effective_tokens(unique: Floats, epochs: Floats) -> Floats:
    """The amount of fresh data that `epochs` passes over `unique` tokens are worth."""
    repeated = -REPETITION_DECAY * np.expm1(-np.maximum(epochs - 1, 0) / REPETITION_DECAY)
    return unique * (np.minimum(epochs, 1) + repeated)


def check_names(mixture: Mixture, sources: Collection[str]) -> None:
    """Refuse a weight that names nothing, and a slice that hides a source."""
    for name in sorted(mixture.slices.keys() & set(sources)):
        raise RecipeError(f"the slice {name} has the name of a source", f"mixture.slices.{name}")
    pools = [*sources, *mixture.slices]
    blocks = [("weights", mixture.weights, pools)]
    blocks += [(f"phases.{i}.weights", phase.weights or {}, pools) for i, phase in enumerate(mixture.phases)]
    if mixture.validation and isinstance(mixture.validation.share, dict):
        blocks.append(("validation.share", mixture.validation.share, list(sources)))
    for key, block, known in blocks:
        for name in block if isinstance(block, dict) else ():
            if name not in known:
                raise RecipeError(f"no pool is called '{name}'; {nearest(name, known)}", f"mixture.{key}.{name}")


def allocate(mixture: Mixture, cells: Sequence[Cell]) -> Allocation:
    """Share out each phase's budget, or refuse with the choices that would fit."""
    tokens = np.array([cell.tokens for cell in cells], float)
    copies = np.array([cell.copies if cell.tokens else 0 for cell in cells], float)
    synthetic = np.array([cell.synthetic for cell in cells], bool)
    pools: list[Pool] = []
    membership, reached = [], [np.zeros(len(cells))]
    for phase, settings in mixture.curriculum().items():
        names, home = _pools(settings, cells)
        member = (home == np.arange(len(names))[:, None]) & (tokens > 0)
        size = member @ (tokens * copies)
        weights = _weights(settings, names, size)
        budget = settings.budget or _longest_single_pass(weights, size)
        if not budget and size.any():
            raise RecipeError("every source or slice with a weight is empty", "mixture.weights")

        passes_left = ratio(np.maximum(settings.max_epochs - reached[-1], 0), copies)
        demand = Demand(
            names,
            weights,
            budget,
            size,
            room=size * np.where(member, passes_left, settings.max_epochs).min(axis=1, initial=settings.max_epochs),
            epochs=(member * (reached[-1] + ratio(weights * budget, size)[home] * copies)).max(axis=1, initial=0),
            synthetic=ratio(member @ (tokens * copies * synthetic), size),
        )
        drawn = within_caps(demand, settings, phase if mixture.phases else None) if budget else np.zeros(len(names))
        after = reached[-1] + ratio(drawn, size)[home] * copies
        gained = member @ (effective_tokens(tokens, after) - effective_tokens(tokens, reached[-1]))
        membership.append(len(pools) + home)
        reached.append(after)
        pools += [
            Pool(
                phase,
                name,
                pool_tokens=round(member[i] @ tokens),
                weight=float(weights[i]),
                share=float(drawn[i] / (budget or 1)),
                tokens=round(drawn[i]),
                epochs=float(drawn[i] / (member[i] @ tokens or 1)),
                peak_epochs=float(after[member[i]].max(initial=0)),
                effective_tokens=round(gained[i]),
            )
            for i, name in enumerate(names)
        ]
    return Allocation(pools, np.array(membership), np.array(reached[1:]))


def _pools(settings: Mixture, cells: Sequence[Cell]) -> tuple[list[str], NDArray[np.int64]]:
    """A phase's pools, and each cell's: the first slice of the phase that holds it, or else its source."""
    named = settings.weights if isinstance(settings.weights, dict) else settings.slices
    slices = [name for name in settings.slices if name in named]
    homes = [next((name for name in slices if name in cell.slices), cell.source) for cell in cells]
    names = sorted({*homes, *named})
    return names, np.array([names.index(name) for name in homes], np.int64)


def _weights(settings: Mixture, names: list[str], size: Floats) -> Floats:
    if isinstance(settings.weights, dict):
        weights = np.array([settings.weights.get(name, 0) for name in names], float)
    else:
        weights = size if settings.weights == "natural" else np.sign(size)
    weights = ratio(weights, weights.max(initial=0)) ** (1 / settings.temperature)
    return ratio(weights, weights.sum())


def _longest_single_pass(weights: Floats, size: Floats) -> float:
    drawn = size * weights > 0
    return float(min(size[drawn] / weights[drawn], default=0))
