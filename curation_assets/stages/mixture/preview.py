"""A mixture's arithmetic ahead of a run, for measured pools, typed-in ones, or both."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace

from curation_assets.engine.asset import Node
from curation_assets.engine.planner import Planner
from curation_assets.engine.selection import Batch, Selection
from curation_assets.recipe.mixture import Mixture
from curation_assets.resources.errors import CurateError, RecipeError
from curation_assets.stages.mixture.allocation import Cell, Pool, allocate, allocate_uncapped
from curation_assets.stages.mixture.cells import CellRules, cells_of
from curation_assets.stages.mixture.census import CellReader, siblings_of, take_census
from curation_assets.stages.mixture.pools import weight_name


@dataclass(frozen=True)
class Preview:
    pools: list[Pool]
    """If the mixture is refused, these are what it asks for."""
    refusal: str | None


def all_batches(planner: Planner, selection: Selection) -> list[Batch]:
    snapshots = planner.graph.flows[selection.source].snapshots
    return [batch for snapshot in snapshots for batch in selection.batches(planner.built, snapshot)]


def measured_cells(planner: Planner) -> list[Cell]:
    """The corpus as the `mixture` asset would see it, from the token counts in the store."""
    if "mixture" not in planner.graph.assets:
        raise CurateError("with `shards: false` no tokens are counted: give each pool's size with --pool")
    arguments = planner.graph.assets["mixture"].arguments
    settings, synthetic = arguments["settings"], arguments["synthetic"]
    if arguments["counted"] and (counted := planner.artifact(Node("pools"))):
        return cells_of(counted.table("cells"), settings, synthetic)
    if not all(planner.artifact(parent) for parent in planner.parents(Node("mixture")) if parent.asset != "pools"):
        joined = any("joined_key" in selection.columns for selection in arguments["documents"].values())
        needed = "tokens" + " repositories" * joined + " validation" * bool(arguments["validation"])
        needed = "pools" if arguments["counted"] else needed
        raise CurateError(f"the pools are not counted yet: `curate run {needed}` counts them, or type them with --pool")
    documents = {source: all_batches(planner, selection) for source, selection in arguments["documents"].items()}
    corpus = siblings_of(
        documents, arguments["originals"], arguments["validation"] and planner.built("validation", None)
    )
    reader = CellReader.of(documents, CellRules.of(settings))
    _, sizes = take_census(lambda name, function, tasks: map(function, tasks), reader, corpus)
    return cells_of(sizes, settings, synthetic)


def with_typed_pools(cells: list[Cell], sizes: Mapping[str, int], mixture: Mixture, synthetic: set[str]) -> list[Cell]:
    """A measured source or pool grows or shrinks to its typed size. Any other typed pool stands by itself."""
    named = [weight_name(cell.pool or cell.source, sizes) for cell in cells]
    measured: Counter[str | None] = Counter()
    for name, cell in zip(named, cells, strict=True):
        measured[name] += cell.tokens
    scaled = [
        replace(cell, tokens=round(cell.tokens * sizes[name] / measured[name])) if name and measured[name] else cell
        for name, cell in zip(named, cells, strict=True)
        if not sizes.keys() & set(cell.slices)
    ]
    return scaled + [
        Cell(source, size, (name,) * (name in mixture.slices), synthetic=source in synthetic, pool=name * bool(slash))
        for name, size in sizes.items()
        for source, slash, _ in [name.partition("/")]
        if not measured[name]
    ]


def preview(mixture: Mixture, cells: list[Cell]) -> Preview:
    try:
        return Preview(allocate(mixture, cells).pools, None)
    except RecipeError as refusal:
        try:
            return Preview(allocate_uncapped(mixture, cells).pools, str(refusal))
        except RecipeError:
            return Preview([], str(refusal))
