"""Documents that mean the same: the search for near copies, over embeddings in place of shingles.

A signature has a bit for the side on which a vector lies of each of 2,048 random planes (Charikar, 2002). Its bands
propose pairs, and the true cosine decides.
"""

from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from curation_assets.engine.artifact import Output
from curation_assets.engine.job import Job
from curation_assets.engine.lsh import Lsh, byte_agreement, find_near_copies
from curation_assets.engine.parts import Part
from curation_assets.engine.sampling import draws
from curation_assets.engine.selection import Batch
from curation_assets.engine.shuffle import parts_beside
from curation_assets.models.embeddings import COLUMN, vectors
from curation_assets.resources.store import Store
from curation_assets.stages.dedup.scope import Against, NumberedBatch, number_documents
from curation_assets.stages.dedup.settings import Semantic
from curation_assets.text.bands import choose_bands
from curation_assets.text.buffers import lists
from curation_assets.text.minhash import Shingling, as_column, shingles
from curation_assets.text.near_copies import COSINE

SEMANTIC_SIGNALS = {"semantic_duplicate_of": pl.Int64, "semantic_similarity": pl.Float32}

_SIGNATURE_BYTES = 256
_BYTES_PER_TOKEN = 4
_STEP = 2**12


@dataclass(frozen=True)
class _Meanings:
    part: NumberedBatch
    max_tokens: int
    """How much of a text the model reads."""

    def signatures(self, *beside: pl.DataFrame) -> pl.DataFrame:
        return self._signed(self.part.read(COLUMN, "text_bytes"))

    def contents(self, ids: pl.Series) -> pl.DataFrame:
        """The members are the word pairs of the second half, which keep apart long texts that only open alike."""
        documents = self.part.pick(ids, COLUMN, "text_bytes", "text")
        halves = documents.select(pl.col("text").str.slice(pl.col("text").str.len_chars() // 2))
        members, offsets = shingles(halves["text"], Shingling(2))
        return self._signed(documents).with_columns(members=lists(pl.Series(members), offsets))

    def _signed(self, documents: pl.DataFrame) -> pl.DataFrame:
        signatures = [pl.Series(dtype=pl.Binary)]
        for some in documents.iter_slices(_STEP):
            exact = vectors(some[COLUMN])
            # Small integers multiply and add without rounding, so every machine gets the same bits.
            rounded = np.rint(exact * (127 / np.abs(exact).max(axis=1, keepdims=True).clip(1e-9)))
            sides = np.packbits(rounded @ _planes(exact.shape[1]) > 0, axis=1)
            is_long = some["text_bytes"].to_numpy() > self.max_tokens * _BYTES_PER_TOKEN
            signatures.append(as_column(np.column_stack([sides, rounded.astype(np.int8).view(np.uint8), is_long])))
        return documents.with_columns(signature=pl.concat(signatures))


@cache
def _planes(dimensions: int) -> NDArray[np.float32]:
    signs = draws(np.arange(dimensions * 8 * _SIGNATURE_BYTES)) >> np.uint64(63)
    return (signs.astype(np.float32) * 2 - 1).reshape(dimensions, -1)


def semantic_duplicates(
    job: Job, documents: list[Batch], against: Against, settings: Semantic, max_tokens: int
) -> Output:
    """For each document that means the same as an earlier survivor, that survivor and their cosine."""
    parts = number_documents(job, against, documents)
    bands = choose_bands(byte_agreement(settings.threshold), _SIGNATURE_BYTES)
    lsh = Lsh(settings.threshold, _SIGNATURE_BYTES, 1, *bands, settings.max_comparisons, measure=COSINE)
    links = find_near_copies(job, "semantic", [_Meanings(part, max_tokens) for part in parts], lsh)
    signals = parts_beside(job, "signals", partial(_signals, job.store), parts, links)
    return Output(signals, stats=links.stats | signals.total())


def _signals(store: Store, part: NumberedBatch, links: pl.DataFrame) -> dict[str, Part]:
    if not part.droppable:
        return {}
    found = part.read().join(links, "document")
    signals = found.select("key", semantic_duplicate_of="original_key", semantic_similarity="similarity")
    return {part.name: Part.of(store, signals, {"semantic_duplicates": len(signals)})}
