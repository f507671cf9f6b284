"""The sources' files by name, size and stamp: enough to notice a change without reading them."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from curation_assets.io.files import SourceFile
from curation_assets.io.servers.common_crawl import is_crawl
from curation_assets.recipe.loading import RecipeFile
from curation_assets.recipe.operating import Operating
from curation_assets.resources.errors import CurateError, RecipeError
from curation_assets.resources.hashing import digest
from curation_assets.resources.store import Store
from curation_assets.stages.read.settings import Reading
from curation_assets.stages.read.snapshots import list_snapshots

Listings = dict[str, dict[str, list[SourceFile]]]
"""By source and snapshot, the files."""

Stamps = dict[str, dict[str, str]]
"""By source and snapshot, a digest of the listing."""

# Listing Common Crawl fetches every crawl's list of files, so a sensor's process remembers the answer for a while.
_CRAWLS: dict[str, tuple[float, dict[str, list[SourceFile]]]] = {}


def readings(recipe_file: RecipeFile) -> dict[str, Reading]:
    """The sources that have files of their own."""
    sources: Mapping[str, object] = recipe_file.recipe.sources
    return {name: source for name, source in sources.items() if isinstance(source, Reading) and source.path}


def list_sources(recipe_file: RecipeFile, store: Store) -> Listings:
    listings = {}
    for name, source in readings(recipe_file).items():
        with recipe_file.located():
            try:
                listings[name] = _list(source, recipe_file, store)
            except CurateError as error:
                raise RecipeError(str(error), getattr(error, "key", None) or f"sources.{name}.path") from None
    return listings


def _list(source: Reading, recipe_file: RecipeFile, store: Store) -> dict[str, list[SourceFile]]:
    if not is_crawl(source.path or ""):
        return list_snapshots(source, recipe_file.path, store)
    assert isinstance(recipe_file.recipe, Operating)
    name = repr((source.path, source.snapshots, source.storage_options))
    if name not in _CRAWLS or time.monotonic() - _CRAWLS[name][0] >= recipe_file.recipe.automation.crawl_poll_seconds:
        _CRAWLS[name] = time.monotonic(), list_snapshots(source, recipe_file.path, store)
    return _CRAWLS[name][1]


def stamps_of(listings: Mapping[str, Mapping[str, Sequence[SourceFile]]]) -> Stamps:
    return {
        source: {name: digest([(f.name, f.size, f.stamp) for f in files]) for name, files in listing.items()}
        for source, listing in listings.items()
    }


def inputs_version(stamps: Stamps) -> str:
    """The data version of the asset `input_files`."""
    return digest(sorted((source, *snapshot) for source, its in stamps.items() for snapshot in its.items()))


@dataclass(frozen=True)
class StampsNote:
    """Stamps that are kept in the store between ticks and runs."""

    store: Store
    name: str

    def read(self) -> Stamps:
        return self.store.record(f"dagster/listings/{self.name}") or {}

    def write(self, stamps: Stamps) -> None:
        if stamps != self.read():
            self.store.put_record(f"dagster/listings/{self.name}", stamps)
