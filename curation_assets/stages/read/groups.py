"""What a group of small files held when it was last read, so that adding a file extracts that file alone."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import polars as pl

from curation_assets.engine.artifact import Part, Stats
from curation_assets.resources.errors import DamagedError
from curation_assets.resources.hashing import digest
from curation_assets.resources.store import Store
from curation_assets.stages.read.parts import POLICIES, PartWriter, Stored, read_part
from curation_assets.stages.read.tasks import Piece


class GroupMemory:
    """Only a shortcut: the parts come out the same without it."""

    def __init__(self, store: Store, identity: str, snapshot: str, label: str) -> None:
        self._store = store
        # A group that has just been halved finds its files under a shorter label.
        self._records = [f"cache/groups/{digest(identity, snapshot, label[:end])}" for end in range(len(label), 5, -1)]
        self._counts: dict[str, Stats] = {}
        self._rows: dict[str, list[Any]] = defaultdict(list)
        self._policies: dict[str, list[Any]] = defaultdict(list)

    def load(self) -> None:
        if record := next(filter(None, map(self._store.record, self._records)), None):
            with suppress(DamagedError):  # `gc` may have freed the tables.
                for part in record["parts"]:
                    table, beside = read_part(self._store, Part.load(part))
                    for row in table.with_columns(pl.col("text", "fields").cast(pl.Binary)).sort("record").iter_rows():
                        self._rows[row[2]].append(Stored(*row))
                    for policy in beside[POLICIES].iter_rows() if beside else ():
                        self._policies[policy[0]].append(policy)
                self._counts = record["counts"]

    def replay(self, piece: Piece, writer: PartWriter) -> Stats | None:
        """The piece's counts, with its rows given to the writer; or None if it has to be read."""
        if (counts := self._counts.get(piece.address)) is not None:
            for row in self._rows[piece.file.name]:
                writer.add(row)
            for policy in self._policies[piece.file.name]:
                writer.add_policy(*policy)
        return counts

    def save(self, parts: Mapping[str, Part], counts: Mapping[str, Stats]) -> None:
        self._store.put_record(self._records[0], {"parts": list(parts.values()), "counts": counts})
