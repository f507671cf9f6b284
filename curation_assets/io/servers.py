"""Web servers and object stores, behind the three things that reading needs of them."""

import hashlib
import re
from collections.abc import Callable
from functools import cached_property
from typing import Any, BinaryIO, NamedTuple, Protocol
from urllib.parse import quote, unquote, urljoin, urlsplit

from curation_assets.io.compression import BUFFER_BYTES
from curation_assets.io.credentials import conceal, expand
from curation_assets.io.files import StorageOptions
from curation_assets.io.retries import retry
from curation_assets.resources.errors import CurateError

TIMEOUT_SECONDS = 60
_CONTENT_STAMPS = ("ETag", "etag", "blob_id", "xet_hash", "md5Hash", "sha")
_STAMPS = (*_CONTENT_STAMPS, "LastModified", "last_modified", "mtime", "modify", "created")


class Version(NamedTuple):
    size: int | None
    stamp: str


class Child(NamedTuple):
    name: str
    location: str
    is_folder: bool
    version: Callable[[], Version]
    """A call, because it may cost a request."""


class Download(NamedTuple):
    stream: BinaryIO
    version: Version


class Server(Protocol):
    """A missing path raises FileNotFoundError, and a refusal PermissionError. Other errors are worth a retry."""

    def version(self, location: str) -> Version | None:
        """None for a folder."""

    def children(self, location: str) -> list[Child]: ...

    def download(self, location: str, position: int) -> Download: ...


def server_for(location: str, options: StorageOptions) -> Server:
    protocol = location.partition("://")[0].lower()
    return WebServer(options) if protocol in ("http", "https") else ObjectStore(protocol, options)


class ObjectStore:
    """Anything that fsspec reaches."""

    def __init__(self, protocol: str, options: StorageOptions) -> None:
        import fsspec

        try:
            # Listings must be fresh: a sensor lives for weeks.
            self._files = fsspec.filesystem(protocol, use_listings_cache=False, **expand(options))
        except (ImportError, OSError, TypeError, ValueError) as error:
            raise CurateError(f"Cannot read {protocol}:// addresses: {conceal(str(error), options)}") from None

    def version(self, location: str) -> Version | None:
        self._files.invalidate_cache()
        details = self._files.info(expand(location))
        return None if details["type"] == "directory" else self._version(details)

    def children(self, location: str) -> list[Child]:
        self._files.invalidate_cache()
        folder = self._files._strip_protocol(expand(location)).rstrip("/")
        found = []
        for details in self._files.ls(expand(location), detail=True):
            # Consoles make folders as empty objects whose names end in a slash.
            if (path := details["name"].rstrip("/")) != folder:
                name = path.rpartition("/")[2]
                version = self._version(details)
                child = f"{location.rstrip('/')}/{name}"
                found.append(Child(name, child, details["type"] == "directory", lambda known=version: known))  # type: ignore[misc]
        return found

    def download(self, location: str, position: int) -> Download:
        version = self.version(location) or Version(None, "")
        stream = self._files.open(expand(location), "rb", block_size=8 * BUFFER_BYTES)
        stream.seek(position)
        return Download(stream, version)

    @staticmethod
    def _version(details: dict[str, Any]) -> Version:
        stamp = next((details[name] for name in _STAMPS if details.get(name)), "")
        return Version(details.get("size"), str(stamp).strip('"'))


class WebServer:
    """One streaming request a file, as Common Crawl asks. fsspec would report its 503s as missing files."""

    def __init__(self, options: StorageOptions) -> None:
        self._headers = {**expand(options.get("headers", {})), "Accept-Encoding": "identity"}

    @cached_property
    def _session(self) -> Any:
        import requests

        own_headers = set(self._headers) - {"Accept-Encoding"}

        class Session(requests.Session):
            def rebuild_auth(self, prepared_request: Any, response: Any) -> None:
                """On a redirect to another host, requests holds back only `Authorization`, and not `X-Api-Key`."""
                if self.should_strip_auth(response.request.url, prepared_request.url):
                    for name in own_headers:
                        prepared_request.headers.pop(name, None)
                super().rebuild_auth(prepared_request, response)

        return Session()

    def version(self, location: str) -> Version | None:
        # Not HEAD, which signed addresses refuse.
        with self._get(location) as response:
            if urlsplit(response.url).path.endswith("/"):
                return None
            if (version := self._version(response)).stamp:
                return version
            digest = hashlib.blake2b(digest_size=16)
            for piece in response.iter_content(BUFFER_BYTES):
                digest.update(piece)
            return Version(version.size, digest.hexdigest())

    def children(self, location: str) -> list[Child]:
        """The links of the server's index page for a folder."""
        from turbohtml import parse

        folder = location.rstrip("/") + "/"
        with self._get(folder) as response:
            links = [urljoin(response.url, link.attr("href")) for link in parse(response.content).select("a[href]")]
        below = re.compile(re.escape(response.url) + r"([^/?#]+)(/?)")
        found = []
        for name, slash in dict.fromkeys(match.groups() for match in map(below.fullmatch, links) if match):
            child = folder + quote(unquote(name))

            def version(child: str = child) -> Version:
                return retry(lambda: self.version(child), child, self._headers) or Version(None, "")

            found.append(Child(unquote(name), child, bool(slash), version))
        return found

    def download(self, location: str, position: int) -> Download:
        response = self._get(location, {"Range": f"bytes={position}-"} if position else {})
        if response.status_code != 206:
            while position and (passed := response.raw.read(min(position, BUFFER_BYTES))):
                position -= len(passed)
        return Download(response.raw, self._version(response))

    def _get(self, location: str, headers: dict[str, str] | None = None) -> Any:
        import requests

        try:
            response = self._session.get(
                expand(location), headers=self._headers | (headers or {}), stream=True, timeout=TIMEOUT_SECONDS
            )
        except requests.RequestException as error:
            # Its message quotes the address with its credentials. A ValueError is a wrong address or header.
            kind: type[Exception] = ValueError if isinstance(error, ValueError) else ConnectionError
            raise kind(f"no answer ({type(error).__name__})") from None
        if (status := response.status_code) < 400:
            return response
        response.close()
        retry = status in (408, 429) or status >= 500
        kind = ConnectionError if retry else FileNotFoundError if status in (404, 410) else PermissionError
        raise kind(f"HTTP {status} {response.reason}")

    @staticmethod
    def _version(response: Any) -> Version:
        headers = response.headers
        size = headers.get("Content-Range", "").rpartition("/")[2] or headers.get("Content-Length", "")
        return Version(int(size) if size.isdecimal() else None, headers.get("ETag") or headers.get("Last-Modified", ""))
