"""How well scores agree with labels that the model did not train on."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray


def auc(scores: NDArray[Any], positive: NDArray[np.bool_]) -> float:
    """The chance that a positive outscores a negative, a tie counting half."""
    positives, negatives = positive.sum(), (~positive).sum()
    ranks = pl.Series(scores).rank().to_numpy()
    return float((ranks[positive].sum() - positives * (positives + 1) / 2) / (positives * negatives))


def rank_correlation(scores: NDArray[Any], labels: NDArray[Any]) -> float:
    """Spearman's coefficient; 0 if either side is constant."""
    pairs = pl.DataFrame({"score": scores, "label": labels.astype(np.float64)})
    return float(pairs.select(pl.corr("score", "label", method="spearman").fill_nan(0)).item() or 0)


def beats_chance(scores: NDArray[Any], labels: NDArray[Any]) -> bool:
    """Whether the agreement is three standard errors above chance; for two classes, the Mann-Whitney test of the AUC.

    A handful of examples can never show that, and passes if it is sorted all but perfectly. With very many, a trace of
    agreement would show it, and is not enough.
    """
    return bool(rank_correlation(scores, labels) > np.clip(3 / max(1, len(scores) - 1) ** 0.5, 0.1, 0.75))


def class_recalls(named: pl.Series, labels: pl.Series) -> dict[str, float]:
    """For each class, the share of its examples that the model named rightly."""
    right = pl.DataFrame({"label": labels, "right": named.eq_missing(labels)})
    return dict(right.group_by("label").agg(pl.col("right").mean().round(4)).sort("label").rows())


def names_classes(named: pl.Series, labels: pl.Series) -> bool:
    """Whether the named classes agree with the labels beyond chance, by Cohen's kappa and as in `beats_chance`."""
    chance = sum(float((labels == name).sum() * (named == name).sum()) for name in labels.unique()) / len(labels) ** 2
    if chance >= 1:
        return False
    kappa = (float(named.eq_missing(labels).sum()) / len(labels) - chance) / (1 - chance)
    error = (chance / (1 - chance) / len(labels)) ** 0.5
    return bool(kappa > np.clip(3 * error, 0.1, 0.75))


def histogram(scores: NDArray[Any], groups: pl.Series, bins: int = 10) -> str:
    """A Markdown table of each group's scores, with bars."""
    edges = np.histogram_bin_edges(scores, bins)
    names = groups.unique().sort().to_list()
    columns = [np.histogram(scores[(groups == name).to_numpy()], edges)[0] for name in names]
    rows = [["score", *map(str, names)], ["---"] * (len(names) + 1)]
    for row in range(bins):
        bars = [f"{'█' * int(np.ceil(20 * counts[row] / counts.sum()))} {counts[row]}" for counts in columns]
        rows.append([f"{edges[row]:.3g} to {edges[row + 1]:.3g}", *bars])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
