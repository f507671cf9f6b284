"""Reading a corpus's parts for a mixture: each document's cell, without those held out."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from curation_assets.engine.artifact import Artifact
from curation_assets.engine.selection import Batch
from curation_assets.recipe.mixture import Mixture
from curation_assets.resources.store import Table
from curation_assets.stages.mixture.drawing import cell_sizes, classify
from curation_assets.stages.mixture.validation import HELD_OUT, part_name


@dataclass(frozen=True)
class Surveyed:
    """One part, with what it must know of the other sources."""

    batch: Batch
    mixture: Mixture
    foreign_signals: Sequence[str]
    field_types: Mapping[str, Any]
    held_out: Table | None

    def withheld(self) -> pl.DataFrame:
        return self.batch.store.read(self.held_out) if self.held_out else HELD_OUT.to_frame()

    def classified(self) -> pl.DataFrame:
        documents = self.batch.read().join(self.withheld(), "key", how="anti", maintain_order="left")
        documents = documents.with_columns(source=pl.lit(self.batch.source), **dict.fromkeys(self.foreign_signals))
        return classify(documents, self.mixture, self.field_types)


def survey(documents: Mapping[str, list[Batch]], mixture: Mixture, validation: Artifact | None) -> Iterator[Surveyed]:
    """The parts that have documents. As in the views, a column that only other sources have is null."""
    batches = [batch for source in documents.values() for batch in source]
    fields = {name: kind for batch in batches for name, kind in batch.field_types.items()}
    signals = {name for batch in batches for name in batch.selection.columns}
    for batch in batches:
        if batch.rows:
            foreign = sorted(signals - {*batch.selection.columns, *batch.field_types})
            held_out = validation.parts[part_name(batch)].tables["rows"] if validation else None
            yield Surveyed(batch, mixture, foreign, {**fields, **batch.field_types}, held_out)


def corpus_sizes(sources: Sequence[str], sizes: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """The parts' `cell_sizes` added up. A source without documents still has a cell, so that it is shown."""
    empty = classify(pl.DataFrame({"key": 0, "source": sources, "tokens": 0}), Mixture())
    return cell_sizes(pl.concat([cell_sizes(empty), *sizes]))
