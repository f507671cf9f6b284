"""The sources' files by name, size and stamp: enough to notice a change without reading them."""

from collections.abc import Mapping, Sequence

from curation_assets.engine.graph import Graph
from curation_assets.io.files import SourceFile
from curation_assets.recipe.loading import RecipeFile
from curation_assets.resources.hashing import digest
from curation_assets.resources.store import Store
from curation_assets.stages.read.settings import Reading
from curation_assets.stages.read.snapshots import list_snapshots

Stamps = dict[str, dict[str, str]]
"""By source and snapshot, a digest of the listing."""

_BUILT = "dagster/listings/built"


def list_sources(recipe_file: RecipeFile, store: Store) -> dict[str, dict[str, list[SourceFile]]]:
    """Of the sources that have files of their own."""
    sources: Mapping[str, object] = recipe_file.recipe.sources
    return {
        name: list_snapshots(source, recipe_file.path, store)
        for name, source in sources.items()
        if isinstance(source, Reading) and source.path
    }


def stamps_of(listings: Mapping[str, Mapping[str, Sequence[SourceFile]]]) -> Stamps:
    return {
        source: {name: digest([(f.name, f.size, f.stamp) for f in files]) for name, files in listing.items()}
        for source, listing in listings.items()
    }


def built_stamps(store: Store) -> Stamps | None:
    """Of the files from which the current corpus was made."""
    stamps: Stamps | None = store.record(_BUILT)
    return stamps


def note_built(graph: Graph) -> None:
    if (stamps := stamps_of(graph.listings)) != built_stamps(graph.store):
        graph.store.put_record(_BUILT, stamps)
