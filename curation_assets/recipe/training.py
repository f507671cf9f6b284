"""The recipe keys `tokenizer`, `mixture` and `shards`."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from curation_assets.recipe.mixture import Mixture, TokenizerChoice
from curation_assets.recipe.settings import Settings, Switch, recipe_keys
from curation_assets.recipe.shards import Shards


@recipe_keys
class Training(Settings):
    tokenizer: Annotated[
        TokenizerChoice, BeforeValidator(lambda value: {"name": value} if isinstance(value, str) else value)
    ] = Field(default_factory=TokenizerChoice)
    """A hub name, a tokenizer.json, or a block that also names the end-of-text token."""

    mixture: Switch[Mixture] = None
    """How many tokens to draw from each source. Without it, every kept document is drawn once."""

    shards: Switch[Shards] = Field(default_factory=Shards)
    """The format of the result. `false` stops before tokenising."""
