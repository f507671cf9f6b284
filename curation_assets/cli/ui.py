"""`curate ui`"""

from contextlib import ExitStack
from pathlib import Path

import click

from curation_assets.cli.options import recipe_option
from curation_assets.cli.output import echo
from curation_assets.resources.errors import CurateError


@click.command("ui")
@click.option("--port", type=click.IntRange(0, 65535), default=3000, show_default=True, help="0 takes any free port.")
@click.option("--host", default="127.0.0.1", show_default=True, help="The UI has no login: mind who can reach it.")
@recipe_option
def command(recipe: Path, port: int, host: str) -> None:
    """Serve the Dagster web UI, with sensors and schedules running, and `curate browse` beside it, until Ctrl-C."""
    from curation_assets.browse.server import serving
    from curation_assets.orchestration.serving import serve
    from curation_assets.project import Project

    def ready(url: str) -> None:
        echo(f"The UI is at {url} (Ctrl-C stops it)")
        echo(f"The corpus is at {browse_url}")

    project = Project(recipe)
    with ExitStack() as stack:
        try:
            browse_url = stack.enter_context(serving(project, (port + 1) % 2**16 if port else 0, prepare=False))
        except CurateError:  # That port is taken.
            browse_url = stack.enter_context(serving(project, 0, prepare=False))
        serve(project, host, port, browse_url, ready)
