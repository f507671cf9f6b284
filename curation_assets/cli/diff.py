"""`curate diff`"""

from typing import TYPE_CHECKING

import click

from curation_assets.cli.options import json_option, with_project
from curation_assets.cli.output import cell, echo, print_json, print_table

if TYPE_CHECKING:
    from curation_assets.project import Project

_LINES_SHOWN = 12


@click.command("diff")
@click.argument("first", metavar="A")
@click.argument("second", default="current", metavar="[B]")
@json_option
@with_project
def command(project: "Project", first: str, second: str, as_json: bool) -> None:
    """Compare two corpus versions: recipe, inputs, documents and tokens.

    Each is a tag or an id; B is the current version by default.
    """
    found = project.diff(first, second)
    if as_json:
        print_json(found)
        return
    echo(" -> ".join(found.versions), bold=True)
    _print_lines("Recipe", found.recipe)
    echo()
    rows = (
        [s.source, *s.documents, sum(s.added.values()), sum(s.removed.values()), s.reworded, *s.tokens]
        for s in found.sources
    )
    print_table(["source", "documents A", "documents B", "added", "removed", "changed", "tokens A", "tokens B"], rows)
    if any(old != new for old, new in found.drawn.values()):
        echo()
        print_table(["pool", "tokens drawn A", "tokens drawn B"], ([pool, *both] for pool, both in found.drawn.items()))
    for source in found.sources:
        for kind, label, reasons in ("added", "in A", source.added), ("removed", "in B", source.removed):
            if reasons:
                why = ", ".join(f"{reason} {count:,}" for reason, count in reasons.items())
                echo(f"\n{source.source}, {kind} ({label}: {why})")
                echo("\n".join(f"  {cell(name)}" for name in source.examples[kind]))
    _print_lines("Inputs", found.inputs)
    _print_lines("Libraries", found.libraries)


def _print_lines(title: str, lines: list[str]) -> None:
    if lines:
        echo(f"\n{title}", bold=True)
        more = [f"… and {len(lines) - _LINES_SHOWN:,} more (--json has all)"] * (len(lines) > _LINES_SHOWN)
        echo("\n".join(f"  {cell(line, 200)}" for line in lines[:_LINES_SHOWN] + more))
