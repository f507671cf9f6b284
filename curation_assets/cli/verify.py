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

    Damaged files are removed, and the next run rebuilds just those. Exits with 1 if there are any.
    """
    from curation_assets.engine.maintenance import verify

    with project.store.locked():
        found = verify(project.store)
    if as_json:
        print_json({"ok": not found.damaged, "checked": found.checked, "damaged": found.damaged})
    else:
        for path in found.damaged:
            echo(f"damaged or missing: {path}")
        verdict = f"{len(found.damaged):,} are damaged or missing. `curate run` rebuilds them."
        echo(f"Checked {found.checked:,} files: {verdict if found.damaged else 'all are intact.'}")
    if found.damaged:
        raise SystemExit(1)
