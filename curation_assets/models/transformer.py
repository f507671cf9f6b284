"""Running Hugging Face models: sequence classifiers such as FineWeb-Edu's, and the encoders that embed on a GPU."""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from curation_assets.models.devices import explaining_full_gpu, torch_device, worker_memory
from curation_assets.resources.errors import CurateError, RecipeError

FILES = ("*.json", "*.txt", "*.model", "*.safetensors")
"""What is needed of a model's folder."""
LIBRARIES = ("transformers", "torch")
TOKENS_PER_BATCH = {"cpu": 1, "cuda": 16_384}
"""A CPU core gains little from a batch, and rounds a row differently by its place in one."""
MOST_CHARACTERS_PER_TOKEN = 16
TOKENISED_AT_ONCE = 4_096

_WIDTH_STEP = 16
_CLASSIFIER, _ENCODER = "AutoModelForSequenceClassification", "AutoModel"


def is_installed() -> bool:
    return all(map(find_spec, LIBRARIES))


def require_extra(key: str) -> None:
    if not is_installed():
        raise RecipeError('this needs the extra `transformers`: in your clone, pip install ".[transformers]"', key)


def memory(folder: Path, device: str) -> int:
    """The bytes that a worker needs: for the weights, a copy of them, and a batch."""
    return worker_memory(device, 2 * sum(file.stat().st_size for file in folder.glob("*.safetensors")) + 2**30)


@lru_cache(maxsize=4)
def load(folder: Path, device: str = "cpu", loader: str = _CLASSIFIER) -> tuple[Any, Any]:
    """The tokenizer, and the model on its device."""
    place = torch_device(device)
    tokenizer, model = _read(folder, loader)
    tokenizer.truncation_side = "right"
    # A decoder finds each sequence's last token by the padding.
    known = (getattr(model.config, "pad_token_id", None), tokenizer.pad_token_id)
    model.config.pad_token_id = next((token for token in known if token is not None), 0)
    with explaining_full_gpu():
        return tokenizer, model.to(place).eval()


def _read(folder: Path, loader: str) -> tuple[Any, Any]:
    """No pickle is read, and no code from the hub is run: neither the model's own nor a kernel."""
    import torch
    import transformers

    kind = "classifier" if loader == _CLASSIFIER else "encoder"
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        model, loading = getattr(transformers, loader).from_pretrained(
            folder,
            trust_remote_code=False,
            use_safetensors=True,
            use_kernels=False,
            dtype=torch.float32,
            output_loading_info=True,
        )
    except Exception as error:  # Each library that reads one of the files has errors of its own.
        raise CurateError(f"cannot load a safetensors {kind} from {folder}: {error}") from None
    # In both cases transformers makes up what is missing, and the scores would be noise.
    # An encoder's own pooler is never read.
    if missing := sorted(key for key in loading["missing_keys"] if kind == "classifier" or "pooler." not in key):
        raise CurateError(f"{folder} is not a trained {kind}: it has no weights for {', '.join(missing[:3])}")
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise CurateError(f"{folder} holds no tokenizer")
    return tokenizer, model


def describe(folder: Path) -> tuple[list[str], int]:
    """The model's classes, and the most tokens that it takes."""
    tokenizer, model = _read(folder, _CLASSIFIER)
    return _classes(model), _longest(tokenizer, model)


