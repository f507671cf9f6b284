"""Training fastText classifiers, shrinking them, and scoring with them."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from curation_assets.models.fasttext import LABEL, as_lines, predict
from curation_assets.resources.errors import CurateError
from curation_assets.stages.quality.labels import Weights
from curation_assets.stages.quality.training import CHARACTERS_PER_EXAMPLE
from curation_assets.text.scripts import spaced

_PASSAGE = r"(?:\S+\s*){1,30}"
_LEAST_UPDATES = 100_000
_CHUNK = 5_000


def train(
    examples: pl.DataFrame,
    out: Path,
    *,
    balance: bool,
    word_ngrams: int,
    learning_rate: float,
    seed: int,
) -> None:
    """Save a model of `label` from `text`. With `balance`, the smaller classes are repeated to weigh the same.

    fastText divides each update among the words of its line, so whole documents teach it slowly. It learns from short
    passages instead; being linear, it then scores a document as the average of them.
    """
    import fasttext

    starts = examples["text"].str.slice(0, CHARACTERS_PER_EXAMPLE)
    passages = (
        examples.select("label", passage=as_lines(spaced(starts)).str.extract_all(_PASSAGE))
        .explode("passage")
        .drop_nulls()
    )
    classes = passages.with_row_index().group_by("label", maintain_order=True).agg("index")["index"]
    largest = max(map(len, classes))
    order = np.concatenate([np.resize(rows.to_numpy(), largest if balance else len(rows)) for rows in classes])
    np.random.default_rng(seed).shuffle(order)
    lines = out.with_suffix(".passages")
    with lines.open("wb") as file:
        for start in range(0, len(order), 100_000):
            chunk = passages[order[start : start + 100_000]].select(pl.format(LABEL + "{} {}", "label", "passage"))
            chunk.write_csv(file, include_header=False, quote_style="never")
    try:
        model = fasttext.train_supervised(
            str(lines),
            dim=16,
            lr=learning_rate,
            epoch=int(np.clip(_LEAST_UPDATES / len(order), 5, 100)),
            wordNgrams=word_ngrams,
            bucket=min(30 * len(passages), 4_000_000),
            minCount=2,
            seed=seed,
            thread=1,  # More would race, and give another model each time.
            verbose=0,
        )
    except RuntimeError as error:
        raise CurateError(f"fastText could not be trained ({error}): lower `learning_rate`") from None
    lines.unlink()
    save_folded(model, out)


def save_folded(model: Any, out: Path) -> None:
    """Save an equivalent model whose vectors have one number per class.

    A prediction multiplies the mean of the word vectors by the output matrix. Doing that product once, for every word,
    turns DCLM's 100 numbers a word into 2: each worker can then hold its own copy, and scores faster.
    """
    if not model.is_quantized():
        words, classes = np.asarray(model.f.getInputMatrix()), np.asarray(model.f.getOutputMatrix())
        if len(classes) < words.shape[1]:
            # Unlike `@`, einsum uses no threads that could change the order of a sum.
            model.set_matrices(np.einsum("wd,cd->wc", words, classes, order="C"), np.eye(len(classes)))
    model.save_model(str(out))


def outputs(model: Path, texts: pl.Series, weights: Weights) -> pl.DataFrame:
    """The likeliest `class` with its `class_score`, and the `score`: the sum of weight times probability."""
    wanted = {"class": pl.col("labels").list.first(), "class_score": pl.col("scores").list.first()}
    if weights:
        weight = pl.col("labels").list.eval(pl.element().replace_strict(weights, default=0, return_dtype=pl.Float32))
        wanted["score"] = (weight * pl.col("scores")).list.sum()
    chunks = (texts.slice(start, _CHUNK) for start in range(0, max(1, len(texts)), _CHUNK))
    return pl.concat(predict(model, chunk, k=-1 if weights else 1).select(**wanted) for chunk in chunks)
