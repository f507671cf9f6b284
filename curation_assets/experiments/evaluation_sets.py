"""The asset `experiments/sets/NAME`: an evaluation set's texts, and the index that keeps them out of training."""

from collections.abc import Iterator, Sequence

import orjson
import polars as pl

from curation_assets.engine.artifact import Output
from curation_assets.engine.asset import Asset
from curation_assets.engine.graph import Graph
from curation_assets.engine.job import Job
from curation_assets.experiments.multiple_choice import Question, Record, read_questions
from curation_assets.io.examples import read_texts
from curation_assets.io.fields import lookup
from curation_assets.io.files import SourceFile
from curation_assets.io.formats import TABLE_FORMATS, format_of
from curation_assets.io.side_files import SideFile
from curation_assets.recipe.experiments import EvaluationSet
from curation_assets.resources.errors import CurateError, RecipeError, nearest
from curation_assets.stages.decontaminate.index import build_index
from curation_assets.stages.decontaminate.items import read_items
from curation_assets.stages.decontaminate.settings import Decontaminate
from curation_assets.stages.read.rephrasing import passages

NGRAM, MIN_WORDS, _MAX_ITEMS = (Decontaminate.model_fields[key].default for key in ("ngram", "min_words", "max_items"))
MAX_BYTES = 50_000_000
_PASSAGE_CHARACTERS = 2_000

TEXTS = pl.Schema({"item": pl.UInt32, "context": pl.String, "text": pl.String, "correct": pl.Boolean})
"""A row for each text, or for each choice of a question, which is then its `context`."""


def set_key(name: str) -> str:
    return f"experiments/sets/{name}"


def evaluation_set(job: Job, files: Sequence[SideFile], settings: EvaluationSet) -> Output:
    """One evaluation set, without the items that are too short or too plain to be found in training text."""
    name, rows, size = job.node.asset.rpartition("/")[2], [], 0
    for number, item in enumerate(item for side in files for item in _items(side.file, settings)):
        own = [(number, item.text, choice, place == item.answer) for place, choice in enumerate(item.choices)]
        if (size := size + sum(len(context) + len(text) for _, context, text, _ in own)) > MAX_BYTES:
            raise _too_large(name)
        rows += own
    if len(rows) == 1:  # One long text, as in a .txt file, must still show how much scores vary within the set.
        rows = [(number, "", text, True) for number, text in enumerate(passages(rows[0][2], _PASSAGE_CHARACTERS))]
    texts = pl.DataFrame(rows, TEXTS, orient="row")
    if texts.is_empty():
        raise CurateError(f"the evaluation set '{name}' is empty: {files[0].file.location} holds no text")

    questions = texts.filter("correct", pl.col("context") != "").select("item", text="context", question=True)
    others = texts.select("item", "text", question=pl.col("context") == "")
    index = build_index(pl.concat([questions, others]), NGRAM, MIN_WORDS, _MAX_ITEMS)
    if index.sizes.is_empty():
        raise CurateError(
            f"no item of the evaluation set '{name}' has {MIN_WORDS} words of its own, so none could be kept out of "
            "the training text"
        )
    if len(index.sizes) == 1:
        raise CurateError(f"the evaluation set '{name}' has one item to score, too few to tell a difference from noise")
    tables = {**index._asdict(), "texts": texts.join(index.sizes, "item", how="semi", maintain_order="left")}
    stats = {
        "items": len(index.sizes),
        "skipped": texts["item"].n_unique() - len(index.sizes),
        "multiple_choice": not questions.is_empty(),
    }
    return Output(tables={label: job.store.put(table) for label, table in tables.items()}, stats=stats)


def _items(file: SourceFile, settings: EvaluationSet) -> Iterator[Question]:
    """A plain text counts as the only choice of an empty question."""
    asked = settings.question or settings.choices or settings.answer or len(settings.text) > 1
    records: list[Record] = []
    if asked or (not settings.text and format_of(file.name) in TABLE_FORMATS):
        records = [orjson.loads(values) for values in read_items([file]).records["values"]]
    if records and not settings.text and (questions := read_questions(records, settings, file.location)):
        yield from questions
    elif len(settings.text) > 1:
        for number, record in enumerate(records, 1):
            yield Question("", [_joined(record, settings.text, f"item {number} of {file.location}")], 0)
    elif records and not settings.text and "text" not in map(str.lower, records[0]):
        raise CurateError(
            f"{file.location} has neither a field 'text' nor multiple-choice questions. Name the fields to score, "
            "as in {path: ..., text: [A, B]} or {path: ..., question: A, choices: [B, C]}; "
            f"it has {', '.join(records[0])}"
        )
    else:
        field = settings.text[0] if settings.text else "text"
        yield from (Question("", [text], 0) for text in read_texts(file.location, field))


def _joined(record: Record, fields: Sequence[str], place: str) -> str:
    for name in fields:
        if not isinstance(lookup(record, name), str):
            raise CurateError(f"{place} has no text in the field '{name}'; {nearest(name, record)}")
    return "\n".join(lookup(record, name) for name in fields)


def _too_large(name: str) -> RecipeError:
    message = f"an evaluation set may have {MAX_BYTES // 10**6} MB: give a sample, since every proxy scores all of it"
    return RecipeError(message, f"experiments.evaluate.{name}")


def add_evaluation_set(graph: Graph, name: str, settings: EvaluationSet) -> Asset:
    files = graph.side_files(settings.path, f"experiments.evaluate.{name}")
    if sum(side.file.size or 0 for side in files) > MAX_BYTES:
        raise _too_large(name)
    reading = settings.model_copy(update={"path": "", "held_out": False})  # Neither changes what is read.
    return graph.add(Asset(set_key(name), evaluation_set, {"files": files, "settings": reading}, 2))
