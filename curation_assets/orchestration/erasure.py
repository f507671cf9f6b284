"""Taking the excerpts of erased documents out of Dagster's history."""

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

import polars as pl

from curation_assets.orchestration.home import HISTORY, dagster_home
from curation_assets.orchestration.samples import masked
from curation_assets.resources.store import Store
from curation_assets.takedowns.mentions import Excerpts

if TYPE_CHECKING:  # Importing Dagster takes seconds, and most calls of `gc` do not need it.
    import dagster as dg

_LABELS = {"document", "verdict", "stage", "reason"}


def quoted_documents(store: Store) -> list[str]:
    if not dagster_home(store).exists():
        return []
    from curation_assets.orchestration.instance import open_instance

    with open_instance(store) as instance:
        return sorted({label for _, _, label in _quotes(instance)})


def label_of(names: pl.Series) -> pl.Series:
    return masked(names.to_frame("document"))["document"]


def erase_excerpts(store: Store, documents: Iterable[str]) -> None:
    """`documents` are URLs, or ids of those without one, or their labels.

    Events cannot be edited, so each run that showed one is deleted. The next run reports its assets again. The caller
    holds the store's lock.
    """
    from curation_assets.orchestration.instance import open_instance
    from curation_assets.orchestration.storage import compact

    names = pl.Series(list(documents), dtype=pl.String)
    labels = {*names, *label_of(names)}
    with open_instance(store) as instance:
        found = [(key, run_id) for key, run_id, label in _quotes(instance) if label in labels]
        instance.wipe_assets(list({key for key, _ in found}))
        for run_id in {run_id for _, run_id in found}:
            instance.delete_run(run_id)
        compact(instance)
    (dagster_home(store) / HISTORY).with_suffix(".damaged").unlink(missing_ok=True)


EXCERPTS = Excerpts(quoted_documents, label_of, erase_excerpts)


def _quotes(instance: "dg.DagsterInstance") -> set[tuple["dg.AssetKey", str, str]]:
    """The asset, the run and the document's label of each excerpt."""
    quotes = {
        (key, record.run_id, label)
        for key in instance.all_asset_keys()
        for fetch in (instance.fetch_materializations, instance.fetch_observations)
        for record in _all(fetch, key)
        for label in _quoted(record)
    }
    # Each asset keeps a copy of its last materialisation, even when that run has been deleted.
    latest = (asset.asset_entry for asset in instance.get_asset_records())
    return quotes | {
        (entry.asset_key, record.run_id, label)
        for entry in latest
        if (record := entry.last_materialization_record)
        for label in _quoted(record)
    }


def _all(fetch: Callable[..., "dg.EventRecordsResult"], key: "dg.AssetKey") -> Iterator["dg.EventLogRecord"]:
    page = fetch(key, 500)
    yield from page.records
    while page.has_more:
        page = fetch(key, 500, page.cursor)
        yield from page.records


def _quoted(record: "dg.EventLogRecord") -> list[str]:
    from dagster import TableMetadataValue

    sample = record.asset_event.metadata.get("sample") if record.asset_event else None
    rows = sample.records if isinstance(sample, TableMetadataValue) else ()
    # A user's signal may have copied from the text, so any string beside the name and the verdict counts.
    quoting = (row.data for row in rows if any(isinstance(row.data[name], str) for name in row.data.keys() - _LABELS))
    return [str(row["document"]) for row in quoting if row.get("document")]
