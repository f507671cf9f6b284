"""Finding damage in the store, and freeing what no kept version needs."""

import shutil
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from curation_assets.engine.artifact import Artifact
from curation_assets.engine.versions import Version, Versions
from curation_assets.resources.errors import CurateError
from curation_assets.resources.hashing import file_digest
from curation_assets.resources.store import Folder, Store, Table

_MEMOS = ("tasks", "segments")


def addresses(store: Store) -> list[str]:
    return [name.removeprefix("manifests/") for name in store.record_names("manifests")]


def artifacts(store: Store) -> Iterator[Artifact]:
    """All that the store holds, of any version or of none."""
    return filter(None, (Artifact.find(store, address) for address in addresses(store)))


def files_in(store: Store, record: Any) -> dict[Path, str]:
    """Each stored file that a record refers to, with its checksum."""
    match record:
        case {"checksum": str(), "digest": str(), "rows": int(), "size": int()}:
            return {store.path(Table(**record)): record["checksum"]}
        case {"name": str(), "files": dict()} if len(record) == 2:
            return {store.path(Folder(**record)) / name: checksum for name, (checksum, _) in record["files"].items()}
        case dict() | list():
            items = record.values() if isinstance(record, dict) else record
            return {path: checksum for item in items for path, checksum in files_in(store, item).items()}
    return {}


def _files_of(store: Store, address: str) -> dict[Path, str]:
    manifest, contents = (store.record(f"{kind}/{address}") or {} for kind in ("manifests", "contents"))
    return files_in(store, [manifest.get("tables"), manifest.get("folder"), contents.get("parts")])


def kept_versions(store: Store) -> list[Version]:
    versions = Versions(store)
    return [versions.get(tag) for tag in versions.tags()]


def forget(store: Store, paths: Iterable[Path]) -> None:
    """Delete files, and see to it that the next run makes again whatever it needs of them."""
    paths = set(paths)
    for address in addresses(store):
        if not paths.isdisjoint([store.record_path(f"contents/{address}"), *_files_of(store, address)]):
            Artifact.mark_damaged(store, address)
    for name in (name for kind in _MEMOS for name in store.record_names(kind)):
        if not paths.isdisjoint(files_in(store, store.record(name))):
            store.record_path(name).unlink()
    for path in paths:
        path.unlink(missing_ok=True)


@dataclass(frozen=True)
class Verification:
    checked: int
    damaged: list[Path]


def verify(store: Store) -> Verification:
    """Check every file against its checksum, and forget those that fail."""
    versions = Versions(store)
    tagged = {f"versions/{name}" for name in versions.tags().values() if name}
    readable = (Version(store, record) for record in map(store.record, tagged) if record)
    needed = {address for version in readable for address in version.addresses.values()}
    # What an earlier check condemned counts as damage only for as long as a kept version waits for it.
    live = needed | {address for address in addresses(store) if not Artifact.is_damaged(store, address)}
    records = {f"{kind}/{address}" for address in live for kind in ("manifests", "contents")}
    records |= tagged | {name for kind in ("versions", "tags", *_MEMOS) for name in store.record_names(kind)}
    files = {path: checksum for address in live for path, checksum in _files_of(store, address).items()}
    damaged = []
    for name in records:
        if (record := store.record(name)) is None:
            damaged.append(store.record_path(name))
        elif name.startswith(_MEMOS):
            files |= files_in(store, record)
    with ThreadPoolExecutor() as threads:
        found = threads.map(lambda path: path.is_file() and file_digest(path), files)
        damaged += [path for path, checksum in zip(files, found, strict=True) if checksum != files[path]]
    if damaged:
        forget(store, damaged)
    return Verification(len(files) + len(records), sorted(damaged))


@dataclass(frozen=True)
class Garbage:
    versions: list[str]
    files: list[Path]
    """In an order that is safe to stop in: records go before the files that they refer to."""

    @property
    def size(self) -> int:
        return sum(path.lstat().st_size for path in self.files)


def find_garbage(store: Store, also_keep: Iterable[str] = ()) -> Garbage:
    """All but the current and tagged versions, and the further addresses given."""
    if None in Versions(store).tags().values():
        raise CurateError("a tag is damaged, so what to keep is not known: run `curate verify`")
    kept = kept_versions(store)
    live = {*also_keep, *(address for version in kept for address in version.addresses.values())}
    live_files = {path for address in live for path in _files_of(store, address)}
    versions = sorted(set(Versions(store).ids()) - {version.id for version in kept})
    records = [f"versions/{name}" for name in versions]
    for kind in ("manifests", "contents", "damaged"):
        records += [name for name in store.record_names(kind) if Path(name).name not in live]
    for name in (name for kind in _MEMOS for name in store.record_names(kind)):
        if not live_files.issuperset(files_in(store, store.record(name))):
            records.append(name)
    stored = (path for kind in ("tables", "outputs", "scratch") for path in _files_below(store.home / kind))
    # A trainer may keep its own index beside the shards.
    folders = {artifact.folder for a in live if (artifact := Artifact.find(store, a)) and artifact.manifest.folder}
    unused = [path for path in stored if path not in live_files and folders.isdisjoint(path.parents)]
    return Garbage(versions, [*map(store.record_path, records), *unused])


def collect(store: Store, garbage: Garbage) -> None:
    for path in garbage.files:
        path.unlink(missing_ok=True)
    for kind in ("outputs", "scratch", "segments/*"):
        for folder in store.home.glob(f"{kind}/*"):
            if not folder.is_symlink() and folder.is_dir() and not any(_files_below(folder)):
                shutil.rmtree(folder)


def _files_below(folder: Path) -> Iterator[Path]:
    """Links are listed and never followed, so nothing outside the store is reached."""
    for path in sorted(folder.iterdir()) if folder.is_dir() and not folder.is_symlink() else ():
        yield from _files_below(path) if path.is_dir() and not path.is_symlink() else [path]
