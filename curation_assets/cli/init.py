"""`curate init`"""

from pathlib import Path

import click

from curation_assets.cli.options import json_option
from curation_assets.cli.output import echo, print_json
from curation_assets.resources.errors import RecipeError, nearest


@click.command("init")
@click.argument("directory", type=Path, default=".", metavar="[DIR]")
@click.option("--preset", default="web", show_default=True, metavar="NAME", help="The preset of the first source.")
@json_option
def command(directory: Path, preset: str, as_json: bool) -> None:
    """Write a commented recipe.yaml."""
    from curation_assets.recipe.loading import PRESETS, preset_names

    if preset not in preset_names():
        raise RecipeError(f"unknown preset '{preset}'; {nearest(preset, preset_names())}")
    path = directory / "recipe.yaml"
    if path.exists():
        raise RecipeError(f"{path} exists already, and is left as it is")
    lines = (PRESETS / f"{preset}.yaml").read_text("utf-8").splitlines()
    text = (PRESETS.parent / "template.yaml").read_text("utf-8")
    text = text.replace("PRESET_NAMES", ", ".join(preset_names()))
    text = text.replace("    # PRESET_KEYS", "\n".join(f"    #   {line}".rstrip() for line in lines))
    directory.mkdir(parents=True, exist_ok=True)
    path.write_text(text.replace("PRESET", preset), "utf-8")
    if as_json:
        print_json({"recipe": path.absolute()})
    else:
        echo(f"Wrote {path}. Point `path` at your data, then try `curate plan` and `curate run`.")
