"""An ablation: variants of a recipe, compared by the proxies that they train on equal budgets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from math import floor, prod

import numpy as np

from curation_assets.engine.checks import InvariantError
from curation_assets.engine.planner import Planner
from curation_assets.experiments.comparison import VariantComparison
from curation_assets.experiments.samples import quotas_of, shares_of
from curation_assets.experiments.trainer import ProxyTrainer, Variant
from curation_assets.recipe.amounts import amount
from curation_assets.recipe.experiments import Experiments
from curation_assets.recipe.loading import RecipeFile
from curation_assets.resources.errors import CurateError, RecipeError
from curation_assets.stages.mixture.allocation import allocate_uncapped
from curation_assets.stages.mixture.supply import Floats, ratio

MAX_VARIANTS = 64
_FIXED = ("experiments", "store", "workers")
_LEAST_TOKENS = 100


@dataclass(frozen=True)
class VariantSummary:
    name: str
    edits: list[str]
    tokens: int
    """What the variant keeps, less the documents that overlap an evaluation set."""
    epochs: float
    """How often a proxy sees its most repeated pool."""
    overlapping: dict[str, int]
    """For each evaluation set, the sampled documents that were left out for overlapping it."""


@dataclass(frozen=True)
class Ablation:
    variants: list[VariantSummary]
    comparison: VariantComparison


def variants_of(recipe_file: RecipeFile, edits: Sequence[str]) -> dict[str, RecipeFile]:
    """Each combination of the values, under a short name."""
    keys = [edit.partition("=")[0].strip() for edit in edits]
    for key in keys:
        if key.partition(".")[0] in _FIXED:
            raise RecipeError(f"--vary: {key} does not change the corpus, and must be the same for every variant")
        if key == "mixture.seed":
            raise RecipeError("--vary: every variant is tried with several seeds already; --seeds says how many")
        if keys.count(key) > 1:
            raise RecipeError(f"--vary: {key} is given twice; list its values once, as {key}=A,B,C")
    if (count := prod(len(recipe_file.variants([edit])) for edit in edits)) > MAX_VARIANTS:
        raise RecipeError(f"--vary: {count:,} variants are too many; the limit is {MAX_VARIANTS}")
    steps = zip(*(key.split(".")[:-1] for key in keys), strict=False)
    shared = len([*takewhile(lambda step: len(set(step)) == 1, steps)])
    variants = {
        ", ".join(edit.split(".", shared)[-1] for edit in variant.overrides[len(recipe_file.overrides) :]): variant
        for variant in recipe_file.variants(edits)
    }
    if len(variants) < 2:
        raise RecipeError("--vary needs two or more different values, such as sources.web.rules.min_words=50,100")
    return variants


def ablate(trainer: ProxyTrainer, recipes: Mapping[str, RecipeFile]) -> Ablation:
    planners = {name: trainer.plan(recipe_file) for name, recipe_file in recipes.items()}
    variants = {name: _built(trainer, name, planner) for name, planner in planners.items()}
    shares = {name: _shares(name, variant) for name, variant in variants.items()}
    budget = proxy_budget(trainer.settings, {name: (variants[name], own) for name, own in shares.items()})
    comparison = trainer.compare(
        {name: (variants[name].corpus, quotas_of(own, budget)) for name, own in shares.items()}
    )
    tried = []
    for name, variant in variants.items():
        stats, epochs = variant.corpus.artifact.stats, budget / _single_pass(variant, shares[name])
        tried.append(VariantSummary(name, list(recipes[name].overrides), stats["tokens"], epochs, stats["overlapping"]))
    return Ablation(tried, comparison)


def _built(trainer: ProxyTrainer, name: str, planner: Planner) -> Variant:
    try:
        return trainer.build(planner)
    except InvariantError as error:
        raise CurateError(f"no proxy can be trained on {name}: {error}") from None


def _shares(name: str, variant: Variant) -> Floats:
    """The real run's shares, or if the variant is too small for that run, the shares that its weights ask for."""
    overlaps = any(variant.corpus.artifact.stats["overlapping"].values())
    if not any(cell.tokens for cell in variant.cells):
        cause = "every document that it keeps overlaps an evaluation set" if overlaps else "it keeps no document"
        raise CurateError(f"no proxy can be trained on {name}: {cause}")
    try:
        return shares_of(allocate_uncapped(variant.mixture, variant.cells), variant.cells)
    except RecipeError as refusal:
        without = ", less the documents that overlap an evaluation set" * overlaps
        raise RecipeError(f"no proxy can be trained on {name}{without}: {refusal}") from None


def _single_pass(variant: Variant, shares: Floats) -> float:
    """The longest run with these shares in which nothing repeats."""
    return float(1 / ratio(shares.sum(axis=0), np.array([cell.tokens for cell in variant.cells], float)).max())


def proxy_budget(settings: Experiments, mixtures: Mapping[str, tuple[Variant, Floats]]) -> int:
    """The tokens that every proxy trains on."""
    for name, (variant, shares) in mixtures.items():
        room = _single_pass(variant, shares) * variant.mixture.max_epochs
        if settings.tokens and settings.tokens > room * (1 + 1e-9):
            raise RecipeError(
                f"{name} can give a proxy {amount(room, floor)} tokens under the cap of {variant.mixture.max_epochs:g} "
                f"epochs, and not {amount(settings.tokens)}: lower --tokens, or raise mixture.max_epochs"
            )
    passes = {name: _single_pass(*own) * min(own[0].mixture.max_epochs, 1) for name, own in mixtures.items()}
    smallest = min(passes, key=passes.__getitem__)
    budget = settings.tokens or min(settings.most_tokens, floor(passes[smallest] + 1e-6))
    if budget < _LEAST_TOKENS:
        raise CurateError(f"{smallest} has only {budget} tokens to train on, and a proxy needs {_LEAST_TOKENS}")
    return budget
