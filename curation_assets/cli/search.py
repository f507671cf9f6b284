"""`curate search`"""

from typing import TYPE_CHECKING

import click

from curation_assets.cli.options import among_options, json_option, version_option, with_project
from curation_assets.cli.output import cell, counted, echo, print_json, printable

if TYPE_CHECKING:
    from curation_assets.lineage.search import Among
    from curation_assets.project import Project


@click.command("search")
@click.argument("phrase", nargs=-1, required=True)
@among_options
@click.option("-n", "--limit", type=click.IntRange(0), default=10, show_default=True, help="The matches to print.")
@version_option
@json_option
@with_project
def command(
    project: "Project", phrase: tuple[str, ...], among: "Among | None", limit: int, version: str, as_json: bool
) -> None:
    """Count and print the documents that hold these words in a row, in any case."""
    found = project.search(" ".join(phrase), among or "kept", limit, version)
    if as_json:
        print_json(found)
        return
    for match in found.matches:
        verdict = f" (dropped at {match.stage}: {match.reason})" if match.stage else ""
        echo(f"{cell(match.url or match.id, 200)}{verdict}", bold=True)
        start, end = match.span or (0, 0)
        text = match.excerpt.replace("\n", " ")
        before, words, after = map(printable, (text[:start], text[start:end], text[end:]))
        click.echo(f"  {before}{click.style(words, reverse=True)}{after}\n")
    which = {"dropped": "dropped document", "all": "document"}.get(among or "", "kept document")
    more = f" ({len(found.matches):,} shown)" * (0 < len(found.matches) < found.count)
    echo(f"{counted(found.count, which)} {'holds' if found.count == 1 else 'hold'} the phrase{more}.")
