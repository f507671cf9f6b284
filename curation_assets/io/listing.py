"""A source's snapshots and their files. Nothing is hashed here, so a sensor can afford it."""

import os
import re
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import xxhash

from curation_assets.io.file_sets import sidecars
from curation_assets.io.files import SourceFile, StorageOptions, open_file
from curation_assets.io.folders import Folders, folders_for
from curation_assets.io.formats import format_of
from curation_assets.io.patterns import PathMatch, Pattern
from curation_assets.io.readers.lines import read_lines
from curation_assets.io.records import DamagedFile
from curation_assets.resources.errors import CurateError

_CRAWL_LIST = re.compile(r"(.*/)crawl-data/.*\.paths\.gz")
# A sensor lists the same crawls for weeks, so each version of a list is fetched once, and kept compressed.
_LISTED: dict[SourceFile, bytes] = {}
_ROBOTS = re.compile(r"(?:^|[/._-])robots(?:txt)?[/._-]", re.IGNORECASE)


def list_files(
    path: str,
    base: Path = Path(),
    snapshots: Sequence[str] = (),
    options: StorageOptions | None = None,
    ours: Sequence[Path] = (),
    source_code: bool = False,
) -> dict[str | None, list[SourceFile]]:
    """The files of each snapshot, sorted by name. The one snapshot of a path without `{snapshot}` is None."""
    pattern = Pattern.parse(path, base)
    folders = folders_for(pattern.root, options or {}, ours, source_code)
    found: dict[str | None, dict[str, SourceFile]] = defaultdict(dict)
    is_crawl_list = path.endswith(".paths.gz")
    for match in pattern.matches(folders, snapshots):
        file = _source_file(match)
        files = _crawl_files(file, folders, options) if is_crawl_list else [file]
        found[match.snapshot].update((file.name, file) for file in files)
    listed = {snapshot: sorted(found[snapshot].values()) for snapshot in sorted(found, key=str)}
    return listed if is_crawl_list else {snapshot: _without_sidecars(files) for snapshot, files in listed.items()}


def _source_file(match: PathMatch) -> SourceFile:
    name = os.fsencode(match.name).decode(errors="backslashreplace")
    return SourceFile(name, match.file.location, *match.file.version())


def _crawl_files(paths: SourceFile, folders: Folders, options: StorageOptions | None) -> Iterator[SourceFile]:
    """The files that one of Common Crawl's lists names. They never change, so no server is asked about each."""
    layout = _CRAWL_LIST.fullmatch(paths.location if paths.is_remote else Path(paths.location).absolute().as_posix())
    if not layout:
        raise CurateError(f"{paths.location} must lie below a folder crawl-data/, as it does at Common Crawl.")
    if paths not in _LISTED:
        _LISTED[paths] = zlib.compress(_listed_names(paths, options), 1)
    for name in zlib.decompress(_LISTED[paths]).decode().split():
        if paths.is_remote:
            yield SourceFile(name, layout[1] + name, None, "")
        elif child := folders.child(layout[1], name):
            yield _source_file(PathMatch(None, name, child))
        else:
            raise CurateError(f"{paths.location} lists {name}, which is missing.")


def _listed_names(paths: SourceFile, options: StorageOptions | None) -> bytes:
    try:
        with open_file(paths, options) as stream:
            names = [(line or b"").decode(errors="replace").strip() for _, line in read_lines(stream)]
    except DamagedFile as error:
        raise CurateError(f"Cannot read {paths.location}: {error}.") from None
    for name in names:
        if not re.fullmatch(r"crawl-data(/\w[\w.=+-]*)+", name):
            raise CurateError(f"{paths.location} lists {name[:100]!r}, which is not a file below crawl-data/.")
    return "\n".join(names).encode()


def _without_sidecars(files: list[SourceFile]) -> list[SourceFile]:
    passed_over = sidecars([file.name for file in files])
    return [file for file in files if file.name not in passed_over]


def sampled(files: list[SourceFile], share: float) -> list[SourceFile]:
    """About `share` of the files, and at least one. A larger share picks the same files and more.

    A crawl's robots.txt files all stay, since any of them may hold the opt-out of a sampled page.
    """
    if share >= 1:
        return files
    names = (file.name for file in files if not holds_robots(file))
    draws = {name: xxhash.xxh3_64_intdigest(name.encode(), seed=1) / 2**64 for name in names}
    cut = max(share, min(draws.values(), default=0))
    return [file for file in files if draws.get(file.name, 0) <= cut]


def holds_robots(file: SourceFile) -> bool:
    """Whether it is a WARC file of robots.txt responses, going by its name or its folder's."""
    return _ROBOTS.search(file.name) is not None and format_of(file.name) == "warc"
