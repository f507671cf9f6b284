"""`curate versions`"""

from typing import TYPE_CHECKING

import click

from curation_assets.cli.options import json_option, with_project
from curation_assets.cli.output import print_json, print_table

if TYPE_CHECKING:
    from curation_assets.project import Project


@click.command("versions")
@click.argument("name", required=False)
@json_option
@with_project
def command(project: "Project", name: str | None, as_json: bool) -> None:
    """List the corpus versions, or print one's manifest.

    The manifest has the recipe with every default and seed, each input file and model with its hash, and the versions
    of the libraries.
    """
    from curation_assets.lineage.funnel import size

    if name:
        print_json(project.versions.get(name).manifest())
        return
    tags = project.versions.tags()
    rows = [
        {
            "id": version.id,
            "created": version.record["created"],
            "recipe": version.record["recipe_file"],
            "tags": [tag for tag, tagged in tags.items() if tagged == version.id],
            **size(version),
            "set": version.record["overrides"],
            "failure": version.failure,
        }
        for version in project.versions.all()
    ]
    if as_json:
        print_json({"versions": rows})
        return
    cells = ([" ".join(value) if isinstance(value, list) else value for value in row.values()] for row in rows)
    print_table(["version", "created", "recipe", "tags", "documents", "tokens", "--set", "failure"], cells)
