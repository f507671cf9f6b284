"""`curate gc`"""

import sys
from collections import Counter
from typing import TYPE_CHECKING

import click

from curation_assets.cli.options import json_option, with_project
from curation_assets.cli.output import echo, print_json, print_table
from curation_assets.cli.takedown import print_purge

if TYPE_CHECKING:
    from curation_assets.engine.maintenance import Garbage
    from curation_assets.project import Project
    from curation_assets.takedowns.purge import Purge


@click.command("gc")
@click.option("--yes", "-y", is_flag=True, help="Delete without asking. Without it, a script gets only the list.")
@click.option("--dry-run", is_flag=True, help="Only list.")
@click.option("--purge", is_flag=True, help="Also erase taken-down text, from kept versions too.")
@json_option
@with_project
def command(project: "Project", yes: bool, dry_run: bool, purge: bool, as_json: bool) -> None:
    """List, and free, what no current or tagged version needs."""

    def agrees(question: str) -> bool:
        asks = not (yes or as_json) and sys.stdin.isatty()
        return not dry_run and (yes or (asks and click.confirm(question, err=True)))

    declined = False

    def confirm_purge(listed: "Purge") -> bool:
        nonlocal declined
        if not as_json:
            print_purge(listed)
        declined = not agrees("Erase them? This cannot be undone.")
        return not declined

    with project.store.locked():
        # First, while old versions can still tell what was taken down.
        purged = project.purge(confirm_purge) if purge else None
        sizes: Counter[str] = Counter()
        deletes = False

        def confirm(garbage: "Garbage") -> bool:
            nonlocal deletes
            for file, size in garbage.files.items():
                kind, name, *_ = file.split("/")
                sizes[f"{kind}/{name}" if kind == "outputs" else kind] += size
            if not as_json and sizes:
                echo(f"Versions that are neither current nor tagged: {', '.join(garbage.versions) or 'none'}")
                print_table(["unused", "bytes"], [*sizes.items(), ("total", sizes.total())])
            deletes = not declined and (agrees("Delete these?") if sizes else yes and not dry_run)
            return deletes

        garbage = project.gc(confirm)
    if as_json:
        listed = {"versions": garbage.versions, "files": len(garbage.files), "bytes": sizes.total()}
        print_json(listed | {"deleted": deletes, "purged": purged})
        return
    if purged and purged.erased:
        echo(
            f"Taken-down documents erased from the store: {purged.documents:,}. Your inputs and exports are untouched."
        )
        echo("Run `curate run` to build the corpus again without them.")
    elif purged:
        echo("Nothing was erased: `curate gc --purge --yes` does that." if declined else "There is nothing to erase.")
    if not sizes and not purged:
        echo("There is nothing to free.")
    elif sizes:
        echo(
            f"Freed {sizes.total():,} bytes." if deletes else "Nothing unused was deleted: `curate gc --yes` does that."
        )
