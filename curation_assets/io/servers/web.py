"""Web servers, with one streaming request a file. fsspec would report their 503s as missing files."""

import hashlib
import re
from functools import cached_property
from typing import Any
from urllib.parse import quote, unquote, urljoin, urlsplit

from curation_assets.io.compression import BUFFER_BYTES
from curation_assets.io.credentials import expand
from curation_assets.io.files import StorageOptions
from curation_assets.io.retries import Busy, retry
from curation_assets.io.servers.server import Child, Download, FileVersion

TIMEOUT_SECONDS = 60


class WebServer:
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

    def child(self, folder: str, name: str) -> Child:
        location = f"{folder.rstrip('/')}/{name}"
        return Child.known(name, location, self._look_up(location))

    def confirm(self, location: str) -> None:
        return None

    def _look_up(self, location: str) -> FileVersion | None:
        # Not HEAD, which signed addresses refuse.
        with self.get(location) as response:
            if urlsplit(response.url).path.endswith("/"):
                return None
            if (version := self._version(response)).stamp:
                return version
            digest = hashlib.blake2b(digest_size=16)
            for piece in response.iter_content(BUFFER_BYTES):
                digest.update(piece)
            return FileVersion(version.size, digest.hexdigest())

    def children(self, folder: str) -> list[Child]:
        """The links of the server's index page for a folder."""
        from turbohtml import parse

        folder = folder.rstrip("/") + "/"
        with self.get(folder) as response:
            links = [urljoin(response.url, link.attr("href")) for link in parse(response.content).select("a[href]")]
        below = re.compile(re.escape(response.url) + r"([^/?#]+)(/?)")
        found = []
        for name, slash in dict.fromkeys(match.groups() for match in map(below.fullmatch, links) if match):
            child = folder + quote(unquote(name))

            def version(child: str = child) -> FileVersion:
                return retry(lambda: self._look_up(child), child, self._headers) or FileVersion(None, "")

            found.append(Child(unquote(name), child, bool(slash), version))
        return found

    def download(self, location: str, position: int) -> Download:
        response = self.get(location, {"Range": f"bytes={position}-"} if position else {})
        if response.status_code != 206:
            while position and (passed := response.raw.read(min(position, BUFFER_BYTES))):
                position -= len(passed)
        return Download(response.raw, self._version(response))

    def get(self, location: str, headers: dict[str, str] | None = None) -> Any:
        import requests

        try:
            response = self._session.get(
                expand(location), headers=self._headers | (headers or {}), stream=True, timeout=TIMEOUT_SECONDS
            )
        except requests.RequestException as error:
            # Its message quotes the address with its credentials. A ValueError is a wrong address or header.
            kind: type[Exception] = ValueError if isinstance(error, ValueError) else ConnectionError
            raise kind(f"no answer ({type(error).__name__})") from None
        if response.status_code < 400:
            return response
        response.close()
        raise self.refusal(response)

    def refusal(self, response: Any) -> Exception:
        """The error for a status of 400 or more. Its class decides whether the request is retried."""
        status, message = response.status_code, f"HTTP {response.status_code} {response.reason}"
        if status in (408, 429) or status >= 500:
            return Busy(message, _named_wait(response))
        return FileNotFoundError(message) if status in (404, 410) else PermissionError(message)

    @staticmethod
    def _version(response: Any) -> FileVersion:
        headers = response.headers
        size = headers.get("Content-Range", "").rpartition("/")[2] or headers.get("Content-Length", "")
        return FileVersion(
            int(size) if size.isdecimal() else None, headers.get("ETag") or headers.get("Last-Modified", "")
        )


def _named_wait(response: Any) -> float:
    """The seconds that a busy server asks for. The hub names them in `RateLimit`, once no request remains."""
    after = response.headers.get("Retry-After", "").strip()
    limit = re.search(r"\br=0\s*;\s*t=(\d+)", response.headers.get("RateLimit", ""))
    return float(after if after.isdecimal() else limit[1] if limit else 0)
