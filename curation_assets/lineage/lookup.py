"""Finding single documents in a version, without reading the whole of it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import polars as pl

from curation_assets.engine.selection import Batch
from curation_assets.engine.versions import Version
from curation_assets.resources.errors import DamagedError

DOMAIN = r"^(?:[a-zA-Z][a-zA-Z0-9+.-]*:)?//(?:[^/?#@]*@)?(?:www\.)?([^/?#:]+)"
EXCERPT = 400
_MASKED = 20_000  # Far more than is shown, so that nothing is cut short of being recognised.


@dataclass(frozen=True)
class Place:
    source: str
    snapshot: str
    part: str
    key: int

    def batch(self, version: Version, *columns: str) -> Batch:
        selection = version.layouts[self.source].select(*columns, dropped=True)
        return next(batch for batch in selection.batches(version.artifact, self.snapshot) if batch.part == self.part)


def locate(version: Version, condition: pl.Expr, limit: int | None = None) -> list[Place]:
    """The documents that meet a condition over `key`, `id`, `url`, `file` and `record`."""
    places: list[Place] = []
    for source, layout in version.layouts.items():
        parts = {
            str(version.store.path(part.tables["rows"])): (snapshot, name)
            for snapshot in layout.snapshots
            for name, part in version.artifact(layout.documents, snapshot).parts.items()
        }
        scan = pl.scan_parquet(list(parts), glob=False, hive_partitioning=False, include_file_paths="path")
        try:
            found = scan.filter(condition).select("path", "key").collect()
        except (OSError, pl.exceptions.ComputeError):
            raise DamagedError(version.store.home / "tables") from None
        places += [Place(source, *parts[path], key) for path, key in found[:limit].iter_rows()]
    return places[:limit]


def locate_keys(version: Version, keys: Iterable[int]) -> list[Place]:
    return locate(version, pl.col("key").is_in(list(keys)))


def verdicts(version: Version, batch: Batch) -> pl.DataFrame:
    """`key`, `stage` and `reason` for every document of a batch's part."""
    keys = version.layouts[batch.source].deciders
    parts = [version.artifact(key, batch.snapshot).parts[batch.part] for key in keys]
    first, *later = (version.store.read(part.tables["rows"], ["key", "stage", "reason"]) for part in parts)
    dropped = pl.concat(table.drop_nulls("stage") for table in [first, *later])
    return first.select("key").join(dropped, "key", how="left", maintain_order="left")


@dataclass(frozen=True)
class Sample:
    id: str
    url: str | None
    text: str


def samples(version: Version, places: Iterable[Place]) -> dict[int, Sample]:
    """The start of each document as extracted, by key, with personal data masked. Taken-down ones are left out."""
    from curation_assets.stages.privacy.spans import mask

    by_part: dict[str, list[Place]] = {}
    for place in places:
        by_part.setdefault(place.part, []).append(place)
    if not by_part:
        return {}
    table = pl.concat(_showable(version, group) for group in by_part.values())
    shown = table.select("id", "url", pl.col("extracted_text").str.head(_MASKED))
    masked = mask(pl.concat(shown.get_columns()).fill_null("")).str.head(EXCERPT).to_list()
    ids, urls, texts = (masked[n * table.height : (n + 1) * table.height] for n in range(3))
    return {key: Sample(ids[n], urls[n] or None, texts[n]) for n, key in enumerate(table["key"])}


def _showable(version: Version, places: Sequence[Place]) -> pl.DataFrame:
    batch = places[0].batch(version, "id", "url", "extracted_text")
    taken_down = verdicts(version, batch).filter(pl.col("stage") == "takedown")["key"]
    return batch.read(keys=list({place.key for place in places} - set(taken_down)))
