"""RegMix (Liu et al., 2024): many proxies on random weights, and a regression from weights to their loss."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from curation_assets.stages.mixture.supply import Floats

Feasible = Callable[[Floats], Floats]

KL_PENALTY = 0.1
"""The bits per byte that weights must gain for each nat that they lie from the natural shares. It is Olmo 3's."""

_FLOORS = (0.0003, 0.003, 0.03, 0.3)
_MAX_TERMS = 128
_FOLDS = 8
_STEPS = 400


def propose(natural: Floats, count: int, feasible: Feasible) -> Floats:
    """Dirichlet draws, from lopsided to even, around the midpoint of natural and uniform weights.

    A longer list starts with the shorter one, so asking for more trials reuses those that are done.
    """
    random, centre = np.random.default_rng(0), (natural * len(natural) + 1) / 2
    return np.array([feasible(random.dirichlet(centre * random.uniform(0.5, 4))) for _ in range(count)])


@dataclass(frozen=True)
class Regression:
    """Loss as a sum of terms in the weights and their logarithms, since more of a pool helps less and less.

    It has only the terms for which the trials give evidence. Among hundreds of pools, the rest would fit noise.
    """

    floor: float
    """What is added to a weight before its logarithm is taken."""
    constant: float
    linear: Floats
    logarithmic: Floats

    @classmethod
    def fit(cls, weights: Floats, losses: Floats) -> "Regression":
        chosen = {floor: _select(_terms(weights, floor), losses) for floor in _FLOORS}
        floor = min(chosen, key=lambda floor: chosen[floor][0])
        terms, kept = _terms(weights, floor), chosen[floor][1]
        solution = np.linalg.lstsq(np.column_stack([np.ones(len(losses)), terms[:, kept]]), losses)[0]
        coefficients = np.zeros(terms.shape[1])
        coefficients[kept] = solution[1:]
        return cls(floor, float(solution[0]), *np.split(coefficients, 2))

    def predict(self, weights: Floats) -> Floats:
        return self.constant + weights @ self.linear + np.log(weights + self.floor) @ self.logarithmic

    def optimum(self, natural: Floats, feasible: Feasible, penalty: float = KL_PENALTY) -> Floats:
        """The weights with the least predicted loss plus `penalty` x KL(weights, natural), by mirror descent."""
        weights = feasible(natural)
        for _ in range(_STEPS):
            raised = weights + self.floor
            slope = self.linear + self.logarithmic / raised + penalty * np.log(np.maximum(weights, 1e-12) / natural)
            slope -= slope @ weights
            # A step is short where the loss is curved, and changes no weight by more than a factor of e.
            curvature = np.abs(self.logarithmic * weights / raised**2).max() + penalty
            step = np.clip(slope / max(2 * curvature, 1e-3), -1, 1)
            weights, before = feasible(weights * np.exp(-step)), weights
            if np.allclose(weights, before, rtol=1e-5, atol=1e-9):
                break
        return weights


def left_out(weights: Floats, losses: Floats) -> Floats:
    """Each trial's loss, as predicted by a regression that did not see it."""
    predicted, folds = np.zeros(len(losses)), np.arange(len(losses)) % _FOLDS
    for unseen in (folds == fold for fold in np.unique(folds)):
        predicted[unseen] = Regression.fit(weights[~unseen], losses[~unseen]).predict(weights[unseen])
    return predicted


def _terms(weights: Floats, floor: float) -> Floats:
    return np.column_stack([weights, np.log(weights + floor)])


def _select(terms: Floats, losses: Floats) -> tuple[float, list[int]]:
    """Add terms greedily, and return the best score on the way and its terms.

    The score is the risk inflation criterion (Foster and George, 1994): a term must explain more than the best of
    so many useless ones would.
    """
    trials, count = terms.shape
    terms, rest = terms - terms.mean(axis=0), losses - losses.mean()
    negligible, chosen = 1e-8 * np.einsum("ij,ij->j", terms, terms) + 1e-20, list[int]()
    scores = [trials * np.log(rest @ rest + 1e-20)]
    for _ in range(min(count, trials // 3, _MAX_TERMS)):
        norms = np.einsum("ij,ij->j", terms, terms)
        gains = np.where(norms > negligible, (rest @ terms) ** 2 / np.maximum(norms, negligible), 0)
        if not gains.any():
            break
        chosen.append(best := int(gains.argmax()))
        direction = terms[:, best] / np.sqrt(norms[best])
        terms, rest = terms - np.outer(direction, direction @ terms), rest - direction * (direction @ rest)
        scores.append(trials * np.log(rest @ rest + 1e-20) + len(chosen) * (2 * np.log(count) + 2))
    return float(min(scores)), chosen[: int(np.argmin(scores))]
