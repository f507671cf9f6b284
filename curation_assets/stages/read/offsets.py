"""Listing all of a recipe's sources, so that the keys of their files can be kept apart."""

import re
from weakref import WeakKeyDictionary

from curation_assets.engine.graph import Graph
from curation_assets.engine.keys import KeyRanges, Offsets
from curation_assets.io.files import SourceFile
from curation_assets.resources.errors import RecipeError
from curation_assets.stages.read.settings import Reading
from curation_assets.stages.read.snapshots import ONLY_SNAPSHOT, list_snapshots

_PLACED: WeakKeyDictionary[Graph, dict[str, dict[str, Offsets]]] = WeakKeyDictionary()


def file_offsets(graph: Graph) -> dict[str, dict[str, Offsets]]:
    """By source and snapshot, the key offsets of the files in `graph.listings`, which this fills."""
    if graph not in _PLACED:
        _PLACED[graph] = _place(graph)
    return _PLACED[graph]


def _place(graph: Graph) -> dict[str, dict[str, Offsets]]:
    sources = {name: flow.settings(Reading) for name, flow in graph.flows.items()}
    families: dict[str, list[str]] = {name: [] for name, source in sources.items() if source.path}
    for name in sorted(sources):
        families.get(_root(name, sources), []).append(name)
    for name in families:
        if name not in graph.listings:
            graph.listings[name] = _listed(graph, name, sources[name])
    # Snapshots are named by their dates, so a new one comes last, and yields to all that were there before.
    order = sorted(
        (snapshot != ONLY_SNAPSHOT, snapshot, name) for name in families for snapshot in graph.listings[name]
    )
    ranges = KeyRanges()
    offsets: dict[str, dict[str, Offsets]] = {name: {} for name in families}
    for _, snapshot, name in order:
        files = [file.name for file in graph.listings[name][snapshot]]
        offsets[name][snapshot] = ranges.place(snapshot, files, families[name])
    return offsets


def _root(name: str, sources: dict[str, Reading]) -> str:
    """The source whose files this one's documents come from. A loop or a wrong name is reported elsewhere."""
    for _ in sources:
        if source := sources.get(name):
            name = source.from_source or getattr(getattr(source, "rephrase", None), "source", name)
    return name


def _listed(graph: Graph, name: str, source: Reading) -> dict[str, list[SourceFile]]:
    found, path = list_snapshots(source, graph.recipe_file.path, graph.store), source.path or ""
    missing = [snapshot for snapshot in source.snapshots if snapshot not in found]
    if (missing or not found) and not source.allow.no_files:
        path = path.replace("{snapshot}", missing[0]) if missing else path
        hint = "; if the server lists no folders, name the `snapshots`" if re.match("http.*{snapshot}", path) else ""
        raise RecipeError(f"no file matches {path}{hint}", f"sources.{name}.path")
    return found
