"""Finding damage in the store, and freeing what no kept version needs."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from curation_assets.engine.artifact import Artifact
from curation_assets.engine.parts import Part
from curation_assets.engine.task_log import parts_of_task, task_lines
from curation_assets.engine.versions import Version, Versions
from curation_assets.resources import locations, locking
from curation_assets.resources.errors import CurateError, DamagedError
from curation_assets.resources.hashing import file_digest
from curation_assets.resources.locations import Location
from curation_assets.resources.records import read_sealed, seal
from curation_assets.resources.store import Store, Table
from curation_assets.resources.vault import COPIES, KINDS, LostError

SEARCH = "search"
"""The folder of a machine's catalogues and its search index, which are made again on first use."""


@dataclass
class References:
    """The stored files that some records refer to, by their names below the store's home."""

    tables: defaultdict[str, set[Table]] = field(default_factory=lambda: defaultdict(set))
    outputs: dict[str, str] = field(default_factory=dict)
    """The checksum of each file of a folder."""

    def add_tables(self, tables: Iterable[Table | None]) -> None:
        for table in filter(None, tables):
            self.tables[Store.name(table)].add(table)

    def add(self, artifact: Artifact) -> "References":
        """Raises `DamagedError`, having added the rest, if its list of parts cannot be read."""
        manifest = artifact.manifest
        self.add_tables([*manifest.tables.values(), manifest.parts, manifest.arguments])
        if folder := manifest.folder:
            self.outputs |= {f"{Store.name(folder)}/{name}": checksum for name, (checksum, _) in folder.files.items()}
        self.add_tables(table for _, row in artifact.parts.rows() for table in Part.from_row(row).tables.values())
        return self

    def hold(self, parts: Iterable[Part]) -> bool:
        tables = (table for part in parts for table in part.tables.values())
        return all(table in self.tables.get(Store.name(table), ()) for table in tables)

    @property
    def names(self) -> set[str]:
        return {*self.tables, *self.outputs}


def addresses(store: Store) -> list[str]:
    return [name.removeprefix("manifests/") for name in store.record_names("manifests")]


def artifacts(store: Store) -> Iterator[Artifact]:
    """All that the store holds, of any version or of none."""
    return filter(None, (Artifact.find(store, address) for address in addresses(store)))


def stored_parts(store: Store) -> Iterator[Part]:
    """Every part of any asset that can still be listed, also of runs that never finished. Some come twice."""
    for artifact in artifacts(store):
        with suppress(DamagedError):
            yield from artifact.parts.values()
    for _, tasks in _task_files(store):
        yield from (part for _, parts in tasks or () for part in parts)


def _task_files(store: Store) -> Iterator[tuple[str, list[tuple[bytes, list[Part]]] | None]]:
    """Each file of finished tasks, with each task's line and parts, or None if the file is damaged."""
    for name in (f"tasks/{name}" for name in locations.listing(store.home / "tasks")):
        if (body := read_sealed(store.home / name)) is None:
            yield name, None
        else:
            results = (list(parts_of_task(result).values()) for _, _, result in task_lines(body))
            yield name, list(zip(body.split(b"\n"), results, strict=True))


def _rewrite_tasks(store: Store, name: str, lines: list[bytes]) -> None:
    if lines:
        store.write(store.home / name, seal(b"\n".join(lines)))
    else:
        locations.delete([store.home / name])


def forget(store: Store, paths: Iterable[Location]) -> None:
    """Delete files, and see to it that the next run makes again whatever it needs of them. No other file is hashed."""
    names = {_name(store, path) for path in paths}
    locking.confirm(store.home)
    for artifact in artifacts(store):
        own = References()
        with suppress(DamagedError):
            own.add(artifact)
        if not names.isdisjoint(own.names):
            Artifact.mark_damaged(store, artifact.manifest.address)
    for name, tasks in _task_files(store):
        intact = [
            line
            for line, parts in tasks or ()
            if names.isdisjoint(store.name(table) for part in parts for table in part.tables.values())
        ]
        if tasks is None or len(intact) < len(tasks):
            _rewrite_tasks(store, name, intact)
    # What an interrupted build left may be among them, or refer to them.
    for folder in {name.partition("/")[0] for name in locations.listing(store.home / "scratch")}:
        if len(folder) == 32:
            locations.delete_folder(store.home / "scratch" / folder)
    # A version may still read the other tables of a pack. No pack's name is used twice, so it can wait for `gc`.
    whole = (name for name in names if not name.endswith(".pack"))
    locations.delete(store.home / folder / name for name in whole for folder in (COPIES, ""))


