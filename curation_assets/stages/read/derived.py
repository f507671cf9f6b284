"""`from`: a source that takes its documents from another, to clean them in a different way."""

from dataclasses import replace
from functools import partial

import polars as pl

from curation_assets.engine.artifact import Output, Part
from curation_assets.engine.asset import PerSnapshot
from curation_assets.engine.flow import Flow
from curation_assets.engine.job import Earlier, Job
from curation_assets.engine.keys import source_offset
from curation_assets.engine.selection import Batch
from curation_assets.engine.stages import Stage
from curation_assets.resources.errors import RecipeError, nearest
from curation_assets.resources.hashing import digest
from curation_assets.stages.read.parts import EXTRA_COLUMNS, read_part, store_part
from curation_assets.stages.read.settings import Reading
from curation_assets.takedowns.erasure import Erasure

# A preset may set `extract`, `pdfs` and `source_code`, so those keys are not among these.
_PARENT_KEYS = (
    "format",
    "quoted",
    "connections",
    "text_field",
    "html_field",
    "id_field",
    "url_field",
    "sample",
    "allow",
    "storage_options",
)


def derive_documents(flow: Flow, source: Reading) -> None:
    key = f"sources.{flow.name}"
    parent = flow.graph.flow(source.from_source or "", f"{key}.from").after(Stage.READ)
    for name in _PARENT_KEYS:
        if name in source.changed_keys:
            raise RecipeError(f"the files are read by '{parent.source}', so set this there", f"{key}.{name}")
    for name in source.snapshots:
        if name not in parent.snapshots:
            hint = nearest(name, parent.snapshots)
            raise RecipeError(f"'{parent.source}' has no snapshot '{name}'; {hint}", f"{key}.snapshots")
    flow.parent, flow.rewrites = parent.source, flow.graph.flows[parent.source].rewrites
    snapshots = sorted(set(source.snapshots)) or parent.snapshots
    erasure = PerSnapshot(dict.fromkeys(snapshots, Erasure.of(flow.graph.store)))
    flow.read(
        derived,
        {"documents": replace(parent.select(dropped=True), aligned=True), "erasure": erasure},
        snapshots=snapshots,
        columns=list(EXTRA_COLUMNS),
        version=2,
        shown={"from": parent.source},
    )


def derived(job: Job, documents: list[Batch], erasure: Erasure) -> Output:
    """Another source's documents, as they were read and before any of its filters."""
    tasks = {digest(batch.part, batch.digest): batch for batch in documents}
    parts = job.remembered(
        partial(_derive_part, job.node.asset.partition("/")[0], erasure), tasks, lambda batch: [batch.part]
    )
    return Output(parts, stats=parts.total())


def _derive_part(source: str, erasure: Erasure, batch: Batch, earlier: Earlier) -> dict[str, Part]:
    table, beside = read_part(batch.store, batch.results[batch.selection.documents])
    table = table.with_columns(
        pl.col("key") + (source_offset(source) - source_offset(batch.source)),
        source=pl.lit(source),
        snapshot=pl.lit(batch.snapshot),
    )
    return {digest(source, batch.part)[:20]: store_part(batch.store, table, {}, beside, erasure)}
