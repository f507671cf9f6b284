"""Decompression that gives all there is before a truncation, reports it, and refuses bombs."""

import io
import re
import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

from curation_assets.io.records import DamagedFile

BUFFER_BYTES = 2**20
SUFFIXES = (".gz", ".gzip", ".zst", ".zstd", ".lz4", ".bz2", ".xz")
# Text and crawls shrink 3 to 10 times. The ratio is only held against a stream that has already grown large.
MAX_RATIO = 200
FREE_BYTES = 256 * 2**20
BOMB = f"it decompresses to more than the limit of {MAX_RATIO} times its size"

_STEP_BYTES = 2**16
_MAX_DICTIONARY_BYTES = 2**25


def zstd() -> Any:
    return import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")


def _gzip_decompressor() -> Any:
    from isal import igzip_lib

    return igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP)


def _zstd_decompressor(dictionary: Any = None) -> Any:
    # Dumps made with `zstd --long=31` need a larger window than the default allows.
    return zstd().ZstdDecompressor(dictionary, {zstd().DecompressionParameter.window_log_max: 31})


def _read_dictionary(stream: io.BufferedReader) -> Any:
    """A .warc.zst file may open with a frame that holds the dictionary of its records, itself compressed or not."""
    size = int.from_bytes(stream.read(8)[4:], "little")
    content = stream.read(min(size, _MAX_DICTIONARY_BYTES))
    try:
        if not content.startswith(b"\x37\xa4\x30\xec"):
            content = _zstd_decompressor().decompress(content, _MAX_DICTIONARY_BYTES)
        dictionary = zstd().ZstdDict(content)
        _zstd_decompressor(dictionary)  # This is what parses it.
    except (ValueError, zstd().ZstdError):
        raise DamagedFile("its Zstandard dictionary is truncated or corrupt") from None
    return dictionary


# By first bytes, because browsers and download tools pack and unpack files without renaming them.
_CODECS: dict[bytes, Callable[[], Any]] = {
    rb"\x1f\x8b": _gzip_decompressor,
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": _zstd_decompressor,
    rb"\x04\x22\x4d\x18": lambda: import_module("lz4.frame").LZ4FrameDecompressor(),
    rb"BZh[1-9](?:1AY&SY|\x17rE8P)": lambda: import_module("bz2").BZ2Decompressor(),
    rb"\xfd7zXZ\x00": lambda: import_module("lzma").LZMADecompressor(),
}


def decompressed(stream: io.BufferedReader) -> io.BufferedReader:
    """The stream's content. A stream that is not compressed is returned as it is."""
    head = stream.peek(10)[:10]
    if head.startswith(b"\x5d\x2a\x4d\x18"):
        with_dictionary = partial(_zstd_decompressor, _read_dictionary(stream))
        return io.BufferedReader(_Decompressed(stream, with_dictionary), _STEP_BYTES)
    for magic, new_decompressor in _CODECS.items():
        if re.match(magic, head):
            return io.BufferedReader(_Decompressed(stream, new_decompressor), _STEP_BYTES)
    return stream


class _Decompressed(io.RawIOBase):
    """A file is any number of members, as a WARC file has one for each record."""

    def __init__(self, packed: io.BufferedReader, new_decompressor: Callable[[], Any]) -> None:
        self._packed, self._new_decompressor = packed, new_decompressor
        self._member = new_decompressor()
        self._size = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = b""
        while not data:
            packed, is_exhausted = b"", False
            if self._member.eof:
                if not (packed := self._next_member()):
                    return 0
                self._member = self._new_decompressor()
            elif self._member.needs_input:
                is_exhausted = not (packed := self._packed.read(_STEP_BYTES))
            try:
                data = self._member.decompress(packed, min(len(buffer), BUFFER_BYTES))
            except MemoryError:
                raise
            except Exception as error:  # Each codec has its own.
                raise DamagedFile(f"its compressed data is corrupt ({error})") from None
            if is_exhausted and not data and not self._member.eof:
                raise DamagedFile("it is truncated: the compressed data ends early")
        self._size += len(data)
        if self._size > FREE_BYTES and self._size > MAX_RATIO * self._packed.tell():
            raise DamagedFile(BOMB)
        buffer[: len(data)] = data
        return len(data)

    def _next_member(self) -> bytes:
        """Its first bytes, past the zeros with which tapes and some writers pad."""
        start: bytes = (self._member.unused_data or b"").lstrip(b"\0")
        # Enough to hold a header, which ISA-L must be given in one piece.
        while len(start) < 4096 and (more := self._packed.read(_STEP_BYTES)):
            start = (start + more).lstrip(b"\0")
        return start
