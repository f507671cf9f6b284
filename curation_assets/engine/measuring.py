"""Running a measurer: a function from documents to signals, behind the memo."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from curation_assets.engine.artifact import Part
from curation_assets.engine.memo import INPUTS, input_hashes, memoised
from curation_assets.engine.selection import Batch
from curation_assets.resources.hashing import digest, table_digest
from curation_assets.text.edits import EDITS, apply_edits
from curation_assets.text.hashes import text_hashes

Schema = Mapping[str, Any]


@dataclass(frozen=True)
class Measurer:
    function: Callable[..., pl.DataFrame]
    schema: Schema
    large_column: str | None = None
    """A large column, such as tokens, which is never copied out of the segment that first held it."""
    text: str | None = None
    """For a function that returns `edits`, the name of the version of the text that they make."""
    count: Callable[[pl.DataFrame], dict[str, Any]] | None = None
    """From a part's signals to counts for the asset's stats."""
    counts_words: bool = True
    """False where a later measurer of the stage splits the edited text anyway, and gives its `*_words`."""


def measure(batch: Batch, identity: str, measurer: Measurer, arguments: dict[str, Any], columns: list[str]) -> Part:
    """`columns`, the names in the measurer's schema, is an argument so that it enters the address."""
    wanted, large = input_hashes(batch), measurer.large_column
    rows, segments, measured = memoised(
        batch, wanted, lambda keys: _values(measurer, arguments, batch.read(keys=keys)), large_column=large
    )
    whole = [table for label, table in segments.items() if label.startswith("rows:")]
    stored = whole[0] if len(whole) == 1 and whole[0].rows == rows.height else batch.store.put(rows)
    signals = pl.DataFrame([column for column in rows.get_columns() if column.name not in (INPUTS, large)])
    # Which segment holds a large value is history. The value itself follows from the measurer and its inputs.
    behind_large = large and (identity, table_digest(wanted))
    stats = {"in": rows.height} | (measurer.count(signals) if measurer.count else {})
    return Part(
        {"rows": stored, **segments}, digest(table_digest(signals), behind_large), "", stats, processed=measured
    )


def _values(measurer: Measurer, arguments: dict[str, Any], documents: pl.DataFrame) -> pl.DataFrame:
    schema = pl.Schema({**measurer.schema, **({"edits": EDITS} if measurer.text else {})})
    values = schema.to_frame() if documents.is_empty() else measurer.function(documents, **arguments)
    if values.height != documents.height:
        raise ValueError(f"{measurer.function.__name__} gave {values.height} rows for {documents.height} documents")
    columns = ((values.get_column(name), dtype) for name, dtype in schema.items())
    values = pl.DataFrame([column if column.dtype == dtype else column.cast(dtype) for column, dtype in columns])
    if measurer.text:
        return values.drop("edits").hstack(
            edited(measurer.text, documents["text"], values["edits"], measurer.counts_words)
        )
    return values


def edit_schema(version: str, counts_words: bool = True) -> dict[str, Any]:
    kinds = {"edits": EDITS, "hash": pl.UInt64, "bytes": pl.UInt32} | ({"words": pl.UInt32} if counts_words else {})
    return {f"{version}_{kind}": dtype for kind, dtype in kinds.items()}


def edited(version: str, texts: pl.Series, edits: pl.Series, counts_words: bool = True) -> pl.DataFrame:
    """The columns that define a version of the text. All are null for a document that it leaves as it was."""
    from curation_assets.text.words import count_words

    changed, schema = edits.list.len().fill_null(0) > 0, edit_schema(version, counts_words)
    if not changed.any():
        return pl.Schema(schema).to_frame().clear(len(texts))
    after = apply_edits(texts.filter(changed), edits.filter(changed))
    columns = [edits.filter(changed), text_hashes(after), after.str.len_bytes()]
    if counts_words:
        columns.append(pl.Series(count_words(after)))
    table = pl.DataFrame(dict(zip(schema, columns, strict=True))).cast(pl.Schema(schema))
    return table.select(pl.all().gather((changed.cum_sum().cast(pl.Int64) - 1).set(~changed, None)))
