"""`curate mix`"""

from collections.abc import Sequence
from math import ceil
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from curation_assets.cli.mix_search import search_command
from curation_assets.cli.options import json_option, recipe_option
from curation_assets.cli.output import counted, echo, print_json, print_table
from curation_assets.resources.errors import RecipeError

if TYPE_CHECKING:
    from curation_assets.recipe.mixture import Mixture
    from curation_assets.stages.mixture.allocation import Pool

_BARS = " ▁▂▃▄▅▆▇█"
_CURVE_WIDTH = 40


@click.group("mix", invoke_without_command=True)
@click.option("--pool", "pools", multiple=True, metavar="NAME=SIZE", help="A pool's size in tokens, such as web=15T.")
@click.option("--weight", "weights", multiple=True, metavar="NAME=SHARE", help="Replaces the recipe's weights.")
@click.option("--tokens", metavar="SIZE", help="The budget.")
@click.option("--parameters", metavar="SIZE", help="The model's size, from which the budget follows.")
@click.option("--flops", metavar="NUMBER", help="The compute, from which the budget follows.")
@click.option("--temperature", metavar="NUMBER", help="Above 1, evens out the weights.")
@click.option("--max-epochs", metavar="NUMBER", help="The cap on epochs.")
@click.option("--redistribute", is_flag=True, default=None, help="Give what the caps deny to the other pools.")
@json_option
@recipe_option
@click.option("--set", "overrides", multiple=True, metavar="KEY=VALUE", help="Override one key of the recipe.")
@click.pass_context
def command(
    context: click.Context,
    /,
    pools: tuple[str, ...],
    weights: tuple[str, ...],
    as_json: bool,
    recipe: Path,
    overrides: tuple[str, ...],
    **flags: Any,
) -> None:
    """Show each pool's size, tokens drawn, epochs and effective tokens, without running anything.

    Pools are measured from the store, or typed in, for which no recipe is needed:

    \b
      curate mix --tokens 15.6T --pool web=15T --pool maths=0.4T --weight web=0.75 --weight maths=0.25
    """
    if context.invoked_subcommand:
        return
    from curation_assets.project import Project
    from curation_assets.recipe.amounts import parse_amount
    from curation_assets.stages.mixture.pools import check_names
    from curation_assets.stages.mixture.preview import measured_cells, preview, with_typed_pools

    try:
        sizes = {name: parse_amount(size) for name, size in _pairs(pools, "--pool").items()}
    except ValueError as error:
        raise RecipeError(f"--pool: {error}") from None
    named = context.get_parameter_source("recipe") is not click.core.ParameterSource.DEFAULT
    project = Project(recipe, overrides) if recipe.exists() or named or overrides or not sizes else None
    settings: Any = project and project.recipe_file.recipe
    mixture = _mixture(settings and settings.mixture, flags | {"weights": _pairs(weights, "--weight") or None})

    everything = [*settings.sources, *mixture.slices] if settings else []
    blocks = [phase.weights for phase in mixture.curriculum().values()]
    weighted = {name for block in blocks for name in (block if isinstance(block, dict) else everything)}
    cells = []
    if project and (not sizes or weighted - sizes.keys()):
        with project.recipe_file.located():
            cells = measured_cells(project.planner())
    sources = settings.sources if settings else {}
    synthetic = {name for name, source in sources.items() if getattr(source, "synthetic", False)}
    cells = with_typed_pools(cells, sizes, mixture, synthetic)
    split = {cell.source: () for cell in cells if cell.pool}
    names_only = mixture.model_copy(update={"validation": None, "quality_curve": None, "pools": split})
    check_names(names_only, {cell.source for cell in cells} - mixture.slices.keys())

    result = preview(mixture, cells)
    if as_json:
        print_json(
            {"tokens": sum(pool.tokens for pool in result.pools), "pools": result.pools, "refusal": result.refusal}
        )
    else:
        for phase in dict.fromkeys(pool.phase for pool in result.pools):
            own = [pool for pool in result.pools if pool.phase == phase]
            _print_phase(own)
            _print_curve(own)
    if result.refusal:
        raise RecipeError(result.refusal)


