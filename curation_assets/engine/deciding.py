"""Running a decider: rules over stored signals give each entrant a verdict."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from curation_assets.engine.artifact import Part, total
from curation_assets.engine.conditions import holds
from curation_assets.engine.expressions import evaluate
from curation_assets.engine.fields import count_types
from curation_assets.engine.rules import Rule
from curation_assets.engine.selection import DOMAIN, EXTRACTED, Batch
from curation_assets.recipe.sql import names_in
from curation_assets.resources.errors import RecipeError
from curation_assets.resources.hashing import digest, table_digest
from curation_assets.resources.store import Store
from curation_assets.text.hashes import text_hashes


def failures(table: pl.DataFrame, batch: Batch, rules: Sequence[Rule]) -> pl.DataFrame:
    """For each rule, in order, a column that tells which rows fail it."""
    own_fields = {name.lower() for name in batch.field_types} & {name.lower() for name in table.columns}
    own_fields -= {DOMAIN}  # The column is the field, where there is one.
    conditions: dict[str, str] = {}
    for rule in rules:
        key = f"sources.{batch.source}.{rule.setting}"
        if rule.setting.startswith("drop_if.") and (both := own_fields & names_in(rule.when, dotted=False)):
            name = min(both)
            raise RecipeError(f"'{name}' is both a signal and a field: write signals.{name} or field_{name}", key)
        conditions[f"{key}.{len(conditions)}" if key in conditions else key] = (
            holds(rule.when) if rule.setting.startswith("drop_if.") else f"({rule.when}\n) IS TRUE"
        )
    return evaluate(table, batch.field_types, conditions).drop("key")


def decide(batch: Batch, identity: str, rules: Sequence[Rule], sizes: Mapping[str, str]) -> Part:
    """`sizes` names, for each stage, the column with the size of the text as that stage leaves it."""
    table = batch.read()
    # In NumPy, since each operation of Polars has a fixed cost. Those that fail no rule get the number after the last.
    first = np.full(len(table), len(rules))
    for index, failed in reversed(list(enumerate(failures(table, batch, rules).get_columns()))):
        first[failed.to_numpy()] = index
    stages, reasons = [*(rule.stage for rule in rules), None], [*(rule.reason for rule in rules), None]
    labels = pl.DataFrame({"stage": stages, "reason": reasons}, {"stage": pl.String, "reason": pl.String})
    verdicts = pl.DataFrame([table.get_column("key"), *labels[first]])

    left = {}
    lasts = {rule.stage: index for index, rule in enumerate(rules)}
    for stage in sorted(lasts, key=lasts.__getitem__):
        alive = table.get_column(sizes[stage]).filter(pl.Series(first > lasts[stage]))
        left[stage] = {"documents": len(alive), "bytes": alive.cast(pl.Int64).sum()}
    stored = batch.store.put(verdicts)
    return Part({"rows": stored}, stored.digest, _kept_digest(verdicts), _counts(verdicts) | {"left": left})


def document_part(store: Store, table: pl.DataFrame, counts: Mapping[str, Any] = {}, **tables: pl.DataFrame) -> Part:
    """One part of a source's `documents`, the first decider, from a table with at least the columns of DOCUMENT."""
    table = table.cast(pl.Schema(DOCUMENT)).sort("key")
    text = table["text"]
    rows = table.drop("text").with_columns(
        text_hashes(text).alias(f"{EXTRACTED}_hash"), text.str.len_bytes().alias(f"{EXTRACTED}_bytes")
    )
    tables |= {"rows": rows, "text": table.select("key", "text")}
    stored = {name: store.put(content) for name, content in sorted(tables.items())}
    kept = table["stage"].is_null()
    size = text.filter(kept).str.len_bytes().cast(pl.Int64).sum()
    left = {
        "read": {"documents": table["stage"].ne_missing("read").sum(), "bytes": size},
        "extract": {"documents": kept.sum(), "bytes": size},
    }
    counts = {**counts, **_counts(rows), "left": left, "fields": count_types(rows["fields"])}
    return Part(stored, digest([table.digest for table in stored.values()]), _kept_digest(rows), counts)


DOCUMENT: dict[str, Any] = {
    "key": pl.Int64,
    "source": pl.String,
    "snapshot": pl.String,
    "id": pl.String,
    "url": pl.String,
    "file": pl.String,
    "record": pl.Int64,
    "fields": pl.String,
    "text": pl.String,
    "stage": pl.String,
    "reason": pl.String,
}


def _kept_digest(verdicts: pl.DataFrame) -> str:
    return table_digest(verdicts["key"].filter(verdicts["stage"].is_null()).to_frame())


def _counts(verdicts: pl.DataFrame) -> dict[str, Any]:
    reasons = sorted(row for row in verdicts.group_by("stage", "reason").len().rows() if row[0] is not None)
    dropped = total({stage: {reason: count}} for stage, reason, count in reasons)
    return {"in": verdicts.height, "kept": verdicts["stage"].null_count(), "dropped": dropped}
