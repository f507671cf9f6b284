"""The artifact store: a folder or bucket of immutable, checksummed files, each written whole or not at all."""

import io
import os
import shutil
import tempfile
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import orjson
import polars as pl

from curation_assets.resources import locations, locking
from curation_assets.resources.errors import DamagedError
from curation_assets.resources.hashing import bytes_digest, digest, file_digest, table_digest
from curation_assets.resources.locations import Location
from curation_assets.resources.records import encode, read_sealed, seal
from curation_assets.resources.vault import Vault

SMALL_TABLE_BYTES = 4 * 2**20
_DECODED_BYTES = 32 * 2**10
_PACK_BYTES = 64 * 2**20
_AHEAD_BYTES = 2**20
_AHEAD_PACKS = 32
_KEPT_BYTES = 256 * 2**10
_DOWNLOAD_SECONDS = 24 * 3600


@dataclass(frozen=True, slots=True)
class Table:
    """A stored Parquet file. `checksum` hashes its bytes and names it; `digest` hashes its rows."""

    checksum: str
    digest: str
    rows: int
    size: int
    pack: str = ""
    """The file that holds it at `offset`, if it shares one with other small tables."""
    offset: int = 0


@dataclass(frozen=True)
class Folder:
    """A stored folder, such as shards or a model, with each file's checksum and size."""

    name: str
    files: dict[str, tuple[str, int]]


@dataclass
class _Pack:
    name: str = field(default_factory=lambda: uuid.uuid4().hex)
    data: bytearray = field(default_factory=bytearray)


_OPEN_PACK: ContextVar[_Pack | None] = ContextVar("pack", default=None)
_HELD: ContextVar[dict[str, pl.DataFrame] | None] = ContextVar("held", default=None)
_FETCHED: ContextVar[dict[str, tuple[int, bytes]] | None] = ContextVar("fetched", default=None)


def _read_ahead(path: Location, table: Table, fetched: dict[str, tuple[int, bytes]]) -> bytes:
    """A packed table, fetched together with what follows it, which belongs to the next parts."""
    start, data = fetched.pop(table.pack, (0, b""))
    if not start <= table.offset <= start + len(data) - table.size:
        start, data = table.offset, locations.read(path, table.offset, _AHEAD_BYTES)
    fetched[table.pack] = start, data
    if len(fetched) > _AHEAD_PACKS:
        del fetched[next(iter(fetched))]
    return data[table.offset - start : table.offset - start + table.size]


def _checked(path: Location, table: Table) -> bytes:
    with suppress(FileNotFoundError):
        if not table.pack:
            data = locations.read(path)
        elif (fetched := _FETCHED.get()) is not None and table.size <= _KEPT_BYTES:
            data = _read_ahead(path, table, fetched)
        else:
            data = locations.read(path, table.offset, table.size)
        if bytes_digest(data) == table.checksum:
            return data
    raise DamagedError(path)


_kept = lru_cache(maxsize=512)(_checked)


@lru_cache(maxsize=256)
def _decoded(data: bytes) -> pl.DataFrame:
    """A dozen assets read each small table, and opening Parquet costs far more than its few rows."""
    return pl.read_parquet(data)


