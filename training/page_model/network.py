"""The model's second layer: a few small networks, whose mean is one wider network."""

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from curation_assets.models.page_model.terms import Floats

_MEMBERS, _UNITS, _STEPS, _BATCH = 3, 48, 1500, 256
_USEFULNESS_WEIGHT = 3
_COST_OF_LOSS = 2
"""Dropping a useful page is taken to be twice as bad as keeping a useless one. The odds are raised by this factor."""


def fit_network(inputs: Floats, useful: Floats, kinds: Floats, weights: Floats) -> dict[str, Floats]:
    torch.manual_seed(0)
    tensors = [torch.tensor(array, dtype=torch.float32) for array in (inputs, useful, kinds, weights)]
    first, second = zip(*(_fit_member(*tensors) for _ in range(_MEMBERS)), strict=True)
    layers = {
        "hidden": torch.hstack([layer.weight.T for layer in first]),
        "hidden_biases": torch.hstack([layer.bias for layer in first]),
        "output": torch.vstack([layer.weight.T for layer in second]) / _MEMBERS,
        "output_biases": torch.stack([layer.bias for layer in second]).mean(dim=0),
    }
    arrays = {name: tensor.detach().numpy() for name, tensor in layers.items()}
    arrays["output_biases"][0] += np.log(_COST_OF_LOSS)
    return arrays


def _fit_member(
    inputs: torch.Tensor, useful: torch.Tensor, kinds: torch.Tensor, weights: torch.Tensor
) -> tuple[torch.nn.Linear, torch.nn.Linear]:
    first, second = torch.nn.Linear(inputs.shape[1], _UNITS), torch.nn.Linear(_UNITS, 1 + kinds.shape[1])
    network = torch.nn.Sequential(torch.nn.Dropout(0.05), first, torch.nn.ReLU(), torch.nn.Dropout(0.2), second)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.2)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, total_steps=_STEPS)
    for rows in torch.multinomial(weights, _STEPS * _BATCH, replacement=True).split(_BATCH):
        outputs = network(inputs[rows])
        loss = _USEFULNESS_WEIGHT * binary_cross_entropy_with_logits(outputs[:, 0], useful[rows])
        optimiser.zero_grad()
        (loss + cross_entropy(outputs[:, 1:], kinds[rows])).backward()
        optimiser.step()
        schedule.step()
    return first, second