def _longest(tokenizer: Any, model: Any) -> int:
    return int(min(tokenizer.model_max_length, getattr(model.config, "max_position_embeddings", 2**31)))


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
    at_once = max(1, TOKENISED_AT_ONCE // windows)
    for start in range(0, len(texts), at_once):
        chunk = texts.slice(start, at_once).str.slice(0, windows * max_tokens * MOST_CHARACTERS_PER_TOKEN)
        documents = _windows(tokenizer, chunk.to_list(), max_tokens, windows)
        sequences = list(chain.from_iterable(documents))
        outputs = _run(model, sequences, max_tokens, partial(_class_outputs, model.config))
        outputs = np.column_stack([(outputs * vector).sum(axis=1), outputs])
        each = np.split(outputs, np.cumsum([len(own) for own in documents[:-1]], dtype=int))
        pooled.append(np.array([getattr(document, pool)(axis=0) for document in each], np.float32))
    found = np.concatenate(pooled)
    return found[:, 0], found[:, 1:]


def _windows(tokenizer: Any, texts: list[str], max_tokens: int, windows: int) -> list[list[list[int]]]:
    """Each text's first windows, with the model's special tokens around each.

    They are cut here because tokenizers 0.23.2 loses most of what `return_overflowing_tokens` should give.
    """
    sample = tokenizer("a", return_special_tokens_mask=True)
    plain = np.flatnonzero(np.array(sample["special_tokens_mask"]) == 0)
    before, after = sample["input_ids"][: plain[0]], sample["input_ids"][plain[-1] + 1 :]
    room = max_tokens - len(before) - len(after)
    options = {"add_special_tokens": False, "split_special_tokens": True, "return_attention_mask": False}
    encoded = tokenizer(texts, truncation=True, max_length=windows * room, **options)["input_ids"]
    return [[before + ids[start : start + room] + after for start in range(0, len(ids) or 1, room)] for ids in encoded]


def embed(folder: Path, sequences: list[list[int]], max_tokens: int, pooling: str, device: str) -> NDArray[np.float32]:
    """The mean of each sequence's token vectors, or its first."""
    tokenizer, model = load(folder, device, _ENCODER)
    if max_tokens > (longest := _longest(tokenizer, model)):
        raise RecipeError(f"the model takes at most {longest} tokens", "embeddings.max_tokens")
    return _run(model, sequences, max_tokens, partial(_pooled, pooling))


def _class_outputs(config: Any, output: Any, mask: Any) -> Any:
    """Class probabilities, or a regression head's values."""
    logits = output.logits.double()
    logits = logits.where(logits.isfinite(), np.nan)  # A sigmoid would hide an overflow.
    if config.problem_type == "multi_label_classification":
        return logits.sigmoid()
    return logits if config.problem_type == "regression" or config.num_labels == 1 else logits.softmax(-1)


def _pooled(pooling: str, output: Any, mask: Any) -> Any:
    tokens = output.last_hidden_state.float()
    if pooling == "first":
        return tokens[:, 0]
    return (tokens * mask[..., None]).sum(1) / mask.sum(1, keepdim=True).clamp(min=1)


def _run(
    model: Any, sequences: list[list[int]], max_tokens: int, to_rows: Callable[[Any, Any], Any], halved: bool = True
) -> NDArray[np.float32]:
    """A row for each sequence, which `to_rows` makes from a batch's output and mask.

    A GPU multiplies in 16-bit floats. The sequences on which those overflow are run again in 32 bits.
    """
    import torch

    halved = halved and model.device.type == "cuda"
    lengths = np.array([len(sequence) for sequence in sequences])
    places, found = [], []
    with explaining_full_gpu(), torch.no_grad(), torch.autocast(model.device.type, torch.float16, enabled=halved):
        for members, rows, width in _batches(lengths, max_tokens, TOKENS_PER_BATCH[model.device.type]):
            filled = np.resize(members, rows)
            is_token = np.arange(width) < lengths[filled, None]
            ids = np.full(is_token.shape, model.config.pad_token_id)
            ids[is_token] = np.fromiter(chain.from_iterable(sequences[member] for member in filled), np.int64)
            mask = torch.as_tensor(is_token, dtype=torch.long, device=model.device)
            output = model(input_ids=torch.as_tensor(ids, device=model.device), attention_mask=mask)
            found.append(to_rows(output, mask)[: len(members)].to(torch.float32, copy=True))
            places.append(members)
        outputs: NDArray[np.float32] = torch.cat(found).cpu().numpy()[np.argsort(np.concatenate(places))]
    if halved and len(again := np.flatnonzero(~np.isfinite(outputs).all(axis=1))):
        outputs[again] = _run(model, [sequences[place] for place in again], max_tokens, to_rows, halved=False)
    return outputs


def _batches(lengths: NDArray[np.int64], max_tokens: int, tokens: int) -> Iterator[tuple[NDArray[np.intp], int, int]]:
    """The members, rows and width of each batch of about so many tokens.

    Rounding depends on a batch's shape, and a sequence must give the same result in any company. So the shape follows
    from the sequence's own length, and a batch with too few members is filled with copies.
    """
    widths = np.minimum((lengths // _WIDTH_STEP + 1) * _WIDTH_STEP, max_tokens)
    for width in np.unique(widths).tolist():
        rows = max(1, tokens // width)
        # Without padding anywhere in a batch, attention takes another path: such sequences get batches of their own.
        for is_full in (False, True):
            group = np.flatnonzero((widths == width) & ((lengths == width) == is_full))
            for start in range(0, len(group), rows):
                yield group[start : start + rows], rows, width
