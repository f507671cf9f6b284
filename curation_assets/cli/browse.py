"""`curate browse`"""

import threading
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from curation_assets.cli.options import with_project
from curation_assets.cli.output import echo

if TYPE_CHECKING:
    from curation_assets.project import Project


@click.command("browse")
@click.option("--port", type=click.IntRange(0, 65535), default=3001, show_default=True, help="0 takes any free port.")
@with_project
def command(project: "Project", port: int) -> None:
    """Read, filter and search the corpus in a browser, and set thresholds by eye."""
    from curation_assets.browse.server import serving

    with serving(project, port) as url, suppress(KeyboardInterrupt):
        echo(f"The corpus is at {url} (Ctrl-C stops it)")
        threading.Event().wait()
