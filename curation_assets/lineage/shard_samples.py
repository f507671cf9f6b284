"""Text decoded from a version's shards, but for that of taken-down documents."""

from typing import Any

import polars as pl

from curation_assets.lineage.viewer import Viewer
from curation_assets.resources.errors import CurateError, RecipeError
from curation_assets.stages.shards.positions import parse_place, shard_positions
from curation_assets.stages.shards.reading import ShardReader


def random_starts(viewer: Viewer, count: int, length: int, **choice: Any) -> list[dict[str, Any]]:
    """`choice` is as for `ShardReader.samples`."""
    samples = _reader(viewer).samples(count, length, **choice)
    return [sample for sample in samples if viewer.is_corpus_clean or sample["key"] not in viewer.hidden]


def text_at(viewer: Viewer, place: str, length: int) -> dict[str, Any]:
    if (found := parse_place(place)) is None:
        raise RecipeError(f"'{place}' is not SHARD:OFFSET, such as 3:1200")
    (shard, offset), reader = found, _reader(viewer)
    sample = reader.at(shard, offset, length)
    if viewer.is_corpus_clean:
        return sample
    # The text runs on into the next documents, and so stops before the first that is taken down.
    later = shard_positions(reader.folder, shard).filter(pl.col("offset") + pl.col("tokens") > offset)
    hidden = later.filter(pl.col("key").is_in(viewer.hidden.implode()))["offset"]
    if (length := min([length, *(hidden.head(1) - offset)])) <= 0:
        raise CurateError(f"the document at {place} is taken down: `curate explain --token {place}` tells which it is")
    return reader.at(shard, offset, length)


def _reader(viewer: Viewer) -> ShardReader:
    if not (artifacts := viewer.version.artifacts("shards")):
        raise CurateError("this version has no shards: its recipe says `shards: false`")
    return ShardReader(artifacts[0].location)
