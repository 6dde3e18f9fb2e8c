"""Eager PyTorch at its best: fused Adam, denormals flushed, batches sliced beforehand."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from bench.engines import Settings, Trainer
from bench.layers import Activation, Layer, Linear
from bench.workloads import LEARNING_RATE, Workload

_STEPS_PER_WAIT = 100  # on a GPU, enough to hide the cost of waiting for the losses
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


class Training:
    """Nothing in `run` waits for the device, so it can also be captured in a CUDA graph."""

    def __init__(self, workload: Workload, settings: Settings, *, capturable: bool = False) -> None:
        # Before any worker thread starts, so that each inherits it.
        torch.set_flush_denormal(True)
        torch.set_num_threads(settings.threads)
        on_gpu = settings.device == "cuda"
        torch.set_float32_matmul_precision("high" if on_gpu and settings.tf32 else "highest")
        tensor = partial(torch.tensor, device=settings.device)
        self.parameters = {k: tensor(v, requires_grad=True) for k, v in workload.parameters.items()}
        self.optimizer = torch.optim.Adam(
            self.parameters.values(), lr=LEARNING_RATE, fused=True, capturable=capturable
        )
        self._layers = [_translate(layer, self.parameters) for layer in workload.layers]
        self._loss = _LOSSES[workload.loss]
        self.batches = [
            ([tensor(batch[name]) for name in workload.features], tensor(batch["y"]))
            for batch in workload.batches
        ]
        self._epochs = math.ceil(_STEPS_PER_WAIT / workload.steps_per_epoch) if on_gpu else 1

    def loss(self, features: Sequence[Tensor], target: Tensor) -> Tensor:
        value = torch.cat(tuple(features), dim=1) if len(features) > 1 else features[0]
        for layer in self._layers:
            value = layer(value)
        return self._loss(value, target)

    def _step(self, features: list[Tensor], target: Tensor) -> Tensor:
        loss = self.loss(features, target)
        self.optimizer.zero_grad()
        torch.autograd.backward(loss)
        self.optimizer.step()
        return loss.detach()

    def run(self) -> Tensor:
        """Trains for some epochs, and gives their mean losses."""
        losses = [self._step(*batch) for _ in range(self._epochs) for batch in self.batches]
        return torch.stack(losses).view(self._epochs, -1).mean(dim=1, dtype=torch.float64)


def prepare(workload: Workload, settings: Settings) -> Trainer:
    training = Training(workload, settings)
    return Trainer(lambda: training.run().tolist())
