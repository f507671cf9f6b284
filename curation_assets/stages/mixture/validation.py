"""The validation split: documents held out by hash, and their near-duplicates, which must not be trained on."""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl

from curation_assets.engine.artifact import Check, Output, Part, total
from curation_assets.engine.asset import Asset
from curation_assets.engine.flow import Flow
from curation_assets.engine.graph import Graph
from curation_assets.engine.job import Job
from curation_assets.engine.selection import Batch
from curation_assets.engine.stages import Stage, source_stage
from curation_assets.recipe.mixture import Validation
from curation_assets.recipe.training import Training
from curation_assets.resources.errors import RecipeError
from curation_assets.stages.mixture.ranks import Counts, Ranks, rank
from curation_assets.stages.mixture.relatives import families_of, with_relatives
from curation_assets.text.bands import choose_bands
from curation_assets.text.hashes import text_hashes
from curation_assets.text.minhash import Shingling, as_column, as_matrix, minhashes, shingles

HELD_OUT = pl.Schema({"key": pl.Int64, "near_duplicate_of": pl.Int64})
"""The documents kept from training: those of the split, and those that name the one of it that they resemble."""

MAX_HELD_OUT = 2_000_000
_SALT = 2**63  # No seed is this large, so the split is independent of every selection.
_BUCKET = 256  # Held-out documents considered in each band,
_COMPARISONS = 32  # and those, with the most bands in common, that are verified.


def part_name(batch: Batch) -> str:
    return f"{batch.source}/{batch.snapshot}/{batch.part}"


def is_held_out(keys: pl.Series, share: float) -> pl.Series:
    """Depends on nothing but the key, which stands for source, snapshot, file and record."""
    return pl.Series(rank(_SALT, keys) >> np.uint64(11) < share * 2**53)


def _members(documents: pl.DataFrame) -> tuple[Ranks, Counts]:
    """Word 5-grams. A shorter text stands for itself."""
    members, offsets = shingles(documents["text"], Shingling())
    short = np.diff(offsets) == 0
    members = np.insert(members, offsets[:-1][short], text_hashes(documents["text"].filter(short)).to_numpy())
    return members, offsets + np.append(0, np.cumsum(short))


def _banding(threshold: float) -> tuple[int, int]:
    return choose_bands(threshold - 0.05, 128)  # The margin takes recall at the threshold from 99% to 99.9%.


def validation_bands(documents: pl.DataFrame, bands: int, rows: int) -> pl.DataFrame:
    """Each kept document's MinHash buckets, by which near-duplicates of the validation split are found."""
    values = minhashes(*_members(documents), bands * rows).reshape(-1, rows)
    buckets = rank(np.tile(np.arange(bands), len(documents)), *values.T)
    return pl.DataFrame({"validation_bands": as_column(buckets.astype("<u8").reshape(-1, bands).view(np.uint8))})


@source_stage(Stage.VALIDATION)
def sketch(flow: Flow) -> None:
    training = flow.graph.settings(Training)
    if training.shards and training.mixture and training.mixture.validation:
        bands, rows = _banding(training.mixture.validation.near_duplicates)
        arguments, schema = {"bands": bands, "rows": rows}, {"validation_bands": pl.Binary}
        flow.measure(validation_bands, arguments, version=1, schema=schema)


@dataclass(frozen=True)
class _Search:
    settings: Validation
    folder: Path

    def share(self, source: str) -> float:
        return self.settings.share.get(source, 0) if isinstance(self.settings.share, dict) else self.settings.share

    def split(self, batch: Batch) -> tuple[pl.Series, Ranks, np.ndarray]:
        """A part's keys, their buckets, and which of them are held out."""
        table = batch.read(["validation_bands"])
        buckets = as_matrix(table["validation_bands"], 8 * _banding(self.settings.near_duplicates)[0]).view("<u8")
        return table["key"], buckets, is_held_out(table["key"], self.share(batch.source)).to_numpy()


