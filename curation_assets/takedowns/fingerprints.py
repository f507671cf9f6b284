"""Fingerprints of texts that the store does not hold: their names and the hashes of their 5-grams.

A later takedown can then be matched against them. No run can make them again, so they lie in the vault.
"""

from collections.abc import Iterator
from contextlib import suppress

import polars as pl

from curation_assets.resources.hashing import table_digest
from curation_assets.resources.store import Store
from curation_assets.resources.vault import LostError
from curation_assets.takedowns.matching import NAMES
from curation_assets.takedowns.sketches import shingles
from curation_assets.text.hashes import text_hashes

_FOLDER = "takedowns/fingerprints"
_OPTIONAL = {"source": pl.String, "url": pl.String, "file": pl.String, "record": pl.Int64, "parent": pl.String}


def keep(store: Store, documents: pl.DataFrame) -> None:
    """They have an `id` and an `extracted_text`. A rewriting also has the name of its `parent`."""
    if len(documents := documents.filter(pl.col("extracted_text") != "")):
        texts = documents["extracted_text"]
        unknown = {name: pl.lit(None, dtype) for name, dtype in _OPTIONAL.items() if name not in documents}
        table = documents.with_columns(extracted_hash=text_hashes(texts), **unknown).select(*NAMES, "parent")
        _put(store, table.with_columns(shingles(texts)))


def tables(store: Store) -> Iterator[tuple[str, pl.DataFrame]]:
    """Each with its name. Damage to one must not stop a takedown."""
    for name in store.vault.names(_FOLDER):
        table = None
        with suppress(LostError):
            table = store.vault.table(name)
        if table is not None:
            yield name, table


def forget(store: Store, documents: pl.DataFrame) -> None:
    for name, table in tables(store):
        if len(rest := table.join(documents, ["id", "extracted_hash"], "anti", maintain_order="left")) < len(table):
            if len(rest):
                _put(store, rest)
            store.vault.delete(name)


def _put(store: Store, table: pl.DataFrame) -> None:
    store.vault.put_table(f"{_FOLDER}/{table_digest(table.drop('shingles'))}", table)