command.add_command(search_command)


def _pairs(texts: tuple[str, ...], option: str) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for pair in (pair for text in texts for pair in text.split(",")):
        name, equals, value = (piece.strip() for piece in pair.partition("="))
        if not (name and equals):
            raise RecipeError(f"{option} takes NAME=NUMBER, not '{pair}'")
        if name in pairs:
            raise RecipeError(f"{option} names {name} twice")
        pairs[name] = value
    return pairs


def _mixture(written: "Mixture | None", flags: dict[str, Any]) -> "Mixture":
    from pydantic import ValidationError

    from curation_assets.recipe.mixture import Mixture

    keys = written.model_dump() if written else {}
    given = {name: value for name, value in flags.items() if value is not None}
    if given.keys() & (budget := {"tokens", "parameters", "flops"}):
        keys |= dict.fromkeys(budget)
    try:
        return Mixture.model_validate(keys | given)
    except ValidationError as failure:
        error = failure.errors()[0]
        key = ".".join(step for step in map(str, error["loc"]) if "[" not in step)  # Such a step names a type.
        raise RecipeError(f"{key or 'mixture'}: {error['msg'].removeprefix('Value error, ')}") from None


def _print_phase(pools: list["Pool"]) -> None:
    from curation_assets.recipe.amounts import amount

    listed = [pool for pool in pools if pool.weight or "/" not in pool.name]
    rows = [
        [
            f"  {pool.name}",
            amount(pool.pool_tokens),
            f"{pool.weight:.2%}",
            f"{pool.share:.2%}",
            amount(pool.tokens),
            f"{pool.epochs:.2f}",
            f"{pool.peak_epochs:.2f}",
            amount(pool.effective_tokens),
        ]
        for pool in listed
    ]
    size, drawn, effective = (
        amount(sum(getattr(pool, name) for pool in pools)) for name in ("pool_tokens", "tokens", "effective_tokens")
    )
    header = [pools[0].phase, "pool", "weight", "share", "drawn", "epochs", "peak", "effective"]
    lines = [header, *rows, ["  all", size, "", "", drawn, "", "", effective]]
    header, *rows = ([name, *(cell.rjust(9) for cell in cells)] for name, *cells in lines)
    if any(pool.curve for pool in pools):
        header.append("worst to best")
        for row, curve in zip(rows, [*(pool.curve for pool in listed), ()], strict=True):
            row.append(_sparkline(curve))
    print_table(header, rows)
    if len(listed) < len(pools):
        echo(f"  Not listed: {counted(len(pools) - len(listed), 'pool')} with no weight.")
    echo()


def _sparkline(curve: Sequence[float | None]) -> str:
    """A dot stands for a tier that no document is in."""
    top = max(filter(None, curve), default=1)
    return "".join("·" if epochs is None else _BARS[ceil(epochs / top * (len(_BARS) - 1))] for epochs in curve)


def _print_curve(pools: list["Pool"]) -> None:
    """The mean of the pools' quality curves, weighted by their sizes."""
    steps = []
    for tier in zip(*([(e, pool.pool_tokens) for e in pool.curve] for pool in pools if pool.curve), strict=True):
        known = [(epochs, size) for epochs, size in tier if epochs is not None]
        steps.append(sum(epochs * size for epochs, size in known) / sum(size for _, size in known) if known else None)
    if top := max(filter(None, steps), default=0):
        width = 100 // len(steps)
        rows = [
            [f"  {n * width} to {(n + 1) * width}%", f"{epochs:.2f}", "█" * round(epochs / top * _CURVE_WIDTH)]
            for n, epochs in enumerate(steps)
            if epochs is not None
        ]
        print_table(["quality percentile", "copies", ""], rows[::-1])
        echo()
