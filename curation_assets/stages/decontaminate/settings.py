"""The recipe's `decontaminate` block."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PositiveInt, model_validator

from curation_assets.io.side_files import SidePath
from curation_assets.recipe.settings import Name, Settings, Share, Switch, recipe_keys

LOWEST_SIMILARITY = 0.7
"""Less similar passages are not recorded."""

_MODES = {"gpt3": {"ngram": 13, "min_overlap": 0.0}, "llama3": {"ngram": 8, "min_overlap": 0.5}}


def _column(name: Any) -> Any:
    return f"column_{name}" if type(name) is int else name


class Benchmark(Settings):
    """One evaluation set. A path alone will do."""

    path: SidePath
    """A file, folder, glob or URL (`hf://datasets/OWNER/NAME@REVISION/...`) of JSONL, JSON, CSV, TSV, Parquet or
    text with one item a line."""

    fields: tuple[Annotated[str, BeforeValidator(_column)], ...] = ()
    """The fields to look for, the question first; `a.b` is nested, and a number counts columns from 1. By default,
    all of an item's text."""

    header: bool | None = None
    """Whether CSV and TSV files name their columns. By default this is told from the first row."""

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, value: Any) -> Any:
        return {"path": value} if isinstance(value, str) else value


class Paraphrases(Settings):
    """Also find questions that a document says in other words. This needs the extra `embeddings`."""

    min_similarity: float = Field(0.84, ge=LOWEST_SIMILARITY, le=1)
    """The cosine between the embeddings of a passage and a question from which one is a rewording of the other. Our
    value for the default model: below it, different problems about the same things begin to match."""


class Decontaminate(Settings):
    """Find documents that hold items of evaluation benchmarks, in every source."""

    benchmarks: dict[Name, Benchmark] = Field(min_length=1)
    """The benchmarks, by name."""

    mode: Literal["gpt3", "llama3"] = "gpt3"
    """Sets `ngram` and `min_overlap`. `gpt3`: any shared 13-gram. `llama3`: 8-grams that cover half of an item."""

    ngram: int = Field(13, ge=4, le=100)
    """Words in a row that a document must share with an item, as in GPT-3. In a script without spaces, a character or
    syllable counts as three fifths of a word."""

    min_overlap: Share = 0.0
    """The share of an item, or of its question, that those n-grams must cover."""

    min_words: int = Field(8, ge=3)
    """A question too short for an n-gram must match whole and, with its options, have this many words. Shorter
    items are skipped and counted. GPT-3's shortest n-gram was 8."""

    max_items: PositiveInt = 10
    """A phrase that more items of one benchmark share, such as an instruction, is ignored."""

    max_documents: PositiveInt = 10
    """A phrase that more documents of a snapshot hold without the rest of its item is ignored, as in GPT-3."""

    paraphrases: Switch[Paraphrases] = None
    """Also find questions that a document says in other words. This needs the extra `embeddings`."""

    action: Literal["drop", "report"] = "drop"
    """`report` keeps every document, and only sets the signals and writes the lists of items."""

    @model_validator(mode="before")
    @classmethod
    def _from_mode(cls, block: Any) -> Any:
        return _MODES.get(str(block.get("mode")), {}) | block if isinstance(block, dict) else block


@recipe_keys
class DecontaminateKey(Settings):
    decontaminate: Annotated[Decontaminate | None, BeforeValidator(lambda value: None if value is False else value)] = (
        None
    )
    """Keep evaluation benchmarks out of the corpus."""
