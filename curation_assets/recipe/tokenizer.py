"""The recipe's tokenizer, the tokenizers that it trains, and the keys that shape a source's tokens."""

from typing import Annotated

from pydantic import Field

from curation_assets.recipe.amounts import Amount
from curation_assets.recipe.settings import Settings, Share, Switch, source_keys


class TokenizerChoice(Settings):
    """The tokenizer. A plain string stands for its `name`."""

    name: Annotated[str, Field(min_length=1)] = "openai-community/gpt2"
    """A name on the Hugging Face hub, a tokenizer.json or its folder, one of `tokenizers`, or the built-in `bytes`."""
    end_of_text: str | None = None
    """The token between documents. By default it is found among the special tokens."""
    begin_of_text: bool | str = False
    """A token to open each document with, as Llama's and Gemma's models expect. `true` finds it."""
    fill_in_middle: tuple[str, str, str] | None = None
    """The tokens that open a prefix, a suffix and a middle. By default they are found among the special tokens."""


class TrainedTokenizer(Settings):
    """A byte-level BPE, trained on a sample of the mixture."""

    vocabulary: Annotated[Amount, Field(ge=512, le=2**20)] = 32_768
    """The number of tokens, special ones included. The default is Mistral's."""
    sample_mb: Annotated[float, Field(gt=0, le=4000)] = 200.0
    """The text to train on. One worker counts its words, in about ten times as much memory."""
    special_tokens: tuple[Annotated[str, Field(min_length=2)], ...] = ()
    """Further special tokens, beside those for the ends of a text, fill-in-the-middle and joined files."""


class FillInMiddle(Settings):
    """Move the middle of some documents to their end, so that a model learns to fill gaps."""

    share: Share = 0.5
    """The share of documents that are rearranged. The default is that of Bavarian et al. (2022) and StarCoder."""
    suffix_first: Share = 0.5
    """The share of those in which the suffix comes before the prefix, as in the same papers."""


class JoinRepositories(Settings):
    """Join the files of each repository into one document, each file with its path on its first line."""

    max_tokens: Annotated[Amount, Field(le=2**22)] = 131_072
    """A larger repository is joined into several documents of about this size. The default is Llama 3's context."""
    repository_field: str = "repository"
    """The field that names a file's repository. The default is the one that the preset `code` gives."""
    path_field: str = "path"
    """The field with a file's path within its repository, as the preset `code` gives it."""


@source_keys
class Tokenising(Settings):
    fill_in_middle: Switch[FillInMiddle] = None
    """Move the middle of some documents to their end, with the tokenizer's own sentinels."""

    join_repositories: Switch[JoinRepositories] = None
    """Join the files of each repository into one document of the shards, each file with its path."""
