"""Building the classifiers that learn: from examples, from a language model's grades, or from reference text."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from curation_assets.engine.artifact import Artifact, Check, Output
from curation_assets.engine.job import Job
from curation_assets.models.ngrams import NgramModel
from curation_assets.resources.errors import CurateError
from curation_assets.stages.quality import fasttext_classifier, perplexity
from curation_assets.stages.quality.classifiers import FEWEST_EXAMPLES
from curation_assets.stages.quality.evaluation import auc, beats_chance, histogram, rank_correlation
from curation_assets.stages.quality.fasttext_classifier import CHARACTERS_PER_EXAMPLE
from curation_assets.stages.quality.sampling import Pool, sample
from curation_assets.stages.quality.scorer import model_folder, publish

_CHARACTERS_PER_REFERENCE = 50_000
_MOST_HELD_OUT = 5_000


def train_fasttext(job: Job, positives: Pool, negatives: Pool, examples: int, **training: Any) -> Output:
    """A fastText classifier of positive against negative examples.

    A model remembers its examples, and would score the sampled part of a crawl far below the rest. So if a source is
    sampled there are two models, and each document is scored by the one that never saw its half of the source.
    """
    good, bad = (
        sample(job, pool, examples, training["seed"], CHARACTERS_PER_EXAMPLE) for pool in (positives, negatives)
    )
    bad = bad.join(good, "draw", how="anti", maintain_order="left")
    _require(job, good, "positives")
    _require(job, bad, "negatives that are not also positives")
    models = 2 if good["half"].count() or bad["half"].count() else 1
    # Model `i` never sees fold `i`. Of example files, a fifth in all is held out.
    fold = pl.coalesce("half", pl.int_range(pl.len()) % (5 * models))
    labelled = pl.concat(table.select("text", label=label, fold=fold) for label, table in ((1, good), (0, bad)))
    held_out, options = _fit(job, labelled, models, {"1": 1.0}, training | {"balance": True})

    scores, positive = held_out["score"].to_numpy(), held_out["label"].to_numpy() == 1
    stats = {
        "positives": good.height,
        "negatives": bad.height,
        "held_out": held_out.height,
        "held_out_auc": round(auc(scores, positive), 4),
        "score_histogram": histogram(scores, pl.Series(np.where(positive, "positives", "negatives"))),
    }
    message = f"its AUC on {held_out.height:,} held-out examples is {stats['held_out_auc']}"
    return publish(job, "fasttext", options, stats, _learnt(beats_chance(scores, positive), message))


def distil(job: Job, labels: Artifact, documents: Pool, examples: int, max_characters: int, **training: Any) -> Output:
    """A fastText model of a language model's grades. Its score is the grade that it expects."""
    given = pl.read_parquet(labels.folder / "labels.parquet", glob=False).select("draw", "grade").drop_nulls()
    graded = sample(job, documents, examples, training["seed"], max_characters).join(
        given, "draw", maintain_order="left"
    )
    if graded.height < 2 * FEWEST_EXAMPLES:
        raise CurateError(
            f"{job.node.asset} needs {2 * FEWEST_EXAMPLES} grades, and only {graded.height} answers held one. Read "
            f"them in {labels.folder / 'labels.parquet'}; then change `prompt`, `model` or `parameters.max_tokens`"
        )
    label = pl.col("grade").round(mode="half_away_from_zero").cast(pl.Int64)
    labelled = graded.select("text", "grade", label=label, fold=pl.int_range(pl.len()) % 5)
    weights = {str(grade): float(grade) for grade in labelled["label"].unique().sort()}
    held_out, options = _fit(job, labelled, 1, weights, training | {"balance": False})

    scores, grades = held_out["score"].to_numpy(), held_out["grade"].to_numpy()
    stats = {
        "examples": graded.height,
        "held_out": held_out.height,
        "held_out_spearman": round(rank_correlation(scores, grades), 4),
        "held_out_mean_error": round(float(np.abs(scores - grades).mean()), 4),
        "held_out_same_grade": round(float((np.abs(scores - grades) <= 0.5).mean()), 4),
        "score_histogram": histogram(scores, held_out["label"]),
    }
    message = f"its rank correlation with {held_out.height:,} held-out grades is {stats['held_out_spearman']}"
    return publish(job, "fasttext", options, stats, _learnt(beats_chance(scores, grades), message))


