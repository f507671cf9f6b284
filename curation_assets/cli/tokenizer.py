"""`curate tokenizer`"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from curation_assets.cli.options import json_option, with_project, workers_option
from curation_assets.cli.output import echo, print_json, print_table, progress_bars

if TYPE_CHECKING:
    from curation_assets.project import Project


@click.group("tokenizer")
def command() -> None:
    """Train a tokenizer on the mixture."""


@command.command("train")
@click.argument("name", required=False)
@click.option("--vocabulary", metavar="SIZE", help="The number of tokens; by default the recipe's, or 32768.")
@click.option("--sample-mb", metavar="MB", help="The text to train on; by default the recipe's, or 200.")
@click.option("--beside", default="openai-community/gpt2", show_default=True, help="The tokenizer to compare with.")
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="Also write the tokenizer.json here.")
@workers_option
@json_option
@with_project
def train(
    project: "Project",
    name: str | None,
    beside: str,
    out: Path | None,
    workers: int | None,
    as_json: bool,
    **options: str | None,
) -> None:
    """Train a byte-level BPE on a sample of the mixture, and show its bytes per token for each pool and language.

    NAME is one of the recipe's `tokenizers`, or a new name. The figures are for documents that it was not trained on.
    """
    from curation_assets.experiments.tokenizer_training import train_and_test

    given = {key: value for key, value in options.items() if value is not None}
    with progress_bars() as progress:
        result = train_and_test(project, name, given, beside, workers, progress)
    if out:
        project.store.write(out, result.path.read_bytes())
    if as_json:
        found = {"name": result.name, "path": out or result.path, "bytes_per_token": result.rates.to_dicts()}
        print_json(found | result.stats)
        return
    for (by,), rows in result.rates.group_by("by", maintain_order=True):
        table = [[f"  {label}", size, f"{ours:.2f}", f"{theirs:.2f}"] for _, label, size, ours, theirs in rows.rows()]
        print_table(["bytes per token" if by == "all" else f"by {by}", "bytes tested", result.name, beside], table)
        echo()
    size, sample = result.stats["vocabulary"], result.stats["sample_bytes"]
    echo(f"{result.name} has {size:,} tokens, from {sample / 1e6:,.1f} MB of text: {out or result.path}")
    if size < result.settings.vocabulary:
        echo(f"The sample has too few different words for {result.settings.vocabulary:,} tokens.")
    echo("\n# To use it, put this in the recipe. It is then trained again whenever the corpus or the mixture changes.")
    echo(f"tokenizers: {{{result.name}: {result.settings.model_dump_json(exclude_defaults=True)}}}")
    echo(f"tokenizer: {result.name}")
