"""Seeded samples of sources and example files. A larger sample holds the smaller one.

A source is sampled before its takedown stage, so the takedowns are applied here too.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Annotated, Any, Literal, TypedDict

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import Field

from curation_assets.engine.artifact import Artifact
from curation_assets.engine.graph import Graph
from curation_assets.engine.job import Job
from curation_assets.engine.sampling import lowest, text_draws
from curation_assets.engine.selection import Batch, Selection
from curation_assets.engine.stages import DEDUPLICATED, FILTERED, Decider, Stage
from curation_assets.io.examples import read_texts
from curation_assets.io.side_files import SideFile, SidePath
from curation_assets.resources.errors import RecipeError, nearest
from curation_assets.resources.hashing import digest
from curation_assets.stages.quality.classifiers import Classifier
from curation_assets.takedowns.asset import declare_takedowns, matcher_of
from curation_assets.takedowns.matching import Matcher
from curation_assets.takedowns.screen import hidden_in

Examples = SidePath | Annotated[list[SidePath], Field(min_length=1)]
"""A source's name or a path (file, folder, glob or URL), or a list of these."""

_PLACES: dict[str, Stage | Decider] = {"extract": Stage.READ, "rules": FILTERED, "dedup": DEDUPLICATED}
_ENOUGH_PARTS = 1_000
_SCHEMA = pl.Schema({"draw": pl.UInt64, "half": pl.UInt8, "id": pl.String, "url": pl.String, "text": pl.String})


@dataclass(frozen=True)
class ExampleFile:
    side: SideFile
    text_field: str


class Pool(TypedDict):
    """What `Sampling.pool` declares, as a build receives it."""

    members: Sequence[ExampleFile | list[Batch]]
    takedowns: Artifact | None


def members(examples: Examples) -> list[str]:
    return [examples] if isinstance(examples, str) else examples


class Sampling(Classifier):
    """The keys of every classifier that learns from a sample."""

    text_field: str = "text"
    """The field that holds the text, in example files."""
    sample_after: Literal["extract", "rules", "dedup"] = "extract"
    """The stage after which a source is sampled. After a later one, editing an earlier stage retrains the model."""
    snapshot: str | None = None
    """The snapshot to sample, in a source that has several. By default the first, so a later one retrains nothing."""
    seed: int = Field(0, ge=0, lt=2**31)
    """Decides the sample and the order of training."""

    def pool(self, graph: Graph, examples: Examples, key: str) -> dict[str, Any]:
        """The argument that stands for the texts to sample. A name is a source's before it is a file's."""
        found: list[ExampleFile | Selection] = []
        for name in members(examples):
            if name in graph.flows:
                found.append(self._selection(graph, name, key))
                continue
            try:
                found += [ExampleFile(side, self.text_field) for side in graph.side_files(name, key)]
            except RecipeError as error:
                raise RecipeError(f"'{name}' is no source, and {error}; {nearest(name, graph.flows)}", key) from None
        return {"members": found, "takedowns": declare_takedowns(graph)}

    def _selection(self, graph: Graph, source: str, key: str) -> Selection:
        layout = graph.flows[source].after(_PLACES[self.sample_after])
        chosen = layout.snapshots[:1]
        if self.snapshot in layout.snapshots:
            chosen = [self.snapshot]
        elif self.snapshot and len(layout.snapshots) > 1:
            hint = nearest(self.snapshot, layout.snapshots)
            raise RecipeError(f"'{source}' has no snapshot '{self.snapshot}'; {hint}", key)
        return layout.select("id", "url", "text", snapshots=chosen)


def sample(job: Job, pool: Pool, size: int, seed: int, characters: int, margin: int = 0) -> pl.DataFrame:
    """Up to `size` texts that differ in their first `characters`, cut `margin` after those, in seeded order.

    Those from a source have their `id`, `url` and `half`.
    """
    draw, kept = partial(_draw, seed, characters, margin), _SCHEMA.to_frame()
    matcher = matcher_of(pool["takedowns"]) if pool["takedowns"] else None
    for member in pool["members"]:
        if isinstance(member, ExampleFile):
            for chunk in _chunks(member, matcher, characters + margin):
                kept = lowest(pl.concat([kept, draw(chunk, size)]), size)
        else:
            batches = _spread(member, size, seed)
            hidden = hidden_in(job.workers, matcher, batches) if matcher else [[] for _ in batches]
            total = sum(batch.rows for batch in batches)
            # Each part offers well over its expected share, so the lowest draws of all are among those offered.
            quotas = (2 * size * batch.rows // total + 32 for batch in batches)
            tasks = list(zip(batches, hidden, quotas, strict=True))
            kept = lowest(pl.concat([kept, *job.map(partial(_offer, draw), tasks)]), size)
    return kept


def halves(documents: pl.DataFrame) -> NDArray[np.uint8]:
    """0 or 1 for each document, the same for every crawl of one URL."""
    return (text_draws(documents["url"].fill_null(documents["id"]), 0) & 1).astype(np.uint8)


def _chunks(examples: ExampleFile, matcher: Matcher | None, characters: int) -> Iterator[pl.DataFrame]:
    texts = read_texts(examples.side.file.location, examples.text_field)
    if matcher:
        texts = _allowed(matcher, texts)
    while chunk := [text[:characters] for text in islice(texts, 20_000)]:
        yield pl.DataFrame({"text": chunk, "id": None, "url": None})


def _allowed(matcher: Matcher, texts: Iterator[str]) -> Iterator[str]:
    """A copy is known by its whole text, which may be a book's, so only a few are held at a time."""
    while chunk := list(islice(texts, 500)):
        yield from matcher.allowed(pl.Series(chunk))


def _spread(batches: list[Batch], size: int, seed: int) -> list[Batch]:
    """Of a very large snapshot, only so many parts are read as give a varied sample."""
    batches = sorted((batch for batch in batches if batch.rows), key=lambda batch: digest(seed, batch.part))
    needed = int(np.searchsorted(np.cumsum([batch.rows for batch in batches]), 4 * size)) + 1
    return batches[: max(needed, _ENOUGH_PARTS)]


def _offer(draw: "partial[pl.DataFrame]", task: tuple[Batch, list[int], int]) -> pl.DataFrame:
    batch, hidden, quota = task
    offer = draw(batch.read().filter(~pl.col("key").is_in(hidden)), quota)
    return offer.with_columns(half=halves(offer))


def _draw(seed: int, characters: int, margin: int, documents: pl.DataFrame, size: int) -> pl.DataFrame:
    """Texts are drawn by their own hash, so neither file names nor copies change a sample."""
    starts = documents["text"].str.slice(0, characters)
    drawn = documents.with_columns(
        pl.col("text").str.slice(0, characters + margin), draw=text_draws(starts, seed), half=None
    )
    return lowest(drawn.filter(starts.str.contains(r"\S")).select(_SCHEMA.names()).cast(_SCHEMA), size)
