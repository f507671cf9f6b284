"""A mixture's arithmetic ahead of a run, for measured pools, typed-in ones, or both."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from curation_assets.engine.asset import Node
from curation_assets.engine.planner import Planner
from curation_assets.recipe.mixture import Mixture
from curation_assets.resources.errors import CurateError, RecipeError
from curation_assets.stages.mixture.allocation import Cell, Pool, allocate
from curation_assets.stages.mixture.drawing import cell_sizes, cells_of
from curation_assets.stages.mixture.survey import corpus_sizes, survey


@dataclass(frozen=True)
class Preview:
    pools: list[Pool]
    """If the mixture is refused, these are what it asks for."""
    refusal: str | None


def measured_cells(planner: Planner) -> list[Cell]:
    """The corpus as the `mixture` asset would see it, from the token counts in the store."""
    node, graph = Node("mixture"), planner.graph
    if node.asset not in graph.assets:
        raise CurateError("with `shards: false` no tokens are counted: give each pool's size with --pool")
    arguments = graph.assets[node.asset].arguments
    if not all(planner.artifact(parent) for parent in planner.parents(node)):
        needed = "tokens validation" if arguments["validation"] else "tokens"
        raise CurateError(f"the pools are not counted yet: `curate run {needed}` counts them, or type them with --pool")
    documents = {
        source: [batch for name in graph.flows[source].snapshots for batch in selection.batches(planner.built, name)]
        for source, selection in arguments["documents"].items()
    }
    parts = survey(documents, arguments["settings"], arguments["validation"] and planner.built("validation", None))
    sizes = corpus_sizes(list(documents), [cell_sizes(part.classified()) for part in parts])
    return cells_of(sizes, arguments["settings"], arguments["synthetic"])


def with_typed_pools(cells: list[Cell], sizes: Mapping[str, int], mixture: Mixture, synthetic: set[str]) -> list[Cell]:
    """A measured source grows or shrinks to its typed size, slices and all. Any other typed pool stands by itself."""
    measured = {name: sum(cell.tokens for cell in cells if cell.source == name) for name in sizes}
    scaled = [
        replace(cell, tokens=round(cell.tokens * sizes[cell.source] / measured[cell.source]))
        if measured.get(cell.source)
        else cell
        for cell in cells
        if not sizes.keys() & set(cell.slices)
    ]
    return scaled + [
        Cell(name, size, (name,) * (name in mixture.slices), synthetic=name in synthetic)
        for name, size in sizes.items()
        if not measured[name]
    ]


def preview(mixture: Mixture, cells: list[Cell]) -> Preview:
    try:
        return Preview(allocate(mixture, cells).pools, None)
    except RecipeError as refusal:
        phases = tuple(phase.model_copy(update={"max_synthetic": None}) for phase in mixture.phases)
        uncapped = mixture.model_copy(update={"max_epochs": 1e30, "max_synthetic": 1, "phases": phases})
        try:
            return Preview(allocate(uncapped, cells).pools, str(refusal))
        except RecipeError:
            return Preview([], str(refusal))
