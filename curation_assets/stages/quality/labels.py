"""From the probabilities of a model's classes to one score."""

from curation_assets.models.fasttext import LABEL
from curation_assets.resources.errors import RecipeError

Label = str | dict[str, float] | None


def label_weights(label: Label, known: list[str], key: str) -> dict[str, float]:
    """What each class adds to the score, times its probability."""
    if label is None and len(known) == 1:
        label = known[0]
    listed = ", ".join(known[:20]) + (", ..." if len(known) > 20 else "")
    if not label:
        raise RecipeError(f"the model has several classes ({listed}): name the one to score", key)
    given = {label: 1.0} if isinstance(label, str) else label
    weights = {name.removeprefix(LABEL): weight for name, weight in given.items()}
    if unknown := [name for name in weights if name not in known]:
        raise RecipeError(f"the model has no class {unknown[0]!r}; its classes are {listed}", key)
    return weights
