"""Sentence embeddings from an ONNX model, and the one asset that remembers them for a source's documents."""

import platform
from dataclasses import dataclass
from functools import lru_cache
from importlib import metadata
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import Field

from curation_assets.engine.flow import Flow
from curation_assets.engine.graph import Graph
from curation_assets.recipe.settings import Settings, recipe_keys
from curation_assets.resources.errors import CurateError, RecipeError
from curation_assets.resources.files import InputFile

Vectors = NDArray[np.float32]

COLUMN = "embedding"
_STORED = np.dtype("<f2")
_PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider"}
_MOST_CHARACTERS_PER_TOKEN = 16


class Embeddings(Settings):
    """The embedding model of `dedup.semantic`, `decontaminate.paraphrases` and classifiers of the kind `embedding`."""

    model: str = "Xenova/all-MiniLM-L6-v2"
    """A folder, or `owner/repository[@revision]` on the hub, with a `tokenizer.json`. The default is English, and the
    smallest of Sentence Transformers' general models."""
    file: str = "onnx/model_quantized.onnx"
    """The ONNX file within it. On a CPU, 8-bit weights are twice as fast; on a GPU, take `onnx/model.onnx`."""
    max_tokens: int = Field(256, ge=8)
    """How much of a text's start is embedded. The default model's own limit."""
    pooling: Literal["mean", "first"] = "mean"
    """How the tokens' vectors become one: their mean, as in Sentence Transformers, or the first, as in BGE."""
    prefix: str = ""
    """Put before each text, for models such as E5 that expect `query: `."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """`auto` is a GPU if `onnxruntime-gpu` is installed. The devices round differently, so a change embeds again."""


@recipe_keys
class EmbeddingsKey(Settings):
    embeddings: Embeddings = Embeddings()
    """The embedding model, for the stages that use one. It needs the extra `embeddings`."""


@dataclass(frozen=True)
class Embedder:
    """A model as an asset's argument. Its fields are all that decides a vector."""

    weights: InputFile
    tokenizer: InputFile
    max_tokens: int
    pooling: str
    prefix: str
    device: str
    runtime: str
    """The version of ONNX Runtime."""

    @property
    def memory(self) -> int:
        """The bytes that a worker needs to run it."""
        return 3 * self.weights.path.stat().st_size

    def vocabulary(self) -> dict[str, int]:
        return dict(_tokenizer(self.tokenizer, self.max_tokens).get_vocab())

    def embed(self, texts: pl.Series) -> Vectors:
        """A row of length 1 for each text, so that the dot product of two rows is their cosine.

        Texts go through the model one at a time, because in a batch a text's vector would depend on its neighbours.
        """
        session = _session(self.weights, self.device)
        names = [tensor.name for tensor in session.get_inputs()]
        starts = self.prefix + texts.fill_null("").str.slice(0, self.max_tokens * _MOST_CHARACTERS_PER_TOKEN)
        rows = []
        for text in starts if len(starts) else [""]:
            ids = np.array([_tokenizer(self.tokenizer, self.max_tokens).encode(text).ids], np.int64)
            inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
            try:
                output = session.run(None, {name: inputs[name] for name in names})[0][0]
            except Exception as error:  # ONNX Runtime's errors share no narrower base.
                advice = "check `embeddings.file` and `embeddings.max_tokens`"
                raise CurateError(f"the embedding model failed on {ids.size} tokens ({error}): {advice}") from None
            tokens = np.atleast_2d(output)  # Some models pool for themselves.
            rows.append(tokens.mean(axis=0) if self.pooling == "mean" else tokens[0])
        matrix = np.array(rows, np.float32)[: len(texts)]
        if not np.isfinite(matrix).all():
            raise CurateError("the embedding model gave a value that is not a number: its weights are damaged")
        matrix /= np.linalg.norm(matrix, axis=1, keepdims=True).clip(1e-12)
        return matrix


def embedder(graph: Graph, key: str) -> Embedder:
    """The recipe's embedding model. `key` is the setting that asks for it, which is blamed if the extra is missing."""
    settings = graph.settings(EmbeddingsKey).embeddings
    runtimes = {name: _installed(name) for name in ("onnxruntime-gpu", "onnxruntime")}
    if not (runtime := next(filter(None, runtimes.values()), None)):
        raise RecipeError('this needs the extra `embeddings`: in your clone, pip install ".[embeddings]"', key)
    found = "cuda" if runtimes["onnxruntime-gpu"] else "cpu"
    weights, tokenizer = (
        graph.model(settings.model, name, key="embeddings.model") for name in (settings.file, "tokenizer.json")
    )
    device = found if settings.device == "auto" else settings.device
    return Embedder(weights, tokenizer, settings.max_tokens, settings.pooling, settings.prefix, device, runtime)


def measure_embeddings(flow: Flow, key: str) -> None:
    """Give the source's documents the column `embedding`, which `vectors` reads. Any stage may ask for it.

    The first stage that asks declares the asset, and the later ones share it.
    """
    if COLUMN not in flow.layout.columns:
        model = embedder(flow.graph, key)
        schema = {COLUMN: pl.Binary}
        flow.measure(embeddings, {"model": model}, version=1, schema=schema, large_column=COLUMN, memory=model.memory)


def embeddings(documents: pl.DataFrame, model: Embedder) -> pl.DataFrame:
    """The meaning of each document's start, as a vector of 16-bit floats."""
    return pl.DataFrame({COLUMN: [row.tobytes() for row in model.embed(documents["text"]).astype(_STORED)]})


def vectors(column: pl.Series) -> Vectors:
    """The column `embedding` as a matrix. Its rows have length 1, to three digits."""
    flat = np.frombuffer(b"".join(column), _STORED)
    return flat.reshape(len(column), len(flat) // max(1, len(column))).astype(np.float32)


def _installed(distribution: str) -> str | None:
    return next((found.version for found in metadata.distributions(name=distribution)), None)


@lru_cache(maxsize=2)
def _session(weights: InputFile, device: str) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # Each core has a worker of its own.
    options.log_severity_level = 4
    if _PROVIDERS[device] not in onnxruntime.get_available_providers():
        raise CurateError(f"`embeddings.device` is cuda, but the worker on {platform.node()} has no onnxruntime-gpu")
    try:  # Given a path and not bytes, it would also read weights from other files, which are in no address.
        session = onnxruntime.InferenceSession(weights.path.read_bytes(), options, providers=[_PROVIDERS[device]])
    except Exception as error:
        raise CurateError(f"cannot load the ONNX model {weights.path}: {error}") from None
    if _PROVIDERS[device] not in session.get_providers():
        raise CurateError(f"the worker on {platform.node()} has no GPU: set `embeddings.device: cpu`")
    return session


@lru_cache(maxsize=2)
def _tokenizer(file: InputFile, max_tokens: int) -> Any:
    import tokenizers

    try:
        tokenizer: Any = tokenizers.Tokenizer.from_file(str(file.path))
    except Exception as error:  # tokenizers before 1.0 raises nothing narrower.
        raise CurateError(f"cannot load the embedding model's tokenizer {file.path}: {error}") from None
    if not hasattr(tokenizer, "compile"):  # transformers holds those who install it at 0.23.
        tokenizer.no_padding()
        tokenizer.enable_truncation(max_tokens)
        return tokenizer
    tokenizer.padding, tokenizer.truncation = None, tokenizers.Truncation(max_tokens)
    return tokenizer.compile()
