"""Training a byte-level BPE, and writing it as a `tokenizer.json`."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import orjson

from curation_assets.models.tokenizer import BYTES

WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}{1,3}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
"""Where no token may run on. It is GPT-4's rule, but keeps combining marks, such as Hindi's vowels, in their word."""


def train_bpe(texts: Iterable[str], size: int, special: Sequence[str]) -> dict[str, Any]:
    """A tokenizer of `size` tokens, or fewer if the texts have too few different words. The special ones are last."""
    import rustbpe

    trainer = rustbpe.Tokenizer()
    trainer.train_from_iterator(iter(texts), size - len(special), pattern=WORDS)
    ranks: dict[bytes, int] = {}
    for token, _ in sorted(trainer.get_mergeable_ranks(), key=lambda entry: entry[1]):
        ranks.setdefault(bytes(token), len(ranks))

    definition: dict[str, Any] = orjson.loads(BYTES.read_bytes())
    letters = {byte: letter for letter, byte in definition["model"]["vocab"].items()}

    def spelled(token: bytes) -> str:
        return token.decode("latin-1").translate(letters)

    merges = (_halves(token, ranks) for token in ranks if len(token) > 1)
    definition["model"] |= {
        "vocab": {spelled(token): rank for token, rank in ranks.items()},
        "merges": [[spelled(half) for half in halves] for halves in merges if len(halves) == 2],
    }
    split = {"type": "Split", "pattern": {"Regex": WORDS}, "behavior": "Isolated", "invert": False}
    definition["pre_tokenizer"] = {"type": "Sequence", "pretokenizers": [split, definition["pre_tokenizer"]]}
    [flags] = definition["added_tokens"]
    definition["added_tokens"] = [flags | {"id": id, "content": token} for id, token in enumerate(special, len(ranks))]
    return definition


def _halves(token: bytes, ranks: Mapping[bytes, int]) -> list[bytes]:
    """The two tokens that were merged into one. The trainer does not say, so the earlier merges are replayed on it."""
    pieces = [token[i : i + 1] for i in range(len(token))]
    while len(pieces) > 2:
        rank, i = min((ranks.get(left + right, len(ranks)), i) for i, (left, right) in enumerate(pairwise(pieces)))
        if rank >= ranks[token]:
            break
        pieces[i : i + 2] = [pieces[i] + pieces[i + 1]]
    return pieces