def train_perplexity(
    job: Job, references: Mapping[str, Pool], examples: int, max_words: int, order: int, seed: int
) -> Output:
    """An n-gram model of each language's reference text."""
    stats, held_out, failed = {}, [], []
    for language, pool in references.items():
        texts = sample(job, pool, examples, seed, _CHARACTERS_PER_REFERENCE)
        _require(job, texts, f"reference texts for '{language}'" if len(references) > 1 else "reference texts")
        held = min(texts.height // 5, 200)
        enough = texts["text"].str.len_chars().cast(pl.Int64).cum_sum().search_sorted(10 * max_words) + held + 1
        hashes, offsets = perplexity.words(texts["text"].head(enough))
        training = np.minimum(offsets[held:], offsets[held] + max_words)
        if training[0] == training[-1]:
            raise CurateError(f"{job.node.asset}: the reference texts hold no words")
        model = NgramModel.train(hashes, np.unique(training), order, min_count=2)
        model.save(model_folder(job) / language)

        hashes, offsets = hashes[: offsets[held]], offsets[: held + 1]
        true, jumbled = (
            perplexity.perplexities(model, words, offsets)
            for words in (hashes, perplexity.shuffled(hashes, offsets, seed))
        )
        stats[language] = {
            "words": int(training[-1] - training[0]),
            "held_out_perplexity": round(float(np.median(true)), 1),
            "shuffled_perplexity": round(float(np.median(jumbled)), 1),
        }
        held_out.append(pl.DataFrame({"score": true}).with_columns(language=pl.lit(language)))
        if np.mean(true < jumbled) < 0.75:
            failed.append(language)
    message = "held-out text is {}less surprising than the same words shuffled"
    learnt = _learnt(not failed, message.format("no " if failed else "") + "".join(f" ({name})" for name in failed))
    scores = pl.concat(held_out)
    shown = {"languages": stats, "score_histogram": histogram(scores["score"].to_numpy(), scores["language"])}
    return publish(job, "perplexity", {"languages": list(references)}, shown, learnt)


def _require(job: Job, texts: pl.DataFrame, what: str) -> None:
    if texts.height < FEWEST_EXAMPLES:
        raise CurateError(f"{job.node.asset} needs at least {FEWEST_EXAMPLES} different {what}, and has {texts.height}")


def _learnt(passed: bool, message: str) -> Check:
    return Check(passed, message if passed else f"it learnt nothing, since {message}. Give it more or clearer examples")


def _fit(
    job: Job, examples: pl.DataFrame, models: int, weights: dict[str, float], training: dict[str, Any]
) -> tuple[pl.DataFrame, dict[str, Any]]:
    """The held-out examples with their `score`, and the options that apply the models."""
    examples.write_parquet(job.scratch / "examples.parquet")
    paths = [model_folder(job) / f"model-{fold}.bin" for fold in range(models)]
    held_out = job.map(partial(_fit_fold, job.scratch, weights, training), list(enumerate(paths)))
    return pl.concat(held_out), {"models": [path.name for path in paths], "weights": weights, "spaced": True}


def _fit_fold(
    scratch: Path, weights: dict[str, float], training: dict[str, Any], task: tuple[int, Path]
) -> pl.DataFrame:
    fold, path = task
    examples = pl.scan_parquet(scratch / "examples.parquet", glob=False)
    fasttext_classifier.train(examples.filter(pl.col("fold") != fold).collect(), path, scratch, **training)
    held_out = examples.filter(pl.col("fold") == fold, pl.int_range(pl.len()).over("label", "fold") < _MOST_HELD_OUT)
    texts = fasttext_classifier.spaced((table := held_out.collect())["text"])
    return table.drop("text").with_columns(score=fasttext_classifier.scores(path, texts, weights))
