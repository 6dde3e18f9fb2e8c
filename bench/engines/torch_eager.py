"""Eager PyTorch at its best: fused Adam, denormals flushed, batches sliced beforehand."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from bench.binding import Arrays
from bench.engines import Settings, Trainer
from bench.engines.torch_layers import translate
from bench.workload import LEARNING_RATE, Workload

_STEPS_PER_WAIT = 100  # on a GPU, enough to hide the cost of waiting for the losses


def configure(settings: Settings) -> None:
    """For a process that is timed."""
    # Before any worker thread starts, so that each inherits it.
    torch.set_flush_denormal(True)
    torch.set_num_threads(settings.threads)
    tf32 = settings.device == "cuda" and settings.tf32
    torch.set_float32_matmul_precision("high" if tf32 else "highest")
    # Left alone, cuDNN takes TF32 wherever the GPU has it.
    torch.backends.cudnn.allow_tf32 = tf32
    torch.backends.cudnn.benchmark = True


class Training:
    """Nothing in `run` waits for the device, so it can also be captured in a CUDA graph."""

    def __init__(
        self,
        workload: Workload,
        settings: Settings,
        *,
        capturable: bool = False,
        channels_last: bool = False,
    ) -> None:
        on_gpu = settings.device == "cuda"
        self._workload, self._device = workload, settings.device
        self._format = torch.channels_last if channels_last else torch.contiguous_format
        self.model = translate(workload.network, cudnn=on_gpu)
        self.model.to(settings.device, getattr(torch, workload.precision))
        self.model.to(memory_format=self._format)
        self.model.train(workload.loss is not None)
        self.optimizer = torch.optim.Adam(
            self.model.parameters(), lr=LEARNING_RATE, fused=True, capturable=capturable
        )
        self.reset()
        self.batches = [self.arguments(batch) for batch in workload.batches]
        self._epochs = math.ceil(_STEPS_PER_WAIT / workload.steps_per_epoch) if on_gpu else 1

    def _tensor(self, array: NDArray[Any]) -> Tensor:
        tensor = torch.tensor(array, device=self._device)
        return tensor.to(memory_format=self._format) if tensor.ndim == 4 else tensor

    def arguments(self, data: Arrays) -> tuple[Any, ...]:
        """For `loss`, or for `predict` if the workload has none."""
        features = [self._tensor(data[name]) for name in self._workload.features]
        x = features if len(features) > 1 else features[0]
        return (x, self._tensor(data["y"])) if self._workload.loss else (x,)

    def reset(self) -> None:
        """Takes back all training, and moves no tensor."""
        pairs = zip(self.model.parameters(), self._workload.parameters.values(), strict=True)
        for parameter, array in pairs:
            parameter.detach().copy_(torch.tensor(array))
            for state in self.optimizer.state.get(parameter, {}).values():
                state.zero_()

    def predict(self, x: Tensor | list[Tensor]) -> Tensor:
        output: Tensor = self.model(torch.cat(x, dim=1) if isinstance(x, list) else x)
        return output

    def loss(self, x: Tensor | list[Tensor], y: Tensor) -> Tensor:
        if self._workload.loss == "mse":
            return F.mse_loss(self.predict(x), y)
        return F.cross_entropy(self.predict(x).flatten(0, -2), y.flatten())

    def step(self, *batch: Tensor) -> Tensor:
        loss = self.loss(*batch)
        self.optimizer.zero_grad()
        torch.autograd.backward(loss)
        self.optimizer.step()
        return loss.detach()

    def run(self) -> Tensor:
        """Runs some epochs, and gives their mean losses."""
        batches = self.batches * self._epochs
        if self._workload.loss:
            losses = torch.stack([self.step(*batch) for batch in batches])
        else:
            with torch.inference_mode():
                losses = torch.cat([self.predict(*batch) for batch in batches])[:, 0]
        return losses.reshape(self._epochs, -1).mean(dim=1, dtype=torch.float64)


def prepare(workload: Workload, settings: Settings, channels_last: bool = False) -> Trainer:
    configure(settings)
    training = Training(workload, settings, channels_last=channels_last)
    return Trainer(lambda: training.run().tolist())
