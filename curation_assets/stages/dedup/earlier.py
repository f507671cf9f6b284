"""Documents from outside the recipe that `against` names: an earlier version, or an export.

They are read where they lie and signed on the way, so the store keeps no copy of them.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any

import orjson
import polars as pl

from curation_assets.engine.graph import Graph
from curation_assets.engine.job import Job
from curation_assets.engine.selection import Batch
from curation_assets.engine.shuffle import Shuffled, shuffle
from curation_assets.engine.versions import CURRENT, LATEST, Versions
from curation_assets.io.examples import open_input
from curation_assets.io.fields import FieldNames
from curation_assets.io.formats import format_of, read_file, sniff
from curation_assets.io.records import BadRecord, DamagedFile, Document
from curation_assets.io.side_files import SideFile
from curation_assets.resources.errors import RecipeError
from curation_assets.stages.dedup.settings import EarlierCorpus

_COLUMNS: dict[str, Any] = {
    **dict.fromkeys(["key", "record"], pl.Int64),
    **dict.fromkeys(["file", "id", "url", "fields", "text"], pl.String),
    "captured": pl.Datetime("us", "UTC"),
}
_AFTER_DEDUP = ("deduplicated", "abridged", "final")
"""The versions of a text in which lines or passages are cut, or personal data is masked."""
_CARD = "README.md"
_STEP = 1000

Signer = Callable[[pl.DataFrame], pl.DataFrame]


@dataclass(frozen=True)
class EarlierPart:
    """A part of an earlier corpus, which reads like a `Batch`."""

    source: str
    snapshot: str
    load: Callable[[list[str]], pl.DataFrame]
    sign: Signer | None

    def read(self, columns: Sequence[str], keys: pl.Series | None = None) -> pl.DataFrame:
        stored = [name for name in columns if name in _COLUMNS]
        signed = len(stored) < len(columns)
        documents = self.load([*stored, "text"] if signed and "text" not in stored else stored)
        if keys is not None:
            documents = documents.filter(pl.col("key").is_in(keys.implode()))
        return (documents.hstack(self.sign(documents)) if signed and self.sign else documents).select("key", *columns)


@dataclass(frozen=True)
class Earlier:
    """An earlier corpus as an asset's argument."""

    name: str
    version: str | None
    files: list[SideFile]
    sign: Signer | None = field(default=None, compare=False)

    @classmethod
    def of(cls, graph: Graph, named: EarlierCorpus, key: str) -> "Earlier":
        if named.path:
            files = [file for file in graph.side_files(named.path, key) if file.name.rpartition("/")[2] != _CARD]
            return cls(named.path, None, files)
        if named.version in (None, CURRENT, LATEST):
            raise RecipeError(f"'{named.version}' moves with every run: name the version with `curate tag`", key)
        try:
            version = Versions(graph.store).get(named.version)
        except RecipeError as error:
            raise RecipeError(str(error), key) from None
        return cls(f"version {named.version}", version.id, [])

    def parts(self, job: Job, place: int) -> list[EarlierPart]:
        """`place` tells it from the others that the same asset is against."""
        if self.version is None:
            rows = shuffle(job, f"against-{place}", _file_rows, list(enumerate(self.files)), _COLUMNS)
            return [EarlierPart(self.name, "", partial(_read_rows, some), self.sign) for some in rows.partitions()]
        version, parts = Versions(job.store).get(self.version), []
        for source, layout in version.layouts.items():
            # Today's documents are compared before any such edit, so a copy would not equal the edited text.
            text = next(f"{name}_text" for name in reversed(layout.texts) if name not in _AFTER_DEDUP)
            for batch in version.batches(layout.select(*_COLUMNS.keys() - {"key", "text"}, text)):
                load = partial(_read_batch, batch, text)
                parts.append(EarlierPart(self.name, f"{source}/{batch.snapshot}", load, self.sign))
        return parts


def _read_batch(batch: Batch, text: str, columns: list[str]) -> pl.DataFrame:
    return batch.read([text if name == "text" else name for name in columns]).rename({text: "text"}, strict=False)


def _read_rows(partition: Shuffled, columns: list[str]) -> pl.DataFrame:
    return partition.read().select("key", *columns).sort("key")


def _file_rows(task: tuple[int, SideFile]) -> Iterator[pl.DataFrame]:
    number, file = task
    documents = enumerate(_documents(file), number << 36)
    while some := list(islice(documents, _STEP)):
        rows = [(key, key, file.name, d.id, d.url, _fields(d.fields or {}), d.content, None) for key, d in some]
        yield pl.DataFrame(rows, _COLUMNS, orient="row")


def _documents(file: SideFile) -> Iterator[Document]:
    """A record that cannot be read is an error, since its duplicates would stay unnoticed."""
    with open_input(file.file) as stream:
        for record in read_file(stream, format_of(file.name) or sniff(stream, "text"), FieldNames()):
            if isinstance(record, BadRecord):
                raise DamagedFile(f"record {record.record} is bad, since {record.detail}")
            if isinstance(record, Document):
                if not isinstance(record.content, str):
                    raise DamagedFile("its text is yet to be extracted: make it a source, and name that in `against`")
                yield record


def _fields(fields: dict[str, Any]) -> str:
    """An export keeps a document's own fields as JSON in the column `metadata`."""
    exported = fields.get("metadata")
    return exported if isinstance(exported, str) else orjson.dumps(fields, default=str).decode()
