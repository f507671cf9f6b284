"""Stored tables in DuckDB's queries."""

import glob
from collections.abc import Iterable
from typing import TYPE_CHECKING

from curation_assets.resources.catalog import literal
from curation_assets.resources.errors import DamagedError
from curation_assets.resources.store import Store, Table

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


def file_of(connection: "DuckDBPyConnection", store: Store, table: Table) -> str:
    """The name by which this connection can read a table. On a disk, the file's size is checked."""
    if not store.is_remote:
        path = store.path(table)
        size = path.stat().st_size if path.is_file() else -1
        if size < table.offset + table.size or not (table.pack or size == table.size):
            raise DamagedError(path)
        if not table.pack:
            return str(path)
    from curation_assets.resources.packs import PROTOCOL, StoredTables

    if not connection.filesystem_is_registered(PROTOCOL):
        connection.register_filesystem(StoredTables(store))
    return StoredTables.url(table)


def scan(connection: "DuckDBPyConnection", store: Store, tables: Iterable[Table], options: str = "") -> str:
    """SQL that reads exactly these tables as one: DuckDB would see a pattern in `[v2]`, and a column in `lang=en`."""
    distinct = {table.checksum: table for table in tables}
    files = ", ".join(literal(glob.escape(file_of(connection, store, table))) for table in distinct.values())
    return f"read_parquet([{files}], hive_partitioning = false{options})"
