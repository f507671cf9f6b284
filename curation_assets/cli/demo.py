"""`curate demo`"""

import shlex
from pathlib import Path

import click

from curation_assets.cli.options import json_option, workers_option
from curation_assets.cli.output import echo, progress_bars
from curation_assets.cli.run import print_run

_NEXT = """\
  curate explain https://recipes.example.com/bread-explained   # why was this page dropped?
  curate plan --set sources.web.rules.min_words=100            # what would this edit recompute?
  curate browse                                                # read what was kept and dropped"""


@click.command("demo")
@click.argument("directory", type=Path, default="demo", metavar="[DIR]")
@workers_option
@json_option
def command(directory: Path, workers: int | None, as_json: bool) -> None:
    """Write a sample project and run it.

    DIR is `demo` by default. No file is overwritten: a sample that is there already is run as it is.
    """
    from curation_assets.project import Project
    from curation_assets.sample.writing import write_sample

    project = Project(write_sample(directory))
    with progress_bars(lines=False) as progress:
        run = project.run(workers=workers, progress=progress)
    print_run(project, run, as_json, tables=1)
    if not as_json:
        echo(f"\nNext:\n  cd {shlex.quote(str(directory))}\n{_NEXT}")
