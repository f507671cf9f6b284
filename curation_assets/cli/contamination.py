"""`curate contamination`"""

from typing import TYPE_CHECKING

import click

from curation_assets.cli.options import json_option, version_option, with_project
from curation_assets.cli.output import echo, print_json, print_table
from curation_assets.resources.errors import CurateError

if TYPE_CHECKING:
    from curation_assets.project import Project


@click.command("contamination")
@version_option
@json_option
@with_project
def command(project: "Project", version: str, as_json: bool) -> None:
    """How many items of each benchmark were found, and where the lists of items are."""
    from curation_assets.stages.decontaminate.lists import ITEMS

    found = project.version(version).artifacts(ITEMS)
    if not found:
        raise CurateError("this version was built without benchmarks: name them under `decontaminate` in the recipe")
    benchmarks, folder = found[0].stats["benchmarks"], found[0].location
    if as_json:
        print_json({"benchmarks": benchmarks, "folder": str(folder)})
        return
    columns = ["items", "clean", "contaminated", "skipped", "documents"]
    print_table(["benchmark", *columns], [[name, *map(counts.get, columns)] for name, counts in benchmarks.items()])
    echo(f"\nThe lists of items are in {folder}")
