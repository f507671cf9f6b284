"""Snapshots as partitions. What Dagster launches reads only snapshots that have one: the others may be half copied."""

from collections.abc import Iterable

import dagster as dg

from curation_assets.engine.graph import Graph
from curation_assets.orchestration.inputs import Listings, readings
from curation_assets.orchestration.outline import Outline
from curation_assets.recipe.loading import RecipeFile
from curation_assets.recipe.operating import Operating
from curation_assets.resources.errors import CurateError


class IncompleteError(CurateError):
    """A source's first snapshot is still being written."""


def partitioned_inputs(recipe_file: RecipeFile, listed: Listings, instance: dg.DagsterInstance) -> Listings:
    """A source without any partition gives all its snapshots, and so does one whose `snapshots` the recipe names."""
    assert isinstance(recipe_file.recipe, Operating)
    automation, listings = recipe_file.recipe.automation, {}
    for source, listing in listed.items():
        partitions = instance.get_dynamic_partitions(Outline(automation=automation).partitions(source))
        complete = {snapshot: files for snapshot, files in listing.items() if snapshot in partitions}
        if listing and not complete and automation.require_marker:
            raise IncompleteError(f"no snapshot of {source} has its {automation.marker} yet")
        named = readings(recipe_file)[source].snapshots
        if listing and set(named) <= listing.keys():  # Otherwise the graph lists it, and says what is missing.
            listings[source] = listing if named else complete or listing
    return listings


def sync_partitions(instance: dg.DagsterInstance, outline: Outline, graph: Graph, sources: Iterable[str]) -> None:
    for source in sources:
        name, snapshots = outline.partitions(source), graph.flows[source].snapshots
        known = set(instance.get_dynamic_partitions(name))
        if new := [snapshot for snapshot in snapshots if snapshot not in known]:
            instance.add_dynamic_partitions(name, new)
        for gone in known.difference(snapshots):
            instance.delete_dynamic_partition(name, gone)
