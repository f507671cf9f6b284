"""HTTP responses as crawlers record them: often the body was unpacked and the headers still say otherwise."""

import re
import zlib
from typing import NamedTuple

from curation_assets.io.compression import zstd
from curation_assets.io.readers.warc_framing import MAX_HEADER_BYTES, Headers, parse_headers
from curation_assets.io.records import MAX_RECORD_BYTES

_STATUS = re.compile(rb"\s{0,8}HTTP/[\d.]+ +(\d{3})", re.IGNORECASE)
_HEADERS_END = re.compile(rb"\n\r?\n")
_CHUNK = re.compile(rb"(?:\r?\n)?([0-9a-fA-F]{1,8})[ \t]*(?:;[^\n]{0,256})?\r?\n")
_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0e-\x1a\x1c-\x1f]")


class Response(NamedTuple):
    status: int
    headers: Headers
    payload: bytes

    def header(self, name: str) -> str:
        return ", ".join(self.headers.get(name, ()))

    def body(self) -> bytes:
        """The payload without chunks or compression, cut just past the limit. Raises ValueError if it is corrupt."""
        codings = re.findall(r"[\w-]+", f"{self.header('content-encoding')},{self.header('transfer-encoding')}".lower())
        body = self.payload
        for coding in reversed(dict.fromkeys(codings)):
            body = _join_chunks(body) if coding == "chunked" else _unpack(body, coding)
        return body


def parse_response(block: bytes) -> Response | None:
    position = 0
    while status := _STATUS.match(block, position):
        end = _HEADERS_END.search(block, status.end(), MAX_HEADER_BYTES)
        if not end:
            return Response(int(status[1]), parse_headers(block[status.end() : MAX_HEADER_BYTES]), b"")
        if not status[1].startswith(b"1"):
            return Response(int(status[1]), parse_headers(block[status.end() : end.start()]), block[end.end() :])
        position = end.end()  # An interim response, such as 103 Early Hints.
    return None


def _join_chunks(payload: bytes) -> bytes:
    """Where the chunk sizes stop making sense, the rest is taken as it stands."""
    body, position = bytearray(), 0
    while chunk := _CHUNK.match(payload, position):
        size = int(chunk[1], 16)
        if not size:
            return bytes(body)
        position = chunk.end() + size
        body += payload[chunk.end() : position]
    return bytes(body) + payload[position:]


def _unpack(body: bytes, coding: str) -> bytes:
    """A stream that the crawler cut short gives what it holds."""
    import brotli

    limit = MAX_RECORD_BYTES + 1
    unpacked = b""
    try:
        if coding in ("gzip", "x-gzip", "deflate"):
            has_header = body.startswith((b"\x1f\x8b", b"\x78"))
            if has_header or coding == "deflate":
                unpacked = zlib.decompressobj(47 if has_header else -15).decompress(body, limit)
        elif coding == "br":
            unpacked = brotli.Decompressor().process(body, output_buffer_limit=limit)
        elif coding == "zstd":
            unpacked = zstd().ZstdDecompressor().decompress(body, limit)
        else:
            return body
    except (zlib.error, brotli.error, zstd().ZstdError):
        pass
    if not unpacked and _CONTROL_BYTE.search(body, 0, 256) and not body.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise ValueError(f"its {coding} body is corrupt")
    return unpacked or body
