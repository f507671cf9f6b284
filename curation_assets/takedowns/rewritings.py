"""The link from a language model's rewriting to the document that it was made from."""

import polars as pl

from curation_assets.engine.keys import source_offset
from curation_assets.engine.selection import Batch

_NAMED = ("parent_source", "parent_id", "parent_url")
_SCHEMA = pl.Schema({"key": pl.Int64(), "parent_key": pl.Int64(), **dict.fromkeys(_NAMED, pl.String())})


def parents_of(batch: Batch) -> pl.DataFrame:
    """For each rewriting in a batch from `as_read`, its `key` and its parent's key, source, id and URL.

    A rewriting comes from no file. It has its parent's key, shifted to its own source, and its fields name the rest.
    """
    rows = batch.read(["source", "file"]).filter(pl.col("file").is_null())
    if rows.is_empty():
        return _SCHEMA.to_frame()
    named = (pl.col("fields").str.json_path_match(f"$.{name}").alias(name) for name in _NAMED)
    rows = rows.join(batch.read(["fields"]), "key").with_columns(named).drop_nulls("parent_source")
    offsets = {name: source_offset(name) for name in {*rows["source"], *rows["parent_source"]}}
    own, parent = (pl.col(name).replace_strict(offsets, return_dtype=pl.Int64) for name in ("source", "parent_source"))
    return rows.with_columns(parent_key=pl.col("key") - own + parent).select(*_SCHEMA)
