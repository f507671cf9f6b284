"""Options that several commands share."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

recipe_option = click.option(
    "--recipe", type=Path, default="recipe.yaml", show_default=True, metavar="PATH", help="The recipe to use."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
version_option = click.option("--version", default="current", metavar="NAME", help="A tag or id; by default, current.")
workers_option = click.option("--workers", type=click.IntRange(1), help="Local processes; by default, one a core.")
snapshot_option = click.option(
    "--snapshot", "snapshots", multiple=True, metavar="NAME", help="Only this snapshot, wildcard or FIRST..LAST."
)


def among_options(command: Callable[..., None]) -> Callable[..., None]:
    """`--dropped` and `--all`, passed as `among`."""
    for flag, text in ("all", "Kept and dropped documents."), ("dropped", "Dropped documents, as they were extracted."):
        command = click.option(f"--{flag}", "among", flag_value=flag, help=text)(command)
    return command


def with_project(command: Callable[..., None]) -> Callable[..., None]:
    """Add `--recipe` and `--set`, and pass the opened project as the first argument."""

    @recipe_option
    @click.option("--set", "overrides", multiple=True, metavar="KEY=VALUE", help="Override one key of the recipe.")
    @wraps(command)
    def opened(recipe: Path, overrides: tuple[str, ...], **options: Any) -> None:
        from curation_assets.project import Project

        command(Project(recipe, overrides), **options)

    return opened
