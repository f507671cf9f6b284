"""`curate export`"""

from math import isnan
from typing import TYPE_CHECKING

import click

from curation_assets.cli.options import json_option, version_option, with_project, workers_option
from curation_assets.cli.output import echo, print_json
from curation_assets.resources.errors import RecipeError

if TYPE_CHECKING:
    from curation_assets.project import Project


@click.command("export")
@click.argument("destination")
@version_option
@click.option("--format", "style", type=click.Choice(["parquet", "jsonl"]), default="parquet", show_default=True)
@click.option("--file-mb", type=click.FloatRange(1e-6, 1e6), default=500, show_default=True, help="MB of text a file.")
@click.option("--signal", "signals", multiple=True, metavar="NAME", help="Add this signal as a column.")
@click.option(
    "--fields/--no-fields",
    default=None,
    help="Export the inputs' own fields. By default yes, but not for sources that mask personal data.",
)
@click.option(
    "--license",
    "licences",
    multiple=True,
    metavar="[SOURCE=]NAME",
    help="The dataset's licence, or that of a source's documents where they state none.",
)
@click.option("--overwrite", is_flag=True, help="Replace the data files and README.md of an earlier export.")
@workers_option
@json_option
@with_project
def command(
    project: "Project",
    destination: str,
    version: str,
    style: str,
    file_mb: float,
    signals: tuple[str, ...],
    fields: bool | None,
    licences: tuple[str, ...],
    overwrite: bool,
    workers: int | None,
    as_json: bool,
) -> None:
    """Publish a version's corpus, with a dataset card, to a folder or an fsspec URL."""
    from pathlib import Path

    from curation_assets.publishing.export import Export, export

    if not destination or isnan(file_mb):
        raise RecipeError("--file-mb must be a number" if destination else "the destination's name is empty")
    named = {source or None: name for source, _, name in (text.rpartition("=") for text in licences)}
    settings = Export(
        destination if "://" in destination else str(Path(destination).expanduser().absolute()),
        style,
        max(round(file_mb * 1e6), 1),
        signals,
        fields,
        named.get(None),
        {source: name for source, name in named.items() if source},
        overwrite,
    )
    chosen = project.version(version)
    with project.workers(workers) as pool:
        files = export(chosen, settings, pool, project.recipe_file)
    documents = sum(file.documents for file in files)
    if as_json:
        print_json({"version": chosen.id, "documents": documents, "files": [file.path for file in files]})
    else:
        echo(f"Exported version {chosen.id}: {documents:,} documents in {len(files):,} files, and README.md.")
