"""A small GPT, as a proxy. Only this module and DoReMi's use of it need PyTorch."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from curation_assets.engine.cuts import Counts
from curation_assets.models.devices import explaining_full_gpu, torch_device
from curation_assets.models.tokenizer import Ids, Tokenizer
from curation_assets.recipe.experiments import Gpt
from curation_assets.resources.errors import CurateError

_HEAD_WIDTH = 32
_PSEUDOCOUNT = 0.1
_SHUFFLE_REACH = 0.05  # Of the run: far enough to mix passages, and near enough to keep a curriculum's order.


class _Network(nn.Module):
    """Pre-norm blocks with learnt positions and tied embeddings. It starts out as the unigram model."""

    def __init__(self, settings: Gpt, frequencies: Tensor) -> None:
        super().__init__()
        width = settings.width
        self.embeddings = nn.Parameter(0.02 * torch.randn(len(frequencies), width))
        self.positions = nn.Parameter(0.02 * torch.randn(settings.context, width))
        self.blocks = nn.ModuleList(
            nn.TransformerEncoderLayer(
                width, width // _HEAD_WIDTH, 4 * width, 0, "gelu", batch_first=True, norm_first=True
            )
            for _ in range(settings.layers)
        )
        self.norm = nn.LayerNorm(width)
        self.bias = nn.Parameter(frequencies.log())

    def forward(self, classes: Tensor) -> Tensor:
        length = classes.shape[1]
        mask = nn.Transformer.generate_square_subsequent_mask(length, classes.device)
        state = nn.functional.embedding(classes, self.embeddings) + self.positions[:length]
        for block in self.blocks:
            state = block(state, mask, is_causal=True)
        # Added apart from the product, the bias keeps its 32 bits.
        return nn.functional.linear(self.norm(state), self.embeddings) + self.bias


def training_bytes(settings: Gpt, tokenizer: Tokenizer) -> int:
    """An upper estimate: each weight with its gradient and AdamW's two moments, and a batch's activations."""
    classes = min(settings.vocabulary + 1, tokenizer.vocabulary_size)
    weights = settings.width * (12 * settings.layers * settings.width + classes + settings.context)
    activations = settings.batch * settings.context * (20 * settings.layers * settings.width + 4 * classes)
    return 4 * (4 * weights + activations)


@contextmanager
def _repeatably() -> Iterator[None]:
    """A GPU's fastest kernels add in no fixed order. The switch is global, so it is put back afterwards."""
    before = torch.get_deterministic_debug_mode()
    torch.set_deterministic_debug_mode("error")
    try:
        with explaining_full_gpu():
            yield
    finally:
        torch.set_deterministic_debug_mode(before)


class GptProxy:
    """Rare tokens share one class, within which counts decide, so probabilities sum to 1 over the whole vocabulary."""

    @explaining_full_gpu()
    def __init__(self, settings: Gpt, counted: Ids, tokenizer: Tokenizer, seed: int, device: str = "cpu") -> None:
        self.settings, self._end_id, self._random = settings, tokenizer.end_id, np.random.default_rng(seed)
        self.device = torch.device(torch_device(device))
        self._halved = device != "cpu" and torch.cuda.is_bf16_supported(including_emulation=False)
        counts = np.bincount(counted, minlength=tokenizer.vocabulary_size) + _PSEUDOCOUNT
        classes = np.argsort(np.argsort(-counts, kind="stable")).clip(max=settings.vocabulary)
        totals = np.bincount(classes, counts)
        self._classes = torch.tensor(classes, device=self.device)
        self._within = torch.tensor(np.log(totals[classes] / counts), dtype=torch.float32, device=self.device)
        torch.manual_seed(seed)
        self._network = _Network(settings, torch.tensor(totals / totals.sum(), dtype=torch.float32)).to(self.device)
        self._optimizer = torch.optim.AdamW(self._network.parameters(), betas=(0.9, 0.95), fused=True)

    @_repeatably()
    def nats(self, windows: Counts) -> Tensor:
        """The loss of each token but the first of each row."""
        ids = torch.tensor(windows, device=self.device)
        classes = self._classes[ids]
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self._halved):
            logits = self._network(classes[:, :-1]).flatten(0, 1)
        losses = nn.functional.cross_entropy(logits, classes[:, 1:].flatten(), reduction="none")
        return losses.view(len(ids), -1) + self._within[ids[:, 1:]]

    @_repeatably()
    def step(self, loss: Tensor, number: int, steps: int) -> None:
        if not loss.isfinite():
            raise CurateError("the GPT proxy diverged: lower experiments.gpt.learning_rate")
        done = (number + 0.5) / steps
        self._optimizer.param_groups[0]["lr"] = self.settings.learning_rate * min(done / 0.1, (1 - done) / 0.9)
        self._optimizer.zero_grad()
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_(self._network.parameters(), 1)
        self._optimizer.step()

    def batches(self, ids: Ids, size: int) -> Iterator[Counts]:
        """Windows that predict each token once, but for less than one window at the end."""
        length = min(self.settings.context, len(ids))
        windows = np.lib.stride_tricks.sliding_window_view(np.insert(ids, 0, self._end_id), length + 1)[::length]
        order = np.argsort(np.linspace(0, 1, len(windows)) + _SHUFFLE_REACH * self._random.random(len(windows)))
        for start in range(0, len(windows), size):
            yield windows[order[start : start + size]].astype(np.int64)

    def fit(self, ids: Ids) -> Self:
        steps = -(-max(len(ids) // self.settings.context, 1) // self.settings.batch)
        for number, windows in enumerate(self.batches(ids, self.settings.batch)):
            self.step(self.nats(windows).mean(), number, steps)
        return self

    @torch.no_grad()
    def bits(self, symbols: Ids, offsets: Counts) -> NDArray[np.float32]:
        """Each token's bits. Windows are laid from a sequence's end, so that a choice sees its question."""
        context, bits = self.settings.context, np.zeros(len(symbols), np.float32)
        spans = [
            (max(end - context, first), end, first)
            for first, last in pairwise(offsets.tolist())
            for end in range(last, first, -context)
        ]
        spans.sort(key=lambda span: span[0] - span[1])
        for place in range(0, len(spans), self.settings.batch):
            batch = spans[place : place + self.settings.batch]
            windows = np.full((len(batch), batch[0][1] - batch[0][0] + 1), self._end_id, np.int64)
            for window, (start, end, first) in zip(windows, batch, strict=True):
                window[int(start == first) : end - start + 1] = symbols[max(start - 1, first) : end]
            for row, (start, end, _) in zip(self.nats(windows).cpu().numpy(), batch, strict=True):
                bits[start:end] = row[: end - start] / np.log(2)
        return bits
