"""What one proxy trains on: an exact number of tokens, in the shares and order of a mixture."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from curation_assets.engine.artifact import Artifact
from curation_assets.engine.job import Job
from curation_assets.engine.selection import Batch
from curation_assets.experiments.passages import tokens_by_cell
from curation_assets.models.tokenizer import Ids, Tokenizer, load_tokenizer
from curation_assets.resources.files import InputFile
from curation_assets.stages.mixture.allocation import Allocation, Cell
from curation_assets.stages.mixture.caps import Floats
from curation_assets.stages.mixture.drawing import interleaved
from curation_assets.stages.mixture.ranks import Counts, rank
from curation_assets.stages.mixture.validation import part_name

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
    """They add up to the budget exactly."""
    ends = np.rint(np.cumsum(shares) / shares.sum() * budget).astype(np.int64)
    quotas: Quotas = np.diff(ends, prepend=0).reshape(shares.shape).tolist()
    return quotas


def draw(passages: pl.DataFrame, quotas: Quotas, seed: int) -> pl.DataFrame:
    """The `offset` and `tokens` of each piece to train on, in order.

    As in the mixture, a cell is a loop in order of rank, on which each phase carries on. Unlike there, a passage is
    cut where a quota ends.
    """
    loop = passages.with_columns(rank=rank(seed, passages["key"])).sort("rank")
    loop = loop.with_columns(end=pl.col("tokens").cum_sum().over("group"))
    sizes, phases = tokens_by_cell(loop, len(quotas[0])).tolist(), []
    for phase, ends in zip(quotas, np.cumsum(quotas, axis=0).tolist(), strict=True):
        pieces = [
            _stretch(loop.filter(group=cell), end - quota - epoch * size, end - epoch * size).with_columns(epoch=epoch)
            for cell, (quota, end, size) in enumerate(zip(phase, ends, sizes, strict=True))
            if quota and size
            for epoch in range((end - quota) // size, -(-end // size))
        ]
        if pieces:
            drawn = pl.concat(pieces)
            phases.append(interleaved(drawn.with_columns(rank=rank(seed, drawn["key"], drawn["epoch"]))))
    return pl.concat(phases)


def _stretch(cell: pl.DataFrame, low: int, high: int) -> pl.DataFrame:
    start = pl.col("end") - pl.col("tokens")
    first, last = start.clip(low, high), pl.col("end").clip(low, high)
    return cell.filter(last > first).with_columns(offset=pl.col("offset") + first - start, tokens=last - first)


@dataclass(frozen=True)
class Corpus:
    """A variant's passages, light enough to send to a worker. Equal if proxies would see the same tokens."""

    artifact: Artifact
    tokenizer_file: InputFile
    end_of_text: str
    path: Path = field(compare=False)
    """The passages' token ids back to back, once `gather` has written them."""

    @property
    def tokenizer(self) -> Tokenizer:
        return load_tokenizer(self.tokenizer_file, self.end_of_text)

    def passages(self) -> pl.DataFrame:
        passages = self.artifact.table("passages").select("key", "group", "tokens")
        return passages.with_columns(offset=pl.col("tokens").cum_sum() - pl.col("tokens"))

    def read(self, pieces: pl.DataFrame) -> Sequences:
        stored = np.asarray(np.memmap(self.path, self.tokenizer.dtype, "r"))
        ids = np.concatenate([stored[start : start + size] for start, size in pieces["offset", "tokens"].iter_rows()])
        return Sequences(ids, np.append(0, np.cumsum(pieces["tokens"].to_numpy())))

    def sample(self, quotas: Quotas, seed: int) -> Sequences:
        return self.read(draw(self.passages(), quotas, seed))

    def gather(self, job: Job, batches: Sequence[Batch]) -> None:
        """One pass over the stored tokens, which all of an experiment's proxies share."""
        by_name = {part_name(batch): batch for batch in batches}
        parts = self.artifact.table("passages").partition_by("part")
        tasks = [(by_name[own["part"][0]], own, self.path.with_suffix(f".{n}")) for n, own in enumerate(parts)]
        joined = self.path.with_suffix(".joined")
        with joined.open("wb") as file:
            for path in job.map(partial(_copy, self.tokenizer.dtype.itemsize), tasks):
                with path.open("rb") as piece:
                    shutil.copyfileobj(piece, file)
                path.unlink()
        joined.rename(self.path)


def _copy(width: int, task: tuple[Batch, pl.DataFrame, Path]) -> Path:
    batch, passages, path = task
    documents = dict(batch.read(["token_ids"], passages["document"].unique()).iter_rows())
    with path.open("wb") as file:
        for document, start, size in passages["document", "start", "tokens"].iter_rows():
            file.write(documents[document][start * width : (start + size) * width])
    return path
