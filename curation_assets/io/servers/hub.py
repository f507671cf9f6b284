"""Repositories on the Hugging Face hub, within its limit of 500 API requests in five minutes.

A listing resolves the revision to a commit once and names its files at that commit. Reading them then needs no API
request at all, and cannot see a later commit.
"""

import re
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from curation_assets.io.credentials import expand
from curation_assets.io.files import StorageOptions
from curation_assets.io.retries import retry
from curation_assets.io.servers.server import Child, Download, FileVersion
from curation_assets.io.servers.web import WebServer

_LOCATION = re.compile(
    r"hf://(?>(?:(datasets|spaces|models)/)?)([\w.-]+/[\w.-]+)(?:@(refs/convert/[\w.-]+|refs/pr/\d+|[^/]+))?(?:/(.*))?"
)
_LOG_IN = "set HF_TOKEN to the token of an account that has access"


class _HubPath(NamedTuple):
    kind: str
    repository: str
    revision: str
    path: str

    @classmethod
    def parse(cls, location: str) -> "_HubPath":
        if not (match := _LOCATION.fullmatch(location.rstrip("/"))):
            raise ValueError("a path on the hub is hf://datasets/OWNER/NAME[@REVISION]/FILES, with wildcards in FILES")
        return cls(match[1] or "models", match[2], unquote(match[3] or "main"), match[4] or "")

    @property
    def location(self) -> str:
        return f"hf://{self.kind}/{self.repository}@{quote(self.revision, '')}/{self.path}".rstrip("/")

    @property
    def parent(self) -> "_HubPath":
        return self._replace(path=self.path.rpartition("/")[0])


class HubServer(WebServer):
    def __init__(self, options: StorageOptions) -> None:
        from huggingface_hub import constants
        from huggingface_hub.utils import get_token_to_send  # type: ignore[attr-defined]

        token = get_token_to_send(expand(options.get("token")))
        super().__init__({"headers": {"Authorization": f"Bearer {token}"} if token else {}})
        self._endpoint = expand(options.get("endpoint") or constants.ENDPOINT).rstrip("/")
        self._commits: dict[_HubPath, str] = {}
        self._folders: dict[_HubPath, list[Child]] = {}

    def child(self, folder: str, name: str) -> Child:
        place = self._pinned(f"{folder.rstrip('/')}/{name}")
        if not place.path:
            return Child.known(name, place.location, None)
        for child in self._listed(place.parent, recursive=False):
            if child.name == name:
                return child
        raise FileNotFoundError(name)

    def children(self, folder: str) -> list[Child]:
        # One request gives 1,000 entries at any depth, where a walk would need one for each folder.
        return self._listed(self._pinned(folder), recursive=True)

    def download(self, location: str, position: int) -> Download:
        kind, repository, revision, path = _HubPath.parse(location)
        prefix = "" if kind == "models" else f"{kind}/"
        url = f"{self._endpoint}/{prefix}{repository}/resolve/{quote(revision, '')}/{quote(path)}"
        stream, version = super().download(url, position)
        return Download(stream, FileVersion(version.size, ""))  # The ETag is that of whichever cache answered.

    def refusal(self, response: Any) -> Exception:
        code, status = response.headers.get("X-Error-Code"), response.status_code
        if code == "GatedRepo":
            return PermissionError(f"it is gated: accept its terms on the hub, and {_LOG_IN}")
        if code == "RevisionNotFound":
            return PermissionError("it has no such revision")
        if code == "RepoNotFound" or status == 401:
            return PermissionError(f"it is private or does not exist (HTTP {status}): check the name, or {_LOG_IN}")
        return super().refusal(response)

    def _pinned(self, location: str) -> _HubPath:
        place = _HubPath.parse(location)
        if (root := place._replace(path="")) not in self._commits:
            with self.get(f"{self._api(root, 'revision')}?expand=sha") as response:
                commit = response.json().get("sha") or root.revision
            self._commits[root] = self._commits[root._replace(revision=commit)] = commit
        return place._replace(revision=self._commits[root])

    def _listed(self, folder: _HubPath, recursive: bool) -> list[Child]:
        if folder not in self._folders:
            found: dict[_HubPath, list[Child]] = {folder: []}
            url = f"{self._api(folder, 'tree')}?recursive={str(recursive).lower()}"
            while url:
                entries, url = retry(partial(self._page, url), folder.location, {})
                for entry in entries:
                    place = folder._replace(path=entry["path"])
                    version = FileVersion(entry["size"], entry["oid"]) if entry["type"] == "file" else None
                    child = Child.known(place.path.rpartition("/")[2], place.location, version)
                    found.setdefault(place.parent, []).append(child)
            self._folders |= found
        return self._folders[folder]

    def _page(self, url: str) -> tuple[list[dict[str, Any]], str]:
        """Its entries and the next page's address, which is kept on our endpoint because it is sent the token."""
        with self.get(url) as response:
            following = response.links.get("next", {}).get("url", "")
            return response.json(), following and f"{self._endpoint}/api/{following.partition('/api/')[2]}"

    def _api(self, place: _HubPath, route: str) -> str:
        url = f"{self._endpoint}/api/{place.kind}/{place.repository}/{route}/{quote(place.revision, '')}"
        return f"{url}/{quote(place.path)}" if place.path else url
