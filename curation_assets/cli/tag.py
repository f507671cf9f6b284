"""`curate tag`"""

from typing import TYPE_CHECKING

import click

from curation_assets.cli.options import json_option, with_project
from curation_assets.cli.output import echo, print_json

if TYPE_CHECKING:
    from curation_assets.project import Project


@click.command("tag")
@click.argument("name")
@click.argument("version", default="current")
@click.option("--force", is_flag=True, help="Move the tag if it names another version.")
@click.option("--delete", is_flag=True, help="Remove the tag, so that `curate gc` may free its version.")
@json_option
@with_project
def command(project: "Project", name: str, version: str, force: bool, delete: bool, as_json: bool) -> None:
    """Name a version (by default, the current one), which keeps it from `gc`."""
    tagged = None if delete else project.tag(name, version, move=force)
    if delete:
        project.untag(name)
    if as_json:
        print_json({"tag": name, "version": tagged and tagged.id})
    else:
        echo(f"{name} names version {tagged.id}" if tagged else f"Removed the tag {name}")
