"""A language model labels a sample of documents, and a fastText model learns from its labels."""

from typing import Annotated, Any, Literal, Self

import numpy as np
import polars as pl
from pydantic import BeforeValidator, Field, JsonValue, PositiveInt, model_validator

from curation_assets.engine.artifact import Artifact, Check, Output
from curation_assets.engine.asset import Asset, Unhashed
from curation_assets.engine.graph import Graph
from curation_assets.engine.job import Job
from curation_assets.models.chat import Chat
from curation_assets.models.language_model import Endpoint, Generation, LanguageModel, Prompt
from curation_assets.recipe.settings import Name
from curation_assets.resources.errors import CurateError
from curation_assets.stages.quality.classifiers import Scorer, classifier_kind
from curation_assets.stages.quality.evaluation import beats_chance, histogram, rank_correlation
from curation_assets.stages.quality.kinds.fasttext import LIBRARIES, FastTextTraining, learner, trained
from curation_assets.stages.quality.labels import Label, Weights, label_weights
from curation_assets.stages.quality.model_folder import publish
from curation_assets.stages.quality.rubric import EDUCATIONAL_VALUE, class_prompt, read_class, read_score
from curation_assets.stages.quality.sampling import Examples, Pool, Sampling, members, sample
from curation_assets.stages.quality.training import FEWEST_EXAMPLES, LEARNT, fit, learn, learnt
from curation_assets.takedowns import fingerprints
from curation_assets.text.pii import spans

_LABELS = "labels.parquet"
_MASKING_MARGIN = 8_000
"""Characters past the shown ones that masking sees, so that it knows an address or a private key that the cut parts."""


def _with_meanings(classes: Any) -> Any:
    return dict.fromkeys(map(str, classes), "") if isinstance(classes, list) else classes


@classifier_kind
class Distilled(LanguageModel, FastTextTraining, Sampling):
    """A language model labels a sample, and a fastText model learns from it, after FineWeb-Edu and Llama 3."""

    kind: Literal["llm"]
    sample: Examples
    """The texts to label: a source, a path, or a list of these."""
    examples: int = Field(2_000, ge=2 * FEWEST_EXAMPLES)
    """How many documents are labelled. Raising it asks about the added ones only."""
    prompt: Prompt | None = None
    """The rubric, with `{text}` where the document goes. It must ask for a line `Score: N` or `Class: NAME`, or for
    the bare grade or class. By default it asks for educational value, or for one of `classes`."""
    scale: tuple[int, int] = (0, 5)
    """The lowest and the highest grade."""
    classes: Annotated[dict[Name, str], BeforeValidator(_with_meanings), Field(min_length=2)] | None = None
    """In place of grades: the classes to choose from, as a list or each with its meaning."""
    label: Label = None
    """Among `classes`, the one whose probability is the score, or a weight for each of several."""
    max_characters: PositiveInt = 4_000
    """How much of each document is shown."""

    @model_validator(mode="after")
    def _grades_or_classes(self) -> Self:
        if not 0 <= self.scale[0] < self.scale[1] <= 100:
            raise ValueError("`scale` must be the lowest grade and then the highest, within 0 to 100")
        if self.classes and "scale" in self.changed_keys:
            raise ValueError("give `scale` or `classes`, not both")
        if self.label and not self.classes:
            raise ValueError("`label` names one of `classes`; with grades, the score is the expected grade")
        return self

    def declare(self, graph: Graph, name: str) -> Scorer:
        key, classes = f"classifiers.{name}", list(self.classes or ())
        sampled = self.model_dump(include={"examples", "seed", "max_characters"})
        sampled["documents"] = self.pool(graph, self.sample, f"{key}.sample")
        maskings = [self.masking(graph.recipe.sources.get(member)) for member in members(self.sample)]
        asking = sampled | {
            "prompt": self.prompt or (class_prompt(self.classes) if self.classes else EDUCATIONAL_VALUE),
            "scale": self.scale,
            "classes": classes,
            "model": self.model,
            "parameters": self.request_fields(max_tokens=400, temperature=0),
            "maskings": [each for place, each in enumerate(maskings) if each and each not in maskings[:place]],
            "endpoint": Unhashed(self.endpoint),
        }
        checks = {"graded": "At least nine answers in ten hold a grade or a class."}
        labels = graph.add(Asset(f"labels/{name}", label, asking, 3, "", spans.LIBRARIES, checks=checks, alone=True))
        weights = label_weights(self.label, classes, f"{key}.label")
        training = (
            sampled | {"labels": labels, "weights": weights} | self.model_dump(include={*FastTextTraining.model_fields})
        )
        asset = graph.add(Asset(f"classifiers/{name}", distil, training, 2, libraries=LIBRARIES, checks=LEARNT))
        return Scorer(trained, {"model": asset}, libraries=LIBRARIES)


