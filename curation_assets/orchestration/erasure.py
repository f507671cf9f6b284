"""Taking the excerpts of erased documents out of Dagster's history."""

from collections.abc import Callable, Iterable, Iterator

import dagster as dg
import polars as pl

from curation_assets.orchestration.home import HISTORY, dagster_home
from curation_assets.orchestration.instance import open_instance
from curation_assets.orchestration.samples import masked
from curation_assets.orchestration.storage import compact
from curation_assets.resources.store import Store

_LABELS = {"document", "verdict", "stage", "reason"}


def erase_excerpts(
    store: Store, documents: Iterable[str], pick: Callable[[Iterable[str]], list[str]] = lambda names: []
) -> None:
    """`documents` are URLs, or ids of those without one. `pick` chooses more, among all that the history quotes.

    Events cannot be edited, so each run that showed one is deleted. The next run reports its assets again. The caller
    holds the store's lock.
    """
    names = set(masked(pl.DataFrame({"document": list(documents)}, {"document": pl.String}))["document"])
    with open_instance(store) as instance:
        quotes = {
            (key, record.run_id, name)
            for key in instance.all_asset_keys()
            for fetch in (instance.fetch_materializations, instance.fetch_observations)
            for record in _all(fetch, key)
            for name in _quoted(record)
        }
        # Each asset keeps a copy of its last materialisation, even when that run has been deleted.
        latest = (asset.asset_entry for asset in instance.get_asset_records())
        quotes |= {
            (entry.asset_key, record.run_id, name)
            for entry in latest
            if (record := entry.last_materialization_record)
            for name in _quoted(record)
        }
        names.update(pick(sorted({name for _, _, name in quotes})))
        found = [(key, run_id) for key, run_id, name in quotes if name in names]
        instance.wipe_assets(list({key for key, _ in found}))
        for run_id in {run_id for _, run_id in found}:
            instance.delete_run(run_id)
        compact(instance)
    (dagster_home(store) / HISTORY).with_suffix(".damaged").unlink(missing_ok=True)


def _all(fetch: Callable[..., dg.EventRecordsResult], key: dg.AssetKey) -> Iterator[dg.EventLogRecord]:
    page = fetch(key, 500)
    yield from page.records
    while page.has_more:
        page = fetch(key, 500, page.cursor)
        yield from page.records


def _quoted(record: dg.EventLogRecord) -> list[str]:
    sample = record.asset_event.metadata.get("sample") if record.asset_event else None
    rows = sample.records if isinstance(sample, dg.TableMetadataValue) else ()
    # A user's signal may have copied from the text, so any string beside the name and the verdict counts.
    quoting = (row.data for row in rows if any(isinstance(row.data[name], str) for name in row.data.keys() - _LABELS))
    return [str(row["document"]) for row in quoting if row.get("document")]
