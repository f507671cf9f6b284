"""A `tokenizer.json`, applied so that special tokens never come from text."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from importlib.util import find_spec
from itertools import islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import orjson
import polars as pl
from numpy.typing import NDArray

from curation_assets.engine.artifact import Artifact
from curation_assets.engine.asset import library_version
from curation_assets.resources.errors import CurateError, RecipeError
from curation_assets.resources.files import InputFile
from curation_assets.resources.locations import Location

Ids = NDArray[np.unsignedinteger[Any]]
Encode = Callable[[list[str]], list[NDArray[Any]]]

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

_BRACKETED = re.compile(r"\s*▁?(<.+>|\[.+\])\s*")
_HTML_TAG = re.compile(
    r"</?([abisu]|blockquote|body|caption|code|div|em|footer|h[1-6]|html|iframe|img|li|span|strong|su[bp]|table|"
    r"t(body|foot|head|[dhr])|ul)>"
)

_BATCH = 256  # Documents encoded at once: their encodings stay in the processor's cache.
_BATCH_BYTES = 2**19
_WORD_EDGE = re.compile(r"(?<=\w)(?=\W)|(?<=\n)(?=\w)")
_SEAM_CONTEXT = 1000


@contextmanager
def _blaming(path: Location) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # tokenizers before 1.0 raises nothing narrower.
        raise RecipeError(f"{path.name} is not a tokenizer.json that can be used: {error!r}", "tokenizer") from error


class _Loaded(NamedTuple):
    library: Any
    encode: Encode
    special: list[str]
    unknown: int | None


def _load(path: Location, also_special: str | None = None) -> _Loaded:
    with _blaming(path):
        return _of_json(path.read_bytes(), also_special)


@lru_cache(maxsize=2)
def _of_json(content: bytes, also_special: str | None) -> _Loaded:
    """Planning compiles a tokenizer to find its faults, and the estimates of the run that follows need it again."""
    import tokenizers

    definition = orjson.loads(content.decode("utf-8-sig"))
    model, added = definition["model"], definition.get("added_tokens", ())
    if model.get("dropout"):
        model["dropout"] = None
    for token in added:
        token["special"] = token.get("special") or _is_control(token["content"])
    library = tokenizers.Tokenizer.from_str(orjson.dumps(definition).decode())
    if also_special:
        library.add_special_tokens([also_special])
    library, encode = _compiled(library) if hasattr(library, "compile") else _accelerated(library)
    unknown = model.get("unk_id", library.token_to_id(model.get("unk_token") or ""))
    return _Loaded(library, encode, [token["content"] for token in added if token["special"]], unknown)


def _is_control(token: str) -> bool:
    """Qwen does not mark `<tool_call>` as special. Other added tokens are text: runs of spaces, words, HTML tags."""
    return bool(_BRACKETED.fullmatch(token)) and not _HTML_TAG.fullmatch(token)


def special_tokens(path: Path) -> list[str]:
    return list(_load(path).special)


def usual_end_of_text(special: list[str]) -> str:
    for token in END_OF_TEXT:
        if token in special:
            return token
    raise no_such_token("that is known to end a text", special)


def no_such_token(name: str, special: list[str], key: str = "end_of_text") -> RecipeError:
    advice = f"name one with `tokenizer: {{name: ..., {key}: ...}}`"
    return RecipeError(f"the tokenizer has no token {name}: {advice}. Its special ones are {special[:20]}", "tokenizer")


def _compiled(library: Any) -> tuple[Any, Encode]:
    import tokenizers

    tokenizers.set_max_threads(1)
    compiled = library.compile()
    options = {"add_special_tokens": False, "encode_special_tokens": True, "padding": None, "truncation": None}
    return compiled, lambda texts: [np.from_dlpack(each.ids_dlpack) for each in compiled.encode_batch(texts, **options)]


def _accelerated(library: Any) -> tuple[Any, Encode]:
    """`transformers` holds `tokenizers` at 0.23, whose BPE is 30 times slower. `fastokens` gives the same ids."""
    library.no_padding()
    library.no_truncation()
    library.encode_special_tokens = True
    with suppress(ImportError, ValueError):  # It refuses the tokenizers that it does not implement, such as T5's.
        import fastokens  # type: ignore[import-not-found, unused-ignore]

        fast = fastokens.Tokenizer.from_json_str(library.to_str())

        def encode(texts: list[str]) -> list[NDArray[Any]]:
            ids, offsets = fast.encode_batch_flat(texts, split_special_tokens=True)
            return np.split(np.frombuffer(ids, "<u4"), np.frombuffer(offsets, "<i8"))[1:-1]

        return library, encode
    return library, lambda texts: [
        np.array(e.ids, int) for e in library.encode_batch_fast(texts, add_special_tokens=False)
    ]


def encoding_libraries() -> list[str]:
    """The distributions that turn text into ids here."""
    is_old = library_version("tokenizers").startswith("0.")
    return ["tokenizers", "fastokens"] if is_old and find_spec("fastokens") else ["tokenizers"]


class Tokenizer:
    def __init__(self, path: Location, end_of_text: str | None = None) -> None:
        library, self._encode, special, self._unknown = _load(path)
        if (found := end_of_text or usual_end_of_text(special)) not in special:
            if library.token_to_id(found) is None:
                raise no_such_token(found, special)
            library, self._encode, _, _ = _load(path, found)
        self._library = library

        self.end_of_text: str = found
        self.end_id: int = library.token_to_id(found)
        self.vocabulary_size: int = max(library.get_vocab().values()) + 1
        self.dtype = np.dtype("<u2" if self.vocabulary_size <= 2**16 else "<u4")
        self._reserved = np.zeros(self.vocabulary_size, bool)
        self._reserved[[*{library.token_to_id(token) for token in special} - {self._unknown}, self.end_id]] = True

    def id_of(self, token: str) -> int:
        return int(self._library.token_to_id(token))

    def encode(self, texts: pl.Series) -> tuple[Ids, NDArray[np.int64]]:
        """The ids of all texts back to back, each text followed by the end-of-text token, and where each begins."""
        texts, end = texts.fill_null(""), np.array([self.end_id], self.dtype)
        sizes = texts.str.len_bytes().to_numpy().astype(np.int64)
        numbers = np.arange(len(texts)) // _BATCH + np.cumsum(sizes) // _BATCH_BYTES
        batches, lengths = [np.empty(0, self.dtype)], [0]
        for start, stop in pairwise([*np.flatnonzero(np.diff(numbers, prepend=-1)).tolist(), len(texts)]):
            batch = texts[start:stop].to_list()
            if sizes[start] > _BATCH_BYTES:  # Such a text always opens a batch.
                documents = [self._long_ids(batch[0]), *self._ids(batch[1:])]
            else:
                documents = self._ids(batch)
            pieces = [piece for ids in documents for piece in (ids, end)]
            batches.append(np.concatenate(pieces, dtype=self.dtype, casting="unsafe"))
            lengths += [len(ids) + 1 for ids in documents]
        return np.concatenate(batches), np.cumsum(lengths)

    def _ids(self, texts: list[str]) -> list[NDArray[Any]]:
        documents = self._encode(texts)
        if documents and self._reserved[np.concatenate(documents)].any():
            return [self._spelled_out(ids) for ids in documents]
        return documents

    def _long_ids(self, text: str) -> Ids:
        """The library needs 40 bytes of memory for a token, so a long text is encoded in pieces."""
        seams = (self._seam(text, near) for near in range(_BATCH_BYTES, len(text), _BATCH_BYTES))
        edges = pairwise([0, *filter(None, seams), len(text)])
        return np.concatenate([self._ids([text[start:end]])[0].astype(self.dtype) for start, end in edges])

    def _seam(self, text: str, near: int) -> int | None:
        """An edge of a word at which cutting the text changes no token, as tried on the text around it."""
        for edge in islice(_WORD_EDGE.finditer(text, near, near + _BATCH_BYTES // 2), 16):
            before, after = (
                text[max(edge.start() - _SEAM_CONTEXT, 0) : edge.start()],
                text[edge.start() : edge.start() + _SEAM_CONTEXT],
            )
            whole, *halves = self._ids([before + after, before, after])
            if np.array_equal(whole, np.concatenate(halves)):
                return edge.start()
        return None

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


def tokenizer_path(source: InputFile | Artifact) -> Location:
    """The tokenizer.json of a user's file, or of a tokenizer that the recipe trained."""
    return source.folder / "tokenizer.json" if isinstance(source, Artifact) else source.path


@lru_cache(maxsize=2)
def load_tokenizer(source: InputFile | Artifact, end_of_text: str | None = None) -> Tokenizer:
    return Tokenizer(tokenizer_path(source), end_of_text)


def token_columns(ids: Ids, offsets: NDArray[np.int64]) -> pl.DataFrame:
    """Each document's `tokens` (a count) and `token_ids` (little-endian bytes, which read faster than lists)."""
    import pyarrow as pa

    buffers = [None, pa.py_buffer(offsets * ids.itemsize), pa.py_buffer(ids)]
    return pl.DataFrame(
        {
            "tokens": np.diff(offsets).astype(np.uint32),
            "token_ids": pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers),
        }
    )