def validation(job: Job, documents: list[list[Batch]], settings: Validation, families: list[list[str]]) -> Output:
    """The documents held out of each source, and their near-duplicates in all sources, which are not trained on."""
    batches = [batch for source in documents for batch in source if batch.rows]
    search = _Search(settings, job.scratch)
    if sum(batch.rows * search.share(batch.source) for batch in batches) > MAX_HELD_OUT:
        raise RecipeError(f"over {MAX_HELD_OUT:,} documents would be held out: lower the share", "mixture.validation")
    if batches:
        _write_index(job.map(partial(_gather, search), list(enumerate(batches))), job.scratch)
    withheld = dict(zip(map(part_name, batches), job.map(partial(_screen, search), batches), strict=True))
    for family in families:
        related = [(batch, withheld[part_name(batch)]) for batch in batches if batch.source in family]
        withheld |= {part_name(batch): rows for batch, rows in with_relatives(job, related)}
    parts = {part_name(batch): _part(batch, withheld[part_name(batch)]) for batch in batches}
    stats = total(part.stats for part in parts.values())
    lacking = [source for source, counts in stats.items() if search.share(source) and not counts["held_out"]]
    message = f"too few documents to hold any out of {', '.join(lacking)}" if lacking else "each source has a split"
    return Output(parts, stats={"sources": stats}, checks={"has_splits": Check(not lacking, message)})


def _gather(search: _Search, task: tuple[int, Batch]) -> Path:
    number, batch = task
    keys, buckets, held = search.split(batch)
    sets = _sets(batch, keys.filter(held))
    path = search.folder / f"{number}.npz"
    members = np.concatenate([np.empty(0, np.uint64), *sets])
    np.savez(
        path, keys=keys.to_numpy()[held], buckets=buckets[held], sizes=np.array([*map(len, sets)], int), members=members
    )
    return path


def _sets(batch: Batch, keys: pl.Series) -> list[Ranks]:
    if keys.is_empty():
        return []
    members, offsets = _members(batch.read(["text"], keys))
    return [np.unique(members[start:end]) for start, end in pairwise(offsets)]


def _write_index(paths: list[Path], folder: Path) -> None:
    """Flat files that workers map from disk: sorted buckets with their owners, and each owner's key and shingles."""
    columns: dict[str, list[np.ndarray]] = {"keys": [], "buckets": [], "sizes": []}
    with (folder / "members").open("wb") as members:
        for path in paths:
            with np.load(path) as arrays:
                members.write(arrays["members"].data)
                for name, column in columns.items():
                    column.append(arrays[name])
    keys, buckets, sizes = map(np.concatenate, columns.values())
    order = np.argsort(buckets, axis=None, kind="stable")
    np.save(folder / "buckets", buckets.ravel()[order])
    np.save(folder / "owners", order // buckets.shape[1])
    np.save(folder / "keys", keys)
    np.save(folder / "offsets", np.append(0, np.cumsum(sizes)))


def _screen(search: _Search, batch: Batch) -> pl.DataFrame:
    index, owners, held_keys, offsets = (
        np.asarray(np.load(search.folder / f"{name}.npy", "r")) for name in ("buckets", "owners", "keys", "offsets")
    )
    keys, buckets, held = search.split(batch)
    starts = np.searchsorted(index, buckets)
    ends = np.minimum(np.searchsorted(index, buckets, "right"), starts + _BUCKET)
    suspects = np.flatnonzero((ends > starts).any(axis=1) & ~held)
    members = np.asarray(np.memmap(search.folder / "members", np.uint64, "r")) if len(index) else index
    copies = []
    for row, own in zip(suspects.tolist(), _sets(batch, keys.gather(suspects)), strict=True):
        met = np.concatenate([owners[start:end] for start, end in zip(starts[row], ends[row], strict=True)])
        others, bands = np.unique(met, return_counts=True)
        for other in others[np.argsort(-bands, kind="stable")[:_COMPARISONS]]:
            theirs = members[offsets[other] : offsets[other + 1]]
            shared = len(np.intersect1d(own, theirs, assume_unique=True))
            if shared / (len(own) + len(theirs) - shared) >= search.settings.near_duplicates:
                copies.append((keys[row], int(held_keys[other])))
                break
    return pl.DataFrame([*((key, None) for key in keys.filter(held)), *copies], HELD_OUT, orient="row")


def _part(batch: Batch, rows: pl.DataFrame) -> Part:
    held = rows["near_duplicate_of"].null_count()
    return Part.of(batch.store, rows, {batch.source: {"held_out": held, "near_duplicates": len(rows) - held}})


def add_validation(graph: Graph, settings: Validation) -> Asset:
    documents = [flow.select("text", "validation_bands") for _, flow in sorted(graph.flows.items())]
    checks = {"has_splits": "Every source that is to have a validation split has documents in it."}
    arguments = {"documents": documents, "settings": settings, "families": families_of(graph)}
    return graph.add(
        Asset("validation", validation, arguments, 2, checks=checks, shown={"mixture.validation": settings})
    )
