"""The store's own list of takedowns, which holds for every recipe. No run can rebuild it, so it lies in the vault."""

import logging
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

import polars as pl

from curation_assets.engine.versions import Versions
from curation_assets.resources.errors import CurateError, DamagedError
from curation_assets.resources.hashing import digest, table_digest
from curation_assets.resources.store import Store
from curation_assets.resources.vault import COPIES, LostError
from curation_assets.takedowns.entries import Takedown
from curation_assets.takedowns.matching import Matcher
from curation_assets.takedowns.sketches import distinct

ASSET = "takedowns"
"""The key of the asset that applies the list to a version."""
ADDED = "added"
"""The origin of the sketches that were made as an entry was added or purged. They are part of the entry."""

_LIST, _SKETCHES = "takedowns/list", "takedowns/sketches"


@dataclass(frozen=True)
class TakedownList:
    """The methods that return a list have saved it, and need the store's lock."""

    store: Store
    entries: list[Takedown] = field(default_factory=list)
    tables: dict[str, str] = field(default_factory=dict)
    """The origin of each table of sketches: ADDED, or the digest of the inputs in which a run found them."""
    epoch: str = ""
    """This changes whenever the list loses an entry, so that a run stores the recipe's entries again."""
    erasure: str = ""
    """This changes as each purge ends."""
    purged: str = ""
    """The digest of the entries at the last purge."""
    is_purging: bool = False
    """A purge has begun, and has not ended."""
    recovered: pl.DataFrame | None = None
    """If the list was lost, the sketches that versions still had."""

    @classmethod
    def load(cls, store: Store) -> "TakedownList":
        if (record := store.vault.get(_LIST)) is None:
            return _recover(store)
        return cls(store, **record | {"entries": [Takedown(**entry) for entry in record["entries"]]})

    def sketches(self, tables: Iterable[str] | None = None) -> pl.DataFrame:
        """From all tables, or from those named."""
        found = [] if self.recovered is None else [self.recovered]
        for name in self.tables if tables is None else tables:
            if (table := self.store.vault.table(f"{_SKETCHES}/{name}")) is None:
                raise CurateError(
                    f"{self.store.home}/{_SKETCHES}/{name}.table and its twin below {COPIES}/ are missing, so copies "
                    f"of taken-down documents would go unnoticed. Restore one from a backup, or delete {_LIST}.json "
                    "and its twin to recover the list from the current version"
                )
            found.append(table)
        return distinct(found)

    def matcher(self, more: Iterable[Takedown] = ()) -> Matcher:
        """For all entries, and for more that may not be on the list."""
        return Matcher(list(dict.fromkeys([*self.entries, *more])), [self.sketches()])

    def pending(self, entries: Iterable[Takedown]) -> list[Takedown]:
        return sorted(set(entries) - set(self.entries))

    def add(self, entries: Iterable[Takedown], sketches: pl.DataFrame, note: str = "") -> "TakedownList":
        now = datetime.now(UTC).isoformat(timespec="seconds")
        new = [replace(entry, text="", added=now, note=note) for entry in self.pending(entries)]
        return replace(self, entries=[*self.entries, *new]).remember(ADDED, sketches)

    def remember(self, origin: str, sketches: pl.DataFrame) -> "TakedownList":
        return replace(self, tables=self.tables | self._put(origin, sketches)).save()

    def lift(self, entries: Collection[Takedown]) -> "TakedownList":
        """Their sketches go too, so that an id which is entered again names the document that it names then."""
        staying = [entry for entry in self.entries if entry not in entries]
        kept = pl.col("takedown").is_in(pl.Series(map(str, staying), dtype=pl.String).implode())
        before, tables = self.save(), dict[str, str]()
        for name, origin in before.tables.items():
            tables |= self._put(origin, before.sketches([name]).filter(kept))
        after = replace(before, entries=staying, tables=tables, epoch=digest(self.epoch, sorted(map(str, entries))))
        after.save()
        for name in before.tables.keys() - tables.keys():
            self.store.vault.delete(f"{_SKETCHES}/{name}")
        return after

    def save(self) -> "TakedownList":
        tables = self.tables if self.recovered is None else self.tables | self._put(ADDED, self.recovered)
        entries = [{name: value for name, value in vars(entry).items() if name != "text"} for entry in self.entries]
        state = {"epoch": self.epoch, "erasure": self.erasure, "purged": self.purged, "is_purging": self.is_purging}
        self.store.vault.put(_LIST, {"entries": entries, "tables": tables, **state})
        return replace(self, tables=tables, recovered=None)

    def _put(self, origin: str, sketches: pl.DataFrame) -> dict[str, str]:
        if sketches.is_empty():
            return {}
        name = digest(origin, table_digest(sketches))
        self.store.vault.put_table(f"{_SKETCHES}/{name}", sketches)
        return {name: origin}


def _recover(store: Store) -> TakedownList:
    """A list is never deleted, only emptied. So if there is none, any trace of a takedown means that it was lost."""
    names: set[str] = set()
    sketches = [store.vault.table(name) for name in store.vault.names(_SKETCHES)]
    with suppress(LostError):
        states = Versions(store).states()
        for name in {name for state in states for name in (state.current, state.latest) if name}:
            with suppress(DamagedError, LostError):
                for applied in Versions(store).get(name).artifacts(ASSET):
                    names |= {str(Takedown(*row)) for row in applied.table("listed").iter_rows()}
                    sketches.append(applied.table("sketches"))
    recovered = distinct(table for table in sketches if table is not None)
    if not (names := names.union(recovered["takedown"])):
        return TakedownList(store)
    logging.getLogger("curate").warning(
        "%s and its twin are missing. %d takedowns were recovered from the corpus and still hold, without their notes. "
        "Restore takedowns/ from a backup, or enter any newer ones again and repeat `curate gc --purge`.",
        store.record_path(_LIST),
        len(names),
    )
    entries = [replace(Takedown.named(name), note="recovered") for name in sorted(names)]
    return TakedownList(store, entries, epoch=digest(sorted(names)), recovered=recovered)
