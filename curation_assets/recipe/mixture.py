"""The `mixture` block of a recipe."""

from math import isclose, sqrt
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from curation_assets.recipe.amounts import Amount
from curation_assets.recipe.settings import Name, Settings, Share
from curation_assets.recipe.sql import checked_sql


def _checked_weights(value: object) -> object:
    if isinstance(value, str) and value not in ("natural", "uniform"):
        raise ValueError(f"give natural, uniform, or a share for each source or slice, not '{value}'")
    return value


Positive = Annotated[float, Field(gt=0)]
Temperature = Annotated[float, Field(ge=0.05)]
Weights = Annotated[
    dict[Name, Annotated[float, Field(ge=0)]] | Literal["natural", "uniform"], BeforeValidator(_checked_weights)
]

MAX_EPOCHS = 10_000

VALIDATION = "validation"
"""The phase under which held-out documents are listed."""


class TokenizerChoice(Settings):
    """The tokenizer. A plain string stands for its `name`."""

    name: Annotated[str, Field(min_length=1)] = "openai-community/gpt2"
    """A name on the Hugging Face hub, a tokenizer.json or its folder, or `bytes`, which is built in."""
    end_of_text: str | None = None
    """The token between documents. By default it is found among the special tokens."""


class Phase(Settings):
    """One stretch of a curriculum."""

    name: Name
    """Names the phase's folder of shards."""
    tokens: Amount | None = None
    """The phase's budget. Give this or `share`."""
    share: Annotated[float, Field(gt=0, le=1)] | None = None
    """The phase's share of the mixture's budget."""
    weights: Weights | None = None
    """The phase's weights; the mixture's if not given."""
    temperature: Temperature | None = None
    """The phase's temperature. If not given, the mixture's goes with the mixture's weights, and no others."""
    max_synthetic: Share | None = None
    """The phase's cap on synthetic tokens; the mixture's if not given."""

    @model_validator(mode="after")
    def _has_one_budget(self) -> Self:
        if (self.tokens is None) == (self.share is None):
            raise ValueError("a phase takes either tokens or share")
        return self


class Validation(Settings):
    """Documents held out of training."""

    share: Share | dict[Name, Share] = 0.005
    """The share of each source's documents to hold out: one number, or one per source."""
    near_duplicates: Annotated[float, Field(ge=0.5, le=1)] = 0.8
    """A document this similar to a held-out one (Jaccard, word 5-grams) is not trained on."""


class Mixture(Settings):
    """How many tokens to draw, and from where."""

    tokens: Amount | None = None
    """The budget, such as 2B. Without one, the run is as long as the weights allow before any pool repeats."""
    parameters: Amount | None = None
    """The model's size, from which the budget follows by `tokens_per_parameter`, or by `flops`."""
    flops: Annotated[float, Field(ge=1e3, le=1e33)] | None = None
    """Training compute, from which the budget follows by FLOPs = 6 x parameters x tokens."""
    tokens_per_parameter: Positive = 20
    """The compute-optimal ratio of Hoffmann et al. (2022)."""
    weights: Weights = "natural"
    """Shares of tokens by source or slice, scaled to sum to 1; `natural` follows the pools' sizes."""
    temperature: Temperature = 1
    """Weights are raised to the power 1 / temperature, so a higher one evens them out."""
    slices: Annotated[dict[Name, Annotated[str, AfterValidator(checked_sql)]], Field(max_length=64)] = {}
    """Named SQL conditions over signals and fields. A weighted slice takes its documents from their sources."""
    max_epochs: Annotated[float, Field(gt=0, le=MAX_EPOCHS)] = 4
    """How often a document may be seen, over all phases. Muennighoff et al. (2023) find little loss up to 4."""
    max_synthetic: Share = 1
    """The largest share of a phase that may come from sources marked `synthetic`."""
    redistribute: bool = False
    """Give what a cap denies one pool to the others, in proportion to their weights, instead of refusing."""
    upsample: dict[Annotated[int, Field(ge=1)], Annotated[int, Field(ge=1, le=1000)]] = {}
    """Copies per epoch by `cluster_size`: {2: 2, 5: 3} doubles clusters of 2 to 4 and triples larger ones."""
    phases: tuple[Phase, ...] = ()
    """A curriculum, in order."""
    validation: Validation | None = None
    """A held-out split for each source: `true`, a share of documents, or a block."""
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    """Decides which documents fill a fractional epoch, and the order of all of them."""

    @field_validator("validation", mode="before")
    @classmethod
    def _short_validation(cls, value: object) -> object:
        if isinstance(value, bool):
            return {} if value else None
        return {"share": value} if isinstance(value, int | float) else value

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.tokens and (self.parameters or self.flops):
            raise ValueError("the budget is given twice: keep tokens, or parameters and flops")
        for weights in (self.weights, *(phase.weights for phase in self.phases)):
            if isinstance(weights, dict) and not any(weights.values()):
                raise ValueError("at least one weight must be above 0")
        names = [VALIDATION, "positions", *(phase.name.lower() for phase in self.phases)]
        if len(set(names)) < len(names):
            raise ValueError(f"each phase needs a name of its own, other than {names[0]} and {names[1]}")
        if self.budget is None and any(phase.share for phase in self.phases):
            raise ValueError("a phase with a share needs a budget for the mixture: tokens, parameters or flops")
        if self.budget and self.phases:
            total = sum(self.budget_of(phase) for phase in self.phases)
            if not isclose(total, self.budget, rel_tol=1e-6, abs_tol=len(self.phases)):
                raise ValueError(f"the phases add up to {total:,} tokens, but the budget is {self.budget:,}")
        return self

    @property
    def budget(self) -> int | None:
        if self.flops and self.parameters:
            return max(round(self.flops / (6 * self.parameters)), 1)
        if self.flops:
            return max(round(sqrt(self.flops * self.tokens_per_parameter / 6)), 1)
        return max(round(self.parameters * self.tokens_per_parameter), 1) if self.parameters else self.tokens

    def budget_of(self, phase: Phase) -> int:
        return phase.tokens or max(round((phase.share or 0) * (self.budget or 0)), 1)

    def curriculum(self) -> dict[str, "Mixture"]:
        """Each phase as a mixture of its own. Without phases there is one, `train`."""
        return {
            phase.name: self.model_copy(
                update=({"temperature": 1} if phase.weights else {})
                | phase.model_dump(exclude={"name", "share"}, exclude_none=True)
                | {"tokens": self.budget_of(phase), "parameters": None, "flops": None, "phases": ()}
            )
            for phase in self.phases
        } or {"train": self}
