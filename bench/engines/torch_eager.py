"""Eager PyTorch at its best: fused Adam, denormals flushed, batches sliced beforehand."""

from collections.abc import Callable
from functools import partial
from statistics import fmean

import torch
import torch.nn.functional as F
from torch import Tensor

from bench.engines import Settings, Trainer
from bench.layers import Activation, Layer, Linear
from bench.workloads import LEARNING_RATE, Workload

_LOSSES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "mse": F.mse_loss,
    "cross_entropy": F.cross_entropy,
}


def _translate(layer: Layer, parameters: dict[str, Tensor]) -> Callable[[Tensor], Tensor]:
    match layer:
        case Linear(name):
            weight, bias = parameters[f"{name}.weight"], parameters[f"{name}.bias"]
            return partial(F.linear, weight=weight, bias=bias)
        case Activation("relu"):
            return torch.relu
        case Activation("tanh"):
            return torch.tanh
    raise NotImplementedError(layer)


def prepare(workload: Workload, settings: Settings) -> Trainer:
    # Before any worker thread starts, so that each inherits it.
    torch.set_flush_denormal(True)
    torch.set_num_threads(settings.threads)
    parameters = {k: torch.tensor(v, requires_grad=True) for k, v in workload.parameters.items()}
    layers = [_translate(layer, parameters) for layer in workload.layers]
    optimizer = torch.optim.Adam(parameters.values(), lr=LEARNING_RATE, fused=True)
    batches = [
        ([torch.tensor(batch[name]) for name in workload.features], torch.tensor(batch["y"]))
        for batch in workload.batches
    ]

    def step(features: list[Tensor], target: Tensor) -> float:
        value = torch.cat(features, dim=1) if len(features) > 1 else features[0]
        for layer in layers:
            value = layer(value)
        loss = _LOSSES[workload.loss](value, target)
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()
        return loss.item()

    return Trainer(lambda: [fmean([step(*batch) for batch in batches])])