def repair(store: Store, path: Location) -> None:
    """Deal with one file that a build found damaged, and with any others that are simply gone."""
    present = {f"tables/{name}" for name in locations.listing(store.home / "tables")}
    named = {store.name(table) for part in stored_parts(store) for table in part.tables.values()}
    gone = [store.home / name for name in (named | _references(artifacts(store), lenient=True).tables.keys()) - present]
    suspects = [each for each in gone if not each.exists()]  # A listing follows no links.
    if path.suffix == ".parquet" and _has_checksum(path, path.stem):
        logging.getLogger("curate").warning("%s is sound here: check that every worker can read the store", path)
    else:
        suspects.append(path)
    if broken := [each for each in suspects if not _restore(store, _name(store, each))]:
        forget(store, broken)


def _name(store: Store, path: Location) -> str:
    return str(path).removeprefix(f"{store.home}/")


def _restore(store: Store, name: str) -> bool:
    """From the copy that a tagged version has of its manifests and lists, if that is intact."""
    copy = store.home / COPIES / name
    with suppress(FileNotFoundError):
        if read_sealed(copy) is not None if name.endswith(".json") else file_digest(copy) == copy.stem:
            locations.write(store.home / name, locations.read(copy), sync=True)
            return True
    return False


def _references(found: Iterable[Artifact], *, lenient: bool = False) -> References:
    references = References()
    for artifact in found:
        with suppress(*[DamagedError] if lenient else []):
            references.add(artifact)
    return references


@dataclass(frozen=True)
class Verification:
    checked: int
    damaged: list[Location]
    """Removed, for a run to rebuild."""
    restored: list[Location]
    """Damaged too, and put right from their copies."""
    lost: list[Location]
    """No run can rebuild these. They are left as they are."""
    versions: list[str]
    """The names of the kept versions that lack a file."""

    @property
    def ok(self) -> bool:
        return not (self.damaged or self.restored or self.lost)


def verify(store: Store) -> Verification:
    """Check every file against its checksum. Restore what has a copy, and forget the rest of what fails."""
    checked, restored, lost = store.vault.repair()
    kept: dict[str, Version] = {}
    damaged: list[str] = []
    with suppress(LostError):
        versions = Versions(store)
        for tag, version_id in versions.tags().items():
            try:
                kept[tag] = versions.get(version_id)
            except LostError:
                continue  # It is among the lost, and stays.
            except CurateError:
                damaged.append(f"versions/{version_id}.json")
    needed = {address for version in kept.values() for address in version.addresses.values()}
    # What an earlier check condemned counts as damage only for as long as a kept version waits for it.
    live = needed | (set(addresses(store)) - Artifact.damaged(store))
    found: dict[str, Artifact] = {}
    for address in sorted(live):
        name = f"manifests/{address}.json"
        if not Artifact.find(store, address) and _restore(store, name):
            restored.append(store.home / name)
        if artifact := Artifact.find(store, address):
            found[address] = artifact
            lists = [table for table in (artifact.manifest.parts, artifact.manifest.arguments) if table]
            broken = (store.name(table) for table in lists if not _is_intact(store, [table]))
            restored += [store.home / name for name in broken if _restore(store, name)]
        else:
            damaged.append(name)

    references = _references(found.values(), lenient=True)
    for name, tasks in _task_files(store):
        checked += 1
        damaged += [name] if tasks is None and "/." not in name else []
        references.add_tables(table for _, parts in tasks or () for part in parts for table in part.tables.values())
    with ThreadPoolExecutor() as threads:
        tables = threads.map(lambda tables: _is_intact(store, tables), references.tables.values())
        outputs = threads.map(lambda pair: _has_checksum(store.home / pair[0], pair[1]), references.outputs.items())
        results = zip([*references.tables, *references.outputs], [*tables, *outputs], strict=True)
        damaged += [name for name, intact in results if not intact]
    if damaged:
        forget(store, [store.home / name for name in damaged])
    whole = found.keys() - Artifact.damaged(store)
    for address in whole & {a for tag, version in kept.items() if ":" not in tag for a in version.addresses.values()}:
        found[address].keep_twice()
    lacking = [tag for tag, version in kept.items() if not whole.issuperset(version.addresses.values())]
    checked += len(live) + len(references.tables) + len(references.outputs)
    return Verification(checked, [store.home / name for name in sorted(damaged)], restored, lost, lacking)


def _is_intact(store: Store, tables: Iterable[Table]) -> bool:
    try:
        return all(store.read_bytes(table) for table in tables)
    except DamagedError:
        return False


