"""Format 1's takedowns: a plain list, and a Parquet file of sketches for each origin."""

import polars as pl

from curation_assets.resources import locations
from curation_assets.resources.errors import CurateError
from curation_assets.resources.hashing import digest
from curation_assets.resources.store import Store


def migrate(store: Store, recipe: str) -> None:
    folder = store.home / "takedowns"
    files = [name for name in locations.listing(folder) if name.endswith(".parquet")]
    entries = store.record("takedowns/list")
    if isinstance(entries, list):
        tables = _move_sketches(store, files)
        entries = [{name: value for name, value in entry.items() if name != "text"} for entry in entries]
        erased = [entry for entry in entries if entry["erased"]]
        # A purge of format 1 left the words that signals had copied, so it has to be repeated.
        state = {"epoch": "", "erasure": digest(erased) if erased else "", "is_purging": bool(erased)}
        store.vault.put("takedowns/list", {"entries": entries, "tables": tables, **state})
    elif entries is None:  # The list is lost, and is recovered from the sketches, or reported, when it is needed.
        _move_sketches(store, files)
    else:  # A kill may have come between the new list and its copy.
        store.vault.put("takedowns/list", entries)
    locations.delete(folder / name for name in files)


def _move_sketches(store: Store, files: list[str]) -> dict[str, str]:
    """All count as made when their entry was added, since the inputs that they were found in have new digests."""
    tables = {}
    for name in files:
        path = store.home / "takedowns" / name
        try:
            sketches = pl.read_parquet(locations.read(path))
        except pl.exceptions.PolarsError:
            raise CurateError(
                f"{path} is damaged, and no run can rebuild it: restore it from a backup, or delete it. The takedowns "
                "then still hold, but copies of texts that have left the inputs are no longer recognised"
            ) from None
        store.vault.put_table(f"takedowns/sketches/{digest(name)}", sketches)
        tables[digest(name)] = "added"
    return tables
