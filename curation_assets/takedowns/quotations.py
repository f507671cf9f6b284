"""Erasing what a language model said of taken-down documents as it graded them."""

from dataclasses import replace

import polars as pl

from curation_assets.engine.maintenance import artifacts
from curation_assets.resources.store import Store

_LABELS = "labels.parquet"


def erase_labelled(store: Store, held: pl.DataFrame) -> None:
    """An answer may quote its document. The grade stays."""
    names = held.select("id", "url", erased=True).unique()
    for artifact in list(artifacts(store)):
        folder = artifact.manifest.folder
        if folder is None or _LABELS not in folder.files or not (path := artifact.folder / _LABELS).exists():
            continue
        labels = pl.read_parquet(path.read_bytes())
        erased = labels.join(names, ["id", "url"], how="left", nulls_equal=True, maintain_order="left")["erased"]
        if (erased & (labels["answer"] != "")).any():
            blanked = pl.when(erased).then(pl.lit("")).otherwise("answer").alias("answer")
            with store.scratch() as scratch:
                labels.with_columns(blanked).write_parquet(scratch / _LABELS)
                rewritten = store.publish(scratch, folder.name.rpartition("-")[0])
            for sharer in [other.manifest for other in artifacts(store) if other.manifest.folder == folder]:
                store.put_record(f"manifests/{sharer.address}", replace(sharer, folder=rewritten))
            path.unlink()
