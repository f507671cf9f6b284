"""The one rule for every place that shows text: nothing that is taken down is shown, and no copy of it."""

import io
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import polars as pl

from curation_assets.engine.maintenance import SEARCH, addresses
from curation_assets.engine.selection import Batch
from curation_assets.engine.versions import Version, Versions
from curation_assets.recipe.loading import RecipeFile
from curation_assets.resources import locations
from curation_assets.resources.hashing import digest
from curation_assets.resources.store import Store
from curation_assets.resources.workers import Workers
from curation_assets.takedowns.lookup import as_read, documents_part, look_up, look_up_in_store, scan, sketches_of_named
from curation_assets.takedowns.matching import MATCHED, Matcher
from curation_assets.takedowns.rewritings import parents_of
from curation_assets.takedowns.settings import in_recipe
from curation_assets.takedowns.sketches import new_sketches
from curation_assets.takedowns.takedown_list import TakedownList


@dataclass(frozen=True)
class Screen:
    """It goes by the lists as they are now, and not by verdicts. So it also hides a document that an earlier stage
    dropped, or whose takedown no run has seen. It is false when nothing is taken down."""

    matcher: Matcher
    is_pending: bool
    """Whether the recipe has entries that no run has seen. Their pages may not have been read yet."""
    version: Version | None

    @classmethod
    def of(cls, recipe_file: RecipeFile, store: Store, version: Version | None = None) -> "Screen":
        """With a `version`, its rewritings of taken-down documents are hidden too."""
        listed = TakedownList.load(store)
        pending = listed.pending(in_recipe(recipe_file))
        matcher = listed.matcher(pending)
        if named := Matcher([entry for entry in pending if entry.kind != "text"]):
            matcher = matcher.knowing(_sketches(store, named, Versions(store, recipe_file.name).current()))
        return cls(matcher, bool(pending), version)

    def __bool__(self) -> bool:
        return bool(self.matcher)

    def hidden(self, batch: Batch, keys: Iterable[int] | None = None) -> pl.Series:
        """The keys, among these or in all of the batch's part, whose text and fields must not be shown."""
        if not self:
            return pl.Series("key", dtype=pl.Int64)
        part = as_read(batch.store, documents_part(batch))
        documents, matcher = part.read(MATCHED, keys), self.matcher
        # A run that is still going on may have read a named page that it has not sketched yet.
        if len(new := new_sketches(sketches_of_named(matcher, part), matcher.sketches)):
            matcher = matcher.knowing(new)
        is_hidden = matcher.matches(documents)["takedown"].is_not_null()
        rewritings = self._rewritings(batch, parents_of(part).join(documents, "key", "semi"))
        return documents["key"].filter(is_hidden | documents["key"].is_in(rewritings))

    def _rewritings(self, batch: Batch, parents: pl.DataFrame) -> list[int]:
        if self.version is None or parents.is_empty() or parents["parent_source"][0] not in self.version.layouts:
            return []
        layout, hidden = self.version.layouts[parents["parent_source"][0]], []
        # All rewritings of a part come from one part of their parents' source.
        for candidate in self.version.batches(layout.select(snapshots=[batch.snapshot], dropped=True)):
            if len(keys := candidate.read([], parents["parent_key"])["key"]):
                hidden = self.hidden(candidate, keys).to_list()
                break
        return parents.filter(pl.col("parent_key").is_in(hidden))["key"].to_list()


def _sketches(store: Store, named: Matcher, current: Version | None) -> pl.DataFrame:
    """Looking for the named pages reads all names in the store, so what is found is kept until the store changes."""
    state = digest(named.entries.rows(), current and current.id, Versions(store).ids(), sorted(addresses(store)))
    file = store.local_home / SEARCH / f"sketches-{state}.parquet"
    with suppress(FileNotFoundError):
        return pl.read_parquet(file.read_bytes())
    sketches = look_up_in_store(store, Workers(0), named, current).sketches
    sketches.write_parquet(buffer := io.BytesIO())
    with suppress(OSError):  # The store may be read-only.
        locations.write(file, buffer.getvalue())
    return sketches


def hidden_in(workers: Workers, matcher: Matcher, batches: Sequence[Batch]) -> list[list[int]]:
    """The keys of the taken-down documents in each batch's part, for a build that must leave them out."""
    # A run with `--snapshot` may not have looked for the named pages in these parts.
    matcher = look_up(workers, matcher, [as_read(batch.store, documents_part(batch)) for batch in batches])
    found = scan(workers, Screen(matcher, False, None).hidden, batches, lenient=False)
    return [keys.to_list() for keys in found if keys is not None]
