"""The recipe's `experiments` block. It adds no asset to a plain run, and changes no corpus."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveInt, model_validator

from curation_assets.recipe.amounts import Amount
from curation_assets.recipe.settings import Name, Settings, recipe_keys

Fields = Annotated[tuple[str, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


class EvaluationSet(Settings):
    """Text or multiple-choice questions on which proxies are scored. A path alone will do."""

    path: str
    """A file, folder, glob or URL, in any format that a source may have."""

    held_out: bool = False
    """Report the set, and never use it to choose a variant or weights."""

    text: Fields = ()
    """The field to score, or several, which are joined by line breaks. By default `text`."""

    question: str | None = None
    """The field with a multiple-choice question. Usual names are found without it."""

    choices: Fields = ()
    """The field that lists the choices, or one field for each choice."""

    answer: str | None = None
    """The field with the right choice's letter, index or text. If `choices` names several fields and the items have
    no answer, the first is the right one."""

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, value: Any) -> Any:
        return {"path": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if self.text and (self.question or self.choices or self.answer):
            raise ValueError("give text, or question, choices and answer, but not both")
        return self


class Ngram(Settings):
    """The n-gram proxy: modified Kneser-Ney over the recipe's tokens."""

    order: int = Field(3, ge=1, le=8)
    """The length of the n-grams. At a few million tokens, longer ones gain little."""


class Gpt(Settings):
    """The GPT proxy. The defaults are sized for a CPU."""

    layers: PositiveInt = 2
    """Transformer blocks."""

    width: Annotated[int, Field(gt=0, multiple_of=32)] = 128
    """The size of the embeddings. There is an attention head for every 32."""

    context: int = Field(128, ge=8)
    """Tokens in a sequence."""

    batch: PositiveInt = 8
    """Sequences in a step."""

    learning_rate: float = Field(0.003, gt=0, le=1)
    """AdamW's peak rate, reached after a tenth of the steps and then lowered linearly to zero."""

    vocabulary: int = Field(2048, ge=2)
    """How many of the commonest tokens the network tells apart. The others share one output, split by their counts."""


class Experiments(Settings):
    """How `curate ablate` and `curate mix search` train and score proxy models."""

    evaluate: dict[Name, EvaluationSet] = Field(min_length=1)
    """The evaluation sets, by name. Documents that overlap one are left out of every proxy's training."""

    proxy: Literal["ngram", "gpt"] = "ngram"
    """The model. `gpt` needs the extra `torch`."""

    tokens: Annotated[Amount, Field(ge=100, le=10**10)] | None = None
    """What each proxy trains on. By default 4M for `ngram` and 1M for `gpt`, or less if a pool would repeat."""

    seeds: int = Field(3, ge=2, le=100)
    """Proxies for each variant, each with its own sample and initial weights."""

    ngram: Ngram = Field(default_factory=Ngram)
    """The n-gram proxy."""

    gpt: Gpt = Field(default_factory=Gpt)
    """The GPT proxy."""

    device: Literal["auto", "cpu", "cuda"] = "auto"
    """Where the GPT proxy trains. `auto` is the kind of GPU in this machine, if it has one. `cuda` is any GPU, for a
    cluster. Devices round differently, so a change trains the proxies again."""

    @property
    def model(self) -> Ngram | Gpt:
        return self.gpt if self.proxy == "gpt" else self.ngram

    @property
    def most_tokens(self) -> int:
        return self.tokens or {"ngram": 4_000_000, "gpt": 1_000_000}[self.proxy]

    @property
    def choosing(self) -> list[str]:
        return [name for name, chosen in self.evaluate.items() if not chosen.held_out]


@recipe_keys
class ExperimentsKey(Settings):
    experiments: Annotated[Experiments | None, BeforeValidator(lambda value: None if value is False else value)] = None
    """Evaluation sets and proxy models, for `curate ablate` and `curate mix search`."""
