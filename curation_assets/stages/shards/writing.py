"""From a mixture's draws to shards: cut the shuffled order into blocks, scatter the tokens, merge each shard."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from curation_assets.engine.job import Job
from curation_assets.models.tokenizer import Ids
from curation_assets.recipe.mixture import VALIDATION
from curation_assets.recipe.shards import Shards
from curation_assets.resources.errors import RecipeError
from curation_assets.resources.hashing import file_digest
from curation_assets.resources.store import Store, Table
from curation_assets.stages.mixture.drawing import interleaved
from curation_assets.stages.mixture.ranks import NO_CUTS, Cuts, find_cuts
from curation_assets.stages.shards.formats import FORMATS, Encoding
from curation_assets.stages.shards.positions import POSITIONS
from curation_assets.stages.shards.shuffle import Piece, scatter

BLOCK_TOKENS = 2**24
"""The most that is sorted in memory at once."""

MAX_SHARDS = 1_000_000


@dataclass(frozen=True)
class Group:
    """What one pool gives to one phase."""

    phase: str
    pool: str
    tokens: int


@dataclass(frozen=True)
class Part:
    source: str
    read: Callable[[], pl.DataFrame]
    """Gives the columns key and token_ids."""
    draws: Table
    tokens: int
    """The larger of the tokens stored and the tokens drawn."""


def write_shards(
    job: Job,
    parts: Sequence[Part],
    groups: Sequence[Group],
    settings: Shards,
    encoding: Encoding,
    out: Path,
) -> tuple[list[dict[str, Any]], dict[str, str]]:
    """Write the shards and their positions, and return the manifest's entries and the store's checksums."""
    if (total := sum(group.tokens for group in groups)) > MAX_SHARDS * settings.tokens:
        raise RecipeError(f"{total:,} tokens would make over {MAX_SHARDS:,} shards of this size", "shards.tokens")
    homes: list[tuple[str, int]] = []  # Each block's folder, and its shard there.
    first_blocks, targets = {}, {}
    for folder, members in _streams(groups, settings).items():
        shards, ends = _blocks(sum(groups[i].tokens for i in members), settings.tokens)
        for i in members:
            first_blocks[i], targets[i] = len(homes), np.rint(ends[:-1] * groups[i].tokens).astype(int).tolist()
        homes += [(folder, shard) for shard in shards]
    for part in parts:
        job.store.read(part.draws, ["key"])  # Verifies the file, which the sort does not.
    cuts = find_cuts([job.store.path(part.draws) for part in parts], targets, job.scratch)

    pieces = [Piece(partial(_drawn_rows, job.store, part, first_blocks, cuts), part.tokens) for part in parts]
    piles = scatter(pieces, len(homes), job.scratch, job.map)
    tasks = [
        (number, f"{folder}/shard-{number:05}", [piles[block] for block in blocks])
        for number, ((folder, _), blocks) in enumerate(groupby(piles, homes.__getitem__))
    ]
    (out / "positions").mkdir()
    merged = job.map(partial(_merge, groups=groups, format=settings.format, encoding=encoding, out=out), tasks)
    return [entry for entry, _ in merged], {name: digest for _, digests in merged for name, digest in digests.items()}


def _streams(groups: Sequence[Group], settings: Shards) -> dict[str, list[int]]:
    """The groups that are shuffled together, by folder. A lone stream needs no folder of its own."""
    streams: dict[str, list[int]] = {}
    for i, group in enumerate(groups):
        apart = settings.layout == "per_source" or group.phase == VALIDATION
        if group.tokens:
            streams.setdefault(f"{group.phase}/{group.pool}" if apart else group.phase, []).append(i)
    return {".": streams["train"]} if list(streams) == ["train"] else streams


def _blocks(tokens: int, shard_tokens: int) -> tuple[list[int], np.ndarray]:
    """Each block's shard, and the fraction of the stream at which it ends."""
    # A remainder under a tenth of a shard joins the last one: some readers fail on a shard smaller than a batch.
    count = max(ceil(tokens / shard_tokens - 0.1), 1)
    shards, ends = [], []
    for shard in range(count):
        start, end = shard * shard_tokens, tokens if shard == count - 1 else (shard + 1) * shard_tokens
        blocks = ceil((end - start) / BLOCK_TOKENS)
        shards += [shard] * blocks
        ends += [(start + (end - start) * (block + 1) / blocks) / tokens for block in range(blocks)]
    return shards, np.array(ends)


def _drawn_rows(store: Store, part: Part, first_blocks: dict[int, int], cuts: dict[int, Cuts]) -> pl.DataFrame:
    draws = store.read(part.draws)
    group, ranks = draws["group"].to_numpy(), draws["rank"].to_numpy()
    block = np.zeros(len(draws), np.int64)
    for i in np.unique(group).tolist():
        block[group == i] = first_blocks[i] + cuts.get(i, NO_CUTS).segments(ranks[group == i])
    return draws.with_columns(block=block, source=pl.lit(part.source)).join(part.read(), "key")


def _merge(
    task: tuple[int, str, list[list[Piece]]], groups: Sequence[Group], format: str, encoding: Encoding, out: Path
) -> tuple[dict[str, Any], dict[str, str]]:
    number, name, piles = task
    files = [out / (name + suffix) for suffix in FORMATS[format].suffixes]
    path = files[0]
    path.parent.mkdir(parents=True, exist_ok=True)
    written = []

    def blocks() -> Iterator[tuple[pl.DataFrame, Ids]]:
        for pile in piles:
            rows = interleaved(pl.concat([piece.read() for piece in pile]))
            written.append(rows.select("key", "source", "tokens", "epoch", "group"))
            data = rows["token_ids"].rechunk().to_arrow(compat_level=pl.CompatLevel.oldest()).buffers()[2]
            yield written[-1], np.frombuffer(data, encoding.dtype)

    FORMATS[format].write(path, blocks(), encoding)
    documents = pl.concat(written).with_columns(pl.col("tokens").cast(pl.Int64))
    positions = documents.with_columns(
        shard=number,
        offset=pl.col("tokens").cum_sum() - pl.col("tokens"),
        phase=pl.Series([group.phase for group in groups]).gather(documents["group"]),
        pool=pl.Series([group.pool for group in groups]).gather(documents["group"]),
    )
    positions.select(*POSITIONS).cast(POSITIONS).write_parquet(out / "positions" / f"{number:05}.parquet")
    entry = {
        "shard": number,
        "path": path.relative_to(out).as_posix(),
        "phase": positions["phase"][0],
        "documents": len(positions),
        "tokens": positions["tokens"].sum(),
        "pools": dict(positions.group_by("pool").agg(pl.sum("tokens")).sort("pool").iter_rows()),
        "sha256": {file.name: _sha256(file) for file in files},
    }
    return entry, {file.relative_to(out).as_posix(): file_digest(file) for file in files}


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
