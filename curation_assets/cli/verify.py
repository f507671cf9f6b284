"""`curate verify`"""

from typing import TYPE_CHECKING

import click

from curation_assets.cli.options import json_option, with_project
from curation_assets.cli.output import echo, print_json

if TYPE_CHECKING:
    from curation_assets.project import Project


@click.command("verify")
@json_option
@with_project
def command(project: "Project", as_json: bool) -> None:
    """Check every stored file against its checksum.

    A damaged file is restored from its copy, or removed for the next run to rebuild. Exits with 1 if there were any.
    """
    found = project.verify()
    if as_json:
        print_json({"ok": found.ok, **vars(found)})
    else:
        for state, paths in ("damaged or missing", found.damaged), ("restored", found.restored), ("lost", found.lost):
            for path in paths:
                echo(f"{state}: {path}")
        echo(f"Checked {found.checked:,} files: {'all are intact' if found.ok else 'not all were intact'}.")
        if found.damaged:
            echo(f"{len(found.damaged):,} are damaged or missing. `curate run` rebuilds those that the recipe needs.")
        if tags := [name for name in found.versions if not name.startswith("current")]:
            echo(f"{', '.join(tags)} can be rebuilt only from the recipe and inputs that `curate versions TAG` prints.")
        if found.lost:
            echo("No run can rebuild what is lost: restore it from a backup, or delete it and enter it again.")
    if not found.ok:
        raise SystemExit(1)
