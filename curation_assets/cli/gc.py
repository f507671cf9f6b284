"""`curate gc`"""

import sys
from collections import Counter
from typing import TYPE_CHECKING

import click

from curation_assets.cli.options import json_option, with_project
from curation_assets.cli.output import echo, print_json, print_table

if TYPE_CHECKING:
    from curation_assets.engine.maintenance import Garbage
    from curation_assets.project import Project
    from curation_assets.takedowns.purge import Purged


@click.command("gc")
@click.option("--yes", "-y", is_flag=True, help="Delete without asking. Without it, a script gets only the list.")
@click.option("--dry-run", is_flag=True, help="Only list.")
@click.option("--purge", is_flag=True, help="Also erase taken-down text, from kept versions too.")
@json_option
@with_project
def command(project: "Project", yes: bool, dry_run: bool, purge: bool, as_json: bool) -> None:
    """List, and free, what no current or tagged version needs."""
    with project.store.locked():
        # First, while old versions can still tell what was taken down.
        purged = _purge(project) if purge and not dry_run else None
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
            asks = not (yes or dry_run or as_json) and sys.stdin.isatty() and bool(sizes)
            deletes = not dry_run and (yes or (asks and click.confirm("Delete these?", err=True)))
            return deletes

        garbage = project.gc(confirm)
    if as_json:
        listed = {"versions": garbage.versions, "files": len(garbage.files), "bytes": sizes.total()}
        print_json(listed | {"deleted": deletes, "purged": purged})
        return
    if purged:
        echo(f"Erased {purged.documents:,} taken-down documents from the store. Your inputs and exports are untouched.")
    if purged and purged.versions:
        echo(f"The shards of {', '.join(purged.versions)} held some, and are gone. `curate run` builds new ones.")
    if not sizes:
        echo("There is nothing to free.")
    else:
        echo(
            f"Freed {sizes.total():,} bytes." if deletes else "Nothing unused was deleted: `curate gc --yes` does that."
        )


def _purge(project: "Project") -> "Purged":
    from curation_assets.stages.privacy.takedowns import in_recipe
    from curation_assets.takedowns.holdings import enter
    from curation_assets.takedowns.purge import purge

    with project.workers() as workers:
        enter(project.store, workers, in_recipe(project.recipe_file), "from the recipe")
        purged = purge(project.store, workers)
    if purged.names:
        from curation_assets.orchestration.erasure import erase_excerpts

        erase_excerpts(project.store, purged.names)
    return purged
