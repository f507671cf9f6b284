"""Remote files as streams that wait out a busy server and resume where a connection broke."""

import io
from typing import Any

from curation_assets.io.files import SourceFile, StorageOptions
from curation_assets.io.retries import retry
from curation_assets.io.servers import server_for
from curation_assets.io.servers.server import Download, FileVersion
from curation_assets.resources.errors import CurateError
from curation_assets.resources.files import InputChangedError

_MAX_GAP_BYTES = 2**20


class RemoteFile(io.RawIOBase):
    def __init__(self, file: SourceFile, options: StorageOptions) -> None:
        self._file, self._options = file, options
        self._download: Download | None = None
        self._first_seen: FileVersion | None = None
        self._position = 0
        self._server = server_for(file.location, options)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if whence == io.SEEK_END and self._file.size is None:
            raise CurateError(f"Cannot read {self._file.location}: the server does not give its size.")
        position = offset + (0, self._position, self._file.size or 0)[whence]
        # Reading through a short gap, such as that between two columns or members, is cheaper than a new request.
        while self._download and 0 < (gap := position - self._position) <= _MAX_GAP_BYTES and self.read(gap):
            pass
        if position != self._position:
            self._hang_up()
            self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        data = retry(lambda: self._read(len(buffer)), self._file.location, self._options, reading=True)
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def close(self) -> None:
        self._hang_up()
        super().close()

    def check_unchanged(self) -> None:
        """Each connection is checked as it opens. An object store reads by many requests, so it is asked again."""
        location = self._file.location
        if self._first_seen and (version := retry(lambda: self._server.confirm(location), location, self._options)):
            self._check(version)

    def _read(self, size: int) -> bytes:
        total = self._first_seen.size if self._first_seen else None
        if total is not None and self._position >= total:
            return b""
        try:
            if not self._download:
                self._download = self._server.download(self._file.location, self._position)
                self._check(self._download.version)
            data = self._download.stream.read(size)
            if not data and self._position < (self._download.version.size or 0):
                raise ConnectionError("the connection ended early")
        except Exception:
            self._hang_up()
            raise
        return data

    def _check(self, version: FileVersion) -> None:
        self._first_seen = self._first_seen or version
        if version != self._first_seen:
            raise InputChangedError(self._file.location)
        # Either side may have no stamp: a file of a crawl's list, or one from a server that sends none.
        if self._file.size not in (None, version.size) or version.stamp not in ("", self._file.stamp or version.stamp):
            raise InputChangedError(self._file.location)

    def _hang_up(self) -> None:
        if self._download:
            self._download.stream.close()
        self._download = None
