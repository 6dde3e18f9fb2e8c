"""smallnn from Python, on the function and the optimizer that the PyTorch engine runs."""

import importlib
import os
import sys
import time
from collections.abc import Callable
from statistics import fmean
from typing import TYPE_CHECKING

import torch

from bench.engines import Settings, Trainer
from bench.engines.torch_eager import Training
from bench.workloads import Workload

if TYPE_CHECKING:
    from smallnn import Step


def _compile(workload: Workload, settings: Settings) -> tuple["Step", Training, float]:
    """Also gives the seconds of a first call with no cache, whose update it takes back."""
    sys.path.insert(0, str(settings.build / "python"))
    os.environ["SMALLNN_CACHE_DIR"] = ""
    compile_step: Callable[..., Step] = importlib.import_module("smallnn").compile
    training = Training(workload, settings)
    step = compile_step(training.loss, training.optimizer, threads=settings.threads)
    start = time.perf_counter()
    step(*training.batches[0])
    seconds = time.perf_counter() - start
    training.optimizer.state.clear()
    for name, parameter in training.parameters.items():
        parameter.data.copy_(torch.tensor(workload.parameters[name]))
    return step, training, seconds


def prepare(workload: Workload, settings: Settings) -> Trainer:
    step, _, seconds = _compile(workload, settings)
    features = [torch.tensor(workload.data[name]) for name in workload.features]
    target = torch.tensor(workload.data["y"])
    epochs, rows = workload.epochs_per_call, workload.batch_rows

    def train() -> list[float]:
        return step.fit(
            features, target, epochs=epochs, batch_size=rows, shuffle=False, progress=False
        ).loss

    return Trainer(train, seconds)


def prepare_steps(workload: Workload, settings: Settings) -> Trainer:
    step, training, seconds = _compile(workload, settings)
    return Trainer(lambda: [fmean([step(*batch).item() for batch in training.batches])], seconds)
