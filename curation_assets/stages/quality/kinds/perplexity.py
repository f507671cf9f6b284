"""CCNet's measure: how surprising a document is to an n-gram model of reference text."""

from collections.abc import Mapping
from typing import Annotated, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import Field

from curation_assets.engine.artifact import Artifact, Output
from curation_assets.engine.asset import Asset
from curation_assets.engine.graph import Graph
from curation_assets.engine.job import Job
from curation_assets.models.ngrams import NgramModel
from curation_assets.recipe.settings import Name
from curation_assets.resources.errors import CurateError
from curation_assets.stages.quality.classifiers import Scorer, classifier_kind
from curation_assets.stages.quality.evaluation import histogram
from curation_assets.stages.quality.model_folder import ModelFolder, publish, read_options
from curation_assets.stages.quality.sampling import Examples, Pool, Sampling, sample
from curation_assets.stages.quality.training import FEWEST_EXAMPLES, LEARNT, learnt, require_examples
from curation_assets.text.buffers import Offsets
from curation_assets.text.hashes import Hashes
from curation_assets.text.words import Folding, split_words

OTHER_LANGUAGES = "other"

_FOLDING = Folding(digits=True)
_CHARACTERS_PER_REFERENCE = 50_000


@classifier_kind
class Perplexity(Sampling):
    """An n-gram language model of reference text, as in CCNet. Lower is better."""

    kind: Literal["perplexity"]
    reference: Examples | Annotated[dict[Name, Examples], Field(min_length=1)]
    """A source, a path or a list of these; or one such for each language, with `other` for all that are not named."""
    examples: int = Field(100_000, ge=FEWEST_EXAMPLES)
    """The most documents sampled for each language."""
    max_words: int = Field(10_000_000, ge=1_000, le=500_000_000)
    """The most words that each model learns from. Training takes about 250 bytes of memory a word."""
    order: int = Field(5, ge=2, le=8)
    """The longest n-gram. CCNet's value."""

    def declare(self, graph: Graph, name: str) -> Scorer:
        each = self.reference if isinstance(self.reference, dict) else {OTHER_LANGUAGES: self.reference}
        pools = {language: self.pool(graph, texts, f"classifiers.{name}.reference") for language, texts in each.items()}
        arguments = {"references": pools} | self.model_dump(include={"examples", "max_words", "order", "seed"})
        asset = graph.add(Asset(f"classifiers/{name}", train_perplexity, arguments, 2, checks=LEARNT))
        return Scorer(score, {"model": asset}, columns=("text", "language") if each is self.reference else ("text",))


def train_perplexity(
    job: Job, references: Mapping[str, Pool], examples: int, max_words: int, order: int, seed: int
) -> Output:
    """An n-gram model of each language's reference text."""
    stats, held_out, failed = {}, [], []
    for language, pool in references.items():
        texts = sample(job, pool, examples, seed, _CHARACTERS_PER_REFERENCE)
        require_examples(job, texts, f"reference texts for '{language}'" if len(references) > 1 else "reference texts")
        held = min(texts.height // 5, 200)
        enough = texts["text"].str.len_chars().cast(pl.Int64).cum_sum().search_sorted(10 * max_words) + held + 1
        hashes, offsets = words(texts["text"].head(enough))
        training = np.minimum(offsets[held:], offsets[held] + max_words)
        if training[0] == training[-1]:
            raise CurateError(f"{job.node.asset}: the reference texts hold no words")
        model = NgramModel.train(hashes, np.unique(training), order, min_count=2)
        with ModelFolder.of(job).adding() as local:
            model.save(local / language)

        hashes, offsets = hashes[: offsets[held]], offsets[: held + 1]
        true, jumbled = (
            perplexities(model, order_of_words, offsets) for order_of_words in (hashes, shuffled(hashes, offsets, seed))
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
    check = learnt(not failed, message.format("no " if failed else "") + "".join(f" ({name})" for name in failed))
    scores = pl.concat(held_out)
    shown = {"languages": stats, "score_histogram": histogram(scores["score"].to_numpy(), scores["language"])}
    return publish(job, {"languages": list(references)}, shown, check)


def score(documents: pl.DataFrame, model: Artifact) -> pl.DataFrame:
    languages = read_options(model.folder)["languages"]
    found = documents.get_column("language", default=pl.repeat("", len(documents), eager=True)).cast(pl.String)
    unknown = ~found.fill_null("").is_in(languages)
    if unknown.any() and OTHER_LANGUAGES not in languages:
        raise CurateError(
            f"the perplexity model has no `reference` for the language '{found.filter(unknown)[0]}', only for "
            f"{', '.join(languages)}: add one, add one for `{OTHER_LANGUAGES}`, or leave it out of `language.keep`"
        )
    chosen = found.set(unknown, OTHER_LANGUAGES)
    scores = np.empty(len(documents), np.float32)
    for language in chosen.unique():
        split = words(documents["text"].filter(chosen == language))
        scores[(chosen == language).to_numpy()] = perplexities(NgramModel.load(model.folder / language), *split)
    return pl.DataFrame({"score": scores})


def words(texts: pl.Series) -> tuple[Hashes, Offsets]:
    """Lower-cased and with every digit as 0, as in CCNet."""
    return split_words(texts, _FOLDING)[:2]


def perplexities(model: NgramModel, hashes: Hashes, offsets: Offsets) -> NDArray[np.float32]:
    """Per word. A document without words counts as one unknown word."""
    counts = np.diff(offsets)
    bits = np.where(counts, model.total_bits(hashes, offsets) / np.maximum(counts, 1), model.unseen_bits)
    return np.exp2(bits).astype(np.float32)


def shuffled(hashes: Hashes, offsets: Offsets, seed: int) -> Hashes:
    """Each document's words in random order: a model that has learnt the language finds them more surprising."""
    documents = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
    return hashes[np.argsort(documents + np.random.default_rng(seed).random(len(hashes)))]
