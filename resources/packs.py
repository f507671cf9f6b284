"""Stored tables as files that DuckDB can open, wherever they lie: alone or in a pack, on a disk or in a bucket."""

import io
from typing import Any

from fsspec import AbstractFileSystem
from fsspec.spec import AbstractBufferedFile

from curation_assets.resources import locations
from curation_assets.resources.store import Store, Table

PROTOCOL = "curate"


class StoredTables(AbstractFileSystem):  # type: ignore[misc]
    """A name holds all that it takes to read the table, so that nothing is asked of the bucket but the bytes."""

    protocol = PROTOCOL
    cachable = False

    def __init__(self, store: Store) -> None:
        super().__init__()
        self._store = store

    @staticmethod
    def url(table: Table) -> str:
        return f"{PROTOCOL}://{table.checksum}-{table.size}-{table.pack}-{table.offset}.parquet"

    def _table(self, path: str) -> Table:
        checksum, size, pack, offset = self._strip_protocol(path).removesuffix(".parquet").split("-")
        return Table(checksum, "", 0, int(size), pack, int(offset))

    def info(self, path: str, **options: Any) -> dict[str, Any]:
        return {"name": path, "size": self._table(path).size, "type": "file"}

    def glob(self, path: str, **options: Any) -> list[str]:
        return [self._strip_protocol(path)]

    def modified(self, path: str) -> Any:
        from datetime import UTC, datetime

        return datetime.fromtimestamp(0, UTC)

    def _open(self, path: str, mode: str = "rb", **options: Any) -> Any:
        table = self._table(path)
        if table.pack:
            return io.BytesIO(self._store.read_bytes(table))
        return AbstractBufferedFile(self, path, block_size=2**16, cache_type="none", size=table.size)

    def cat_file(self, path: str, start: int | None = None, end: int | None = None, **options: Any) -> bytes:
        table, first = self._table(path), start or 0
        last = table.size if end is None else min(end, table.size)
        return locations.read(self._store.path(table), table.offset + first, last - first)
