"""Format 1 kept language models' answers in a SQLite file, which a bucket cannot hold. They move to the vault."""

import sqlite3
from contextlib import closing
from itertools import count

import polars as pl

from curation_assets.resources.errors import CurateError
from curation_assets.resources.store import Store

_SCHEMA = pl.Schema(dict.fromkeys(["digest", "about", "text", "finish"], pl.String))


def migrate(store: Store, recipe: str) -> None:
    path = store.local_home / "answers.sqlite"
    if not path.exists():
        return
    try:
        with closing(sqlite3.connect(path)) as database:
            database.execute("CREATE TABLE IF NOT EXISTS answers (digest, about, text, finish)")  # It may be empty.
            rows = database.execute("SELECT digest, about, text, finish FROM answers ORDER BY rowid")
            for number in count():
                if not (some := rows.fetchmany(10_000)):
                    break
                store.vault.put_table(f"answers/migrated-{number}", pl.DataFrame(some, _SCHEMA, orient="row"))
    except sqlite3.DatabaseError as error:
        raise CurateError(
            f"{path} is damaged ({error}), and holds answers that were paid for: restore it from a backup, or delete "
            "it and they will be asked for again"
        ) from None
    path.unlink()
