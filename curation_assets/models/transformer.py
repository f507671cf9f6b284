"""Scoring with a Hugging Face sequence classifier, such as FineWeb-Edu's or a toxicity model."""

import os
import platform
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from curation_assets.resources.errors import CurateError, RecipeError

_WIDTH_STEP = 16
# A CPU core gains little from a batch, and rounds its rows differently by their place in it.
TOKENS_PER_BATCH = {"cpu": 1, "cuda": 16_384}
_MOST_CHARACTERS_PER_TOKEN = 16
_TOKENISED_AT_ONCE = 4_096


def require_extra(key: str) -> None:
    if not (find_spec("transformers") and find_spec("torch")):
        raise RecipeError('this needs the extra `transformers`: in your clone, pip install ".[transformers]"', key)


def best_device() -> str:
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"


@lru_cache(maxsize=4)
def load(folder: Path, device: str = "cpu") -> tuple[Any, Any]:
    """The tokenizer and the model. The device is in the scores' address, so a worker never falls back to another."""
    import torch

    if device == "cuda" and not torch.cuda.is_available():
        raise CurateError(f"the worker on {platform.node()} has no GPU: give the classifier `device: cpu`")
    tokenizer, model = _read(folder)
    if device == "cuda":
        model.to(f"cuda:{os.getpid() % torch.cuda.device_count()}")
    return tokenizer, model.eval()


def _read(folder: Path) -> tuple[Any, Any]:
    """No pickle is read, and no code from the hub is run: neither the model's own nor a kernel."""
    import torch
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        model, loading = transformers.AutoModelForSequenceClassification.from_pretrained(
            folder,
            trust_remote_code=False,
            use_safetensors=True,
            use_kernels=False,
            dtype=torch.float32,
            output_loading_info=True,
        )
    except Exception as error:  # Each library that reads one of the files has errors of its own.
        raise CurateError(f"cannot load a safetensors sequence classifier from {folder}: {error}") from None
    # In both cases transformers makes up what is missing, and the scores would be noise.
    if missing := sorted(loading["missing_keys"]):
        raise CurateError(f"{folder} is not a trained classifier: it has no weights for {', '.join(missing[:3])}")
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise CurateError(f"{folder} holds no tokenizer")
    return tokenizer, model


def describe(folder: Path) -> tuple[list[str], int]:
    """The model's classes, and the most tokens that it takes."""
    tokenizer, model = _read(folder)
    longest = min(tokenizer.model_max_length, getattr(model.config, "max_position_embeddings", 2**31))
    return _classes(model), int(longest)


def _classes(model: Any) -> list[str]:
    return [str(model.config.id2label[index]) for index in range(model.config.num_labels)]


def predict(
    folder: Path,
    texts: pl.Series,
    weights: dict[str, float],
    max_tokens: int,
    windows: int,
    pool: Literal["mean", "max"],
    device: str = "cpu",
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The sum over classes of weight times output, and the outputs themselves.

    Each is pooled over the first `windows` runs of `max_tokens` tokens.
    """
    tokenizer, model = load(folder, device)
    vector = np.array([weights.get(name, 0) for name in _classes(model)], np.float32)
    pooled = [np.empty((0, 1 + len(vector)), np.float32)]
    for start in range(0, len(texts), _TOKENISED_AT_ONCE):
        chunk = texts.slice(start, _TOKENISED_AT_ONCE).str.slice(0, windows * max_tokens * _MOST_CHARACTERS_PER_TOKEN)
        encoded = tokenizer(
            chunk.to_list(),
            truncation=True,
            max_length=max_tokens,
            return_overflowing_tokens=True,
            split_special_tokens=True,
        )
        owners = np.array(encoded["overflow_to_sample_mapping"])
        read = np.flatnonzero(np.arange(len(owners)) - np.searchsorted(owners, owners) < windows)
        outputs = _outputs(tokenizer, model, [encoded["input_ids"][window] for window in read], max_tokens)
        outputs = np.column_stack([(outputs * vector).sum(axis=1), outputs])
        each = np.split(outputs, np.flatnonzero(np.diff(owners[read])) + 1)
        pooled.append(np.array([getattr(document, pool)(axis=0) for document in each], np.float32))
    found = np.concatenate(pooled)
    return found[:, 0], found[:, 1:]


def _outputs(tokenizer: Any, model: Any, sequences: list[list[int]], max_tokens: int) -> NDArray[np.float32]:
    """Class probabilities, or a regression head's values.

    Sequences of like length share a batch. Its shape follows from that length alone, since rounding depends on the
    shape and a document must score the same in any company.
    """
    import torch

    config = model.config
    lengths = np.array([len(sequence) for sequence in sequences])
    widths = np.minimum((lengths // _WIDTH_STEP + 1) * _WIDTH_STEP, max_tokens)
    padding = next((token for token in (config.pad_token_id, tokenizer.pad_token_id) if token is not None), 0)
    config.pad_token_id = padding  # By this a decoder finds each sequence's last token.
    outputs = np.empty((len(sequences), config.num_labels), np.float32)
    for width in np.unique(widths):
        members = np.flatnonzero(widths == width)
        # Without padding anywhere in a batch, attention takes another path: such sequences get batches of their own.
        for group in (members[lengths[members] < width], members[lengths[members] == width]):
            rows = max(1, TOKENS_PER_BATCH[model.device.type] // width)
            for start in range(0, len(group), rows):
                batch = np.resize(group[start : start + rows], rows)
                mask = np.arange(width) < lengths[batch, None]
                ids = np.full(mask.shape, padding)
                ids[mask] = [token for member in batch for token in sequences[member]]
                with torch.inference_mode():
                    logits = model(
                        input_ids=torch.as_tensor(ids, device=model.device),
                        attention_mask=torch.as_tensor(mask, dtype=torch.long, device=model.device),
                    ).logits.double()
                if config.problem_type == "multi_label_classification":
                    logits = logits.sigmoid()
                elif config.problem_type != "regression" and config.num_labels > 1:
                    logits = logits.softmax(-1)
                outputs[batch] = logits.cpu().numpy()
    return outputs
