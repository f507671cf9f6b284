"""Reworded benchmark items: a screen finds passages with a question's words, and embeddings confirm the meaning."""

from collections.abc import Mapping
from functools import lru_cache, partial
from typing import Any

import numpy as np
import polars as pl

from curation_assets.engine.artifact import Artifact, Output
from curation_assets.engine.asset import plain
from curation_assets.engine.job import Job
from curation_assets.engine.parts import Part
from curation_assets.engine.selection import Batch
from curation_assets.models.embeddings import Embedder, Vectors
from curation_assets.resources.hashing import digest
from curation_assets.stages.decontaminate.keywords import keyword_tables
from curation_assets.stages.decontaminate.leaks import labelled, part_of_matches
from curation_assets.stages.decontaminate.runs import FOLDING
from curation_assets.stages.decontaminate.scanning import for_each_benchmark
from curation_assets.stages.decontaminate.screen import KeywordScreen
from curation_assets.stages.decontaminate.settings import LOWEST_SIMILARITY
from curation_assets.text.unicode import text_versions
from curation_assets.text.words import Words, split_words

VERSION = 1
SIGNALS = {
    "paraphrase_benchmark": pl.String,
    "paraphrase_item": pl.String,
    "paraphrase_similarity": pl.Float32,
    "paraphrase_start": pl.UInt32,
    "paraphrase_end": pl.UInt32,
}

_MATCH = {"item": pl.UInt32, "similarity": pl.Float32, "start": pl.UInt32, "end": pl.UInt32}
_QUESTIONS_A_PASSAGE = 2
_CANDIDATES_AT_ONCE = 4_096
_CACHED_QUESTIONS = 20_000
_WORTH_ADJUSTING = 0.68, 0.95
"""Between these similarities, moving a passage's ends may change its verdict."""


def benchmark_keywords(job: Job, index: Artifact, model: Embedder, min_words: int, max_items: int) -> Output:
    """The words by which one benchmark's questions are recognised when they are reworded."""
    tables = keyword_tables(index.table("questions"), model.vocabulary(), min_words, max_items)
    stored = {label: job.store.put(table) for label, table in tables.items()}
    return Output(tables=stored, stats={"questions": len(tables["questions"])})


def paraphrases(
    job: Job, documents: list[Batch], keywords: dict[str, Artifact], indexes: dict[str, Artifact], model: Embedder
) -> Output:
    """The benchmark question that each document says in other words, how alike they are, and where it stands."""
    # One memo whatever the benchmarks, so that adding one leaves the others' results in reach.
    memo = digest(job.node.asset, VERSION, text_versions(), plain(model))
    parts = job.each_part(partial(_part, keywords, indexes, model), documents, memo=memo, memory=model.memory)
    return Output(parts, stats=parts.total())


def _part(keywords: Mapping[str, Artifact], indexes: Mapping[str, Artifact], model: Embedder, batch: Batch) -> Part:
    def prepare(keys: pl.Series) -> tuple[pl.DataFrame, Words]:
        texts = batch.read(["text"], keys)
        return texts, split_words(texts["text"], FOLDING, spans=True)

    found, segments, scanned = for_each_benchmark(batch, keywords, prepare, partial(_matches, model), _MATCH)
    found = found.sort("key", "similarity", "benchmark", "item", descending=[False, True, False, False])
    best = labelled(found.unique("key", keep="first"), indexes).drop("item").rename({"label": "item"})
    signals = best.select("key", pl.exclude("key").name.prefix("paraphrase_")).select("key", *SIGNALS)
    part = part_of_matches(batch.store, signals, found.select("key", "benchmark", "item", "similarity"))
    return Part(part.tables | segments, part.digest, stats={"in": batch.rows}, processed=scanned)


@lru_cache(maxsize=256)
def _loaded(keywords: Artifact) -> tuple[KeywordScreen, pl.DataFrame]:
    questions = keywords.table("questions")
    return KeywordScreen.of(keywords.table("vocabulary"), questions), questions.select("item", "text")


@lru_cache(maxsize=2)
def _question_vectors(model: Embedder) -> dict[str, Vectors]:
    """A worker's cache, since only the questions that some passage resembles are ever embedded."""
    return {}


