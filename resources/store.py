"""The artifact store: a folder of immutable, checksummed files, each written whole or not at all."""

import io
import logging
import shutil
import tempfile
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import orjson
import polars as pl

from curation_assets.resources.errors import CurateError, DamagedError
from curation_assets.resources.hashing import bytes_digest, digest, file_digest, table_digest

FORMAT = 1
_RECORD = b'{"checksum":"%b","record":%b}'


@dataclass(frozen=True)
class Table:
    """A stored Parquet file. `checksum` hashes its bytes and names it; `digest` hashes its rows."""

    checksum: str
    digest: str
    rows: int
    size: int


@dataclass(frozen=True)
class Folder:
    """A stored folder, such as shards or a model, with each file's checksum and size."""

    name: str
    files: dict[str, tuple[str, int]]


@dataclass(frozen=True)
class Store:
    """Tables, folders and small JSON records. Being only a path, it travels to workers."""

    root: Path

    @classmethod
    def open(cls, root: Path) -> "Store":
        store = cls(root)
        found = store.record("format")
        if found is None:
            store.put_record("format", FORMAT)
        elif found > FORMAT:
            raise CurateError(f"{root} has store format {found}, and this curate reads up to {FORMAT}: upgrade curate")
        return store

    @property
    def home(self) -> Path:
        """All that we may delete is below this, since users keep inputs in `data/` too."""
        return self.root / "curate"

    def path(self, stored: Table | Folder) -> Path:
        if isinstance(stored, Folder):
            return self.home / "outputs" / stored.name
        return self.home / "tables" / stored.checksum[:2] / f"{stored.checksum}.parquet"

    def put(self, table: pl.DataFrame, *, compress: bool = True) -> Table:
        buffer = io.BytesIO()
        table.rechunk().write_parquet(buffer, compression="zstd" if compress else "uncompressed", statistics=False)
        data = buffer.getbuffer()
        stored = Table(bytes_digest(data), table_digest(table), table.height, len(data))
        self.write(self.path(stored), data)
        return stored

    def read(self, table: Table, columns: Sequence[str] | None = None) -> pl.DataFrame:
        path = self.path(table)
        try:
            data = path.read_bytes()
        except FileNotFoundError:
            raise DamagedError(path) from None
        if bytes_digest(data) != table.checksum:
            raise DamagedError(path)
        return pl.read_parquet(data, columns=None if columns is None else list(columns))

    def publish(self, directory: Path, label: str, checksums: Mapping[str, str] | None = None) -> Folder:
        """Move a finished directory in from scratch. `checksums` spares reading files that their writers hashed."""
        names = sorted(path.relative_to(directory).as_posix() for path in directory.rglob("*") if path.is_file())
        files = {
            name: ((checksums or {}).get(name) or file_digest(directory / name), (directory / name).stat().st_size)
            for name in names
        }
        folder = Folder(f"{label}-{digest(files)[:16]}", files)
        for name in names:  # One by one, so that rebuilding a damaged folder never takes it from a reader.
            (self.path(folder) / name).parent.mkdir(parents=True, exist_ok=True)
            (directory / name).replace(self.path(folder) / name)
        return folder

    def holds(self, folder: Folder) -> bool:
        """Whether a folder's files are there at their sizes: users move shards away."""
        paths = {self.path(folder) / name: size for name, (_, size) in folder.files.items()}
        return all(path.is_file() and path.stat().st_size == size for path, size in paths.items())

    def record_path(self, name: str) -> Path:
        return self.home / f"{name}.json"

    def put_record(self, name: str, value: Any) -> None:
        body = orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)
        self.write(self.record_path(name), _RECORD % (bytes_digest(body).encode(), body))

    def record(self, name: str) -> Any:
        """None if it is missing or damaged, so that whatever it recorded is done again."""
        try:
            data = self.record_path(name).read_bytes()
        except FileNotFoundError:
            return None
        body = data.partition(b'"record":')[2][:-1]
        return orjson.loads(body) if data == _RECORD % (bytes_digest(body).encode(), body) else None

    def record_names(self, kind: str) -> list[str]:
        paths = (self.home / kind).rglob("*.json")
        return sorted(path.relative_to(self.home).as_posix().removesuffix(".json") for path in paths)

    def write(self, path: Path, data: bytes | memoryview) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
        try:
            temporary.write_bytes(data)
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A temporary folder that every worker can reach."""
        (self.home / "scratch").mkdir(parents=True, exist_ok=True)
        directory = Path(tempfile.mkdtemp(dir=self.home / "scratch"))
        try:
            yield directory
        finally:
            shutil.rmtree(directory, ignore_errors=True)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """One writer at a time; others wait. Readers need no lock."""
        from filelock import FileLock, Timeout

        lock = FileLock(self.home / "lock", is_singleton=True, thread_local=False)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            logging.getLogger("curate").warning("Waiting for another run on %s to finish", self.root)
            lock.acquire()
        try:
            yield
        finally:
            lock.release()
