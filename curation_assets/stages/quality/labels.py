"""From the probabilities of a model's classes to a score and a class."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from curation_assets.models.fasttext import LABEL
from curation_assets.resources.errors import RecipeError

Label = str | dict[str, float] | None
Weights = Mapping[str, float] | None
"""What each class adds to the score, times its probability. None is for a model that only names classes."""


def label_weights(label: Label, known: Sequence[str], key: str) -> Weights:
    if label is None and len(known) == 1:
        label = known[0]
    if not label:
        return None
    given = {label: 1.0} if isinstance(label, str) else label
    weights = {name.removeprefix(LABEL): weight for name, weight in given.items()}
    if unknown := [name for name in weights if name not in known]:
        listed = ", ".join(known[:20]) + (", ..." if len(known) > 20 else "")
        raise RecipeError(f"the model has no class {unknown[0]!r}; its classes are {listed}", key)
    return weights


def likeliest(probabilities: NDArray[np.floating], classes: Sequence[str]) -> pl.DataFrame:
    """Each row's `class`, and its probability as `class_score`."""
    named = pl.Series(classes, dtype=pl.String).gather(probabilities.argmax(axis=1))
    return pl.DataFrame({"class": named, "class_score": probabilities.max(axis=1)})
