"""`curate whatif`"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from curation_assets.cli.options import json_option, recipe_option
from curation_assets.cli.output import cell, echo, print_json, print_table

if TYPE_CHECKING:
    from curation_assets.lineage.whatif import Impact, Outcome


@click.command("whatif")
@click.argument("more", nargs=-1, metavar="[KEY=A,B]...")
@click.option("--set", "edits", multiple=True, metavar="KEY=A[,B...]", help="A value to try, or several.")
@click.option("--samples", type=click.IntRange(0, 100), default=3, show_default=True, help="Documents to show.")
@recipe_option
@json_option
def command(more: tuple[str, ...], edits: tuple[str, ...], samples: int, recipe: Path, as_json: bool) -> None:
    """Show what an edit would drop or admit, without running it.

    It compares the recipe, with any --set, against the current version, using the signals stored there.
    """
    from curation_assets.project import Project

    outcomes = Project(recipe).whatif(*edits, *more, samples=samples)
    if as_json:
        print_json({"outcomes": outcomes})
        return
    if not outcomes:
        echo("No rule differs from those of the current version.")
        return
    header = ["source", "edit", "kept now", "gained", "tokens", "lost", "tokens", "fail only this"]
    print_table(header, map(_row, outcomes))
    for outcome in outcomes:
        for verb, effect in ("gained", outcome.gained), ("lost", outcome.lost):
            if effect.documents:
                echo(
                    f"\n{outcome.source}, {cell('; '.join(outcome.changes), 200)}: {effect.documents:,} {verb}",
                    bold=True,
                )
                _print_effect(effect)
    if unknown := dict.fromkeys(line for outcome in outcomes for line in outcome.unknown):
        echo("\nWhat this cannot know", bold=True)
        echo("\n".join(f"  {line}" for line in unknown))


def _row(outcome: "Outcome") -> list[object]:
    gained, lost, edit = outcome.gained, outcome.lost, "; ".join(outcome.changes) or "none"
    about = f"~{gained.tokens:,}" if gained.tokens else gained.tokens
    counts = [outcome.kept_now, gained.documents, about, lost.documents, lost.tokens, outcome.only_this_rule]
    return [outcome.source, edit, *counts]


def _print_effect(effect: "Impact") -> None:
    for label, counts in ("domains", effect.domains), ("languages", effect.languages):
        if counts:
            echo(f"  {label}: {', '.join(f'{cell(name)} {count:,}' for name, count in counts.items())}")
    for sample in effect.samples:
        echo(f"  {cell(sample.url or sample.id)}\n    │ {cell(sample.text, 200)}")
