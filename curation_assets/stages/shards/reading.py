"""Decoding what was written, from the shard files themselves."""

from typing import Any

import numpy as np
import polars as pl

from curation_assets.models.tokenizer import Ids, Tokenizer
from curation_assets.resources.errors import CurateError, RecipeError, nearest
from curation_assets.resources.locations import Location
from curation_assets.stages.shards.formats import SHARD_FORMATS
from curation_assets.stages.shards.manifest import read_manifest
from curation_assets.stages.shards.positions import document_at, shard_positions

_SAMPLED_SHARDS = 16


class ShardReader:
    def __init__(self, folder: Location) -> None:
        self.folder, self.manifest = folder, read_manifest(folder)
        self.tokenizer = Tokenizer(folder / "tokenizer.json", self.manifest["tokenizer"]["end_of_text"])

    def ids(self, shard: int, offset: int, count: int) -> Ids:
        entry = self.manifest["shards"][shard]
        count = min(count, entry["tokens"] + entry.get("padding", 0) - offset)
        read = SHARD_FORMATS[self.manifest["format"]].read
        return read(self.folder / entry["path"], self.tokenizer.dtype, offset, count)

    def at(self, shard: int, offset: int, length: int) -> dict[str, Any]:
        """The text from one token on, across documents, with the position of the document in which it starts."""
        document = document_at(self.folder, shard, offset)
        return document | {"offset": offset, "text": self.tokenizer.decode(self.ids(shard, offset, length))}

    def samples(
        self, count: int, length: int, seed: int = 0, pool: str | None = None, phase: str | None = None
    ) -> list[dict[str, Any]]:
        """The starts of random documents, from a few shards chosen by size."""
        shards = self.manifest["shards"]
        if not shards:
            raise CurateError("there are no shards: no document was drawn")
        if phase and phase not in (phases := dict.fromkeys(shard["phase"] for shard in shards)):
            raise RecipeError(f"no phase is called '{phase}'; {nearest(phase, phases)}")
        shards = [shard for shard in shards if phase in (None, shard["phase"])]
        known = dict.fromkeys(name for shard in shards for name in shard["pools"])
        pools = [name for name in known if not pool or f"{name}/".startswith(f"{pool}/")]
        if not pools:
            raise RecipeError(f"nothing is drawn from '{pool}'; {nearest(pool or '', known)}")
        sizes = np.array([sum(shard["pools"].get(name, 0) for name in pools) for shard in shards])
        random = np.random.default_rng(seed)
        chosen = random.choice(
            len(shards), min(count, int(np.count_nonzero(sizes)), _SAMPLED_SHARDS), False, sizes / sizes.sum()
        )
        positions = pl.concat(shard_positions(self.folder, shards[i]["shard"]) for i in chosen)
        positions = positions.filter(pl.col("pool").is_in(pools))
        rows = positions[random.choice(len(positions), min(count, len(positions)), replace=False)].to_dicts()
        return [
            row | {"text": self.tokenizer.decode(self.ids(row["shard"], row["offset"], min(length, row["tokens"])))}
            for row in rows
        ]
