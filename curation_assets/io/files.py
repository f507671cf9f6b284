"""An input file as it was listed, and the stream of its bytes."""

import io
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from curation_assets.io.compression import BUFFER_BYTES, SUFFIXES, decompressed
from curation_assets.io.records import DamagedFile
from curation_assets.resources.errors import CurateError
from curation_assets.resources.files import InputChangedError

StorageOptions = Mapping[str, Any]


class SourceFile(NamedTuple):
    name: str
    """The path below the fixed part of the pattern. It keeps its meaning when the data is moved."""
    location: str
    """A local path, or a URL."""
    size: int | None
    stamp: str
    """Changes when the file does: the modification time, or the ETag. Empty for a file that never changes."""

    @property
    def is_remote(self) -> bool:
        return is_url(self.location)


def is_url(location: str) -> bool:
    return "://" in location


def local_stamp(status: os.stat_result) -> str:
    return f"{status.st_mtime_ns}:{status.st_ctime_ns}"


@contextmanager
def open_file(file: SourceFile, options: StorageOptions | None = None) -> Iterator[io.BufferedReader]:
    """The file's decompressed content. On leaving, it is an error if the file is no longer the one listed."""
    from curation_assets.io.remote import RemoteFile

    try:
        with RemoteFile(file, options or {}) if file.is_remote else _LocalFile(file) as raw:
            raw.check_unchanged()
            if file.size == 0 and file.name.lower().endswith(SUFFIXES):
                raise DamagedFile("it is truncated: it has no bytes at all")
            stream: io.BufferedReader = io.BufferedReader(raw, BUFFER_BYTES if file.is_remote else 2**16)
            try:
                yield decompressed(stream)
            except (DamagedFile, GeneratorExit):
                raw.check_unchanged()
                raise
            raw.check_unchanged()
    except OSError as error:
        raise CurateError(f"Cannot read {file.location}: {error.strerror or error}.") from error


class _LocalFile(io.FileIO):
    def __init__(self, file: SourceFile) -> None:
        super().__init__(file.location)
        self._file = file

    def check_unchanged(self) -> None:
        status = os.stat(self._file.location)  # noqa: PTH116
        if (status.st_size, local_stamp(status)) != (self._file.size, self._file.stamp):
            raise InputChangedError(self._file.location)
