"""`curate ablate`"""

from typing import TYPE_CHECKING

import click

from curation_assets.cli.experimenting import Experimenter, print_comparison, with_experimenter
from curation_assets.cli.output import echo, print_table

if TYPE_CHECKING:
    from curation_assets.experiments.ablation import Ablation


@click.command("ablate")
@click.option("--vary", "edits", multiple=True, required=True, metavar="KEY=A,B,C", help="The values to compare.")
@with_experimenter
def command(experimenter: Experimenter, edits: tuple[str, ...]) -> None:
    """Compare variants of the recipe by the proxy models that they train.

    The first value is the baseline. With several --vary, every combination is tried.

    \b
      curate ablate --vary sources.web.rules.min_words=50,100,200
    """
    from curation_assets.experiments.ablation import ablate, variants_of
    from curation_assets.experiments.recording import ABLATION

    recipes = variants_of(experimenter.project.recipe_file, edits)
    called = "ablate" + "".join(f" --vary {edit}" for edit in edits)
    experimenter.run(ABLATION, called, lambda trainer: ablate(trainer, recipes), _show)


def _show(ablation: "Ablation") -> None:
    rows = [
        [f"  {tried.name}", tried.tokens, f"{tried.epochs:.2f}", sum(tried.overlapping.values())]
        for tried in ablation.variants
    ]
    print_table(["variant", "tokens kept", "epochs", "evaluation overlaps removed"], rows)
    echo()
    print_comparison(ablation.comparison)
