"""From a mixture's draws to shards, in three shuffles.

1. The draws are put in order, which tells each one's block.
2. They go back to the parts that hold their tokens.
3. The tokens go to their blocks, and one worker writes each shard from its blocks.
"""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from curation_assets.engine.cuts import Counts, Stretch, document_starts, interleaved, stretches
from curation_assets.engine.job import Job
from curation_assets.engine.parts import Stats
from curation_assets.engine.selection import Batch
from curation_assets.engine.shuffle import Shuffled, shuffle
from curation_assets.resources import locations
from curation_assets.resources.hashing import file_digest
from curation_assets.resources.locations import Location
from curation_assets.resources.store import Store, Table
from curation_assets.stages.shards.formats import BOUNDS, SHARD_FORMATS, Block, Encoding
from curation_assets.stages.shards.packing import Packing
from curation_assets.stages.shards.positions import POSITIONS, positions_name
from curation_assets.stages.shards.streams import Drawn, Stream, Streams

TASK_BYTES = 64 * 2**20
"""The token ids that a worker holds while it sends them to their blocks."""

_LEAST_TASKS = 8  # A small corpus keeps some workers busy too, and loses little to a kill.
_DRAW = {"group": pl.UInt32, "rank": pl.UInt64, "tokens": pl.UInt32, "key": pl.Int64, "epoch": pl.UInt32}


def write_shards(
    job: Job, batches: Sequence[Batch], draws: Sequence[Table], streams: Streams, format: str, encoding: Encoding
) -> tuple[list[dict[str, Any]], dict[str, str]]:
    """Write the shards and their positions to `shards` in `job.shared`, and return their entries and checksums."""
    shards, rows = streams.shards(), [group.documents for group in streams.groups]
    if not shards:
        return [], {}
    ordered = stretches(job, "order", job.store.read, draws, _DRAW | {"part": pl.UInt32}, rows, streams.targets)

    shard_starts = np.array([blocks.start for _, blocks in shards])
    firsts = _task_starts(batches, sum(group.tokens for group in streams.groups), encoding.dtype.itemsize)
    assign = partial(_with_blocks, streams.first_blocks(), shard_starts, firsts)
    placed = shuffle(job, "places", assign, ordered, dict.fromkeys(["task", "part", "block"], pl.UInt32) | _DRAW)

    schema = {"block": pl.UInt32} | _DRAW | {"source": pl.String, "token_ids": pl.Binary}
    readers = [(first, batches[first:last]) for first, last in pairwise([*firsts.tolist(), len(batches)])]
    tokens = shuffle(job, "tokens", _with_tokens, readers, schema, beside=placed, partition_bytes=TASK_BYTES)
    blocks = tokens.buckets(job, shards[-1][1].stop)

    # Documents longer than a shard can leave one without any.
    filled = [shard for index, shard in enumerate(shards) if str(index) in placed.stats]
    tasks = [(number, stream, blocks[own.start : own.stop]) for number, (stream, own) in enumerate(filled)]
    writer = _ShardWriter(job.store, job.shared / "shards", streams.groups, format, encoding)
    written = job.resumable("shards", writer.write, tasks)
    return [entry for entry, _ in written], {name: digest for _, digests in written for name, digest in digests.items()}


