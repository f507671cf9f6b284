"""`curate run`"""

from typing import TYPE_CHECKING

import click

from curation_assets.cli.options import json_option, snapshot_option, with_project, workers_option
from curation_assets.cli.output import counted, echo, print_json, print_table, progress_bars

if TYPE_CHECKING:
    from curation_assets.lineage.funnel import Level
    from curation_assets.project import Project, Run


@click.command("run")
@click.argument("assets", nargs=-1, metavar="[ASSET]...")
@snapshot_option
@workers_option
@click.option("--force", is_flag=True, help="Recompute the named assets even if they are up to date.")
@json_option
@with_project
def command(
    project: "Project",
    assets: tuple[str, ...],
    snapshots: tuple[str, ...],
    workers: int | None,
    force: bool,
    as_json: bool,
) -> None:
    """Materialise what is out of date.

    ASSET is a key (web/filtered), a source (web), a name in every source (tokens) or a wildcard. Out-of-date parents
    are built first.
    """
    with progress_bars() as progress:
        run = project.run(assets, snapshots, workers=workers, force=force, progress=progress)
    print_run(project, run, as_json)


def print_run(project: "Project", run: "Run", as_json: bool, tables: int | None = None) -> None:
    """`tables` is how many sources get their funnel. The others get one line."""
    from curation_assets.lineage.funnel import funnel

    funnels = {source: funnel(run.version, source) for source in run.version.layouts} if run.version else {}
    failed = run.failed_checks
    for source, levels in funnels.items():
        if not levels[-1].documents:
            click.echo(f"warning: no document of {source} is kept; the view `decisions` has the reasons", err=True)
    for name, message in failed.items():
        click.echo(f"check failed: {name}: {message}", err=True)
    if as_json:
        work = {"computed": run.computed, "reused": run.reused, "processed": run.processed, "shards": run.shards}
        print_json(work | {"version": run.version and run.version.id, "funnel": funnels, "failed_checks": failed})
        return
    for number, (source, levels) in enumerate(funnels.items()):
        if tables is not None and number >= tables:
            echo(f"{source}: {levels[-1].documents:,} of {counted(levels[0].documents, 'document')} kept")
            continue
        print_table([source, "documents", "tokens", "dropped"], [_row(level, level is levels[-1]) for level in levels])
        echo()
    echo(f"{counted(len(run.computed), 'asset')} computed, {len(run.reused)} reused.")
    if run.version is None:
        echo("Other assets are still out of date: `curate run` finishes the corpus and records its version.")
    else:
        echo(f"Version {run.version.id}" + (" (made with --set, so not current)" * project.recipe_file.is_trial))
    if run.shards:
        echo(f"Shards: {run.shards}")


def _row(level: "Level", exact: bool) -> list[object]:
    tokens = level.tokens if exact or level.tokens is None else f"~{level.tokens:,}"
    reasons = sorted(level.dropped.items(), key=lambda item: -item[1])
    dropped = [f"{reason} {count:,}" for reason, count in reasons[:3]] + ["…"] * (len(reasons) > 3)
    return [f"  {level.stage}", level.documents, tokens, ", ".join(dropped)]
