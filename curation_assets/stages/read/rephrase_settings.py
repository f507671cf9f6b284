"""The keys that mark a source as synthetic, or make it from another."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from curation_assets.models.language_model import LanguageModel, Prompt
from curation_assets.recipe.settings import Name, Settings, Share, source_keys
from curation_assets.recipe.sql import checked_sql
from curation_assets.stages.read.rephrase_styles import Style


class Rephrase(LanguageModel):
    """Have a language model rewrite the final documents of another source, as in Nemotron-CC."""

    source: Name
    """The source to rewrite."""
    where: Annotated[str, AfterValidator(checked_sql)] | None = None
    """A condition over that source's signals and fields, such as `quality_bucket = 'low'`."""
    share: Annotated[Share, Field(gt=0)] = 1
    """The share of those documents to rewrite. Raising it asks about the added ones only."""
    seed: int = Field(0, ge=0, lt=2**63)
    """Decides which documents are in that share."""
    style: Style = "wikipedia"
    """A ready prompt: encyclopedic prose, questions and answers, a condensed text, or a list of facts."""
    prompt: Prompt | None = None
    """A prompt of your own, in place of `style`, with `{text}` where the passage goes."""
    max_characters: int = Field(2_000, ge=100)
    """Longer documents are rewritten a passage at a time, since models summarise long inputs. About 500 tokens."""

    @model_validator(mode="after")
    def _one_prompt(self) -> Self:
        if self.prompt and "style" in self.changed_keys:
            raise ValueError("give `style` or `prompt`, not both")
        return self


@source_keys
class Synthetic(Settings):
    synthetic: bool = False
    """Whether a model wrote this text. `mixture.max_synthetic` caps the share of such sources."""

    rephrase: Rephrase | None = None
    """In place of `path`: make the documents by rewriting another source's. Such a source is synthetic."""

    @model_validator(mode="before")
    @classmethod
    def _rephrased_is_synthetic(cls, source: Any) -> Any:
        return {"synthetic": True, **source} if isinstance(source, dict) and source.get("rephrase") else source
