"""A model's answers and Dagster's excerpts know a document only by its name: its URL, or else its id.

They outlast the document's text when `gc` collects that, so a purge needs the names of such documents too.
"""

from collections.abc import Iterable

import polars as pl

from curation_assets.engine.maintenance import Garbage
from curation_assets.engine.pipeline import Pipeline
from curation_assets.resources.store import Store
from curation_assets.takedowns.holdings import Holdings
from curation_assets.takedowns.lookup import all_read, documents_part
from curation_assets.takedowns.matching import Matcher
from curation_assets.takedowns.takedown_list import TakedownList

_COLLECTED = "takedowns/collected"


def names_of(held: pl.DataFrame) -> pl.DataFrame:
    return held.filter("has_text").select("takedown", name=pl.coalesce("url", "id")).unique().sort("name")


def remember_collected(project: Pipeline, garbage: Garbage) -> None:
    """Note the names of the taken-down documents that `gc` is about to delete, for the next purge."""
    store, listed = project.store, TakedownList.load(project.store)
    if not (waiting := [entry for entry in listed.entries if not entry.erased]):
        return
    going = {name: batch for name, batch in all_read(store).items() if not garbage.live.hold([documents_part(batch)])}
    with project.workers() as workers:
        held = Holdings(workers, Matcher(waiting, [listed.sketches()]), going, lenient=True).documents()
    if len(names := names_of(held)):
        known = store.vault.table(_COLLECTED)
        store.vault.put_table(_COLLECTED, names if known is None else pl.concat([known, names]).unique())


def collected(store: Store, matcher: Matcher) -> list[str]:
    known = store.vault.table(_COLLECTED)
    return [] if known is None else known.join(matcher.entries, "takedown", "semi")["name"].to_list()


def forget_collected(store: Store) -> None:
    store.vault.delete(_COLLECTED)


def named_among(matcher: Matcher, names: Iterable[str]) -> list[str]:
    """Those of the names that an entry stands for. This finds documents that were gone before it was entered."""
    given = pl.Series("id", list(names), pl.String)
    unknown = {"source": pl.String, "file": pl.String, "record": pl.Int64, "extracted_hash": pl.UInt64}
    documents = given.to_frame().with_columns(
        url=pl.when(pl.col("id").str.contains("://")).then("id"),
        **{name: pl.lit(None, dtype) for name, dtype in unknown.items()},
    )
    # An id that ends in a number after a colon may be a place in a file, where another document now stands.
    found = given.gather(matcher.named(documents)["row"].unique())
    return found.filter(found.str.contains("://") | ~found.str.contains(r"\.\w+:\d+$")).to_list()
