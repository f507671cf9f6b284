"""What no run can rebuild: versions, tags, takedowns, pins and models' answers. Each is synced, and kept twice."""

import io
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import orjson
import polars as pl

from curation_assets.resources import locations, locking
from curation_assets.resources.errors import CurateError
from curation_assets.resources.locations import Location
from curation_assets.resources.records import encode, read_sealed, seal, unseal

COPIES = "copies"
"""The folder that mirrors the store's, with the second copy of each file that has one."""
KINDS = ("versions", "tags", "recipes", "takedowns", "answers", "pins")
"""The folders of the vault. `gc` leaves them to their owners, and `verify` repairs them."""

_RECORD, _TABLE = ".json", ".table"


class LostError(CurateError):
    """Both copies of a file are damaged."""

    def __init__(self, path: Location) -> None:
        super().__init__(path)
        self.path = path

    def __str__(self) -> str:
        return (
            f"{self.path} and its twin below {COPIES}/ are damaged, and no run can rebuild them: "
            "restore one from a backup, or delete both and enter what they held again"
        )


@dataclass(frozen=True)
class Vault:
    home: Location

    def put(self, name: str, value: Any) -> None:
        self._write(name + _RECORD, encode(value))

    def get(self, name: str) -> Any:
        """None only if there is no such record. Damage to one copy goes unnoticed here, and to both is an error."""
        body = self._read(name + _RECORD)
        return None if body is None else orjson.loads(body)

    def put_table(self, name: str, table: pl.DataFrame) -> None:
        buffer = io.BytesIO()
        table.write_parquet(buffer)
        self._write(name + _TABLE, buffer.getvalue())

    def table(self, name: str) -> pl.DataFrame | None:
        body = self._read(name + _TABLE)
        return None if body is None else pl.read_parquet(body)

    def names(self, folder: str) -> list[str]:
        """Of the records and tables below a folder, such as `tags/first`."""
        return [file.rpartition(".")[0] for file in self._files(folder)]

    def delete(self, name: str) -> None:
        locking.confirm(self.home)
        # The copy goes first, or it would bring the file back after an interruption.
        locations.delete(path for suffix in (_RECORD, _TABLE) for path in self._both(name + suffix)[::-1])

    def repair(self) -> tuple[int, list[Location], list[Location]]:
        """Restore each damaged file from its twin. Returns how many were checked, those restored, and those lost."""
        files, restored, lost = [file for kind in KINDS for file in self._files(kind)], [], []
        for file in files:
            first, second = bodies = [read_sealed(path) for path in self._both(file)]
            if (body := second if first is None else first) is None:
                lost.append(self.home / file)
            elif first != second:
                restored += [path for path, found in zip(self._both(file), bodies, strict=True) if found is None]
                self._write(file, body)
        return 2 * len(files), restored, lost

    def _both(self, file: str) -> list[Location]:
        assert file.partition("/")[0] in KINDS, file
        return [self.home / file, self.home / COPIES / file]

    def _files(self, folder: str) -> list[str]:
        found = {name for path in self._both(folder) for name in locations.listing(path)}
        return sorted(f"{folder}/{name}" for name in found if name.endswith((_RECORD, _TABLE)))

    def _write(self, file: str, body: bytes) -> None:
        locking.confirm(self.home)
        for path in self._both(file):
            locations.write(path, seal(body), sync=True)

    def _read(self, file: str) -> bytes | None:
        is_damaged = False
        for path in self._both(file):
            with suppress(FileNotFoundError):
                if (body := unseal(locations.read(path))) is not None:
                    return body
                is_damaged = True
        if is_damaged:
            raise LostError(self.home / file)
        return None