def label(
    job: Job,
    documents: Pool,
    examples: int,
    seed: int,
    max_characters: int,
    prompt: str,
    scale: tuple[int, int],
    classes: list[str],
    model: str,
    parameters: dict[str, JsonValue],
    maskings: list[spans.Masking],
    endpoint: Endpoint,
) -> Output:
    """A language model's answer for each sampled document, with its grade or class, or why it has none."""
    texts = sample(job, documents, examples, seed, max_characters, _MASKING_MARGIN)
    # A purge finds an answer by its document's name, so an example from a file gets a name and a fingerprint.
    is_example = texts["id"].is_null()
    texts = texts.with_columns(id=pl.coalesce("id", pl.format("example {}", "draw")))
    fingerprints.keep(job.store, texts.filter(is_example).select("id", extracted_text="text"))
    for masking in maskings:
        texts = texts.with_columns(text=spans.mask(texts["text"], masking))
    texts = texts.with_columns(pl.col("text").str.slice(0, max_characters))
    with Chat(job, Generation(model, parameters), endpoint) as chat:
        answers = chat.ask(texts, prompt)

    whole = [answer if finish == "stop" else "" for answer, finish in answers.iter_rows()]
    if classes:
        given = pl.Series("class", [read_class(answer, classes) for answer in whole], pl.String)
    else:
        given = pl.Series("grade", [read_score(answer, scale) for answer in whole], pl.Float64)
    unfinished = pl.col("finish").replace({"stop": "unparsable", "length": "cut_short"})
    # A source's text is not copied here, where a takedown would not find it.
    named = texts.select("id", "url", text=pl.when(is_example).then("text"), draw="draw")
    labels = named.hstack(answers).with_columns(given, problem=pl.when(given.is_null()).then(unfinished)).drop("finish")
    (job.scratch / "labels").mkdir()
    labels.write_parquet(job.scratch / "labels" / _LABELS)

    stats = {"asked": labels.height, "classes" if classes else "grades": _counts(given)}
    message = f"{given.count():,} of {labels.height:,} answers hold a {given.name}"
    return Output(
        folder=job.store.publish(job.scratch / "labels", job.node.asset.replace("/", "-")),
        stats=stats | {"problems": _counts(labels["problem"])},
        checks={"graded": Check(given.count() >= 0.9 * labels.height, message)},
    )


def distil(
    job: Job, labels: Artifact, documents: Pool, examples: int, max_characters: int, weights: Weights, **training: Any
) -> Output:
    """A fastText model of a language model's labels. With grades, its score is the grade that it expects."""
    given = pl.read_parquet(labels.folder / _LABELS, glob=False)
    given = given.select("draw", pl.selectors.by_name("grade", "class", require_all=False)).drop_nulls()
    texts = sample(job, documents, examples, training["seed"], max_characters)
    labelled = texts.join(given, "draw", maintain_order="left").with_columns(fold=pl.int_range(pl.len()) % 5)
    if labelled.height < 2 * FEWEST_EXAMPLES:
        raise CurateError(
            f"{job.node.asset} needs {2 * FEWEST_EXAMPLES} labels, and only {labelled.height} answers held one. Read "
            f"them in {labels.location / _LABELS}; then change `prompt`, `model` or `parameters.max_tokens`"
        )
    fasttext = learner(balance=False, **training)
    if "class" in labelled:
        return learn(job, fasttext, labelled.select("text", "fold", label="class"), 1, weights)

    labelled = labelled.select("text", "grade", "fold", label=pl.col("grade").round(0, "half_away_from_zero").cast(int))
    weights = {str(grade): float(grade) for grade in labelled["label"].unique().sort()}
    held_out, options = fit(job, fasttext, labelled, 1, weights)
    scores, grades = held_out["score"].to_numpy(), held_out["grade"].to_numpy()
    stats = {
        "examples": labelled.height,
        "held_out": held_out.height,
        "held_out_spearman": round(rank_correlation(scores, grades), 4),
        "held_out_mean_error": round(float(np.abs(scores - grades).mean()), 4),
        "held_out_same_grade": round(float((np.abs(scores - grades) <= 0.5).mean()), 4),
        "score_histogram": histogram(scores, held_out["label"]),
    }
    message = f"its rank correlation with {held_out.height:,} held-out grades is {stats['held_out_spearman']}"
    return publish(job, options | {"has_classes": True}, stats, learnt(beats_chance(scores, grades), message))


def _counts(values: pl.Series) -> dict[str, int]:
    counted = sorted(values.drop_nulls().value_counts().rows())
    return {value if isinstance(value, str) else f"{value:g}": count for value, count in counted}
