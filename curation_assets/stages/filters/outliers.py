"""How far a document's words stray from those of its source, as in Llama 3 (Grattafiori et al., 2024)."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from curation_assets.engine.artifact import Artifact, Output
from curation_assets.engine.job import Job
from curation_assets.engine.selection import Batch
from curation_assets.resources.hashing import digest
from curation_assets.stages.filters.shares import totals
from curation_assets.stages.filters.statistics import word_counts
from curation_assets.text.words import Words, split_words

BUCKETS = 1 << 18
_MOST_PARTS = 64
_UNSEEN = 0.01  # The share of the reference that is set aside for words that it lacks.
_SAMPLE_LENGTHS = 2 ** np.arange(21)


def _bucketed(texts: pl.Series) -> Words:
    words = split_words(texts)
    return words._replace(hashes=words.hashes % np.uint64(BUCKETS))


def word_distribution(job: Job, documents: list[Batch]) -> Output:
    """How often each word occurs in the snapshot, by hash bucket, from at most 64 parts."""
    chosen = sorted(documents, key=lambda batch: digest(batch.part))[:_MOST_PARTS]
    counts = sum(job.map(_bucket_counts, chosen), np.zeros(BUCKETS, np.int64))
    return Output(tables={"counts": job.store.put(pl.DataFrame({"count": counts}))})


def _bucket_counts(batch: Batch) -> NDArray[np.int64]:
    return np.bincount(_bucketed(batch.read()["text"]).hashes.astype(np.int64), minlength=BUCKETS)


def word_divergence(documents: pl.DataFrame, reference: Artifact) -> pl.DataFrame:
    """How far each text's words stray from those of its snapshot."""
    counts = reference.table("counts")["count"].to_numpy()
    return pl.DataFrame({"word_divergence": excess_divergence(documents["text"], counts)})


def excess_divergence(texts: pl.Series, reference: NDArray[np.int64]) -> NDArray[np.float64]:
    """The Kullback-Leibler divergence in nats of each text's words from the reference, less what chance gives.

    The plain divergence would mostly measure length: a short text cannot use all of a vocabulary.
    """
    smoothed = reference + _UNSEEN * max(reference.sum(), 1) / BUCKETS
    expected = smoothed / smoothed.sum()
    words = _bucketed(texts)
    counts, share = word_counts(words), pl.col("share")
    counts = counts.with_columns(expected=expected[counts["word"].to_numpy()])
    divergence = totals(counts, len(texts), nats=share * (share / pl.col("expected")).log())["nats"]
    lengths = np.diff(words.offsets)
    chance = np.interp(np.log(np.maximum(lengths, 1)), np.log(_SAMPLE_LENGTHS), _chance_divergence(expected))
    return np.where(lengths > 0, divergence - chance, 0)


def _chance_divergence(expected: NDArray[np.float64]) -> list[float]:
    """The mean divergence of so many words drawn from the reference itself, each word's count taken as Poisson."""
    shares, buckets = np.unique(expected, return_counts=True)
    seen = np.arange(1, 64)[:, None]
    log_factorials = np.cumsum(np.log(seen), axis=0)
    means = []
    for length in _SAMPLE_LENGTHS:
        rate = length * shares
        chances = np.exp(seen * np.log(rate) - rate - log_factorials)
        each = np.where(rate < 20, (chances * seen * np.log(seen / rate)).sum(axis=0), 0.5)  # Its limit is 1/2.
        means.append(float(each @ buckets / length))
    return means
