"""A search for mixture weights, and the fresh runs that check it against natural and uniform ones."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl

from curation_assets.experiments.ablation import proxy_budget
from curation_assets.experiments.comparison import Comparison
from curation_assets.experiments.doremi import Doremi
from curation_assets.experiments.lab import Lab
from curation_assets.experiments.regmix import Regression, propose
from curation_assets.experiments.samples import quotas_of
from curation_assets.experiments.trials import Trial
from curation_assets.experiments.weights import Space
from curation_assets.recipe.loading import RecipeFile
from curation_assets.resources.errors import RecipeError
from curation_assets.stages.mixture.caps import Floats

Method = Literal["regmix", "doremi"]

SEARCHED = "searched"
_FIRST_SEED = 1000  # Above those of the confirmation, whose samples must be fresh.


@dataclass(frozen=True)
class Search:
    method: Method
    weights: dict[str, float]
    block: str
    """YAML for the recipe."""
    budget: int
    """The real run's tokens, for which the weights keep to the caps."""
    epochs: dict[str, float]
    baselines: dict[str, dict[str, float]]
    """Held to the caps as well."""
    overlapping: dict[str, int]
    regression: dict[str, Any] | None
    comparison: Comparison


def search(lab: Lab, recipe_file: RecipeFile, method: Method = "regmix", trials: int | None = None) -> Search:
    planner = lab.plan(recipe_file)
    phases = planner.graph.assets["mixture"].arguments["settings"].phases
    if phases and all(phase.weights for phase in phases):
        raise RecipeError(
            "a search finds mixture.weights, which no phase uses: leave out the weights of the one to search"
        )
    variant = lab.build(planner)
    space = Space(variant, lab.settings.tokens or 0)
    with recipe_file.located():
        shares = space.shares(space.natural)
    tokens = lab.settings.tokens or min(proxy_budget(lab.settings, {"the corpus": (variant, shares)}), space.budget)
    baselines = {"natural": space.natural, "uniform": np.ones(len(space.names))}
    if isinstance(written := variant.mixture.weights, dict):
        baselines["recipe"] = np.array([written[name] for name in space.names]) ** (1 / variant.mixture.temperature)
    if method == "regmix":
        found, regression = _regmix(lab, space, tokens, trials)
    else:
        found, regression = _doremi(lab, space, tokens, baselines.get("recipe", baselines["uniform"])), None

    samples = {
        name: (variant.corpus, quotas_of(space.shares(weights), tokens))
        for name, weights in ({SEARCHED: found} | baselines).items()
    }
    weights = space.written(found)
    return Search(
        method,
        weights,
        _block(weights | space.barred, reset_temperature=variant.mixture.temperature != 1),
        space.budget,
        {name: weights[name] * space.budget / size for name, size in space.sizes.items()},
        {name: space.written(own) for name, own in baselines.items()},
        variant.corpus.artifact.stats["overlapping"],
        regression,
        lab.compare(samples),
    )


def _regmix(lab: Lab, space: Space, tokens: int, count: int | None) -> tuple[Floats, dict[str, Any]]:
    pools = len(space.names)
    if (count := count or max(32, 8 * pools)) < 2 * pools + 4:
        raise RecipeError(f"--trials: a regression over {pools} pools needs {2 * pools + 4} trials or more")
    tried = propose(space.natural, count, space.feasible)
    sets = {name: lab.sets[name] for name in lab.settings.choosing}  # The others are not even scored.
    runs = lab.run(
        [
            Trial(space.variant.corpus, lab.settings.model, quotas_of(space.shares(weights), tokens), seed, sets)
            for seed, weights in enumerate(tried, _FIRST_SEED)
        ]
    )
    losses = np.array([np.mean([sum(own["bits"]) / sum(own["bytes"]) for own in run.values()]) for run in runs])
    regression = Regression.fit(tried, losses)
    best = regression.optimum(tried, space.feasible)
    ranks = pl.select(pl.corr(pl.Series(regression.left_out), pl.Series(losses), method="spearman").fill_nan(0))
    return best, {
        "rank_correlation": ranks.item(),
        "predicted": float(regression.predict(best[None])[0]),
        "trials": [
            {"weights": space.written(weights), "bits_per_byte": float(loss)}
            for weights, loss in zip(tried, losses, strict=True)
        ],
    }


def _doremi(lab: Lab, space: Space, tokens: int, reference_weights: Floats) -> Floats:
    reference = quotas_of(space.shares(reference_weights), tokens)
    pools = dict(zip(space.names, space.pool_shares().tolist(), strict=True))
    [weights] = lab.run([Doremi(space.variant.corpus, lab.settings.model, reference, pools, _FIRST_SEED)])
    return np.array(weights)


def _block(weights: dict[str, float], reset_temperature: bool) -> str:
    lines = [f"  {name}: {np.format_float_positional(weight, trim='-')}" for name, weight in weights.items()]
    return "\n".join(["weights:", *lines, *["temperature: 1"] * reset_temperature])
