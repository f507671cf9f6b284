"""The recipe keys `tokenizer`, `tokenizers`, `mixture` and `shards`."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from curation_assets.recipe.mixture import Mixture
from curation_assets.recipe.settings import Name, Settings, Switch, recipe_keys
from curation_assets.recipe.shards import Shards
from curation_assets.recipe.tokenizer import TokenizerChoice, TrainedTokenizer


@recipe_keys
class Training(Settings):
    tokenizer: Annotated[
        TokenizerChoice, BeforeValidator(lambda value: {"name": value} if isinstance(value, str) else value)
    ] = Field(default_factory=TokenizerChoice)
    """A hub name, a tokenizer.json, one of `tokenizers`, or a block that also names special tokens."""

    tokenizers: dict[Name, TrainedTokenizer] = {}
    """Tokenizers to train on the mixture, by name. A run trains only the one that `tokenizer` names."""

    mixture: Switch[Mixture] = None
    """How many tokens to draw from each source. Without it, every kept document is drawn once."""

    shards: Switch[Shards] = Field(default_factory=Shards)
    """The format of the result. `false` stops before tokenising."""
