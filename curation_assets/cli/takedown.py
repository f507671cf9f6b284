"""`curate takedown`"""

from typing import TYPE_CHECKING, Any

import click

from curation_assets.cli.options import json_option, with_project
from curation_assets.cli.output import echo, print_json, print_table

if TYPE_CHECKING:
    from curation_assets.project import Project
    from curation_assets.takedowns.operations import TakedownReport
    from curation_assets.takedowns.purge import Purge

_SHOWN = 40


@click.command("takedown")
@click.argument("documents", nargs=-1, metavar="[ID|URL]...")
@click.option("--url", "urls", multiple=True, help="A page.")
@click.option(
    "--domain", "domains", multiple=True, help="A domain with its subdomains, or HOST/PATH with all below it."
)
@click.option("--id", "ids", multiple=True, help="An id in any source, or SOURCE:ID.")
@click.option("--text", "texts", multiple=True, help="A passage: any document that contains most of it.")
@click.option("--files", is_flag=True, help="The values above are files: tables, or one entry a line.")
@click.option("--note", default="", help="Kept with the new entries, such as a case number.")
@click.option("--lift", is_flag=True, help="Take these entries off the list instead, unless they are erased.")
@json_option
@with_project
def command(
    project: "Project", documents: tuple[str, ...], files: bool, note: str, lift: bool, as_json: bool, **given: Any
) -> None:
    """Remove documents and their duplicates from every later version, and tell which versions hold them.

    With no arguments, list the takedowns.
    """
    if lift:
        report = project.lift(*documents, files=files, **given)
    else:
        report = project.takedown(*documents, files=files, note=note, **given)
    if as_json:
        print_json(vars(report))
    else:
        if lift:
            echo("Lifted: `curate run` brings its documents back. This is what is left of the list.\n")
        _print(report)


def _print(report: "TakedownReport") -> None:
    if not report.takedowns:
        echo("Nothing is taken down.")
        return
    unmatched = [{"matches no document": name} for name in report.unmatched]
    for name, rows in (("takedowns", report.takedowns), ("documents", report.documents), ("takedowns", unmatched)):
        if rows:
            print_table(list(rows[0]), [list(row.values()) for row in rows[:_SHOWN]], width=60)
            echo(f"and {len(rows) - _SHOWN:,} more {name}: --json lists all\n" if len(rows) > _SHOWN else "")
    if report.damaged_versions:
        echo(f"Damage kept parts of these versions from being searched: {', '.join(report.damaged_versions)}")
    if not report.versions:
        echo("No version holds them in its corpus.")
        return
    held = [(row["version"], ", ".join(row["tags"]), row["documents"]) for row in report.versions]
    print_table(["held by version", "tags", "documents"], held)
    if not all(row["erased"] for row in report.takedowns):
        echo("\n`curate run` builds a version without the documents above, and `curate gc --purge` erases their text.")


def print_purge(purge: "Purge") -> None:
    """What `curate gc --purge` is about to erase."""
    echo(f"A purge erases taken-down text for good, and deletes unfinished runs. Documents: {purge.documents:,}")
    if purge.names:
        print_table(["document"], [[name] for name in purge.names[:_SHOWN]])
    if len(purge.names) > _SHOWN:
        echo(f"and {len(purge.names) - _SHOWN:,} more: --json lists all")
    if purge.versions:
        tags = f". Their tags: {', '.join(purge.tags)}" if purge.tags else ""
        echo(f"These versions hold some, and lose their shards: {', '.join(purge.versions)}{tags}")
    if purge.deleted_versions:
        echo(f"These versions are too damaged to be searched, and are deleted: {', '.join(purge.deleted_versions)}")
    if purge.unsearched_tags:
        names = ", ".join(purge.unsearched_tags)
        echo(f"These are too damaged to be searched, and may keep the text until they are untagged: {names}")
