"""What `curate ablate` and `curate mix search` share: their options, their run, and the tables of scores."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from curation_assets.cli.options import json_option, with_project, workers_option
from curation_assets.cli.output import echo, print_json, print_table, progress_bars
from curation_assets.resources.errors import RecipeError

if TYPE_CHECKING:
    from curation_assets.experiments.comparison import VariantComparison
    from curation_assets.experiments.trainer import ProxyTrainer
    from curation_assets.project import Project

_PLOT_FORMATS = (".png", ".svg", ".pdf")
_UNCOMPARED = ("baseline", "identical")


@dataclass(frozen=True)
class Experimenter:
    project: "Project"
    workers: int | None
    plot: Path | None
    as_json: bool

    def run(
        self, key: str, command: str, experiment: Callable[["ProxyTrainer"], Any], show: Callable[[Any], None]
    ) -> None:
        """`key` is the asset that the result becomes, and `show` prints it for people."""
        from curation_assets.experiments.plots import plot
        from curation_assets.experiments.recording import recorded
        from curation_assets.experiments.trainer import open_trainer
        from curation_assets.resources.hashing import digest

        store, recipe_file = self.project.store, self.project.recipe_file
        command += "".join(f" --set {override}" for override in recipe_file.overrides)
        with progress_bars() as progress, open_trainer(self.project, self.workers, progress) as trainer:
            result = recorded(trainer, recipe_file, key, command, lambda: experiment(trainer))
        path = self.plot or store.local_home / f"{key}-{digest(result)[:8]}.png"
        store.write(path, plot(result.comparison, path.suffix[1:].lower()))
        sets = {name: artifact.stats for name, artifact in trainer.sets.items()}
        if self.as_json:
            work = {
                "computed": list(dict.fromkeys(trainer.computed)),
                "trained": trainer.trained,
                "reused": trainer.reused,
            }
            found = asdict(result)
            print_json(found.pop("comparison") | found | work | {"sets": sets, "plot": path})
            return
        click.echo(f"{trainer.trained} proxy runs done, {trainer.reused} reused. Plot: {path}", err=True)
        for name, stats in sets.items():
            if stats["skipped"]:
                click.echo(f"{stats['skipped']:,} items of {name} are too short to look for, and not scored.", err=True)
        show(result)


def with_experimenter(command: Callable[..., None]) -> Callable[..., None]:
    @click.option("--proxy", type=click.Choice(["ngram", "gpt"]), help="The model; by default, the recipe's or ngram.")
    @click.option("--tokens", metavar="SIZE", help="What each proxy trains on, such as 2M.")
    @click.option("--seeds", type=click.IntRange(2, 100), help="Proxies for each variant; by default 3.")
    @click.option("--plot", type=click.Path(dir_okay=False, path_type=Path), help="Where to write the plot.")
    @workers_option
    @json_option
    @with_project
    @wraps(command)
    def opened(project: "Project", /, plot: Path | None, workers: int | None, as_json: bool, **options: Any) -> None:
        from curation_assets.project import Project

        if plot and plot.suffix.lower() not in _PLOT_FORMATS:
            raise RecipeError(f"--plot: the name must end in one of {', '.join(_PLOT_FORMATS)}")
        recipe_file = project.recipe_file
        given = [(name, value) for name in ("proxy", "tokens", "seeds") if (value := options.pop(name)) is not None]
        if recipe_file.written.get("experiments"):
            overrides = (*recipe_file.overrides, *(f"experiments.{name}={value}" for name, value in given))
            project = Project(replace(recipe_file, overrides=overrides))
        command(Experimenter(project, workers, plot, as_json), **options)

    return opened


def print_comparison(comparison: "VariantComparison") -> None:
    echo(comparison.heading)
    for panel in comparison.panels:
        rows = [
            [
                f"  {row.variant}",
                f"{row.score.mean:.4f} ± {row.score.margin:.4f}",
                f"{row.difference.mean:+.4f} ± {row.difference.margin:.4f}" * (row.verdict not in _UNCOMPARED),
                row.verdict,
            ]
            for row in panel.rows
        ]
        echo()
        print_table([panel.title, "score", "difference", ""], rows)
    echo()
    echo(comparison.conclusion)
