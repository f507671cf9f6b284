"""The recipe's tokenizer and its special tokens. They are settled while planning, so that a mistake costs no run."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from curation_assets.engine.asset import Asset
from curation_assets.engine.graph import Graph
from curation_assets.models.tokenizer import BYTES, no_such_token, special_tokens, usual_end_of_text
from curation_assets.recipe.training import Training
from curation_assets.resources.errors import RecipeError
from curation_assets.resources.files import InputFile

# What model families call these tokens. A trained tokenizer gets the first of each.
BEGIN_OF_TEXT = (
    "<|begin_of_text|>",
    "<｜begin▁of▁sentence｜>",
    "<bos>",
    "<s>",
    "<BOS_TOKEN>",
    "<|startoftext|>",
    "[CLS]",
)
FILE_SEPARATORS = ("<|file_sep|>", "<file_sep>", "<|file_separator|>")
FILL_IN_MIDDLE = (
    ("<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>"),
    ("<fim_prefix>", "<fim_suffix>", "<fim_middle>"),
    ("<fim-prefix>", "<fim-suffix>", "<fim-middle>"),
    ("<｜fim▁begin｜>", "<｜fim▁hole｜>", "<｜fim▁end｜>"),
    ("▁<PRE>", "▁<SUF>", "▁<MID>"),
    ("[PREFIX]", "[SUFFIX]", "[MIDDLE]"),
)
TRAINED_SPECIAL = ("<|endoftext|>", BEGIN_OF_TEXT[0], *FILL_IN_MIDDLE[0], FILE_SEPARATORS[0])


@dataclass(frozen=True)
class ChosenTokenizer:
    source: InputFile | Asset
    label: str
    """A hub name as it is. Of a path or URL it has only the end, since the rest must not reach the shards."""
    on_hub: bool
    """Whether `AutoTokenizer.from_pretrained(label)` gives this tokenizer."""
    special: list[str]
    end_of_text: str
    begin_of_text: str | None

    @property
    def file_separator(self) -> str | None:
        return next((token for token in FILE_SEPARATORS if token in self.special), None)

    def sentinels(self, named: Sequence[str] | None) -> tuple[str, ...]:
        """The tokens that open a prefix, a suffix and a middle."""
        for tokens in [named] if named else FILL_IN_MIDDLE:
            if set(tokens) <= set(self.special):
                return tuple(tokens)
        missing = min(set(named) - set(self.special)) if named else "for fill-in-the-middle"
        raise no_such_token(missing, self.special, "fill_in_middle")


def trained_key(name: str) -> str:
    return f"tokenizers/{name}"


def tokenizer_file(graph: Graph, name: str, key: str) -> InputFile:
    return graph.fingerprints.identify(BYTES) if name == "bytes" else graph.model(name, "tokenizer.json", key)


def chosen_tokenizer(graph: Graph) -> ChosenTokenizer:
    training = graph.settings(Training)
    choice, name = training.tokenizer, training.tokenizer.name
    source: InputFile | Asset
    if name in training.tokenizers:
        source, label, on_hub = graph.assets[trained_key(name)], name, False
        special = [*TRAINED_SPECIAL, *training.tokenizers[name].special_tokens]
    else:
        source = tokenizer_file(graph, name, "tokenizer")
        special = graph.fingerprints.scan(source.path, special_tokens)
        is_path = "://" in name or (graph.base / Path(name).expanduser()).exists()
        label = Path(name.partition("#")[0].partition("?")[0]).name if is_path else name
        on_hub = not is_path and name != "bytes" and "@" not in name and name.count("/") < 2
    end = choice.end_of_text or usual_end_of_text(special)
    return ChosenTokenizer(source, label, on_hub, special, end, _begin_of_text(choice.begin_of_text, special, end))


def _begin_of_text(wanted: bool | str, special: list[str], end: str) -> str | None:
    if wanted is False:
        return None
    if wanted == end:
        raise RecipeError(f"{end} ends each text, and so stands before the next one already", "tokenizer.begin_of_text")
    for token in BEGIN_OF_TEXT if wanted is True else [wanted]:
        if token in special and token != end:
            return token
    raise no_such_token("that is known to begin a text" if wanted is True else wanted, special, "begin_of_text")
