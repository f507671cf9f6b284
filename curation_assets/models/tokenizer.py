"""A `tokenizer.json`, applied so that special tokens never come from text."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import orjson
import polars as pl
from numpy.typing import NDArray

from curation_assets.resources.errors import CurateError, RecipeError
from curation_assets.resources.files import InputFile

Ids = NDArray[np.unsignedinteger[Any]]

BYTES = Path(__file__).with_name("bytes.json")
"""One token for each byte, and `<|endoftext|>`."""

END_OF_TEXT = (
    "<|endoftext|>",
    "<|end_of_text|>",
    "<｜end▁of▁sentence｜>",
    "<eos>",
    "</s>",
    "<EOS_TOKEN>",
    "<|eos|>",
    "<EOS>",
    "[EOS]",
    "[SEP]",
)
"""What model families call the token between documents. The first that a tokenizer marks as special is taken."""

_BATCH = 256  # Documents encoded at once: their encodings stay in the processor's cache.


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # tokenizers before 1.0 raises nothing narrower.
        raise RecipeError(f"{path.name} is not a tokenizer.json that can be used: {error!r}", "tokenizer") from error


def _load(path: Path) -> tuple[dict[str, Any], Any]:
    """The file's JSON, and the library's tokenizer for it."""
    import tokenizers

    with _blaming(path):
        definition = orjson.loads(path.read_bytes())
        if definition["model"].get("dropout"):
            definition["model"]["dropout"] = None
        library = tokenizers.Tokenizer.from_str(orjson.dumps(definition).decode())
        definition["model"]["vocab"] = dict(definition["model"]["vocab"])
        return definition, library


def _special(definition: dict[str, Any]) -> list[str]:
    return [token["content"] for token in definition.get("added_tokens", ()) if token.get("special")]


def special_tokens(path: Path) -> list[str]:
    """Also tries the file out: from 1.0 on, the library checks a tokenizer's parts only as it compiles them."""
    definition, library = _load(path)
    if hasattr(library, "compile"):
        with _blaming(path):
            library.compile()
    return _special(definition)


def usual_end_of_text(special: list[str]) -> str:
    for token in END_OF_TEXT:
        if token in special:
            return token
    raise _no_such_token("that is known to end a text", special)


def _no_such_token(name: str, special: list[str]) -> RecipeError:
    advice = "name one with `tokenizer: {name: ..., end_of_text: ...}`"
    return RecipeError(f"the tokenizer has no token {name}: {advice}. Its special ones are {special[:20]}", "tokenizer")


class Tokenizer:
    def __init__(self, path: Path, end_of_text: str | None = None) -> None:
        import tokenizers

        definition, library = _load(path)
        model, special = definition["model"], _special(definition)
        found = end_of_text or usual_end_of_text(special)
        if found not in model["vocab"] and all(found != t["content"] for t in definition.get("added_tokens", ())):
            raise _no_such_token(found, special)
        library.add_special_tokens([found])
        modern = hasattr(library, "compile")
        if modern:
            tokenizers.set_max_threads(1)
            library = library.compile()
            options = {"encode_special_tokens": True, "padding": None, "truncation": None}
            self._encode = partial(library.encode_batch, add_special_tokens=False, **options)
        else:  # transformers holds those who install it at 0.23.
            library.no_padding()
            library.no_truncation()
            library.encode_special_tokens = True
            self._encode = partial(library.encode_batch_fast, add_special_tokens=False)
        self._library, self._modern = library, modern

        self.end_of_text: str = found
        self.end_id: int = library.token_to_id(found)
        self.vocabulary_size: int = max(library.get_vocab().values()) + 1
        self.dtype = np.dtype("<u2" if self.vocabulary_size <= 2**16 else "<u4")
        self._unknown: int | None = model.get("unk_id", library.token_to_id(model.get("unk_token") or ""))
        self._reserved = np.zeros(self.vocabulary_size, bool)
        self._reserved[[*{library.token_to_id(token) for token in special} - {self._unknown}, self.end_id]] = True

    def encode(self, texts: pl.Series) -> tuple[Ids, NDArray[np.int64]]:
        """The ids of all texts back to back, each text followed by the end-of-text token, and where each begins."""
        end = np.array([self.end_id])
        batches, lengths = [np.empty(0, self.dtype)], [0]
        for start in range(0, len(texts), _BATCH):
            encodings = self._encode(texts.slice(start, _BATCH).fill_null("").to_list())
            documents = [np.from_dlpack(e.ids_dlpack) if self._modern else np.array(e.ids, int) for e in encodings]
            if self._reserved[np.concatenate(documents)].any():
                documents = [self._spelled_out(ids) for ids in documents]
            pieces = [piece for ids in documents for piece in (ids, end)]
            batches.append(np.concatenate(pieces, dtype=self.dtype, casting="unsafe"))
            lengths += [len(ids) + 1 for ids in documents]
        return np.concatenate(batches), np.cumsum(lengths)

    def decode(self, ids: Ids) -> str:
        return str(self._library.decode(ids.tolist(), skip_special_tokens=False))

    def _spelled_out(self, ids: NDArray[Any]) -> NDArray[Any]:
        """Unigram and word-level models hold special tokens as ordinary pieces too, and find them in text."""
        if not self._reserved[ids].any():
            return ids
        spellings = {token: self._spelling(token) for token in np.unique(ids[self._reserved[ids]]).tolist()}
        return np.array([piece for token in ids.tolist() for piece in spellings.get(token, (token,))])

    def _spelling(self, token: int) -> list[int]:
        text, lookup = self._library.id_to_token(token), self._library.token_to_id
        spelling: list[int] = []
        for character in text:
            fallback = [lookup(f"<0x{byte:02X}>") for byte in character.encode()]
            choices: list[list[Any]] = [[lookup(character)], fallback, [self._unknown]]
            for choice in choices:
                if None not in choice and not self._reserved[choice].any():
                    spelling += choice
                    break
            else:
                raise CurateError(f"a document holds {text!r}, which this tokenizer can only write as a special token")
        return spelling


@lru_cache(maxsize=2)
def load_tokenizer(file: InputFile, end_of_text: str | None = None) -> Tokenizer:
    return Tokenizer(file.path, end_of_text)


class Vocabulary(NamedTuple):
    size: int
    dtype: np.dtype[Any]
    end_of_text: str
    end_id: int


def vocabulary_of(end_of_text: str, file: InputFile) -> Vocabulary:
    tokenizer = load_tokenizer(file, end_of_text)
    return Vocabulary(tokenizer.vocabulary_size, tokenizer.dtype, end_of_text, tokenizer.end_id)


def token_columns(texts: pl.Series, tokenizer: Tokenizer) -> pl.DataFrame:
    """Each text's `tokens` (a count) and `token_ids` (little-endian bytes, which read faster than lists)."""
    import pyarrow as pa

    ids, offsets = tokenizer.encode(texts)
    buffers = [None, pa.py_buffer(offsets * ids.itemsize), pa.py_buffer(ids)]
    return pl.DataFrame(
        {
            "tokens": np.diff(offsets).astype(np.uint32),
            "token_ids": pa.Array.from_buffers(pa.large_binary(), len(texts), buffers),
        }
    )
