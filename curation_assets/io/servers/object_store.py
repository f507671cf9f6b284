"""Anything that fsspec reaches: S3, GCS, Azure, SFTP."""

from typing import Any

from curation_assets.io.compression import BUFFER_BYTES
from curation_assets.io.credentials import conceal, expand
from curation_assets.io.files import StorageOptions
from curation_assets.io.servers.server import Child, Download, FileVersion
from curation_assets.resources.errors import CurateError

_CONTENT_STAMPS = ("ETag", "etag", "blob_id", "xet_hash", "md5Hash", "sha")
_STAMPS = (*_CONTENT_STAMPS, "LastModified", "last_modified", "mtime", "modify", "created")


class ObjectStore:
    def __init__(self, protocol: str, options: StorageOptions) -> None:
        import fsspec

        try:
            # Listings must be fresh: a sensor lives for weeks.
            self._files = fsspec.filesystem(protocol, use_listings_cache=False, **expand(options))
        except (ImportError, OSError, TypeError, ValueError) as error:
            raise CurateError(f"Cannot read {protocol}:// addresses: {conceal(str(error), options)}") from None

    def child(self, folder: str, name: str) -> Child:
        location = f"{folder.rstrip('/')}/{name}"
        return Child.known(name, location, _version(self._details(location)))

    def children(self, folder: str) -> list[Child]:
        self._files.invalidate_cache()
        own_path = self._files._strip_protocol(expand(folder)).rstrip("/")
        found = []
        for details in self._files.ls(expand(folder), detail=True):
            # Consoles make folders as empty objects whose names end in a slash.
            if (path := details["name"].rstrip("/")) != own_path:
                name = path.rpartition("/")[2]
                found.append(Child.known(name, f"{folder.rstrip('/')}/{name}", _version(details)))
        return found

    def download(self, location: str, position: int) -> Download:
        version = self.confirm(location)
        stream = self._files.open(expand(location), "rb", block_size=8 * BUFFER_BYTES)
        stream.seek(position)
        return Download(stream, version)

    def confirm(self, location: str) -> FileVersion:
        return _version(self._details(location)) or FileVersion(None, "")

    def _details(self, location: str) -> Any:
        self._files.invalidate_cache()
        return self._files.info(expand(location))


def _version(details: dict[str, Any]) -> FileVersion | None:
    if details["type"] == "directory":
        return None
    stamp = next((details[name] for name in _STAMPS if details.get(name)), "")
    return FileVersion(details.get("size"), str(stamp).strip('"'))