def _task_starts(batches: Sequence[Batch], drawn: int, width: int) -> Counts:
    """The first part of each task that reads tokens. Few, full tasks spare the shuffle a round of merging."""
    stored = np.array([batch.results[batch.selection.providers["token_ids"]].stats["tokens"] for batch in batches])
    sizes = stored * width * max(drawn / stored.sum(), 1)
    limit = min(0.75 * TASK_BYTES, sizes.sum() / _LEAST_TASKS)
    return np.flatnonzero(np.diff((np.cumsum(sizes) - sizes) // limit, prepend=-1))


def _with_blocks(
    first_blocks: Counts, shard_starts: Counts, task_starts: Counts, stretch: Stretch
) -> Iterator[pl.DataFrame | Stats]:
    """A stretch's draws with their block and the task that reads their tokens, and then the shards that they reach."""
    rows = stretch.read()
    block = first_blocks[rows["group"].to_numpy()] + rows["segment"].to_numpy()
    yield rows.with_columns(block=block, task=np.searchsorted(task_starts, rows["part"].to_numpy(), "right") - 1)
    yield dict.fromkeys(map(str, np.unique(np.searchsorted(shard_starts, block, "right") - 1).tolist()), 1)


def _with_tokens(task: tuple[int, Sequence[Batch]], draws: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Some parts' draws with their ids, in slices, since many epochs of a part would not fit in memory."""
    first, batches = task
    for own in draws.partition_by("part"):
        batch = batches[own["part"][0] - first]
        rows = own.with_columns(source=pl.lit(batch.source)).join(batch.read(), "key")
        slices = pl.col("token_ids").bin.size().cast(pl.Int64).cum_sum() * 4 // TASK_BYTES
        yield from rows.with_columns(slice=slices).partition_by("slice")


@dataclass(frozen=True)
class _ShardWriter:
    store: Store
    destination: Location
    groups: Sequence[Drawn]
    format: str
    encoding: Encoding

    def write(self, task: tuple[int, Stream, list[Shuffled]]) -> tuple[dict[str, Any], dict[str, str]]:
        """Write one shard on the worker's own disk and hand it in. Return its entry and its files' checksums."""
        number, stream, piles = task
        encoding, chosen = replace(self.encoding, sequence_length=stream.sequence_length), SHARD_FORMATS[self.format]
        placed: list[pl.DataFrame] = []
        length = 0

        def blocks() -> Iterator[Block]:
            nonlocal length
            for rows in filter(len, map(Shuffled.read, piles)):
                block, positions = _block(interleaved(rows), encoding, length)
                placed.append(positions)
                length += len(block.ids)
                yield block

        with self.store.scratch() as local:
            stem = f"{stream.folder}/shard-{number:05}"
            for name in (stem, positions_name(number)):
                (local / name).parent.mkdir(parents=True, exist_ok=True)
            chosen.write(local / (stem + chosen.suffixes[0]), blocks(), encoding)
            files = [path for suffix in (*chosen.suffixes, BOUNDS) if (path := local / (stem + suffix)).exists()]
            positions = self._positions(number, pl.concat(placed))
            positions.write_parquet(local / positions_name(number))
            entry = _entry(positions, files[0].relative_to(local).as_posix())
            if encoding.best_fit and stream.sequence_length:
                entry |= {"rows": length // stream.sequence_length, "padding": length - entry["tokens"]}
            entry["sha256"] = {file.name: _sha256(file) for file in files}
            names = [*(file.relative_to(local).as_posix() for file in files), positions_name(number)]
            checksums = {name: file_digest(local / name) for name in names}
            for name in names:
                locations.copy(local / name, self.destination / name)
        return entry, checksums

    def _positions(self, number: int, placed: pl.DataFrame) -> pl.DataFrame:
        schema = pl.Schema(POSITIONS | ({"start": pl.Int64} if "start" in placed else {}))
        phases, pools = pl.Series([own.phase for own in self.groups]), pl.Series([own.pool for own in self.groups])
        named = placed.with_columns(
            shard=number, phase=phases.gather(placed["group"]), pool=pools.gather(placed["group"])
        )
        return named.select(*schema).cast(schema)


def _block(rows: pl.DataFrame, encoding: Encoding, first: int) -> tuple[Block, pl.DataFrame]:
    """The tokens of these draws as they are written from the token `first` on, and where each draw then lies."""
    data = rows["token_ids"].rechunk().to_arrow(compat_level=pl.CompatLevel.oldest()).buffers()[2]
    ids, opens = np.frombuffer(data, encoding.dtype), document_starts(rows)
    tokens = pl.col("tokens")
    files = rows.select("key", "source", "epoch", "group", tokens.cast(pl.Int64))
    files = files.with_columns(offset=tokens.cum_sum() - tokens)
    starts = files["offset"].to_numpy()
    if not opens.all():
        # Within a joined repository, the tokens that end and begin a text give way, one for one, to separators.
        ids = ids.copy()
        ids[starts[~opens] - 1] = encoding.separator_id
        if encoding.newline_id is not None:
            ids[starts[~opens]] = encoding.newline_id
    sizes = np.diff(starts[opens], append=len(ids))
    documents = files.filter(opens).with_columns(tokens=sizes)
    if encoding.best_fit and encoding.sequence_length:
        packing = Packing.best_fit(sizes, rows["rank"].to_numpy()[opens], encoding.sequence_length)
        ids, documents, files = packing.fill(ids, encoding.end_id), packing.place(documents), packing.place(files)
    in_shard = pl.col("offset") + first
    return Block(documents.select("key", "source", "tokens", in_shard), ids), files.with_columns(in_shard)


def _entry(positions: pl.DataFrame, path: str) -> dict[str, Any]:
    tokens = pl.col("tokens").cast(pl.Int64)
    return {
        "shard": positions["shard"][0],
        "path": path,
        "phase": positions["phase"][0],
        "documents": int((positions["start"] == 0).sum()) if "start" in positions else len(positions),
        "tokens": positions.select(tokens.sum()).item(),
        "pools": dict(positions.group_by("pool").agg(tokens.sum()).sort("pool").iter_rows()),
    }


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
