"""`curate report`"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from curation_assets.cli.options import json_option, version_option, with_project
from curation_assets.cli.output import echo, print_json

if TYPE_CHECKING:
    from curation_assets.project import Project


@click.command("report")
@click.option("--out", type=Path, default="report.html", show_default=True, metavar="FILE", help="The page to write.")
@version_option
@json_option
@with_project
def command(project: "Project", out: Path, version: str, as_json: bool) -> None:
    """Write one self-contained HTML page about the corpus."""
    from curation_assets.lineage.report.page import render

    viewer = project.viewer(version)
    page = render(viewer)
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(page, "utf-8")
    if as_json:
        print_json({"version": viewer.version.id, "report": out.absolute()})
    else:
        echo(f"Wrote {out}")
