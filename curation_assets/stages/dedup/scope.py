"""The documents that are compared with each other, numbered in the order in which they are visited."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from curation_assets.engine.job import Job
from curation_assets.engine.lsh import document_ids
from curation_assets.engine.selection import Batch
from curation_assets.stages.dedup.earlier import Earlier, EarlierPart

ORDER = ("file", "record")
"""The columns by which a snapshot's documents are visited. Unlike its parts, no third file can change them."""

Against = Sequence[Sequence[Batch] | Earlier]


@dataclass(frozen=True, slots=True)
class NumberedBatch:
    """The documents of one part. In order of key they lie file by file, and each file's are numbered without a gap."""

    batch: Batch | EarlierPart
    index: int
    tier: int
    """The place of their source and snapshot in the order."""
    droppable: bool
    """False for the documents of `against`."""
    files: bytes
    """The first number and the count of each file's documents, as 64-bit integers. Arrays would take more memory."""

    @property
    def name(self) -> str:
        assert isinstance(self.batch, Batch)
        return self.batch.part

    def read(self, *columns: str) -> pl.DataFrame:
        """In order of key, with each document's id as `document`."""
        firsts, sizes = np.frombuffer(self.files, np.int64).reshape(-1, 2).T
        numbers = np.arange(sizes.sum()) + np.repeat(firsts - np.cumsum(sizes) + sizes, sizes)
        return self.batch.read(columns).with_columns(document=document_ids(numbers, self.index, self.droppable))

    def survivors(self, links: pl.DataFrame, *columns: str) -> pl.DataFrame:
        """Only the documents that none of these links drops."""
        documents = self.read(*columns)
        return documents.join(links, "document", how="anti") if len(links) else documents

    def pick(self, ids: pl.Series, *columns: str) -> pl.DataFrame:
        """The documents with these ids, in the same order."""
        keys = ids.to_frame("document").join(self.read(), "document", maintain_order="left")["key"]
        documents = self.batch.read(columns, keys)
        return documents[documents["key"].search_sorted(keys)]


def number_documents(job: Job, against: Against, documents: Sequence[Batch]) -> list[NumberedBatch]:
    """The parts of `against` by priority, and then the source's own. The coordinator sorts a row for each file."""
    batches: list[Batch | EarlierPart] = []
    for place, some in enumerate([*against, documents]):
        batches += some.parts(job, place) if isinstance(some, Earlier) else some
    places: dict[tuple[str, str], int] = {}
    tiers = [places.setdefault((batch.source, batch.snapshot), len(places)) for batch in batches]
    found = job.resumable("files", _files, batches)
    counts = [len(files) for files in found]
    schema = {"file": pl.String, "record": pl.Int64, "key": pl.Int64, "size": pl.Int64}
    files = pl.DataFrame([row for files in found for row in files], schema, orient="row")
    order = files.with_row_index().sort(pl.Series(np.repeat(tiers, counts)), *ORDER, "key")["index"].to_numpy()
    sizes = files["size"].to_numpy()
    firsts = np.empty_like(sizes)
    firsts[order] = np.cumsum(sizes[order]) - sizes[order]
    spans = np.column_stack([firsts, sizes])
    first_own, ends = len(batches) - len(documents), np.cumsum(counts).tolist()
    return [
        NumberedBatch(batch, index, tier, index >= first_own, spans[end - count : end].tobytes())
        for index, (batch, tier, count, end) in enumerate(zip(batches, tiers, counts, ends, strict=True))
    ]


def _files(batch: Batch | EarlierPart) -> list[tuple[str, int, int, int]]:
    """For each file of a part: its name, its first record and key there, and its number of documents."""
    files = batch.read(ORDER).with_columns(run=pl.col("file").rle_id()).group_by("run", maintain_order=True)
    return files.agg(pl.first(*ORDER, "key"), pl.len()).drop("run").rows()
