"""What reading asks of any server."""

from collections.abc import Callable
from typing import BinaryIO, NamedTuple, Protocol


class FileVersion(NamedTuple):
    size: int | None
    stamp: str


class Child(NamedTuple):
    """A file or folder in a listing."""

    name: str
    location: str
    is_folder: bool
    version: Callable[[], FileVersion]
    """This is a call because it may cost a request."""

    @classmethod
    def known(cls, name: str, location: str, version: FileVersion | None) -> "Child":
        """A file of this version, or a folder if there is none."""
        return cls(name, location, version is None, lambda: version or FileVersion(None, ""))


class Download(NamedTuple):
    stream: BinaryIO
    version: FileVersion


class Server(Protocol):
    """A missing path raises FileNotFoundError, and a refusal PermissionError. Other errors are worth a retry."""

    def child(self, folder: str, name: str) -> Child: ...

    def children(self, folder: str) -> list[Child]: ...

    def download(self, location: str, position: int) -> Download: ...

    def confirm(self, location: str) -> FileVersion | None:
        """The file's version now, or None where each download is of one version from start to end."""