def _embedded(model: Embedder, texts: list[str], known: dict[str, Vectors]) -> list[Vectors]:
    """The texts that are not yet `known` go to the model together, which a GPU needs to be fast."""
    if new := [text for text in dict.fromkeys(texts) if text not in known]:
        known.update(zip(new, model.embed(pl.Series(new)), strict=True))
    return [known[text] for text in texts]


def _matches(model: Embedder, keywords: Artifact, prepared: tuple[pl.DataFrame, Words]) -> pl.DataFrame:
    (screen, questions), (texts, words) = _loaded(keywords), prepared
    found: list[tuple[Any, ...]] = []
    for some in _likeliest(screen.candidates(texts["text"], words)).sort("row").iter_slices(_CANDIDATES_AT_ONCE):
        asked, known = questions[some["question"]], _question_vectors(model)
        if len(known) > _CACHED_QUESTIONS:
            known.clear()
        encoded = {row: texts["text"][row].encode() for row in some["row"].unique()}
        vectors = _embedded(model, asked["text"].to_list(), known)
        closest = _closest(model, vectors, [encoded[row] for row in some["row"]], some.select("starts", "ends").rows())
        keys = texts["key"][some["row"]]
        found += [(key, item, *match) for key, item, match in zip(keys, asked["item"], closest, strict=True)]
    table = pl.DataFrame(found, {"key": pl.Int64, **_MATCH}, orient="row").filter(
        pl.col("similarity") >= LOWEST_SIMILARITY
    )
    return table.sort("similarity", "start", "end", descending=[True, False, False]).unique(
        ["key", "item"], keep="first"
    )


def _likeliest(candidates: pl.DataFrame) -> pl.DataFrame:
    """Questions made from one template all resemble the same passage, so only its closest are embedded."""
    ordered = candidates.sort("likeness", "question", descending=[True, False], maintain_order=True)
    ordered = ordered.with_columns(start=pl.col("starts").arr.first(), end=pl.col("ends").arr.first())
    ordered = ordered.unique(["row", "question", "start", "end"], keep="first", maintain_order=True)
    return ordered.filter(pl.int_range(pl.len()).over("row", "start") < _QUESTIONS_A_PASSAGE)


def _closest(
    model: Embedder, questions: list[Vectors], texts: list[bytes], bounds: list[tuple[list[int], ...]]
) -> list[tuple[float, int, int]]:
    """Each passage's highest similarity to its question, with the start and end that give it.

    `bounds` has each passage's starts and ends. The first of each is tried, then the other starts, then the other ends.
    """
    known: dict[str, Vectors] = {}
    best = [(-np.inf, 0, 0)] * len(texts)

    def judge(spans: list[tuple[int, int, int]]) -> None:
        passages = _embedded(model, [texts[at][start:end].decode() for at, start, end in spans], known)
        for (at, start, end), passage in zip(spans, passages, strict=True):
            similarity = round(float(np.einsum("d,d->", questions[at], passage, dtype=float)), 4)
            best[at] = max(best[at], (similarity, start, end))

    judge([(at, starts[0], ends[0]) for at, (starts, ends) in enumerate(bounds)])
    unsure = [at for at, match in enumerate(best) if _WORTH_ADJUSTING[0] < match[0] < _WORTH_ADJUSTING[1]]
    judge([(at, start, best[at][2]) for at in unsure for start in bounds[at][0]])
    judge([(at, best[at][1], end) for at in unsure for end in bounds[at][1]])
    return best


def paraphrase_of(signals: Mapping[str, Any], text: str, index: Artifact) -> dict[str, Any]:
    """For a document with a `paraphrase_item`: the passage of its final text, beside the question that it rewords."""
    items = index.store.read(index.manifest.tables["items"], ["item", "label"])
    question = items.filter(label=signals["paraphrase_item"]).join(index.table("questions"), "item")["text"][0]
    return {
        "benchmark": signals["paraphrase_benchmark"],
        "item": signals["paraphrase_item"],
        "similarity": signals["paraphrase_similarity"],
        "question": question,
        "passage": text.encode()[signals["paraphrase_start"] : signals["paraphrase_end"]]
        .decode(errors="ignore")
        .strip(),
    }
