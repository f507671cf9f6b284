"""Files on a disk or in a bucket, through the five things that a bucket can do."""

import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from curation_assets.resources.errors import BucketError, RecipeError

if TYPE_CHECKING:
    from upath import UPath

    Location: TypeAlias = Path | UPath
else:
    Location = os.PathLike  # Only a store in a bucket pays for importing fsspec.

_S3 = ("s3", "s3a")


def locate(name: str, base: Path) -> Location:
    """A URL, or a path relative to `base`."""
    protocol, is_url, rest = name.partition("://")
    if not is_url or protocol in ("file", "local"):
        return base / Path(rest or name).expanduser()
    import fsspec
    from upath import UPath

    if protocol in ("http", "https"):
        raise RecipeError("a web server cannot be written to: give a folder, or a bucket such as s3://bucket/corpus")
    try:
        fsspec.get_filesystem_class(protocol)
    except (ImportError, ValueError) as error:
        raise RecipeError("a bucket needs the extra: pip install '.[s3]'" if protocol == "s3" else str(error)) from None
    # Other machines write to it too, so a remembered listing would be wrong.
    options: dict[str, Any] = {"use_listings_cache": False}
    if protocol in _S3 and "AWS_MAX_ATTEMPTS" not in os.environ:
        # These take about 20 seconds. With the client's own three, an outage of one second would end a run.
        # Without a mode the client would write one into these options, which are part of a path's identity.
        retries = {"total_max_attempts": 10, "mode": os.environ.get("AWS_RETRY_MODE", "legacy")}
        options["config_kwargs"] = {"retries": retries}
    bucket: UPath = UPath(name.rstrip("/"), **options)
    return bucket


def read(location: Location, start: int = 0, size: int | None = None) -> bytes:
    if not isinstance(location, Path):
        with _asking("read", location, FileNotFoundError):
            return b"" if size == 0 else _fetch(location, start, size)
    with location.open("rb", buffering=-1 if size else 0) as file:
        file.seek(start)
        return file.read(-1 if size is None else size)


def _fetch(location: "UPath", start: int, size: int | None) -> bytes:
    if size is None and not start:
        # S3's client would first ask for the size, to fetch a large file in pieces.
        one_request = {"max_concurrency": 1} if location.protocol in _S3 else {}
        return bytes(location.fs.cat_file(location.path, **one_request))
    try:
        return bytes(location.fs.cat_file(location.path, start=start, end=None if size is None else start + size))
    except OSError as error:
        # A bucket refuses a range past the end, where a file gives nothing.
        if isinstance(error, FileNotFoundError) or location.fs.size(location.path) > start:
            raise
        return b""


def exists(location: Location) -> bool:
    """For a small file."""
    try:
        read(location)
    except FileNotFoundError:
        return False
    return True


def write(location: Location, data: bytes | memoryview, *, sync: bool = False) -> None:
    """Write a file whole or not at all. With `sync`, it also survives a power cut."""
    if not isinstance(location, Path):
        with _asking("write", location):
            location.fs.pipe_file(location.path, bytes(data))
        return
    temporary = _temporary(location)
    try:
        temporary.write_bytes(data)
        if sync:
            flush(temporary)
        temporary.replace(location)
    except BaseException:
        temporary.unlink(missing_ok=True)
        raise
    if sync:
        flush(location.parent)
        flush(location.parent.parent)  # The folder itself may be new.


def create(location: "UPath", data: bytes) -> bool:
    """Write a file unless there is one, and tell whether it was written."""
    try:
        with _asking("write", location):
            location.fs.pipe_file(location.path, data, mode="create")
    except BucketError:
        # Servers word this refusal differently, and the client knows only S3's own words.
        if exists(location):
            return False
        raise
    return True


def copy(source: Location, target: Location) -> None:
    """The source must not change afterwards, since on one disk the copy is a link to it."""
    if not isinstance(target, Path):
        with _asking("write", target):
            if isinstance(source, Path):
                target.fs.put_file(str(source), target.path)
            else:
                target.fs.cp_file(source.path, target.path)
        return
    temporary = _temporary(target)
    try:
        if not isinstance(source, Path):
            with _asking("download", source, FileNotFoundError):
                source.fs.get_file(source.path, str(temporary))
        else:
            try:
                temporary.hardlink_to(source)
            except OSError:
                shutil.copyfile(source, temporary)
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def listing(folder: Location) -> dict[str, int]:
    """The size of every file below a folder, by name. Links are listed and never followed."""
    if not isinstance(folder, Path):
        start = len(folder.path.rstrip("/")) + 1
        with _asking("list", folder):
            found: dict[str, Any] = folder.fs.find(folder.path, detail=True)
        return {path[start:]: int(found[path]["size"]) for path in sorted(found) if path[start:]}
    sizes: dict[str, int] = {}
    with suppress(FileNotFoundError, NotADirectoryError):
        for entry in [] if folder.is_symlink() else sorted(os.scandir(folder), key=lambda entry: entry.name):
            with suppress(FileNotFoundError):  # Another process has just renamed it.
                if entry.is_dir(follow_symlinks=False):
                    sizes |= {f"{entry.name}/{name}": size for name, size in listing(Path(entry)).items()}
                else:
                    sizes[entry.name] = entry.stat(follow_symlinks=False).st_size
    return sizes


def delete(locations: Iterable[Location]) -> None:
    """One after the other, so that a caller can choose what an interruption leaves."""
    for location in locations:
        if isinstance(location, Path):
            location.unlink(missing_ok=True)
        else:
            # Unlike `rm`, this reads no pattern into a name.
            with _asking("delete", location), suppress(FileNotFoundError):
                location.fs.rm_file(location.path)


def delete_below(folder: Location, names: Iterable[str]) -> None:
    """In any order, which lets a bucket work on many at once."""
    if isinstance(folder, Path):
        delete(folder / name for name in names)
    else:
        with ThreadPoolExecutor(32) as threads:
            list(threads.map(delete, ([folder / name] for name in names)))


def delete_folder(folder: Location) -> None:
    if isinstance(folder, Path):
        shutil.rmtree(folder, ignore_errors=True)
    else:
        delete_below(folder, listing(folder))


def flush(location: Location) -> None:
    """Have a file or folder written through to the disk. A bucket does that before it answers."""
    if isinstance(location, Path):
        descriptor = os.open(location, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def _asking(action: str, location: Location, *answers: type[Exception]) -> Iterator[None]:
    """Any failure but these `answers` becomes one message. The client has retried by then."""
    try:
        yield
    except Exception as error:  # Each bucket's client has errors of its own.
        if isinstance(error, (MemoryError, *answers)):
            raise
        raise BucketError(f"cannot {action} {location}: {str(error).rstrip('.') or type(error).__name__}") from None


def _temporary(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{uuid.uuid4().hex}.tmp")
