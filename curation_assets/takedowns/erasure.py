"""Keeping the text of purged documents out of the store when their files are read again."""

from dataclasses import dataclass, field
from functools import lru_cache

import polars as pl

from curation_assets.resources.store import Store
from curation_assets.takedowns.matching import Matcher
from curation_assets.takedowns.takedown_list import TakedownList
from curation_assets.text.hashes import text_hashes

_INSTEAD = {"text": None, "fields": None, "read_error": None, "stage": "takedown", "reason": "erased"}


@dataclass(frozen=True)
class Erasure:
    """What purges have erased, as an argument of each source's `documents`, whose address it then moves.

    A purge deletes the finished tasks that held such a text. So this need not enter the addresses of tasks.
    """

    name: str
    store: Store = field(compare=False)

    @classmethod
    def of(cls, store: Store) -> "Erasure":
        return cls(TakedownList.load(store).erasure, store)

    def withhold(self, documents: pl.DataFrame) -> pl.DataFrame:
        """Documents as they were read, but with a verdict in place of the text of those that are erased."""
        if not self.name or documents.is_empty():
            return documents
        hashed = documents.with_columns(extracted_text="text", extracted_hash=text_hashes(documents["text"]))
        is_erased = _matcher(self.store, self.name).matches(hashed)["takedown"].is_not_null()
        return documents.with_columns(
            pl.when(is_erased).then(pl.lit(value, pl.String)).otherwise(name).alias(name)
            for name, value in _INSTEAD.items()
        )


@lru_cache(maxsize=1)
def _matcher(store: Store, erasure: str) -> Matcher:
    """The name of the erasure is an argument only to key the cache."""
    listed = TakedownList.load(store)
    return Matcher([entry for entry in listed.entries if entry.erased], [listed.sketches()])
