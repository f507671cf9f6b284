"""From the links that each layer found to the signals of each part."""

from collections.abc import Iterator, Sequence
from functools import partial

import polars as pl

from curation_assets.engine.job import Job
from curation_assets.engine.lsh import LINKS, PARTS, part_of
from curation_assets.engine.parts import Part, Parts, Stats, total
from curation_assets.engine.shuffle import Shuffled, no_rows, parts_beside, shuffle
from curation_assets.resources.store import Store
from curation_assets.stages.dedup.earlier import EarlierPart
from curation_assets.stages.dedup.scope import NumberedBatch

KINDS = ("url", "field", "repository", "exact", "near")
SIGNALS = {"duplicate_kind": pl.String, "duplicate_of": pl.Int64, "similarity": pl.Float32, "cluster_size": pl.UInt32}


def write_signals(job: Job, parts: Sequence[NumberedBatch], layers: Sequence[Shuffled]) -> tuple[Parts, Stats]:
    """The signals of the droppable parts, and counts. `layers` are the links of each layer, in order."""
    links = no_rows(job, LINKS)
    for number, layer in enumerate(layers):
        if layer.rows:
            links = shuffle(job, f"follow-{number}", _follow, (links + layer).partitions(), LINKS)
    members = shuffle(job, "clusters", _members, links.partitions(), {**LINKS, "cluster_size": pl.UInt32})
    names = [part.batch.source if isinstance(part.batch, EarlierPart) else None for part in parts]
    write = partial(_signals, job.store, pl.Series(names, dtype=pl.String) if any(names) else None)
    signals = parts_beside(job, "signals", write, parts, members)
    counts = total([dict.fromkeys(["documents", *(f"{kind}_duplicates" for kind in KINDS)], 0), signals.total()])
    return signals, counts | {"largest_cluster": max(map(int, members.stats), default=min(counts["documents"], 1))}


def _follow(partition: Shuffled) -> pl.DataFrame:
    """A later layer may drop the original of an earlier link, which then passes on to that one's survivor.

    The two meet here, because a new link is filed under the part of its document, and those that this function has
    returned under the part of their original.
    """
    links = partition.read()
    links = links.join(links, left_on="original", right_on="document", how="left", suffix="_next")
    # An exact copy is as similar to the survivor as its original is.
    is_copy = pl.col("kind") >= KINDS.index("exact")
    return links.with_columns(
        *(pl.coalesce(f"{name}_next", name).alias(name) for name in ("original", "original_key")),
        *(pl.coalesce(pl.when(is_copy).then(f"{name}_next"), name).alias(name) for name in ("kind", "similarity")),
    ).with_columns(part_of("original"))


def _members(partition: Shuffled) -> Iterator[pl.DataFrame | Stats]:
    """A row for each duplicate and each survivor that has any, with the size of their cluster."""
    links = partition.read().with_columns(cluster_size=pl.len().over("original") + 1)
    yield links.with_columns(part_of("document"))
    yield links.unique("original").with_columns(document="original", original_key=None, similarity=None, kind=None)
    # Counts are added up, so the largest size is passed on as a count's name.
    yield {str(links["cluster_size"].to_numpy().max(initial=1)): 1}


def _signals(store: Store, earlier: pl.Series | None, part: NumberedBatch, members: pl.DataFrame) -> dict[str, Part]:
    """`earlier` names, for each part, the earlier corpus that it is of."""
    if not part.droppable:
        return {}
    linked = part.read().join(members, "document", how="left")
    signals = linked.select(
        "key",
        duplicate_kind=pl.Series(KINDS).gather(linked["kind"]),
        duplicate_of="original_key",
        similarity="similarity",
        cluster_size=pl.col("cluster_size").fill_null(1),
    )
    if earlier is not None:  # The key of a document from outside would name nothing here, or the wrong one.
        names = earlier.gather(linked["original"] % PARTS)
        signals = signals.with_columns(duplicate_of=pl.when(names.is_null()).then("duplicate_of"), duplicate_in=names)
    kinds = signals["duplicate_kind"].drop_nulls().value_counts().sort("duplicate_kind").rows()
    counts = {"documents": len(signals), **{f"{kind}_duplicates": count for kind, count in kinds}}
    return {part.name: Part.of(store, signals, counts)}
