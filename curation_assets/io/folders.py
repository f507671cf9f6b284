"""Local and remote folders behind one interface, so that a pattern means the same in both."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Protocol

from curation_assets.io.files import StorageOptions, is_url, local_stamp
from curation_assets.io.retries import Missing, retry
from curation_assets.io.servers import server_for
from curation_assets.io.servers.server import Child, FileVersion
from curation_assets.resources.errors import CurateError


class Folders(Protocol):
    def child(self, folder: str, name: str) -> Child | None: ...

    def children(self, folder: str) -> list[Child]: ...


class LocalFolders:
    def __init__(self, ours: Sequence[Path], code_root: str | None = None) -> None:
        self._code_root = code_root
        self._ours = {path.resolve() for path in ours}
        self._our_names = {path.name for path in ours}

    def child(self, folder: str, name: str) -> Child | None:
        location = os.path.join(folder, name)  # noqa: PTH118
        if not os.path.lexists(location):
            return None
        return Child(name, location, os.path.isdir(location), partial(_local_version, location))  # noqa: PTH112

    def children(self, folder: str) -> list[Child]:
        try:
            with os.scandir(folder) as entries:
                return [
                    Child(entry.name, entry.path, entry.is_dir(), partial(_local_version, entry.path))
                    for entry in entries
                    if self._is_input(entry)
                ]
        except (FileNotFoundError, NotADirectoryError):
            return []
        except OSError as error:
            raise CurateError(f"Cannot list {folder}: {error.strerror}.") from None

    def _is_input(self, entry: os.DirEntry[str]) -> bool:
        if entry.name in self._our_names and Path(entry).resolve() in self._ours:
            return False
        if self._code_root and entry.is_symlink() and self._is_stray_link(Path(entry), Path(self._code_root)):
            return False
        if not entry.is_dir():
            # A broken link stays in, to be reported. A pipe or a socket would block the reader.
            return entry.is_file() or (entry.is_symlink() and not Path(entry).exists())
        return not (entry.is_symlink() and any(Path(entry).samefile(above) for above in Path(entry).parents))

    @staticmethod
    def _is_stray_link(link: Path, root: Path) -> bool:
        """A link in a clone is a stranger's, and may point to any file of this machine, or to none."""
        folders = (folder for folder in link.parents if folder.is_relative_to(root))
        return not link.exists() or any((folder / ".git").exists() for folder in folders)


def _local_version(location: str) -> FileVersion:
    try:
        status = os.stat(location)  # noqa: PTH116
    except OSError as error:
        raise CurateError(f"Cannot read {location}: {error.strerror}.") from None
    return FileVersion(status.st_size, local_stamp(status))


class RemoteFolders:
    def __init__(self, location: str, options: StorageOptions) -> None:
        self._server, self._options = server_for(location, options), options

    def child(self, folder: str, name: str) -> Child | None:
        try:
            return retry(lambda: self._server.child(folder, name), f"{folder.rstrip('/')}/{name}", self._options)
        except Missing:
            return None

    def children(self, folder: str) -> list[Child]:
        try:
            return retry(lambda: self._server.children(folder), folder, self._options)
        except Missing:
            return []


def folders_for(
    location: str, options: StorageOptions, ours: Sequence[Path] = (), source_code: bool = False
) -> Folders:
    """`ours` are the store and the recipe, which no wildcard matches."""
    return (
        RemoteFolders(location, options) if is_url(location) else LocalFolders(ours, location if source_code else None)
    )
