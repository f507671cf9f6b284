"""The `shards` block of a recipe."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from curation_assets.recipe.amounts import Amount
from curation_assets.recipe.registry import Registry
from curation_assets.recipe.settings import Settings
from curation_assets.resources.errors import nearest

REGISTERED_FORMATS = Registry[Any]("shard format", used_by=("shards",))
"""It is filled in stages/shards/formats.py, and lives here so that a recipe can be checked against it."""

SequenceLength = Annotated[Amount, Field(ge=2, le=2**24)]


class Shards(Settings):
    """The files that a trainer reads."""

    format: str = "megatron"
    """`megatron`, `nanotron` (or `datatrove`), `olmo`, `llmc` (or `llm.c`), `parquet`, or one that a plug-in adds."""
    tokens: Amount = 100_000_000
    """The size of a shard, to the nearest document. The default is that of llm.c's FineWeb shards."""
    layout: Literal["stream", "per_source"] = "stream"
    """One shuffled stream, or shards for each pool, with the weights that blend them."""
    sequence_length: SequenceLength | None = None
    """Pack documents into rows of this many tokens. A phase may have a length of its own."""
    packing: Literal["concatenate", "best_fit"] = "concatenate"
    """`concatenate` cuts a document wherever a row ends. `best_fit` cuts only those that are longer than a row."""

    @field_validator("format")
    @classmethod
    def _is_registered(cls, name: str) -> str:
        if name not in REGISTERED_FORMATS.names():
            raise ValueError(f"no shard format is called '{name}'; {nearest(name, REGISTERED_FORMATS.names())}")
        return name

    @model_validator(mode="after")
    def _fits_the_format(self) -> Self:
        if self.format in ("llmc", "llm.c"):
            if self.packing == "best_fit":
                raise ValueError("llm.c's files are one stream without rows, so they cannot be packed")
            if self.tokens > 1_500_000_000:
                raise ValueError("llm.c counts a shard's tokens in 31 bits: keep tokens at 1.5B or less")
        return self
