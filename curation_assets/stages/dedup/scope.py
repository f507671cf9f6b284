"""The documents that are compared with each other, numbered in the order in which they are visited."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from curation_assets.engine.selection import Batch
from curation_assets.resources.workers import Workers
from curation_assets.stages.dedup.ledger import Ledger, Numbers

ORDER = ("file", "record")
"""The columns by which a snapshot's documents are visited. Unlike its parts, no third file can change them."""


@dataclass(frozen=True)
class Block:
    """The documents of one part. In order of key, they form stretches that are each numbered without a gap."""

    batch: Batch
    index: int
    tier: int
    """The place of their source and snapshot in the order."""
    firsts: Numbers
    sizes: Numbers

    @property
    def numbers(self) -> Numbers:
        """Ascending, as `read` gives them."""
        return np.sort(self._numbers_by_key())

    def read(self, *columns: str) -> pl.DataFrame:
        """In order of visit, with each document's number as `document`."""
        documents = self.batch.read(columns).with_columns(document=self._numbers_by_key())
        return documents.sort("document") if len(self.sizes) > 1 else documents

    def alive(self, ledger: Ledger, *columns: str) -> pl.DataFrame:
        """Only the documents that no layer has dropped yet."""
        return self.read(*columns).filter(ledger.alive(self.numbers))

    def _numbers_by_key(self) -> Numbers:
        return np.arange(self.batch.rows) + np.repeat(self.firsts - np.cumsum(self.sizes) + self.sizes, self.sizes)


def number_documents(
    workers: Workers, against: Sequence[Sequence[Batch]], documents: Sequence[Batch]
) -> tuple[list[Block], list[Block]]:
    """All blocks, by priority and snapshot; and the last of them, which are the source's own."""
    batches = [batch for some in [*against, documents] for batch in some]
    tiers = {tier: place for place, tier in enumerate(dict.fromkeys((b.source, b.snapshot) for b in batches))}
    found = dict(workers.map(_stretches, batches))
    stretches = pl.DataFrame(
        [(tiers[b.source, b.snapshot], *stretch) for index, b in enumerate(batches) for stretch in found[index]],
        {"tier": pl.Int64, "file": pl.String, "record": pl.Int64, "key": pl.Int64, "size": pl.Int64},
        orient="row",
    )
    order = stretches.with_row_index().sort("tier", *ORDER, "key")["index"].to_numpy()
    sizes = stretches["size"].to_numpy()
    firsts = np.empty_like(sizes)
    firsts[order] = np.cumsum(sizes[order]) - sizes[order]
    blocks, end = [], 0
    for index, batch in enumerate(batches):
        start, end = end, end + len(found[index])
        blocks.append(Block(batch, index, tiers[batch.source, batch.snapshot], firsts[start:end], sizes[start:end]))
    return blocks, blocks[len(blocks) - len(documents) :]


def _stretches(batch: Batch) -> list[tuple[str, int, int, int]]:
    """For each file of a part: its name, its first record and key there, and its number of documents."""
    files = batch.read(ORDER).with_columns(stretch=pl.col("file").rle_id()).group_by("stretch", maintain_order=True)
    return files.agg(pl.first(*ORDER, "key"), pl.len()).drop("stretch").rows()
