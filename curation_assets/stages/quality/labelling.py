"""Grading a sample of documents with a language model."""

from typing import Any

import polars as pl
from pydantic import JsonValue

from curation_assets.engine.artifact import Check, Output
from curation_assets.engine.job import Job
from curation_assets.models.language_model import Endpoint, Generation, ask
from curation_assets.stages.quality.rubric import read_score
from curation_assets.stages.quality.sampling import Pool, sample


def label(
    job: Job,
    documents: Pool,
    examples: int,
    seed: int,
    max_characters: int,
    prompt: str,
    scale: tuple[int, int],
    model: str,
    parameters: dict[str, JsonValue],
    endpoint: Endpoint,
) -> Output:
    """A language model's answer for each sampled document, with the grade that it gives or why it gives none."""
    texts = sample(job, documents, examples, seed, max_characters)
    answers = ask(job, texts, prompt, Generation(model, parameters), endpoint)

    grades = [read_score(answer, scale) if finish == "stop" else None for answer, finish in answers.iter_rows()]
    unfinished = pl.col("finish").replace({"stop": "unparsable", "length": "cut_short"})
    # A source's text is not copied here, where a takedown would not find it.
    named = texts.select("id", "url", text=pl.when(pl.col("id").is_null()).then("text"), draw="draw")
    labels = named.hstack(answers).with_columns(grade=pl.Series(grades, dtype=pl.Float64))
    labels = labels.with_columns(problem=pl.when(pl.col("grade").is_null()).then(unfinished)).drop("finish")
    (job.scratch / "labels").mkdir()
    labels.write_parquet(job.scratch / "labels" / "labels.parquet")

    graded = labels["grade"].count()
    stats = {
        "asked": labels.height,
        "grades": {f"{grade:g}": count for grade, count in _counts(labels["grade"])},
        "problems": dict(_counts(labels["problem"])),
    }
    return Output(
        folder=job.store.publish(job.scratch / "labels", job.node.asset.replace("/", "-")),
        stats=stats,
        checks={
            "graded": Check(graded >= 0.9 * labels.height, f"{graded:,} of {labels.height:,} answers hold a grade")
        },
    )


def _counts(values: pl.Series) -> list[tuple[Any, ...]]:
    return sorted(values.drop_nulls().value_counts().rows())