@dataclass(frozen=True)
class Store:
    """Tables, folders and small JSON records. Being only a location, it travels to workers."""

    root: Location

    @cached_property
    def home(self) -> Location:
        """All that we may delete is below this, since users keep inputs in `data/` too."""
        return self.root / "curate"

    @property
    def is_remote(self) -> bool:
        return not isinstance(self.root, Path)

    @property
    def local(self) -> "Store":
        """Where this machine keeps what is its own, such as the hashes of its files. For a folder, the store itself."""
        if not self.is_remote:
            return self
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        return Store(cache / "curate" / "stores" / digest(str(self.root))[:16])

    @property
    def local_home(self) -> Path:
        home = self.local.home
        assert isinstance(home, Path)
        return home

    @property
    def vault(self) -> Vault:
        return Vault(self.home)

    def locked(self, *, wait: bool = True) -> AbstractContextManager[None]:
        """One writer at a time. Others wait, or without `wait` get a `StoreBusyError`."""
        return locking.locked(self.home, wait)

    def path(self, stored: Table | Folder) -> Location:
        """A folder, or the file that holds a table. Only `read` knows where in that file."""
        return self.home / self.name(stored)

    @staticmethod
    def name(stored: Table | Folder) -> str:
        """Its path below `home`."""
        if isinstance(stored, Folder):
            return f"outputs/{stored.name}"
        if stored.pack:
            return f"tables/{stored.pack[:2]}/{stored.pack}.pack"
        return f"tables/{stored.checksum[:2]}/{stored.checksum}.parquet"

    def put(self, table: pl.DataFrame, *, compress: bool = True) -> Table:
        buffer = io.BytesIO()
        table.rechunk().write_parquet(buffer, compression="zstd" if compress else "uncompressed", statistics=False)
        data, pack = buffer.getbuffer(), _OPEN_PACK.get()
        identity = bytes_digest(data), table_digest(table), table.height, len(data)
        # A pack stays while any of its tables is needed, so it takes no large column that `gc` could not free.
        if pack is None or len(data) > (SMALL_TABLE_BYTES if compress else _KEPT_BYTES):
            self.write(self.path(stored := Table(*identity)), data)
            return stored
        stored = Table(*identity, pack.name, len(pack.data))
        pack.data += data
        if len(pack.data) > _PACK_BYTES:
            self._flush(pack)
        return stored

    @contextmanager
    def packing(self) -> Iterator[None]:
        """Small tables that this thread puts share a file. Others can read them once the block has ended."""
        pack = _Pack()
        token = _OPEN_PACK.set(pack)
        try:
            yield
        finally:
            _OPEN_PACK.reset(token)
        self._flush(pack)

    @contextmanager
    def sparing_requests(self) -> Iterator[None]:
        """For tasks: a small table from a bucket is kept for later ones, and comes with its neighbours in a pack."""
        token = _FETCHED.set({} if self.is_remote else None)
        try:
            yield
        finally:
            _FETCHED.reset(token)

    @contextmanager
    def reading_once(self) -> Iterator[None]:
        """Each table that this thread reads stays in memory until the block ends."""
        token = _HELD.set({})
        try:
            yield
        finally:
            _HELD.reset(token)

    def _flush(self, pack: _Pack) -> None:
        if pack.data:
            self.write(self.path(Table("", "", 0, 0, pack.name)), bytes(pack.data))
            pack.name, pack.data = uuid.uuid4().hex, bytearray()

    def read_bytes(self, table: Table) -> bytes:
        if (pack := _OPEN_PACK.get()) and pack.name == table.pack:
            return bytes(pack.data[table.offset : table.offset + table.size])
        is_kept = _FETCHED.get() is not None and table.size <= _KEPT_BYTES
        return (_kept if is_kept else _checked)(self.path(table), table)

    def read(self, table: Table, columns: Sequence[str] | None = None) -> pl.DataFrame:
        if (held := _HELD.get()) is not None:
            if table.checksum not in held:
                held[table.checksum] = pl.read_parquet(self.read_bytes(table))
            whole = held[table.checksum]
        elif table.size <= _DECODED_BYTES:
            whole = _decoded(self.read_bytes(table))
        else:
            return pl.read_parquet(self.read_bytes(table), columns=None if columns is None else list(columns))
        return whole.clone() if columns is None else pl.DataFrame([whole.get_column(name) for name in columns])

    def publish(self, directory: Location, label: str, checksums: Mapping[str, str] | None = None) -> Folder:
        """Take in a finished folder from scratch. `checksums` spares reading files that their writers hashed."""
        sizes, checksums = locations.listing(directory), checksums or {}
        if missing := checksums.keys() - sizes.keys():
            raise DamagedError(directory / min(missing))
        # A hidden file is what a killed writer left.
        names = sorted(name for name in sizes if not name.rpartition("/")[2].startswith("."))
        files = {name: (checksums.get(name) or file_digest(directory / name), sizes[name]) for name in names}
        folder = Folder(f"{label}-{digest(files)[:16]}", files)
        # File by file, so that rebuilding a damaged folder never takes it from a reader.
        with ThreadPoolExecutor(16) as threads:
            list(threads.map(lambda name: locations.copy(directory / name, self.path(folder) / name), names))
        return folder

    def holds(self, folder: Folder) -> bool:
        """Whether a folder's files are there at their sizes: users move shards away."""
        sizes = locations.listing(self.path(folder))
        return all(sizes.get(name) == size for name, (_, size) in folder.files.items())

    def download(self, location: Location) -> Path:
        """A file or folder of the store on this machine's disk. Its content must never change under its name."""
        if isinstance(location, Path):
            return location
        from filelock import FileLock

        downloads = self.local_home / "downloads"
        holder = downloads / digest(str(location))
        with FileLock(downloads / "lock"):
            if not holder.exists():
                for old in downloads.glob("*/"):
                    if time.time() - old.stat().st_mtime > _DOWNLOAD_SECONDS:
                        shutil.rmtree(old, ignore_errors=True)
                partial = Path(tempfile.mkdtemp(dir=downloads))
                try:
                    for name in locations.listing(location) or [""]:
                        locations.copy(location / name if name else location, partial / location.name / name)
                except FileNotFoundError:
                    raise DamagedError(location) from None
                partial.rename(holder)
            holder.touch()
        return holder / location.name

    def record_path(self, name: str) -> Location:
        return self.home / f"{name}.json"

    def put_record(self, name: str, value: Any) -> None:
        """For what a run can make again. All else belongs in the `vault`."""
        self.write(self.record_path(name), seal(encode(value)))

    def record(self, name: str) -> Any:
        """None if it is missing or damaged, so that whatever it recorded is done again."""
        body = read_sealed(self.record_path(name))
        return None if body is None else orjson.loads(body)

    def record_names(self, kind: str) -> list[str]:
        names = locations.listing(self.home / kind)
        return [f"{kind}/{name.removesuffix('.json')}" for name in names if name.endswith(".json")]

    def delete_record(self, name: str) -> None:
        locations.delete([self.record_path(name)])

    def write(self, path: Location, data: bytes | memoryview) -> None:
        locations.write(path, data)

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A temporary folder on this machine."""
        (self.local_home / "scratch").mkdir(parents=True, exist_ok=True)
        directory = Path(tempfile.mkdtemp(dir=self.local_home / "scratch"))
        try:
            yield directory
        finally:
            shutil.rmtree(directory, ignore_errors=True)
