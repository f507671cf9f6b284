"""The plan of a folder of shards: which draws are shuffled together, and where their shards and blocks end."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import ceil
from urllib.parse import quote

import numpy as np
import xxhash
from numpy.typing import NDArray

from curation_assets.engine.cuts import Counts
from curation_assets.engine.parts import Stats
from curation_assets.recipe.mixture import VALIDATION
from curation_assets.recipe.shards import Shards
from curation_assets.resources.errors import RecipeError

BLOCK_TOKENS = 2**24
"""The most that is sorted and packed in memory at once."""

MAX_SHARDS = 1_000_000
MEGATRON_SHARDS = 32_766
"""The most prefixes that Megatron blends."""


@dataclass(frozen=True)
class Drawn:
    """What one pool gives to one phase. The column `group` of the mixture is an index into a list of these."""

    phase: str
    pool: str
    tokens: int
    documents: int


def drawn_of(stats: Stats) -> list[Drawn]:
    """The groups that the stats of the asset `mixture` list: its pools, and then its validation splits."""
    return [
        *(Drawn(pool["phase"], pool["name"], pool["tokens"], pool["documents"]) for pool in stats["pools"]),
        *(Drawn(VALIDATION, name, own["tokens"], own["documents"]) for name, own in stats["validation"].items()),
    ]


@dataclass(frozen=True)
class Stream:
    """The draws that are shuffled together into one folder."""

    folder: str
    tokens: int
    shard_tokens: int
    block_tokens: int
    sequence_length: int | None
    first_block: int


@lru_cache(maxsize=4)
def blocks_of(stream: Stream) -> tuple[Counts, NDArray[np.float64]]:
    """The number of blocks in each shard, and the fraction of the stream at which each block ends."""
    # A remainder under a tenth of a shard joins the last one: some readers fail on a shard smaller than a batch.
    starts = np.arange(max(ceil(stream.tokens / stream.shard_tokens - 0.1), 1)) * stream.shard_tokens
    sizes = np.diff(starts, append=stream.tokens)
    counts = -(-sizes // stream.block_tokens)
    shard = np.repeat(np.arange(len(counts)), counts)
    number = np.arange(len(shard)) - (np.cumsum(counts) - counts)[shard]
    return counts, (starts[shard] + sizes[shard] * (number + 1) / counts[shard]) / stream.tokens


@dataclass(frozen=True)
class Streams:
    groups: Sequence[Drawn]
    of_group: Mapping[int, Stream]
    """The stream of each group that has tokens."""

    @classmethod
    def plan(cls, groups: Sequence[Drawn], settings: Shards, lengths: Mapping[str, int | None]) -> "Streams":
        """`lengths` has each phase's sequence length."""
        members: dict[str, list[int]] = {}
        phase_tokens: Counter[str] = Counter()
        for i, group in enumerate(groups):
            if group.tokens:
                apart = settings.layout == "per_source" or group.phase == VALIDATION
                members.setdefault(f"{group.phase}/{_folder(group.pool)}" if apart else group.phase, []).append(i)
                phase_tokens[group.phase] += group.tokens
        phase_streams = Counter(groups[own[0]].phase for own in members.values())

        of_group: dict[int, Stream] = {}
        blocks, shards = 0, 0.0
        for folder, own in members.items():
            phase, tokens, size = groups[own[0]].phase, sum(groups[i].tokens for i in own), settings.tokens
            if settings.format == "megatron":  # Each stream's last shard may be a small one.
                size = max(size, ceil(phase_tokens[phase] / (MEGATRON_SHARDS - phase_streams[phase])))
            if (shards := shards + tokens / size) > MAX_SHARDS:
                message = f"{phase_tokens.total():,} tokens would make over {MAX_SHARDS:,} shards of this size"
                raise RecipeError(message, "shards.tokens")
            # A lone stream needs no folder of its own.
            stream = Stream(
                "." if [*members] == ["train"] else folder, tokens, size, BLOCK_TOKENS, lengths[phase], blocks
            )
            of_group |= dict.fromkeys(own, stream)
            blocks += len(blocks_of(stream)[1])
        return cls(groups, of_group)

    def targets(self, group: int) -> Counts:
        """The tokens at which a group passes from one block to the next, so that every block has its share."""
        return np.rint(blocks_of(self.of_group[group])[1][:-1] * self.groups[group].tokens).astype(np.int64)

    def first_blocks(self) -> Counts:
        return np.array([self.of_group[i].first_block if i in self.of_group else 0 for i in range(len(self.groups))])

    def shards(self) -> list[tuple[Stream, range]]:
        """Each shard's stream and blocks."""
        found = []
        for stream in dict.fromkeys(self.of_group.values()):
            counts = blocks_of(stream)[0]
            ends = stream.first_block + np.cumsum(counts)
            found += [(stream, range(*edges)) for edges in zip((ends - counts).tolist(), ends.tolist(), strict=True)]
        return found


def _folder(pool: str) -> str:
    """A pool's name comes from the data, so its folder's is escaped, and is never inside another pool's folder."""
    steps = (quote(step, safe="").replace(".", "%2E").replace("~", "%7E") for step in pool.split("/"))
    name = "+".join(steps).replace("%", "~")
    return name if len(name) <= 200 else f"{name[:180]}-{xxhash.xxh3_64_hexdigest(pool.encode())}"
