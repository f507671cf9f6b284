"""A search for mixture weights, and the fresh runs that check it against natural and uniform ones."""

import json
import re
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl

from curation_assets.experiments.ablation import proxy_budget
from curation_assets.experiments.comparison import VariantComparison
from curation_assets.experiments.doremi import Doremi
from curation_assets.experiments.regmix import KL_PENALTY, Regression, left_out, propose
from curation_assets.experiments.samples import quotas_of
from curation_assets.experiments.trainer import ProxyTrainer
from curation_assets.experiments.trials import Trial
from curation_assets.experiments.weights import WeightSpace
from curation_assets.recipe.loading import RecipeFile
from curation_assets.resources.errors import RecipeError
from curation_assets.stages.mixture.pools import weights_of
from curation_assets.stages.mixture.supply import Floats

Method = Literal["regmix", "doremi"]

SEARCHED = "searched"
_LEAST_TRIALS = 8
_FIRST_SEED = 1000  # Above those of the confirmation, whose samples must be fresh.


@dataclass(frozen=True)
class WeightSearch:
    method: Method
    weights: dict[str, float]
    block: str
    """YAML for the recipe."""
    budget: int
    """The real run's tokens, for which the weights keep to the caps."""
    epochs: dict[str, float]
    baselines: dict[str, dict[str, float]]
    """The natural, uniform and written weights, held to the caps as well."""
    overlapping: dict[str, int]
    regression: dict[str, Any] | None
    comparison: VariantComparison


def search(
    trainer: ProxyTrainer,
    recipe_file: RecipeFile,
    method: Method = "regmix",
    trials: int | None = None,
    penalty: float = KL_PENALTY,
) -> WeightSearch:
    planner = trainer.plan(recipe_file)
    phases = planner.graph.assets["mixture"].arguments["settings"].phases
    if phases and all(phase.weights for phase in phases):
        raise RecipeError(
            "a search finds mixture.weights, which no phase uses: leave out the weights of the one to search"
        )
    variant = trainer.build(planner)
    space = WeightSpace(variant, trainer.settings.tokens or 0)
    with recipe_file.located():
        shares = space.shares(space.natural)
    tokens = trainer.settings.tokens or min(
        proxy_budget(trainer.settings, {"the corpus": (variant, shares)}), space.budget
    )
    baselines = {"natural": space.natural, "uniform": np.ones(len(space.names))}
    if isinstance(variant.mixture.weights, dict):
        baselines["recipe"] = weights_of(variant.mixture, space.names, space.natural)
    if method == "regmix":
        found, regression = _regmix(trainer, space, tokens, trials, penalty)
    else:
        found, regression = _doremi(trainer, space, tokens, baselines.get("recipe", baselines["uniform"])), None

    samples = {
        name: (variant.corpus, quotas_of(space.shares(weights), tokens))
        for name, weights in ({SEARCHED: found} | baselines).items()
    }
    weights = space.written(found)
    return WeightSearch(
        method,
        weights,
        _block(weights | space.barred, reset_temperature=variant.mixture.temperature != 1),
        space.budget,
        {name: weights[name] * space.budget / size for name, size in space.sizes.items()},
        {name: space.written(own) for name, own in baselines.items()},
        variant.corpus.artifact.stats["overlapping"],
        regression,
        trainer.compare(samples),
    )


def _regmix(
    trainer: ProxyTrainer, space: WeightSpace, tokens: int, count: int | None, penalty: float
) -> tuple[Floats, dict[str, Any]]:
    if (count := count or max(32, 5 * len(space.names))) < _LEAST_TRIALS:
        raise RecipeError(f"--trials: a regression needs {_LEAST_TRIALS} trials or more")
    tried = propose(space.natural, count, space.feasible)
    sets = {name: trainer.sets[name] for name in trainer.settings.choosing}  # The others are not even scored.
    corpus, model = space.variant.corpus, trainer.settings.model
    runs = trainer.run(
        [
            Trial(corpus, model, trainer.device, quotas_of(space.shares(weights), tokens), seed, sets)
            for seed, weights in enumerate(tried, _FIRST_SEED)
        ]
    )
    losses = np.array([np.mean([sum(own["bits"]) / sum(own["bytes"]) for own in run.values()]) for run in runs])
    regression = Regression.fit(tried, losses)
    best = regression.optimum(space.natural, space.feasible, penalty)
    ranks = pl.select(pl.corr(pl.Series(left_out(tried, losses)), pl.Series(losses), method="spearman").fill_nan(0))
    return best, {
        "rank_correlation": ranks.item(),
        "pools_with_evidence": [
            name for i, name in enumerate(space.names) if regression.linear[i] or regression.logarithmic[i]
        ],
        "predicted": float(regression.predict(best[None])[0]),
        "trials": [
            {"weights": space.written(weights), "bits_per_byte": float(loss)}
            for weights, loss in zip(tried, losses, strict=True)
        ],
    }


def _doremi(trainer: ProxyTrainer, space: WeightSpace, tokens: int, reference_weights: Floats) -> Floats:
    reference = quotas_of(space.shares(reference_weights), tokens)
    pools = dict(zip(space.names, space.pool_shares().tolist(), strict=True))
    run = Doremi(space.variant.corpus, trainer.settings.model, trainer.device, reference, pools, _FIRST_SEED)
    [weights] = trainer.run([run])
    return np.array(weights)


def _block(weights: dict[str, float], reset_temperature: bool) -> str:
    names = (
        name if re.fullmatch(r"[\w/-]+", name, re.ASCII) else json.dumps(name, ensure_ascii=False) for name in weights
    )
    lines = [
        f"  {name}: {np.format_float_positional(weight, trim='-')}"
        for name, weight in zip(names, weights.values(), strict=True)
    ]
    return "\n".join(["weights:", *lines, *["temperature: 1"] * reset_temperature])
