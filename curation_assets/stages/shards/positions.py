"""Where each document lies in a folder of shards, and what lies at a given place."""

import re
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import polars as pl

from curation_assets.resources.errors import RecipeError
from curation_assets.resources.locations import Location
from curation_assets.stages.shards.manifest import read_manifest

POSITIONS = pl.Schema(
    {
        "key": pl.Int64,
        "shard": pl.UInt32,
        "offset": pl.Int64,
        "tokens": pl.UInt32,
        "epoch": pl.UInt32,
        "phase": pl.String,
        "pool": pl.String,
    }
)
"""One row for each copy of a document. Offsets count tokens from the shard's first; epochs count from 0.

With best-fit packing there is a row for each piece, and a further column with the piece's `start` in its document.
"""

_PLACE = re.compile(r"(?:(?:.*[/\\])?shard-)?([0-9]{1,9})(?:\.\w+)?:([0-9]{1,18})")


def parse_place(text: str) -> tuple[int, int] | None:
    """The shard and offset in `3:1200` or `train/shard-00003.bin:1200`; None for any other text."""
    match = _PLACE.fullmatch(text)
    return (int(match[1]), int(match[2])) if match else None


def positions_name(shard: int) -> str:
    return f"positions/{shard:05}.parquet"


def shard_positions(folder: Location, shard: int) -> pl.DataFrame:
    try:
        return pl.read_parquet((folder / positions_name(shard)).read_bytes())
    except FileNotFoundError:
        raise RecipeError(f"there is no shard {shard}") from None


def positions_of(folder: Location, key: int) -> list[dict[str, Any]]:
    """The `POSITIONS` of a document, in training order. Empty if the mixture did not draw it."""
    shards = range(len(read_manifest(folder)["shards"]))
    with ThreadPoolExecutor(8) as threads:
        found = threads.map(lambda shard: shard_positions(folder, shard).filter(key=key).to_dicts(), shards)
        return [row for rows in found for row in rows]


def document_at(folder: Location, shard: int, offset: int) -> dict[str, Any]:
    """The `POSITIONS` row of the document that holds a token."""
    positions = shard_positions(folder, shard)
    entry = read_manifest(folder)["shards"][shard]
    if not 0 <= offset < (tokens := entry["tokens"] + entry.get("padding", 0)):
        raise RecipeError(f"shard {shard} has {tokens:,} tokens, so there is none at offset {offset:,}")
    found = positions.filter(pl.col("offset") <= offset).row(-1, named=True)
    if offset >= (end := found["offset"] + found["tokens"]):
        raise RecipeError(f"that token is padding, after the document that ends at {shard}:{end - 1}")
    return found
