"""The texts that one version keeps and another does not.

Only the verdicts are read, since a version's catalogue takes many times as long to write.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from curation_assets.engine.sampling import draws
from curation_assets.engine.selection import Batch
from curation_assets.lineage.catalogue import in_threads
from curation_assets.lineage.lookup import dropped_in
from curation_assets.lineage.viewer import Viewer

_REASONS = 12
_SAMPLES = 4
_CHARACTERS = 300
_ABSENT = "not in its input, or extracted otherwise"


class Outcomes(NamedTuple):
    """What became of a version's documents. Another version knows each by the `hash` of its extracted text."""

    viewer: Viewer
    kept: pl.DataFrame
    """With each one's `part`, `key` and `tokens`."""
    dropped: pl.DataFrame
    """With each one's `stage` and `reason`."""

    @classmethod
    def of(cls, viewer: Viewer) -> "Outcomes":
        def read(numbered: tuple[int, Batch]) -> tuple[pl.DataFrame, pl.DataFrame]:
            part, batch = numbered
            table, dropped = batch.read().rename({"extracted_hash": "hash"}), dropped_in(version, batch)
            rows, is_kept = table["key"].search_sorted(dropped["key"]).to_numpy(), np.ones(len(table), np.bool_)
            is_kept[rows] = False
            tokens = pl.col("tokens") if "tokens" in table else pl.lit(None, pl.UInt32)
            kept = table.filter(is_kept).select("hash", "key", part=part, tokens=tokens)
            return kept, dropped.drop("key").hstack([table["hash"][rows]])

        version, batches = viewer.version, []
        for layout in version.layouts.values():
            batches += version.batches(layout.select("extracted_hash", *{"tokens"} & set(layout.columns), dropped=True))
        kept, dropped = zip(*in_threads(read, enumerate(batches)), strict=True)
        return cls(viewer, pl.concat(kept), pl.concat(dropped))


@dataclass(frozen=True)
class Difference:
    documents: int
    tokens: int | None
    reasons: list[tuple[str, int]]
    """Why the other version lacks them, with their number."""
    cards: list[dict[str, Any]]


def difference(has: Outcomes, lacks: Outcomes, *, masked: bool) -> Difference:
    only = has.kept.filter(~pl.col("hash").is_in(lacks.kept["hash"].implode()))
    if not has.viewer.is_corpus_clean:
        only = only.filter(~pl.col("key").is_in(has.viewer.hidden.implode()))
    # Of several copies of a text, the one that dedup kept says why the text is gone.
    why = lacks.dropped.filter(pl.col("hash").is_in(only["hash"].implode()))
    why = why.sort(pl.col("stage") == "dedup", maintain_order=True).filter(pl.col("hash").is_first_distinct())
    counts = only.lazy().join(why.lazy(), "hash", "left").group_by("stage", "reason").len().collect()
    reasons = counts.select(verdict=pl.format("{}: {}", "stage", "reason").fill_null(_ABSENT), documents="len")
    reasons = reasons.sort("documents", "verdict", descending=[True, False]).head(_REASONS)
    tokens = only["tokens"].cast(pl.Int64)
    return Difference(
        len(only), int(tokens.sum()) if tokens.count() else None, reasons.rows(), _cards(has, only, masked)
    )


def _cards(has: Outcomes, only: pl.DataFrame, masked: bool) -> list[dict[str, Any]]:
    """Random ones from as few parts as possible, since a whole part is read for each."""
    viewer, catalogue = has.viewer, has.viewer.catalogue
    drawn = only.with_columns(first=draws(only["part"]), draw=draws(only["key"])).bottom_k(
        _SAMPLES, by=["first", "draw"]
    )
    chosen = drawn.sort("first", "draw").select("part", "key", "tokens", "hash").rows()
    shown = viewer.read((catalogue.place(part, key) for part, key, *_ in chosen), length=_CHARACTERS + 1, masked=masked)
    return [
        vars(document)
        | {"_text": document.text[:_CHARACTERS] + "…" * (len(document.text) > _CHARACTERS), "_span": None}
        | {"_tokens": tokens, "_extracted": text_hash, "_version": viewer.version.id}
        for _, key, tokens, text_hash in chosen
        if (document := shown.get(key))
    ]
