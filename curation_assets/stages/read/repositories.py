"""Under `source_code`, the repository of each file of a folder, and the licence files that cover it."""

import posixpath
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

from curation_assets.io.files import SourceFile, StorageOptions, open_file
from curation_assets.io.folders import folders_for
from curation_assets.io.formats import ARCHIVE_FORMATS, format_of
from curation_assets.io.repositories.layout import Tree, folder_of
from curation_assets.io.repositories.licences import MAX_LICENCE_BYTES, licence_of
from curation_assets.io.repositories.source_files import Origin
from curation_assets.io.servers.server import Child

# A worker reads each repository's licence once, and not for each of its files.
_LICENCES: dict[tuple[str, ...], str | None] = {}


class InRepository(NamedTuple):
    """What the planner finds out about a source file. The licence files are read by the workers."""

    repository: str | None
    path: str
    licence_digests: tuple[str, ...]
    licence_files: tuple[SourceFile, ...]

    def origin(self, options: StorageOptions) -> Origin:
        if self.licence_digests not in _LICENCES:
            _LICENCES[self.licence_digests] = licence_of(
                {file.name: _head(file, options) for file in self.licence_files}
            )
        return Origin(self.repository, self.path, _LICENCES[self.licence_digests])


def _head(file: SourceFile, options: StorageOptions) -> bytes:
    with open_file(file, options) as stream:
        return stream.read(MAX_LICENCE_BYTES)


def find_repositories(
    files: Sequence[SourceFile], snapshot: str | None, options: StorageOptions, digest_of: Callable[[SourceFile], str]
) -> dict[str, InRepository]:
    """By the files' names. An archive that lies in no repository holds repositories itself, and is left out.

    Folders are looked at as they are, since a pattern such as `**/*.py` lists neither LICENSE nor `.git`.
    """
    top = _top_folder(files[0].name, snapshot)
    top = top if all(file.name.startswith(top) for file in files) else ""
    root = files[0].location.rsplit("/", files[0].name.removeprefix(top).count("/") + 1)[0]
    folders = folders_for(root, options, source_code=True)

    @cache
    def children(folder: str) -> dict[str, Child]:
        above, _, name = folder.rstrip("/").rpartition("/")
        own = children(above and f"{above}/").get(name) if folder else None
        return {child.name: child for child in folders.children(own.location if own else f"{root}/{folder}")}

    tree = Tree(children)

    @cache
    def licences(folder: str | None) -> tuple[tuple[str, ...], tuple[SourceFile, ...]]:
        entries = [] if folder is None else [children(folder)[name] for name in tree.licence_files(folder)]
        found = tuple(SourceFile(each.name, each.location, *each.version()) for each in entries if not each.is_folder)
        return tuple(f"{file.name} {digest_of(file)}" for file in found), found

    places = {}
    for file in files:
        path = file.name.removeprefix(top)
        folder, licence_folder = tree.place(folder_of(path))
        if folder is not None or format_of(path) not in ARCHIVE_FORMATS:
            name = None if folder is None else folder.rstrip("/") or _last_name(root)
            places[file.name] = InRepository(name, path.removeprefix(folder or ""), *licences(licence_folder))
    return places


def _top_folder(name: str, snapshot: str | None) -> str:
    """The snapshot's own folder, if it has one, since that is no repository's name."""
    first, slash, _ = name.partition("/")
    return first + slash if slash and snapshot and snapshot in first else ""


def _last_name(location: str) -> str:
    return posixpath.basename(posixpath.normpath(location))
