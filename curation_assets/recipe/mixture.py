"""The `mixture` block of a recipe."""

import re
from math import isclose, sqrt
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, field_validator, model_validator

from curation_assets.recipe.amounts import Amount
from curation_assets.recipe.settings import Name, Settings, Share, Switch
from curation_assets.recipe.shards import SequenceLength
from curation_assets.recipe.sql import checked_sql


def _checked_weights(value: object) -> object:
    if isinstance(value, str) and value not in ("natural", "uniform"):
        raise ValueError(f"give natural, uniform, or a share for each source, pool or slice, not '{value}'")
    return value


Positive = Annotated[float, Field(gt=0)]
Temperature = Annotated[float, Field(ge=0.05)]
Sql = Annotated[str, AfterValidator(checked_sql)]
Columns = Annotated[
    tuple[Sql, ...], Field(min_length=1), BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
]
PoolName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z][A-Za-z0-9_-]*(/.+)?$")]
Weights = Annotated[
    dict[PoolName, Annotated[float, Field(ge=0)]] | Literal["natural", "uniform"], BeforeValidator(_checked_weights)
]

MAX_EPOCHS = 10_000

VALIDATION = "validation"
"""The phase under which held-out documents are listed."""


class QualityCurve(Settings):
    """Repeat a pool's best documents most, and leave out its worst, along the curve of Olmo 3."""

    signal: Sql
    """The signal, field or SQL expression by which documents are ranked within their pool."""
    lower_is_better: bool | None = None
    """By default, true only for a signal whose name ends in `_rank` or holds `perplexity`."""
    drop: Annotated[float, Field(ge=0, le=0.95, multiple_of=0.05)] = 0.4
    """The share of each pool's tokens, from the worst up, that is never drawn. The default is Olmo 3's."""
    steepness: Annotated[float, Field(ge=0, le=10)] = 1.0
    """How fast copies rise with rank. With 0, all that is not dropped is drawn alike."""
    max_copies: Annotated[float, Field(ge=1)] = 7.0
    """The curve is flattened until its top is under this (Olmo 3's limit), and under `max_epochs`."""
    sources: tuple[Name, ...] = ()
    """The sources that follow the curve. By default, all in which the signal has values."""

    @model_validator(mode="before")
    @classmethod
    def _from_signal(cls, value: object) -> object:
        return {"signal": value} if isinstance(value, str) else value

    @property
    def score(self) -> str:
        """The SQL of a number that is higher for better documents."""
        usual = re.fullmatch(r"\w*(_rank|perplexity\w*)", self.signal.strip(), re.IGNORECASE)
        lower = usual if self.lower_is_better is None else self.lower_is_better
        return f"{'-' if lower else ''}CAST(({self.signal}\n) AS DOUBLE)"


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
    sequence_length: SequenceLength | None = None
    """The length to which the phase's rows are packed; `shards.sequence_length` if not given."""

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
    """Shares of tokens by source, pool or slice, scaled to sum to 1; `natural` follows the pools' sizes."""
    temperature: Temperature = 1
    """Weights are raised to the power 1 / temperature, so a higher one evens them out."""
    pools: dict[Name, Columns] = {}
    """For a source, the columns or SQL expressions that split it into a pool for each value, called `SOURCE/VALUE`."""
    slices: Annotated[dict[Name, Sql], Field(max_length=64)] = {}
    """Named SQL conditions over signals and fields. A weighted slice takes its documents from their sources."""
    max_epochs: Annotated[float, Field(gt=0, le=MAX_EPOCHS)] = 4
    """How often a document may be seen in all phases and sources. Muennighoff et al. (2023) find 4 nearly free."""
    max_synthetic: Share = 1
    """The largest share of a phase that may come from sources marked `synthetic`."""
    redistribute: bool = False
    """Give what a cap denies one pool to the others, in proportion to their weights, instead of refusing."""
    upsample: dict[Annotated[int, Field(ge=1)], Annotated[int, Field(ge=1, le=1000)]] = {}
    """Copies per epoch by `cluster_size`: {2: 2, 5: 3} doubles clusters of 2 to 4 and triples larger ones."""
    quality_curve: Switch[QualityCurve] = None
    """Upsample by quality within each pool: the name of a signal, or a block."""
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
                | phase.model_dump(exclude={"name", "share", "sequence_length"}, exclude_none=True)
                | {"tokens": self.budget_of(phase), "parameters": None, "flops": None, "phases": ()}
            )
            for phase in self.phases
        } or {"train": self}
