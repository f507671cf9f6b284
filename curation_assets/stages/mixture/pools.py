"""Which pool each cell belongs to in a phase, and each pool's weight."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from curation_assets.engine.cuts import Counts
from curation_assets.recipe.mixture import Mixture
from curation_assets.resources.errors import RecipeError, nearest
from curation_assets.stages.mixture.supply import UNRANKED, Floats, ratio


@dataclass(frozen=True)
class Cell:
    """Documents that no phase tells apart, and that are therefore always repeated alike."""

    source: str
    tokens: int
    slices: tuple[str, ...] = ()
    copies: int = 1
    synthetic: bool = False
    pool: str = ""
    """In a source that `mixture.pools` splits, the name of its pool."""
    tier: int = UNRANKED
    """Its step of the quality curve."""
    shared: int = 0
    """Unless it is 0, cells with the same value hold the same documents, as sources with `from` do."""


def check_names(mixture: Mixture, sources: Collection[str]) -> None:
    """Refuse what names no source or slice, and a slice that hides a source. No document need be known yet."""
    for name in sorted(mixture.slices.keys() & set(sources)):
        raise RecipeError(f"the slice {name} has the name of a source", f"mixture.slices.{name}")
    blocks: list[tuple[str, object]] = [("pools", mixture.pools)]
    blocks.append(("validation.share", mixture.validation and mixture.validation.share))
    blocks.append(("quality_curve.sources", mixture.quality_curve and dict.fromkeys(mixture.quality_curve.sources)))
    for key, block in blocks:
        for name in block if isinstance(block, dict) else ():
            if name not in sources:
                raise RecipeError(f"no source is called '{name}'; {nearest(name, sources)}", f"mixture.{key}.{name}")
    known = [*sources, *mixture.slices]
    for key, name in _weighted(mixture):
        source, slash, _ = name.partition("/")
        if source not in known:
            raise RecipeError(f"no pool is called '{name}'; {nearest(source, known)}", key)
        if slash and source not in mixture.pools:
            raise RecipeError(f"{source} is not split: add `pools: {{{source}: COLUMN}}` to the mixture", key)


def check_values(mixture: Mixture, cells: Sequence[Cell]) -> None:
    """Refuse a weight for a pool that the corpus does not have. A misspelt weight of 0 would otherwise bar nothing."""
    known = {name for pool in {cell.pool for cell in cells} for name in _prefixes(pool)}
    for key, name in _weighted(mixture):
        if "/" in name and name not in known:
            raise RecipeError(f"no document is in the pool '{name}'; {nearest(name, sorted(known))}", key)


def _weighted(mixture: Mixture) -> Iterator[tuple[str, str]]:
    """Each name in any weights, after its key in the recipe."""
    phases = {f"phases.{i}.weights": phase.weights for i, phase in enumerate(mixture.phases)}
    for key, block in ({"weights": mixture.weights} | phases).items():
        yield from ((f"mixture.{key}.{name}", name) for name in (block if isinstance(block, dict) else ()))


def _prefixes(pool: str) -> list[str]:
    """The names that a pool lies within. For `web/science/de` they are itself, `web/science` and `web`."""
    steps = pool.split("/")
    return ["/".join(steps[:end]) for end in range(len(steps), 0, -1)]


def weighted_slices(phase: Mixture) -> list[str]:
    """The slices that are pools in a phase. A document belongs to the first of them that holds it."""
    return [name for name in phase.slices if not isinstance(phase.weights, dict) or name in phase.weights]


def pools_of(phase: Mixture, cells: Sequence[Cell]) -> tuple[list[str], Counts]:
    """A phase's pools, and the index of each cell's."""
    slices = weighted_slices(phase)
    first = {own: next((name for name in slices if name in own), "") for own in {cell.slices for cell in cells}}
    homes = [first[cell.slices] or cell.pool or cell.source for cell in cells]
    covered = {name for home in set(homes) for name in _prefixes(home)}
    named = phase.weights if isinstance(phase.weights, dict) else slices
    index = {name: i for i, name in enumerate(sorted({*homes, *(set(named) - covered)}))}
    return list(index), np.array([index[home] for home in homes], np.int64)


def weight_name(pool: str, weights: Collection[str]) -> str | None:
    """The name whose weight a pool draws on: its own, or else the longest that it lies within."""
    return next((name for name in _prefixes(pool) if name in weights), None)


def weights_of(phase: Mixture, names: list[str], size: Floats) -> Floats:
    """Each pool's share. The pools under one name divide its weight by their sizes, at the same temperature."""

    def shares(weights: Floats) -> Floats:
        weights = ratio(weights, weights.max(initial=0)) ** (1 / phase.temperature)
        return ratio(weights, weights.sum())

    if not isinstance(phase.weights, dict):
        return shares(size if phase.weights == "natural" else np.sign(size))
    members: dict[str | None, list[int]] = {}
    for i, pool in enumerate(names):
        members.setdefault(weight_name(pool, phase.weights), []).append(i)
    weights = np.zeros(len(names))
    named = shares(np.array([phase.weights.get(name or "", 0) for name in members], float))
    for share, own in zip(named, members.values(), strict=True):
        weights[own] = share * (shares(size[own]) if len(own) > 1 and size[own].any() else 1 / len(own))
    return weights
