"""What one proxy trains on: an exact number of tokens, in the shares and order of a mixture."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from curation_assets.engine.artifact import Artifact
from curation_assets.engine.cuts import Counts, interleaved
from curation_assets.engine.job import Broadcast, Job
from curation_assets.engine.sampling import draws
from curation_assets.engine.selection import Batch
from curation_assets.experiments.passages import tokens_by_cell
from curation_assets.models.tokenizer import Ids, Tokenizer, load_tokenizer
from curation_assets.resources import locations
from curation_assets.resources.files import InputFile
from curation_assets.resources.locations import Location
from curation_assets.stages.mixture.allocation import Allocation, Cell
from curation_assets.stages.mixture.supply import Floats

Quotas = list[list[int]]
"""Tokens to draw, by phase and cell."""


class Sequences(NamedTuple):
    ids: Ids
    offsets: Counts


def shares_of(allocation: Allocation, cells: Sequence[Cell]) -> Floats:
    """By phase and cell, the share of the whole run's tokens."""
    drawn = np.diff(allocation.epochs, axis=0, prepend=0) * [cell.tokens for cell in cells]
    return np.asarray(drawn / drawn.sum())


def quotas_of(shares: Floats, budget: int) -> Quotas:
    """Whole numbers of tokens in these shares, which add up to the budget exactly."""
    ends = np.rint(np.cumsum(shares) / shares.sum() * budget).astype(np.int64)
    quotas: Quotas = np.diff(ends, prepend=0).reshape(shares.shape).tolist()
    return quotas


def draw(passages: pl.DataFrame, quotas: Quotas, seed: int) -> pl.DataFrame:
    """The `offset` and `tokens` of each piece to train on, in order.

    As in the mixture, a cell is a loop in order of rank, on which each phase carries on. Unlike there, a passage is
    cut where a quota ends.
    """
    loop = passages.with_columns(rank=draws(seed, passages["key"])).sort("rank")
    loop = loop.with_columns(end=pl.col("tokens").cum_sum().over("group"))
    cell = loop["group"].to_numpy()
    loop = loop.with_columns(size=tokens_by_cell(loop, len(quotas[0]))[cell], start=pl.col("end") - pl.col("tokens"))
    low, high, size, start, end = map(pl.col, ("low", "high", "size", "start", "end"))
    first, last = (edge.clip(low - pl.col("epoch") * size, high - pl.col("epoch") * size) for edge in (start, end))
    phases = []
    for phase, ends in zip(np.array(quotas), np.cumsum(quotas, axis=0), strict=True):
        # These are the epochs in which a passage lies between the two ends of its cell's quota.
        epochs = pl.int_ranges((low - end) // size + 1, -((start - high) // size))
        pieces = loop.with_columns(low=(ends - phase)[cell], high=ends[cell]).filter(high > low, start < high)
        pieces = pieces.with_columns(epoch=epochs).explode("epoch").filter(last > first)
        pieces = pieces.with_columns(offset=pl.col("offset") + first - start, tokens=last - first)
        phases.append(interleaved(pieces.with_columns(rank=draws(seed, pieces["key"], pieces["epoch"]))))
    return pl.concat(phases)


@dataclass(frozen=True)
class ProxyCorpus:
    """A variant's passages, light enough to send to a worker. Equal if proxies would see the same tokens."""

    artifact: Artifact
    tokenizer_source: InputFile | Artifact
    end_of_text: str
    encoding: str
    """A digest of all that turns the passages' texts into ids."""
    ids: Broadcast = field(compare=False)
    """The passages' token ids back to back, once `gather` has written them."""

    @property
    def tokenizer(self) -> Tokenizer:
        return load_tokenizer(self.tokenizer_source, self.end_of_text)

    def passages(self) -> pl.DataFrame:
        passages = self.artifact.table("passages").select("key", "group", "tokens")
        return passages.with_columns(offset=pl.col("tokens").cum_sum() - pl.col("tokens"))

    def read(self, pieces: pl.DataFrame) -> Sequences:
        stored = np.asarray(np.memmap(self.ids.path, self.tokenizer.dtype, "r"))
        ids = np.concatenate([stored[start : start + size] for start, size in pieces["offset", "tokens"].iter_rows()])
        return Sequences(ids, np.append(0, np.cumsum(pieces["tokens"].to_numpy())))

    def sample(self, quotas: Quotas, seed: int) -> Sequences:
        return self.read(draw(self.passages(), quotas, seed))

    def gather(self, job: Job, batches: Sequence[Batch]) -> None:
        """One pass over the stored tokens, which all of an experiment's proxies share."""
        by_name = {batch.name: batch for batch in batches}
        parts = self.artifact.table("passages").partition_by("part")
        tasks = [(by_name[own["part"][0]], own, job.shared / "pieces" / str(n)) for n, own in enumerate(parts)]
        joined = job.scratch / self.ids.location.name
        with joined.open("wb") as file:
            for piece in job.map(partial(_copy, self.tokenizer.dtype.itemsize), tasks):
                file.write(locations.read(piece))
                locations.delete([piece])
        locations.copy(joined, self.ids.location)


def _copy(width: int, task: tuple[Batch, pl.DataFrame, Location]) -> Location:
    batch, passages, target = task
    documents = dict(batch.read(["token_ids"], passages["document"].unique()).iter_rows())
    pieces = passages["document", "start", "tokens"].iter_rows()
    locations.write(
        target, b"".join(documents[key][start * width : (start + size) * width] for key, start, size in pieces)
    )
    return target
