"""What a group of small files held when it was last read, so that adding a file extracts that file alone."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from operator import attrgetter
from typing import Any

import orjson
import polars as pl

from curation_assets.engine.artifact import Part, Stats
from curation_assets.engine.job import Earlier
from curation_assets.engine.keys import FILE_KEYS
from curation_assets.resources.store import Store
from curation_assets.stages.read.faults import TIMED_OUT
from curation_assets.stages.read.parts import FILES, POLICIES, PartWriter, Stored, read_part
from curation_assets.stages.read.tasks import Piece, Task

_KEY = attrgetter("key")


def labels_of(task: Task) -> list[str]:
    """A group that has just been halved finds its files under a shorter label."""
    return [task.label[:end] for end in range(len(task.label), 5, -1)] if task.is_group else [task.label]


def with_files(store: Store, parts: dict[str, Part], stats: Mapping[str, Stats], replayed: int) -> dict[str, Part]:
    """The parts of a group, of which the last also keeps the stats of each file, by the file's address."""
    files = store.put(pl.DataFrame({"stats": [orjson.dumps(stats)]}))
    processed = sum(part.stats["in"] for part in parts.values()) - replayed
    *_, last = parts
    return {name: replace(part, processed=0) for name, part in parts.items()} | {
        last: replace(parts[last], tables=parts[last].tables | {FILES: files}, processed=processed)
    }


class EarlierGroup:
    """Only a shortcut: the parts come out the same without it."""

    def __init__(self, store: Store, earlier: Earlier) -> None:
        self._counts: dict[str, Stats] = {}
        self._rows: list[Stored] = []
        self._policies: dict[str, list[Any]] = defaultdict(list)
        for part in earlier[0].values() if earlier else ():
            table, beside = read_part(store, part)
            self._rows += map(Stored._make, table.with_columns(pl.col("text", "fields").cast(pl.Binary)).iter_rows())
            for policy in beside[POLICIES].iter_rows() if beside else ():
                self._policies[policy[0]].append(policy)
            if FILES in part.tables:
                self._counts = orjson.loads(store.read(part.tables[FILES]).item())
        self._rows.sort(key=_KEY)

    def replay(self, piece: Piece, first_key: int, writer: PartWriter) -> Stats | None:
        """The piece's counts, with its rows given to the writer; or None if it has to be read."""
        counts = self._counts.get(piece.address)
        if counts is None or TIMED_OUT in counts:
            return None
        start, end = (bisect_left(self._rows, key, key=_KEY) for key in (first_key, first_key + FILE_KEYS))
        for row in self._rows[start:end]:
            writer.add(row)
        for policy in self._policies[piece.file.name]:
            writer.add_policy(*policy)
        return counts
