"""Language models' answers. They cost money and would come out differently again, so they lie in the store's vault.

Answers are written as they arrive, in small tables that are merged as they pile up.
"""

import time
import uuid
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import polars as pl

from curation_assets.resources.store import Store

_FOLDER = "answers"
_SCHEMA = pl.Schema(dict.fromkeys(["digest", "about", "text", "finish"], pl.String))
_MOST_SMALL_TABLES = 100
_FULL_TABLE = 10_000


class Answer(NamedTuple):
    """As the server gave it."""

    text: str
    finish: str


class Answers:
    """The stored answers, by the digest of their request. Only a hash of each is held in memory.

    Use it as a context manager, under the store's lock.
    """

    def __init__(self, store: Store) -> None:
        self._store, self._vault = store, store.vault
        self._tables: list[str] = []
        self._index = pl.DataFrame(schema={"hash": pl.UInt64, "table": pl.UInt32})
        self._recent: dict[str, tuple[str, str | None, str, str]] = {}
        self._recent_tables: list[str] = []
        self._unsaved: list[str] = []
        self._next_save = 0.0
        for name in self._vault.names(_FOLDER):
            self._add_to_index(name, _read(store, name))

    def __enter__(self) -> "Answers":
        return self

    def __exit__(self, *_: object) -> None:
        self._merge()

    def find(self, digests: Sequence[str]) -> dict[str, Answer]:
        wanted = pl.Series(digests, dtype=pl.String)
        rows = [self._recent[digest] for digest in digests if digest in self._recent]
        for number in self._index.filter(pl.col("hash").is_in(wanted.hash().implode()))["table"].unique().sort():
            rows += _read(self._store, self._tables[number]).filter(pl.col("digest").is_in(wanted.implode())).rows()
        return {digest: Answer(text, finish) for digest, _, text, finish in rows}

    def add(self, digest: str, about: str | None, answer: Answer) -> None:
        """`about` is the document's URL or id, by which a purge finds the answer."""
        self._recent[digest] = (digest, about, *answer)
        self._unsaved.append(digest)

    def save(self) -> None:
        """Write what has been added, unless writing would then take over a tenth of the time. Call it often."""
        if not self._unsaved or (started := time.monotonic()) < self._next_save:
            return
        if len(self._recent_tables) < _MOST_SMALL_TABLES and len(self._recent) < _FULL_TABLE:
            self._recent_tables.append(self._write(self._unsaved))
        else:
            self._merge()
        self._next_save = started + min(10 * (time.monotonic() - started), 5)

    def _merge(self) -> None:
        if not self._unsaved and len(self._recent_tables) <= 1:
            return
        small, self._recent_tables = self._recent_tables, [self._write(self._recent)]
        for name in small:
            self._vault.delete(name)
        if len(self._recent) >= _FULL_TABLE:
            self._add_to_index(self._recent_tables.pop(), pl.DataFrame({"digest": list(self._recent)}))
            self._recent = {}

    def _write(self, digests: Iterable[str]) -> str:
        name = f"{_FOLDER}/{uuid.uuid4().hex}"
        self._vault.put_table(name, pl.DataFrame([self._recent[digest] for digest in digests], _SCHEMA, orient="row"))
        self._unsaved = []
        return name

    def _add_to_index(self, name: str, table: pl.DataFrame) -> None:
        number = pl.lit(len(self._tables), pl.UInt32)
        self._index.vstack(table.select(hash=pl.col("digest").hash()).with_columns(table=number), in_place=True)
        self._tables.append(name)


def subjects(store: Store) -> pl.Series:
    """The URL or id of every document that an answer is about."""
    each = (_read(store, name)["about"].unique() for name in store.vault.names(_FOLDER))
    return pl.concat([_SCHEMA.to_frame()["about"], *each]).drop_nulls().unique().sort()


def erase_answers(store: Store, documents: Iterable[str]) -> None:
    """Delete what was said about these documents, each named by its URL or, without one, its id."""
    names = pl.Series(list(documents), dtype=pl.String).implode()
    for name in store.vault.names(_FOLDER):
        table = _read(store, name)
        if (erased := table["about"].is_in(names).fill_null(False)).any():
            # Under a new name, so that a purge that is killed between the two copies finds the old one again.
            if not erased.all():
                store.vault.put_table(f"{_FOLDER}/{uuid.uuid4().hex}", table.filter(~erased))
            store.vault.delete(name)


def _read(store: Store, name: str) -> pl.DataFrame:
    table = store.vault.table(name)
    return _SCHEMA.to_frame() if table is None else table
