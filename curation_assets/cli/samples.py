"""`curate samples`"""

from typing import TYPE_CHECKING

import click

from curation_assets.cli.options import json_option, version_option, with_project
from curation_assets.cli.output import echo, print_json

if TYPE_CHECKING:
    from curation_assets.project import Project


@click.command("samples")
@click.argument("place", required=False, metavar="[SHARD:OFFSET]")
@click.option("-n", "--count", type=click.IntRange(1, 10_000), default=5, show_default=True, help="How many.")
@click.option("--tokens", "length", type=click.IntRange(1), default=200, show_default=True, help="The length of each.")
@click.option("--pool", metavar="NAME", help="Only documents of this source, pool or slice.")
@click.option("--phase", metavar="NAME", help="Only this phase, or `validation`.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@version_option
@json_option
@with_project
def command(
    project: "Project",
    place: str | None,
    count: int,
    length: int,
    pool: str | None,
    phase: str | None,
    seed: int,
    version: str,
    as_json: bool,
) -> None:
    """Decode tokens from the shards: the starts of random documents, or what a trainer reads at SHARD:OFFSET."""
    from curation_assets.lineage.shard_samples import random_starts, text_at

    viewer = project.viewer(version)
    if place is None:
        samples = random_starts(viewer, count, length, seed=seed, pool=pool, phase=phase)
    else:
        samples = [text_at(viewer, place, length)]
    if as_json:
        print_json({"samples": samples})
        return
    for sample in samples:
        title = "{shard}:{offset}  {pool}, {phase}, in a document of {tokens:,} tokens".format(**sample)
        echo(title, bold=True)
        echo(sample["text"] + "\n")
