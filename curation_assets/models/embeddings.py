"""Sentence embeddings, by ONNX Runtime on a CPU or by PyTorch on a GPU, and the asset that remembers them."""

from dataclasses import dataclass
from functools import lru_cache, partial
from importlib.util import find_spec
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import Field

from curation_assets.engine.asset import library_version
from curation_assets.engine.flow import Flow
from curation_assets.engine.graph import Graph
from curation_assets.models import transformer
from curation_assets.models.devices import choose_device
from curation_assets.models.transformer import MOST_CHARACTERS_PER_TOKEN, TOKENISED_AT_ONCE
from curation_assets.recipe.settings import Settings, recipe_keys
from curation_assets.resources.errors import CurateError, RecipeError
from curation_assets.resources.files import InputFile

Vectors = NDArray[np.float32]

COLUMN = "embedding"
_STORED = np.dtype("<f2")
_DEFAULT_ONNX, _DEFAULT_SAFETENSORS = "Xenova/all-MiniLM-L6-v2", "sentence-transformers/all-MiniLM-L6-v2"


class Embeddings(Settings):
    """The embedding model of `dedup.semantic`, `decontaminate.paraphrases` and classifiers of the kind `embedding`."""

    model: str | None = None
    """A folder, or `owner/repository[@revision]` on the hub, with a `tokenizer.json`. A CPU needs ONNX weights, and a
    GPU safetensors. The default is English, and the smallest of Sentence Transformers' general models:
    `Xenova/all-MiniLM-L6-v2` on a CPU, and its original `sentence-transformers/all-MiniLM-L6-v2` on a GPU."""
    file: str = "onnx/model_quantized.onnx"
    """The ONNX file within it, which a CPU runs. The default has 8-bit weights, which are twice as fast."""
    max_tokens: int = Field(256, ge=8)
    """How much of a text's start is embedded. The default model's own limit."""
    pooling: Literal["mean", "first"] = "mean"
    """How the tokens' vectors become one: their mean, as in Sentence Transformers, or the first, as in BGE."""
    prefix: str = ""
    """Put before each text, for models such as E5 that expect `query: `."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """`auto` is the kind of GPU in the machine that plans the run, if the extra `transformers` is installed and the
    model has safetensors weights. `cuda` is any GPU, for a cluster. A change embeds again."""


@recipe_keys
class EmbeddingsKey(Settings):
    embeddings: Embeddings = Embeddings()
    """The embedding model, for the stages that use one. It needs the extra `embeddings`."""


@dataclass(frozen=True)
class Embedder:
    """A model as an asset's argument. Its fields are all that decides a vector."""

    weights: InputFile
    """An ONNX file for a CPU, or a model's folder for a GPU."""
    tokenizer: InputFile
    max_tokens: int
    pooling: str
    prefix: str
    device: str
    runtime: str
    """The versions of the libraries that run it."""

    @property
    def memory(self) -> int:
        """The bytes that a worker needs to run it."""
        path = self.weights.path
        return 3 * path.stat().st_size if self.device == "cpu" else transformer.memory(path, self.device)

    def vocabulary(self) -> dict[str, int]:
        return dict(_tokenizer(self.tokenizer, self.max_tokens).get_vocab())

    def embed(self, texts: pl.Series) -> Vectors:
        """A row of length 1 for each text, so that the dot product of two rows is their cosine."""
        tokenizer = _tokenizer(self.tokenizer, self.max_tokens)
        starts = self.prefix + texts.fill_null("").str.slice(0, self.max_tokens * MOST_CHARACTERS_PER_TOKEN)
        starts = starts if len(starts) else pl.Series([""])  # Only the model's output tells a row's size.
        chunks = (starts.slice(first, TOKENISED_AT_ONCE) for first in range(0, len(starts), TOKENISED_AT_ONCE))
        pooled = [self._pooled([tokenizer.encode(text).ids for text in chunk]) for chunk in chunks]
        matrix = np.concatenate(pooled)[: len(texts)]
        if not np.isfinite(matrix).all():
            raise CurateError("the embedding model gave a value that is not a number: its weights are damaged")
        matrix /= np.linalg.norm(matrix, axis=1, keepdims=True).clip(1e-12)
        return matrix

    def _pooled(self, sequences: list[list[int]]) -> Vectors:
        if self.device != "cpu":
            return transformer.embed(self.weights.path, sequences, self.max_tokens, self.pooling, self.device)
        session, rows = _session(self.weights), []
        names = [tensor.name for tensor in session.get_inputs()]
        for sequence in sequences:  # In a batch, an 8-bit model's vectors would depend on their neighbours.
            ids = np.array([sequence], np.int64)
            inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
            try:
                output = session.run(None, {name: inputs[name] for name in names})[0][0]
            except Exception as error:  # ONNX Runtime's errors share no narrower base.
                advice = "check `embeddings.file` and `embeddings.max_tokens`"
                raise CurateError(f"the embedding model failed on {ids.size} tokens ({error}): {advice}") from None
            tokens = np.atleast_2d(output)  # Some models pool for themselves.
            rows.append(tokens.mean(axis=0) if self.pooling == "mean" else tokens[0])
        return np.array(rows, np.float32)


def embedder(graph: Graph, key: str) -> Embedder:
    """The recipe's embedding model. `key` is the setting that asks for it, which is blamed if the extra is missing."""
    settings = graph.settings(EmbeddingsKey).embeddings
    fetch = partial(graph.model, key="embeddings.model")
    if settings.device == "cuda":
        transformer.require_extra("embeddings.device")
    device = choose_device(settings.device) if transformer.is_installed() else "cpu"
    if device != "cpu":
        model, libraries = settings.model or _DEFAULT_SAFETENSORS, list(transformer.LIBRARIES)
        weights = fetch(model, transformer.FILES)
        if not any(weights.path.glob("*.safetensors")):
            if settings.device == "cuda":
                raise RecipeError(f"a GPU needs safetensors weights, and {model} has none", "embeddings.model")
            device = "cpu"
    if device == "cpu":
        if not find_spec("onnxruntime"):
            raise RecipeError('this needs the extra `embeddings`: in your clone, pip install ".[embeddings]"', key)
        model, libraries = settings.model or _DEFAULT_ONNX, ["onnxruntime"]
        weights = fetch(model, settings.file)
    tokenizer, runtime = fetch(model, "tokenizer.json"), " ".join(map(library_version, libraries))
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


@lru_cache(maxsize=2)
def _session(weights: InputFile) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # Each core has a worker of its own.
    options.log_severity_level = 4
    try:  # Given a path and not bytes, it would also read weights from other files, which are in no address.
        return onnxruntime.InferenceSession(weights.path.read_bytes(), options, providers=["CPUExecutionProvider"])
    except Exception as error:
        raise CurateError(f"cannot load the ONNX model {weights.path}: {error}") from None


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
