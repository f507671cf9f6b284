"""`curate show`"""

from typing import TYPE_CHECKING

import click

from curation_assets.cli.options import among_options, json_option, version_option, with_project
from curation_assets.cli.output import cell, echo, print_json

if TYPE_CHECKING:
    from curation_assets.lineage.search import Among
    from curation_assets.project import Project


@click.command("show")
@click.option("--where", metavar="SQL", help="A condition over `decisions`, `signals`, your fields and `text`.")
@among_options
@click.option("-n", "count", type=click.IntRange(1, 10_000), default=3, show_default=True, help="How many to print.")
@click.option("--seed", type=click.IntRange(0, 2**31), help="Print the same ones again. By default they vary.")
@version_option
@json_option
@with_project
def command(
    project: "Project",
    where: str | None,
    among: "Among | None",
    count: int,
    seed: int | None,
    version: str,
    as_json: bool,
) -> None:
    """Print whole documents at random: kept ones, or with --where any that meet it."""
    documents = project.show(where, among, count, seed, version)
    if as_json:
        print_json({"documents": list(documents)})
        return
    for document in documents:
        verdict = f"dropped at {document.stage}: {document.reason}" if document.stage else "kept"
        echo(f"── {cell(document.id, 200)} ({document.source}): {verdict}", bold=True)
        if document.url:
            echo(cell(document.url, 300))
        echo(f"\n{document.text or '(no text)'}\n")
    if not documents:
        echo("No document matches.")
