"""The `shards` block of a recipe."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from curation_assets.recipe.amounts import Amount
from curation_assets.recipe.settings import Settings


class Shards(Settings):
    """The files that a trainer reads."""

    format: Literal["megatron", "nanotron", "datatrove", "olmo", "llmc", "llm.c", "parquet"] = "megatron"
    """`nanotron` and `datatrove` are one format, and so are `llmc` and `llm.c`."""
    tokens: Amount = 100_000_000
    """The size of a shard, to the nearest document. The default is that of llm.c's FineWeb shards."""
    layout: Literal["stream", "per_source"] = "stream"
    """One shuffled stream, or shards for each source and slice, with the weights that blend them."""
    sequence_length: Annotated[Amount, Field(le=2**24)] | None = None
    """Pack Parquet rows to this many tokens, instead of one document a row."""

    @model_validator(mode="after")
    def _fits_the_format(self) -> Self:
        if self.sequence_length and self.format != "parquet":
            raise ValueError(f"only parquet is packed: a {self.format} reader cuts its own sequences")
        if self.format in ("llmc", "llm.c") and self.tokens > 1_500_000_000:
            raise ValueError("llm.c counts a shard's tokens in 31 bits: keep tokens at 1.5B or less")
        return self