def _has_checksum(path: Location, checksum: str) -> bool:
    try:
        return file_digest(path) == checksum
    except FileNotFoundError:
        return False


@dataclass(frozen=True)
class Garbage:
    versions: list[str]
    files: dict[str, int]
    """Sizes by name below the store's home. The order is safe to stop in: records go before what they refer to."""
    tasks: dict[str, list[bytes]] = field(repr=False)
    """Files of finished tasks that lose some of their lines, with those that stay."""
    live: References = field(repr=False)

    @property
    def size(self) -> int:
        return sum(self.files.values())


def find_garbage(store: Store, also_keep: Iterable[str] = (), *, keep_versions: bool = False) -> Garbage:
    """All but each recipe's current version, the tagged ones (or all) and the artifacts at the further addresses."""
    versions = Versions(store)
    kept_ids = {*versions.tags().values(), *(versions.ids() if keep_versions else ())}
    live, references, folders = set(), References(), set()
    owners = [(name, address) for name in sorted(kept_ids) for address in versions.get(name).addresses.values()]
    for owner, address in [*owners, *((None, address) for address in also_keep)]:
        if address in live:
            continue
        try:
            if (artifact := Artifact.find(store, address)) is None:
                raise DamagedError(store.record_path(f"manifests/{address}"))
            references.add(artifact)
        except DamagedError as error:
            if owner is None:
                continue
            raise CurateError(
                f"{error.path} is missing or damaged, so what version {owner} needs is not known, and nothing was "
                "deleted. `curate verify` restores it from its copy; failing that, `curate run` rebuilds it"
            ) from None
        live.add(address)
        folders |= {store.name(artifact.manifest.folder)} if artifact.manifest.folder else set()

    files: dict[str, int] = {}
    tasks: dict[str, list[bytes]] = {}
    for kind in ("manifests", "damaged"):
        files |= {name: size for name, size in _sizes(store, kind).items() if Path(name).stem not in live}
    sizes = _sizes(store, "tasks")
    for name, listed in _task_files(store):
        staying = [line for line, parts in listed or () if references.hold(parts)]
        if not staying:
            files[name] = sizes[name]
        elif len(staying) < len(listed or ()):
            tasks[name] = staying
    names = references.names | {f"manifests/{address}.json" for address in live}
    for name, size in _sizes(store, COPIES).items():
        if name.split("/")[1] not in KINDS and name.removeprefix(f"{COPIES}/") not in names:
            files[name] = size
    for kind in ("tables", "outputs", "scratch", SEARCH):
        # A trainer may keep its own index beside the shards.
        unused = ((name, size) for name, size in _sizes(store, kind).items() if name not in names)
        files |= {name: size for name, size in unused if "/".join(name.split("/")[:2]) not in folders}
    return Garbage(sorted(set(versions.ids()) - kept_ids), files, tasks, references)


def collect(store: Store, garbage: Garbage) -> None:
    versions = Versions(store)
    for state in versions.states():
        if state.latest in garbage.versions:
            versions.put_state(replace(state, latest=state.current))
    for name in garbage.versions:
        store.vault.delete(f"versions/{name}")
    for name, lines in garbage.tasks.items():
        _rewrite_tasks(store, name, lines)
    names = list(garbage.files)
    for first in range(0, len(names), 1_000):
        locking.confirm(store.home)
        locations.delete(store.home / name for name in names[first : first + 1_000])
    if isinstance(store.home, Path):
        for folder in (folder for kind in ("outputs", "scratch", "tasks") for folder in store.home.glob(f"{kind}/*")):
            if not folder.is_symlink() and folder.is_dir() and not locations.listing(folder):
                locations.delete_folder(folder)
    else:
        locations.delete_folder(store.local_home / "downloads")
    locations.delete_folder(store.local_home / SEARCH)


def scrub(store: Store, garbage: Garbage) -> None:
    """Collect, and overwrite the unused tables in packs that stay, so that no byte of the garbage is left."""
    collect(store, garbage)
    for name, tables in garbage.live.tables.items():
        if name.endswith(".pack") and (store.home / name).exists():
            data = locations.read(store.home / name)
            clean = bytearray(len(data))
            for table in tables:
                span = slice(table.offset, table.offset + table.size)
                clean[span] = data[span]
            if clean != data:
                locations.write(store.home / name, bytes(clean), sync=True)


def _sizes(store: Store, kind: str) -> dict[str, int]:
    return {f"{kind}/{name}": size for name, size in locations.listing(store.home / kind).items()}
