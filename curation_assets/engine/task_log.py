"""The store's record of finished tasks, by which a run resumes and the memo finds earlier values."""

import time
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import orjson

from curation_assets.engine.parts import Part, Row
from curation_assets.resources import locations
from curation_assets.resources.hashing import digest
from curation_assets.resources.locations import Location
from curation_assets.resources.records import encode, read_sealed, seal
from curation_assets.resources.store import Store

MAX_EARLIER = 12
"""The most earlier results that a task is given."""


@dataclass(frozen=True)
class TaskLog:
    """Of one asset and snapshot. A task's result is its parts, as JSON."""

    folder: Location
    identity: str

    @classmethod
    def of(cls, store: Store, identity: str, snapshot: str | None, memo: str | None = None) -> "TaskLog":
        return cls(store.home / "tasks" / digest(memo or identity, snapshot), identity)

    def key(self, task: str) -> str:
        """Several identities may share a folder."""
        return self.identity[:16] + task

    def read(self) -> tuple[dict[str, bytes], dict[str, list[str]]]:
        """Each task's result by its key, and the keys under each label with the latest first."""
        results, by_label = {}, defaultdict(list)
        for body in filter(None, read_all(self.folder)):
            for key, label, result in task_lines(body):
                if key not in results:
                    results[key] = result
                    by_label[label].append(key)
        return results, by_label

    def add(self, tasks: Iterable[tuple[str, str, Mapping[str, Part]]]) -> dict[str, bytes]:
        """Record each task's key, label and parts, whose tables must be in the store. It returns their results."""
        results, lines = {}, []
        for key, label, parts in tasks:
            results[key] = encode({name: part.row() for name, part in parts.items()})
            lines.append(b"%b\t%b\t%b" % (key.encode(), encode(label), results[key]))
        if lines:
            locations.write(self.folder / f"{time.time_ns():x}-{uuid.uuid4().hex[:8]}", seal(b"\n".join(lines)))
        return results


def task_lines(body: bytes) -> Iterator[tuple[str, str, bytes]]:
    """The key, label and result of each task in one file of `tasks/`."""
    for line in body.split(b"\n"):
        key, label, result = line.split(b"\t")
        yield key.decode(), orjson.loads(label), result


def parts_of_task(result: bytes) -> dict[str, Part]:
    rows: dict[str, Row] = orjson.loads(result)
    return {name: Part.from_row(row) for name, row in rows.items()}


def read_all(folder: Location) -> Iterable[bytes | None]:
    """The sealed files of a folder, the last name first."""
    paths = [folder / name for name in reversed(locations.listing(folder))]
    if isinstance(folder, Path):
        return map(read_sealed, paths)
    with ThreadPoolExecutor(32) as threads:
        return threads.map(read_sealed, paths)
