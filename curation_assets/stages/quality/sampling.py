"""Seeded samples of sources and example files. A larger sample holds the smaller one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice

import numpy as np
import polars as pl
import xxhash
from numpy.typing import NDArray

from curation_assets.engine.graph import Graph
from curation_assets.engine.job import Job
from curation_assets.engine.selection import Batch, Selection
from curation_assets.engine.stages import DEDUPLICATED, FILTERED, Decider, Stage
from curation_assets.io.examples import read_texts
from curation_assets.io.listing import list_files
from curation_assets.resources.errors import RecipeError, nearest
from curation_assets.resources.hashing import digest
from curation_assets.stages.quality.classifiers import Examples, Sampling
from curation_assets.stages.read.tasks import identify

_PLACES: dict[str, Stage | Decider] = {"extract": Stage.READ, "rules": FILTERED, "dedup": DEDUPLICATED}
_ENOUGH_PARTS = 1_000
_SCHEMA = pl.Schema({"draw": pl.UInt64, "half": pl.UInt8, "id": pl.String, "url": pl.String, "text": pl.String})


@dataclass(frozen=True)
class ExampleFile:
    location: str = field(compare=False)
    digest: str
    text_field: str


Pool = Sequence[ExampleFile | list[Batch]]
"""What `pool` declares, as a build receives it."""


def pool(graph: Graph, examples: Examples, sampling: Sampling, key: str) -> list[ExampleFile | Selection]:
    """The argument that stands for the texts to sample. A name is a source's before it is a file's."""
    found: list[ExampleFile | Selection] = []
    for name in [examples] if isinstance(examples, str) else examples:
        if name in graph.flows:
            found.append(_selection(graph, name, sampling, key))
            continue
        listing = list_files(name, graph.base, ours=[graph.store.local_home, graph.recipe_file.path])
        files = [file for snapshot in listing.values() for file in snapshot]
        if not files:
            raise RecipeError(f"'{name}' is no source and matches no file; {nearest(name, graph.flows)}", key)
        for file, content in {piece.file: piece.digest for piece in identify(files, None, graph.fingerprints)}.items():
            graph.inputs[f"{name}: {file.name}"] = content
            found.append(ExampleFile(file.location, content, sampling.text_field))
    return found


def _selection(graph: Graph, source: str, sampling: Sampling, key: str) -> Selection:
    layout = graph.flows[source].after(_PLACES[sampling.sample_after])
    chosen = layout.snapshots[:1]
    if sampling.snapshot in layout.snapshots:
        chosen = [sampling.snapshot]
    elif sampling.snapshot and len(layout.snapshots) > 1:
        hint = nearest(sampling.snapshot, layout.snapshots)
        raise RecipeError(f"'{source}' has no snapshot '{sampling.snapshot}'; {hint}", key)
    return layout.select("id", "url", "text", snapshots=chosen)


def sample(job: Job, pool: Pool, size: int, seed: int, characters: int) -> pl.DataFrame:
    """Up to `size` distinct texts, cut to so many characters, in seeded order.

    Those from a source have their `id`, `url` and `half`.
    """
    # Texts are drawn by their own hash, so neither file names nor copies change a sample.
    kept = _SCHEMA.to_frame()
    for chunk in _chunks(job, pool, size, seed, characters):
        kept = _first(pl.concat([kept, chunk]), size)
    return kept


def halves(documents: pl.DataFrame) -> NDArray[np.uint8]:
    """0 or 1 for each document, the same for every crawl of one URL."""
    return (draws(documents["url"].fill_null(documents["id"]), 0) & 1).astype(np.uint8)


def draws(values: pl.Series, seed: int) -> NDArray[np.uint64]:
    """A seeded hash of each value, which no library's version changes."""
    encoded = values.cast(pl.String).fill_null("").cast(pl.Binary)
    return np.fromiter((xxhash.xxh3_64_intdigest(value, seed) for value in encoded), np.uint64, len(values))


def shares(keys: pl.Series, seed: int, purpose: str) -> NDArray[np.float32]:
    """Draws spread evenly from 0 up to 1, and independent of those for another purpose."""
    return ((draws(purpose + keys.cast(pl.String), seed) >> 40) / 2**24).astype(np.float32)


def _chunks(job: Job, pool: Pool, size: int, seed: int, characters: int) -> Iterator[pl.DataFrame]:
    for member in pool:
        if isinstance(member, ExampleFile):
            texts = read_texts(member.location, member.text_field)
            while chunk := [text[:characters] for text in islice(texts, 20_000)]:
                yield _drawn(pl.DataFrame({"text": chunk, "id": None, "url": None, "half": None}), seed)
            continue
        batches = _spread(member, size, seed)
        total = sum(batch.rows for batch in batches)
        # Each part offers well over its expected share, so the lowest draws of all are among those offered.
        tasks = [(batch, 2 * size * batch.rows // total + 32) for batch in batches]
        offers = job.map(partial(_offer, seed, characters), tasks)
        yield pl.concat([_SCHEMA.to_frame(), *offers])


def _spread(batches: list[Batch], size: int, seed: int) -> list[Batch]:
    """Of a very large snapshot, only so many parts are read as give a varied sample."""
    batches = sorted((batch for batch in batches if batch.rows), key=lambda batch: digest(seed, batch.part))
    needed = int(np.searchsorted(np.cumsum([batch.rows for batch in batches]), 4 * size)) + 1
    return batches[: max(needed, _ENOUGH_PARTS)]


def _offer(seed: int, characters: int, task: tuple[Batch, int]) -> pl.DataFrame:
    batch, quota = task
    documents = batch.read().with_columns(pl.col("text").str.slice(0, characters))
    offer = _first(_drawn(documents.with_columns(half=None), seed), quota)
    return offer.with_columns(half=halves(offer))


def _drawn(documents: pl.DataFrame, seed: int) -> pl.DataFrame:
    return documents.with_columns(draw=draws(documents["text"], seed)).select(_SCHEMA.names()).cast(_SCHEMA)


def _first(documents: pl.DataFrame, size: int) -> pl.DataFrame:
    filled = documents.filter(pl.col("text").str.contains(r"\S"))
    return filled.unique("draw", keep="first", maintain_order=True).sort("draw").head(size)
