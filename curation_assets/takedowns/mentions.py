"""A model's answers and Dagster's excerpts know a document only by its name: its URL, or else its id.

They outlast the document when `gc` deletes that. So it leaves a fingerprint, by which a purge still finds them.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

import polars as pl

from curation_assets.engine.maintenance import Garbage
from curation_assets.engine.selection import Batch
from curation_assets.models.answers import subjects
from curation_assets.resources.errors import DamagedError
from curation_assets.resources.store import Store
from curation_assets.takedowns import fingerprints
from curation_assets.takedowns.holdings import HELD
from curation_assets.takedowns.lookup import all_read, documents_part
from curation_assets.takedowns.matching import MATCHED, Matcher
from curation_assets.takedowns.rewritings import parents_of

NAME = pl.coalesce("url", "id").alias("name")


class Excerpts(NamedTuple):
    """The documents that the history of runs quotes. That belongs to a layer above this one."""

    labels: Callable[[Store], list[str]]
    """The label of each document that is quoted."""
    label_of: Callable[[pl.Series], pl.Series]
    """From names to labels, which are masked and cut short."""
    erase: Callable[[Store, Iterable[str]], None]
    """Takes the documents with these names out of the history."""


def fingerprint_garbage(store: Store, garbage: Garbage, excerpts: Excerpts) -> None:
    """Keep a fingerprint of each mentioned document whose last copy is about to be deleted."""
    going: list[Batch] = []
    staying: list[Batch] = []
    for batch in all_read(store).values():
        (staying if garbage.live.hold([documents_part(batch)]) else going).append(batch)
    if not going:
        return
    answered, labels = subjects(store), pl.Series(excerpts.labels(store), dtype=pl.String)

    def mentioned(batches: list[Batch]) -> Iterator[tuple[Batch, pl.DataFrame]]:
        for batch in batches if len(answered) or len(labels) else ():
            with suppress(DamagedError):
                rows = batch.read(["id", "url", "extracted_hash"]).select("key", NAME, "extracted_hash")
                is_quoted = excerpts.label_of(rows["name"]).is_in(labels.implode()) if len(labels) else False
                yield batch, rows.filter(rows["name"].is_in(answered.implode()) | is_quoted)

    if not (leaving := [(batch, rows) for batch, rows in mentioned(going) if len(rows)]):
        return
    left = pl.concat([leaving[0][1].clear(), *(rows for _, rows in mentioned(staying))])
    for batch, rows in leaving:
        if len(keys := rows.join(left, ["name", "extracted_hash"], "anti")["key"]):
            with suppress(DamagedError):
                parents = parents_of(batch).select("key", parent=pl.coalesce("parent_url", "parent_id"))
                fingerprints.keep(store, batch.read(MATCHED, keys).join(parents, "key", "left", maintain_order="left"))


def fingerprinted(store: Store, matcher: Matcher, held: pl.DataFrame) -> pl.DataFrame:
    """The taken-down documents of which only a fingerprint is left, in the form of those that are `held`."""
    matched = [table.drop("shingles").hstack(matcher.matches(table)) for _, table in fingerprints.tables(store)]
    if not matched:
        return HELD.to_frame()
    rows = pl.concat(matched).with_columns(key=pl.lit(None, pl.Int64), has_text=True)
    found, others = rows.drop_nulls("takedown").select(*HELD), rows.filter(pl.col("takedown").is_null())
    parents = pl.concat([held, found])
    # A rewriting may be rewritten in its turn.
    while len(parents):
        origins = parents.select(NAME.alias("parent"), "takedown").sort("takedown").unique("parent", keep="first")
        parents = others.drop("takedown").join(origins, "parent").with_columns(match=pl.lit("rewriting")).select(*HELD)
        found, others = pl.concat([found, parents]), others.join(origins, "parent", "anti")
    return found


def named_among(matcher: Matcher, names: Iterable[str]) -> list[str]:
    """Those of the names that an entry stands for. This finds documents that went without a fingerprint."""
    given = pl.Series("id", list(names), pl.String)
    unknown = {"source": pl.String, "file": pl.String, "record": pl.Int64, "extracted_hash": pl.UInt64}
    documents = given.to_frame().with_columns(
        url=pl.when(pl.col("id").str.contains("://")).then("id"),
        **{name: pl.lit(None, dtype) for name, dtype in unknown.items()},
    )
    # An id that ends in a number after a colon may be a place in a file, where another document now stands.
    found = given.gather(matcher.named(documents)["row"].unique())
    return found.filter(found.str.contains("://") | ~found.str.contains(r"\.\w+:\d+$")).to_list()
