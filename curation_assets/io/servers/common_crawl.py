"""Common Crawl's web server, which has no index pages and answers too many connections with 403."""

import re
import time
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast
from urllib.parse import urlsplit

from curation_assets.io.files import StorageOptions
from curation_assets.io.servers.server import Child
from curation_assets.io.servers.web import WebServer

CONNECTIONS = 8
"""Common Crawl blocks an address that has more than about ten open."""
_CRAWL_LISTS = {"data.commoncrawl.org": "https://index.commoncrawl.org/collinfo.json"}
_FRESH_SECONDS = 3600
_ANSWERS: dict[str, tuple[float, Any]] = {}

T = TypeVar("T")


def _asked_seldom(location: str, ask: Callable[[], T]) -> T:
    """Sensors list several times a minute, and Common Crawl publishes about once a month. A "not found" is kept too."""
    if location not in _ANSWERS or time.monotonic() > _ANSWERS[location][0]:
        try:
            answer = ask()
        except FileNotFoundError:
            answer = None
        _ANSWERS[location] = time.monotonic() + _FRESH_SECONDS, answer
    if (answer := _ANSWERS[location][1]) is None:
        raise FileNotFoundError("HTTP 404")
    return cast(T, answer)


def is_crawl(location: str) -> bool:
    return re.match(r"(?i:https?)://.*/crawl-data(/|$)", location) is not None


class CrawlServer(WebServer):
    def __init__(self, options: StorageOptions) -> None:
        super().__init__(options)
        self._crawl_list: str | None = options.get("collinfo")

    def child(self, folder: str, name: str) -> Child:
        if urlsplit(folder).hostname not in _CRAWL_LISTS:
            return super().child(folder, name)
        return _asked_seldom(f"{folder}/{name}", partial(super().child, folder, name))

    def children(self, folder: str) -> list[Child]:
        """The crawls are those of `collinfo.json`. A mirror may have that beside `crawl-data/`, or index pages."""
        root, _, name = folder.rstrip("/").rpartition("/")
        if name != "crawl-data":
            return super().children(folder)
        if self._crawl_list:
            return self._crawls(self._crawl_list, root)
        if crawl_list := _CRAWL_LISTS.get(urlsplit(root).hostname or ""):
            return _asked_seldom(crawl_list, partial(self._crawls, crawl_list, root))
        try:
            return super().children(folder)
        except FileNotFoundError:
            return self._crawls(f"{root}/collinfo.json", root)

    def _crawls(self, crawl_list: str, root: str) -> list[Child]:
        # The source's headers may hold credentials, which are not for another host.
        server = self if crawl_list.startswith(f"{root}/") else WebServer({})
        with server.get(crawl_list) as response:
            try:
                names = [crawl["id"] for crawl in response.json() if re.fullmatch(r"\w[\w-]*", crawl["id"])]
            except (KeyError, TypeError, ValueError):
                raise ValueError("its collinfo.json is not a list of crawls") from None
        return [Child.known(name, f"{root}/crawl-data/{name}", None) for name in names]

    def refusal(self, response: Any) -> Exception:
        if response.status_code == 403:
            return ConnectionError("HTTP 403, with which Common Crawl blocks an address that has too many connections")
        return super().refusal(response)
