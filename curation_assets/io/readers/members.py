"""The files inside zip and tar archives, without unpacking them to disk."""

import io
import lzma
import posixpath
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

from curation_assets.io.compression import decompressed
from curation_assets.io.readers.reader import Allowance, in_memory, seekable
from curation_assets.io.records import DamagedFile

MAX_NAME_CHARACTERS = 4096
_STEP_BYTES = 2**16
_COMPLAINTS = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OverflowError, ValueError)


class ArchivedFile(NamedTuple):
    name: str
    size: int
    source: Callable[[], Any]
    """It opens the stored bytes, which works only until the next file is taken from the archive."""
    allowance: Allowance
    is_loaded: bool = False

    @contextmanager
    def open(self) -> Iterator[io.BufferedReader]:
        with _as_damage():
            stored = self.source()
        packed = stored if self.is_loaded else self._metered(stored)
        content = decompressed(packed)
        yield content if content is packed else self._metered(content)

    def loaded(self) -> "ArchivedFile":
        """The same file in memory, where it can be opened later and more than once."""
        try:
            with _as_damage():
                content = self._metered(self.source()).read()
        except DamagedFile as damage:
            self.allowance.spend(0)
            return self._replace(source=partial(_raise, damage), is_loaded=True)
        return self._replace(source=partial(in_memory, content), is_loaded=True)

    def _metered(self, stream: Any) -> io.BufferedReader:
        return io.BufferedReader(_Metered(stream, self.allowance), _STEP_BYTES)


class _Metered(io.RawIOBase):
    def __init__(self, stream: Any, allowance: Allowance) -> None:
        self._stream, self._allowance, self._position = stream, allowance, 0

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def readinto(self, buffer: Any) -> int:
        with _as_damage():
            data = self._stream.read1(min(len(buffer), _STEP_BYTES))
        self._allowance.spend(len(data))
        self._position += len(data)
        buffer[: len(data)] = data
        return len(data)


def zip_files(stream: io.BufferedReader, allowance: Allowance) -> Iterator[ArchivedFile]:
    with seekable(stream) as content:
        with _as_damage():
            archive = zipfile.ZipFile(content)
        entries = [entry for entry in archive.infolist() if entry.filename and not entry.is_dir()]
        allowance.check(sum(entry.file_size for entry in entries))
        for entry in sorted(entries, key=lambda entry: entry.header_offset):
            if not stat.S_ISLNK(entry.external_attr >> 16):
                yield ArchivedFile(_name(entry.filename), entry.file_size, partial(_unzip, archive, entry), allowance)


def _unzip(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> Any:
    if entry.flag_bits & 1:
        raise DamagedFile("it is encrypted: unpack the archive with its password")
    if entry.header_offset < 0:
        raise zipfile.BadZipFile("a file lies before the archive's start")
    return archive.open(entry)


def tar_files(stream: io.BufferedReader, allowance: Allowance) -> Iterator[ArchivedFile]:
    with _as_damage():
        # Blocks of zeros are passed over, so that archives which were joined end to end are read whole.
        archive: Any = tarfile.open(  # noqa: SIM115
            fileobj=stream, mode="r|", bufsize=_STEP_BYTES, ignore_zeros=True, tarinfo=_StrictHeader, encoding="utf-8"
        )
    while True:
        with _as_damage():
            entry = archive.next()
        if entry is None:
            return
        archive.members.clear()  # It would remember every entry.
        allowance.check(entry.size)
        if entry.isfile():
            yield ArchivedFile(_name(entry.name), entry.size, partial(archive.extractfile, entry), allowance)


class _StrictHeader(tarfile.TarInfo):
    """tarfile ends in silence at a header that is corrupt or cut short, and where the closing zeros are missing."""

    @classmethod
    def fromtarfile(cls, archive: Any) -> Any:
        after_zeros, archive.at_zeros = getattr(archive, "at_zeros", False), False
        try:
            return super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            kind = type(error).__name__
            archive.at_zeros = kind == "EOFHeaderError"
            if archive.at_zeros or (after_zeros and kind in ("EmptyHeaderError", "TruncatedHeaderError")):
                raise
            raise DamagedFile(f"the archive is truncated or corrupt ({error})") from None


def _name(stored: str) -> str:
    if len(stored) > MAX_NAME_CHARACTERS:
        raise DamagedFile(f"it has a name longer than the limit of {MAX_NAME_CHARACTERS:,} characters")
    name = posixpath.normpath("/" + stored.replace("\\", "/")).lstrip("/")
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


@contextmanager
def _as_damage() -> Iterator[None]:
    try:
        yield
    except NotImplementedError as error:
        raise DamagedFile(f"it is packed in a way that Python does not read ({error}): unpack it") from None
    except (*_COMPLAINTS, OSError) as error:
        if getattr(error, "errno", None):  # A fault of the disk. Those of bzip2 data have no number.
            raise
        raise DamagedFile(f"the archive is truncated or corrupt ({error})") from None


def _raise(error: Exception) -> None:
    raise error
