"""Where each document lies in a folder of shards, and what lies at a given place."""

import re
from pathlib import Path
from typing import Any

import polars as pl

from curation_assets.resources.errors import RecipeError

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
"""One row for each copy of a document. Offsets count tokens from the shard's first; epochs count from 0."""

_PLACE = re.compile(r"(?:(?:.*[/\\])?shard-)?([0-9]{1,9})(?:\.\w+)?:([0-9]{1,18})")


def parse_place(text: str) -> tuple[int, int] | None:
    """The shard and offset in `3:1200` or `train/shard-00003.bin:1200`; None for any other text."""
    match = _PLACE.fullmatch(text)
    return (int(match[1]), int(match[2])) if match else None


def scan_positions(folder: Path) -> pl.LazyFrame:
    files = sorted((folder / "positions").iterdir()) if (folder / "positions").is_dir() else []
    return pl.scan_parquet(files, glob=False, hive_partitioning=False) if files else pl.LazyFrame(schema=POSITIONS)


def positions_of(folder: Path, key: int) -> list[dict[str, Any]]:
    """The `POSITIONS` of a document, in training order. Empty if the mixture did not draw it."""
    return scan_positions(folder).filter(pl.col("key") == key).sort("shard", "offset").collect().to_dicts()


def shard_positions(folder: Path, shard: int) -> pl.DataFrame:
    path = folder / "positions" / f"{shard:05}.parquet"
    if not path.exists():
        raise RecipeError(f"there is no shard {shard}")
    return pl.read_parquet(path, glob=False)


def document_at(folder: Path, shard: int, offset: int) -> dict[str, Any]:
    """The `POSITIONS` row of the document that holds a token."""
    positions = shard_positions(folder, shard)
    if not 0 <= offset < (tokens := positions["tokens"].cast(pl.Int64).sum()):
        raise RecipeError(f"shard {shard} has {tokens:,} tokens, so there is none at offset {offset:,}")
    return positions.filter(pl.col("offset") <= offset).row(-1, named=True)
