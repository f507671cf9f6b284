"""`curate mix search`"""

from math import isnan
from typing import TYPE_CHECKING

import click

from curation_assets.cli.experimenting import Experimenter, print_comparison, with_experimenter
from curation_assets.cli.output import echo, print_table
from curation_assets.resources.errors import RecipeError

if TYPE_CHECKING:
    from curation_assets.experiments.search import Method, WeightSearch


@click.command("search")
@click.option("--method", type=click.Choice(["regmix", "doremi"]), default="regmix", show_default=True)
@click.option("--trials", type=click.IntRange(1, 10_000), help="RegMix's proxies; by default 5 a pool, and 32 or more.")
@click.option(
    "--kl-penalty",
    "penalty",
    type=click.FloatRange(0, 1000),
    help="How strongly RegMix keeps to the natural shares; by default 0.1, and 0 for not at all.",
)
@with_experimenter
def search_command(experimenter: Experimenter, method: "Method", trials: int | None, penalty: float | None) -> None:
    """Find mixture weights with proxy models, and print them as a block for the recipe.

    RegMix minimises bits per byte on the evaluation sets that are not held out. DoReMi uses no set to choose. Fresh
    proxies then compare the result with natural and uniform weights.
    """
    from curation_assets.experiments.recording import MIXTURE_SEARCH
    from curation_assets.experiments.regmix import KL_PENALTY
    from curation_assets.experiments.search import search

    if (mix := click.get_current_context().parent) and any(
        mix.get_parameter_source(name) is click.core.ParameterSource.COMMANDLINE for name in mix.params
    ):
        raise RecipeError("the options of `curate mix search` go after the word search")
    if (trials or penalty is not None) and method != "regmix":
        raise RecipeError("--trials and --kl-penalty are for --method regmix: DoReMi fits no regression")
    if penalty is not None and isnan(penalty):
        raise RecipeError("--kl-penalty must be a number")
    options = method, trials, KL_PENALTY if penalty is None else penalty
    recipe_file, called = experimenter.project.recipe_file, f"mix search --method {method}"
    experimenter.run(MIXTURE_SEARCH, called, lambda trainer: search(trainer, recipe_file, *options), _show)


def _show(found: "WeightSearch") -> None:
    from curation_assets.recipe.amounts import amount

    columns = [*found.baselines.values(), found.weights]
    rows = [[f"  {name}", *(f"{own[name]:.2%}" for own in columns), f"{n:.2f}"] for name, n in found.epochs.items()]
    print_table(["pool", *found.baselines, "searched", f"epochs in {amount(found.budget)} tokens"], rows)
    echo()
    if overlaps := sum(found.overlapping.values()):
        echo(f"{overlaps:,} evaluation overlaps were removed from the proxies' training text.")
    if fit := found.regression:
        echo(
            f"Over {len(fit['trials'])} trials, the regression ranks those it has not seen with a correlation of "
            f"{fit['rank_correlation']:.2f}. It predicts {fit['predicted']:.4f} bits per byte."
        )
        echo(f"The trials show an effect of {len(fit['pools_with_evidence'])} of the {len(found.weights)} pools.")
    print_comparison(found.comparison)
    echo()
    echo("# Under `mixture:`")
    echo(found.block)
