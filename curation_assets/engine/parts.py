"""An asset's result for one part, and lists of them that stay small in the coordinator's memory."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import chain, islice
from typing import Any

import lz4.frame
import orjson
import polars as pl

from curation_assets.resources.records import encode
from curation_assets.resources.store import Store, Table

Stats = dict[str, Any]
"""Figures about a result, nested by name. Those of parts are numbers that add up."""

Row = list[Any]
"""A `Part` as plain values, which are far quicker to store and to send to a worker."""
DIGEST, KEPT, STATS, SECONDS, TABLES = range(5)

_GROUP = 64
_SCHEMA: dict[str, Any] = {"names": pl.List(pl.String), "rows": pl.Binary}


@dataclass(frozen=True, slots=True)
class Part:
    """An asset's result for one part. Its table `rows` has the column `key`, ascending."""

    tables: dict[str, Table]
    digest: str
    kept: str = ""
    """Deciders only: the digest of the surviving keys, which is all that later work depends on."""
    stats: Stats = field(default_factory=dict)
    seconds: float = field(default=0, compare=False)
    """How long its task took."""
    processed: int | None = field(default=None, compare=False)
    """The documents that its task worked on afresh, if it recalled others. This is history, and is not stored."""

    @classmethod
    def of(cls, store: Store, rows: pl.DataFrame, stats: Stats | None = None) -> "Part":
        table = store.put(rows.sort("key"))
        return cls({"rows": table}, table.digest, stats=stats or {})

    @classmethod
    def from_row(cls, row: Row) -> "Part":
        tables = {label: Table(*values) for label, values in row[TABLES].items()}
        return cls(tables, row[DIGEST], row[KEPT], row[STATS], row[SECONDS])

    def row(self) -> Row:
        tables = {label: [t.checksum, t.digest, t.rows, t.size, t.pack, t.offset] for label, t in self.tables.items()}
        return [self.digest, self.kept, self.stats, self.seconds, tables]


class Parts(Mapping[str, Part]):
    """Parts by name, as a table with one row for each compressed group of them. Reading them in order is quickest."""

    def __init__(self, table: pl.DataFrame) -> None:
        self.names = table.get_column("names")
        self.groups: list[bytes] = table.get_column("rows").to_list()

    @classmethod
    def of(cls, parts: Mapping[str, Part]) -> "Parts":
        return parts if isinstance(parts, Parts) else cls.from_rows((name, part.row()) for name, part in parts.items())

    @classmethod
    def from_rows(cls, rows: Iterable[tuple[str, Row]]) -> "Parts":
        names, groups, rest = [], [], iter(rows)
        while group := list(islice(rest, _GROUP)):
            names.append([name for name, _ in group])
            groups.append(_packed([row for _, row in group]))
        return cls(pl.DataFrame({"names": names, "rows": groups}, _SCHEMA))

    @property
    def table(self) -> pl.DataFrame:
        return pl.DataFrame({"names": self.names, "rows": self.groups}, _SCHEMA)

    @cached_property
    def _places(self) -> dict[str, int]:
        return {sys.intern(name): place for place, name in enumerate(self)}

    def row(self, name: str) -> Row:
        group, place = divmod(self._places[name], _GROUP)
        return _unpacked(self.groups[group])[place]

    def rows(self) -> Iterator[tuple[str, Row]]:
        return zip(self, chain.from_iterable(map(_unpacked, self.groups)), strict=True)

    def total(self) -> Stats:
        """The sum of their stats."""
        return total(row[STATS] for _, row in self.rows())

    def __getitem__(self, name: str) -> Part:
        return Part.from_row(self.row(name))

    def __contains__(self, name: object) -> bool:
        return name in self._places

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(self.names.to_list())

    def __len__(self) -> int:
        return int(self.names.list.len().sum())


class Results(Mapping[str, Part]):
    """Several assets' results for one part. Neighbouring parts share their groups, which reach a worker compressed."""

    __slots__ = ("_groups", "_place")

    def __init__(self, groups: Mapping[str, bytes], place: int) -> None:
        self._groups, self._place = groups, place

    @classmethod
    def of(cls, parts: Mapping[str, Part]) -> "Results":
        return cls({key: _packed([part.row()]) for key, part in parts.items()}, 0)

    @classmethod
    def by_part(cls, lists: Mapping[str, Parts], names: Iterable[str]) -> Iterator[tuple[str, "Results"]]:
        """For each named part, what each asset's list has for it."""
        if not isinstance(order := names, Parts):
            order = Parts.from_rows((name, []) for name in names)
        # Nearly always a list has just these parts in this order, and is not unpacked here.
        aligned = [
            parts if parts.names.equals(order.names) else Parts.from_rows((name, parts.row(name)) for name in order)
            for parts in lists.values()
        ]
        for some, *its in zip(order.names.to_list(), *(parts.groups for parts in aligned), strict=True):
            groups = dict(zip(lists, its, strict=True))
            yield from ((name, cls(groups, place)) for place, name in enumerate(some))

    def row(self, key: str) -> Row:
        return _unpacked(self._groups[key])[self._place]

    def __getitem__(self, key: str) -> Part:
        return Part.from_row(self.row(key))

    def __iter__(self) -> Iterator[str]:
        return iter(self._groups)

    def __len__(self) -> int:
        return len(self._groups)

    def __reduce__(self) -> tuple[Any, ...]:
        return Results, (self._groups, self._place)


def _packed(rows: list[Row]) -> bytes:
    group: bytes = lz4.frame.compress(encode(rows))
    return group


@lru_cache(maxsize=32)
def _unpacked(group: bytes) -> list[Row]:
    rows: list[Row] = orjson.loads(lz4.frame.decompress(group))
    return rows


def total(stats: Iterable[Stats]) -> Stats:
    """Add up nested numbers."""

    def add(into: Stats, more: Stats) -> Stats:
        for name, value in more.items():
            into[name] = add(into.get(name, {}), value) if isinstance(value, dict) else into.get(name, 0) + value
        return into

    result: Stats = {}
    for more in stats:
        add(result, more)
    return result
