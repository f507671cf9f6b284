"""Where PyTorch runs a model. Devices round differently, so the planner chooses one, and it enters the address."""

import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from curation_assets.resources.errors import CurateError

_CONTEXT_BYTES = 2**30
"""What CUDA takes of a card for each process, before any model."""


def choose_device(setting: Literal["auto", "cpu", "cuda"]) -> str:
    """`cpu`, `cuda` for a card of any kind, or the name of this machine's card."""
    if setting != "auto":
        return setting
    import torch

    return torch.cuda.get_device_name(0) if torch.cuda.is_available() else "cpu"


def torch_device(device: str) -> str:
    """PyTorch's name for the chosen device in this worker. A worker never falls back to another."""
    import torch

    if device == "cpu":
        return device
    if not (cards := _cards(device)):
        if torch.cuda.is_available():
            raise CurateError(f"the worker on {platform.node()} has no {device}: set `device: cuda` to accept any GPU")
        raise CurateError(f"the worker on {platform.node()} has no GPU that PyTorch can use: set `device: cpu`")
    return f"cuda:{cards[os.getpid() % len(cards)]}"


def worker_memory(device: str, needed: int) -> int:
    """The `memory` to ask for, if each worker needs so many bytes on the device.

    The engine starts as many workers as fit the main memory. A worker therefore asks for the same share of that as it
    takes of the cards.
    """
    if device == "cpu" or not (cards := _cards(device)):
        return needed
    import psutil
    import torch

    on_cards = sum(torch.cuda.get_device_properties(card).total_memory for card in cards)
    return int((needed + _CONTEXT_BYTES) * max(1, psutil.virtual_memory().total / on_cards))


@contextmanager
def explaining_full_gpu() -> Iterator[None]:
    import torch

    try:
        yield
    except RuntimeError as error:
        # PyTorch's allocator has an error of its own. CUDA and its libraries, which also allocate, have only words.
        signs = ("out of memory", "ALLOC_FAILED", "ALLOCATION_FAILED")
        if not isinstance(error, torch.OutOfMemoryError) and not any(sign in str(error) for sign in signs):
            raise
        advice = "run again with fewer --workers, a smaller model or a card that nothing else uses"
        raise CurateError(f"the GPU on {platform.node()} ran out of memory: {advice}. Finished work is kept") from None


def _cards(device: str) -> list[int]:
    import torch

    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    return [card for card in range(count) if device in ("cuda", torch.cuda.get_device_name(card))]
