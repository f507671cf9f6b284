"""Running a measurer: each document is measured once, and a run adds one segment for what is missing."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
import xxhash

from curation_assets.engine.artifact import Output, Part, load_tables, total
from curation_assets.engine.job import Job
from curation_assets.engine.selection import Batch
from curation_assets.resources.hashing import digest, table_digest
from curation_assets.resources.store import Store, Table
from curation_assets.text.buffers import utf8
from curation_assets.text.edits import EDITS, apply_edits

Schema = Mapping[str, Any]


@dataclass(frozen=True)
class Measurer:
    function: Callable[..., pl.DataFrame]
    schema: Schema
    large_column: str | None = None
    """A large column, such as tokens, which is never copied out of the segment that first held it."""
    text: str | None = None
    """For a function that returns `edits`, the name of the version of the text that they make."""
    memory: int = 0
    count: Callable[[pl.DataFrame], dict[str, Any]] | None = None
    """From a part's signals to counts for the asset's stats."""


def measure(
    job: Job, measurer: Measurer, documents: list[Batch], arguments: dict[str, Any], columns: list[str]
) -> Output:
    """`columns`, the names in the measurer's schema, is an argument so that it enters the address."""
    task = partial(_measure_part, measurer, arguments, job.identity, job.force)
    parts = job.each_part(task, documents, memory=measurer.memory)
    job.processed = sum(part.stats["measured"] for part in job.fresh or ())
    stats = total(part.stats for part in parts.values())
    stats.pop("measured", None)  # It tells of one run's history, not of the result.
    return Output(parts, stats=stats)


def _measure_part(measurer: Measurer, arguments: dict[str, Any], identity: str, force: bool, batch: Batch) -> Part:
    store, memo = batch.store, "segments/{0:.2}/{0}".format(digest(identity, batch.part, batch.selection.columns))
    inputs = batch.read([hash_column(name) for name in batch.selection.columns])
    wanted = inputs.select("key", input_hash=inputs.hash_rows())

    segments, found, missing = ([], [], wanted) if force else recall(store, memo, wanted)
    if not missing.is_empty() or not found:
        rows = missing.hstack(_values(measurer, arguments, batch.read(keys=missing["key"])))
        segment = {}
        if measurer.large_column:
            segment[measurer.large_column] = store.put(rows.select("key", measurer.large_column), compress=False)
            rows = rows.with_columns(pl.lit(segment[measurer.large_column].checksum).alias(measurer.large_column))
        segment["rows"] = store.put(rows)
        store.put_record(f"{memo}/{segment['rows'].checksum}", segment)
        segments.append(segment)
        found.append(rows)

    rows = pl.concat(found).sort("key")
    whole = segments[0]["rows"]
    tables = {"rows": whole if len(segments) == 1 and whole.rows == rows.height else store.put(rows)}
    tables |= {f"{label}:{table.checksum}": table for segment in segments for label, table in segment.items()}
    signals = rows.drop("input_hash", measurer.large_column or [])
    # Which segment holds a bulky value is history. The value itself follows from the measurer and its inputs.
    behind_bulk = measurer.large_column and (identity, table_digest(inputs))
    counts = {"in": rows.height, "measured": missing.height} | (measurer.count(signals) if measurer.count else {})
    return Part(tables, digest(table_digest(signals), behind_bulk), stats=counts)


def recall(
    store: Store, memo: str, wanted: pl.DataFrame
) -> tuple[list[dict[str, Table]], list[pl.DataFrame], pl.DataFrame]:
    """The segments of a memo that hold wanted rows, those rows of each, and what is still missing."""
    segments, found, missing = [], [], wanted
    for name in store.record_names(memo):
        if not missing.is_empty() and (record := store.record(name)):
            segment = load_tables(record)
            rows = store.read(segment["rows"]).join(missing, wanted.columns, how="semi")
            if not rows.is_empty():
                segments.append(segment)
                found.append(rows)
                missing = missing.join(rows, "key", how="anti", maintain_order="left")
    return segments, found, missing


def hash_column(name: str) -> str:
    """What stands for a column in the memo: a text's hash, and anything else itself."""
    return f"{name}_hash" if name == "text" or name.endswith("_text") else name


def _values(measurer: Measurer, arguments: dict[str, Any], documents: pl.DataFrame) -> pl.DataFrame:
    schema = pl.Schema({**measurer.schema, **({"edits": EDITS} if measurer.text else {})})
    values = schema.to_frame() if documents.is_empty() else measurer.function(documents, **arguments)
    if values.height != documents.height:
        raise ValueError(f"{measurer.function.__name__} gave {values.height} rows for {documents.height} documents")
    values = values.select(pl.col(name).cast(dtype) for name, dtype in schema.items())
    if measurer.text:
        return values.drop("edits").hstack(edited(measurer.text, documents["text"], values["edits"]))
    return values


def edit_schema(version: str) -> dict[str, Any]:
    kinds = {"edits": EDITS, "hash": pl.UInt64, "bytes": pl.UInt32, "words": pl.UInt32}
    return {f"{version}_{kind}": dtype for kind, dtype in kinds.items()}


def edited(version: str, texts: pl.Series, edits: pl.Series) -> pl.DataFrame:
    """The columns that define a version of the text. All are null for a document that it leaves as it was."""
    from curation_assets.text.words import count_words

    changed = edits.list.len().fill_null(0) > 0
    after = apply_edits(texts.filter(changed), edits.filter(changed))
    words = pl.Series(count_words(after) if len(after) else None)
    columns = [edits.filter(changed), text_hashes(after), after.str.len_bytes(), words]
    schema = edit_schema(version)
    table = pl.DataFrame(dict(zip(schema, columns, strict=True))).cast(pl.Schema(schema))
    return table.select(pl.all().gather((changed.cum_sum().cast(pl.Int64) - 1).set(~changed, None)))


def text_hashes(texts: pl.Series) -> pl.Series:
    """64 bits suffice: a hash is only ever compared with earlier ones of the same document."""
    data, offsets = utf8(texts)
    view, bounds = data.data, offsets.tolist()
    hashes = (xxhash.xxh3_64_intdigest(view[start:end]) for start, end in pairwise(bounds))
    return pl.Series(np.fromiter(hashes, np.uint64, len(texts)))
