"""Common Crawl's web server, which has no index pages and answers too many connections with 403."""

import re
from typing import Any
from urllib.parse import urlsplit

from curation_assets.io.files import StorageOptions
from curation_assets.io.servers.server import Child
from curation_assets.io.servers.web import WebServer

CONNECTIONS = 8
"""Common Crawl blocks an address that has more than about ten open."""
_CRAWL_LISTS = {"data.commoncrawl.org": "https://index.commoncrawl.org/collinfo.json"}


def is_crawl(location: str) -> bool:
    return re.match(r"(?i:https?)://.*/crawl-data(/|$)", location) is not None


class CrawlServer(WebServer):
    def __init__(self, options: StorageOptions) -> None:
        super().__init__(options)
        self._crawl_list: str | None = options.get("collinfo")

    def children(self, folder: str) -> list[Child]:
        """The crawls are those of `collinfo.json`. A mirror may have that beside `crawl-data/`, or index pages."""
        root, _, name = folder.rstrip("/").rpartition("/")
        if name != "crawl-data":
            return super().children(folder)
        if crawl_list := self._crawl_list or _CRAWL_LISTS.get(urlsplit(root).hostname or ""):
            return self._crawls(crawl_list, root)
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
