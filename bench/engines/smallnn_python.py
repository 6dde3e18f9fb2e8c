"""smallnn from Python, on the function and the optimizer that the PyTorch engine runs."""

import importlib
import os
import sys
import time
from collections.abc import Callable
from functools import partial
from statistics import fmean
from typing import TYPE_CHECKING

import torch

from bench.engines import Settings, Trainer
from bench.engines.torch_eager import Training, configure
from bench.workload import Workload

if TYPE_CHECKING:
    from smallnn import Step


def compile_step(workload: Workload, settings: Settings) -> tuple["Step", Training]:
    sys.path.insert(0, str(settings.build / "python"))
    compile_: Callable[..., Step] = importlib.import_module("smallnn").compile
    training = Training(workload, settings)
    parts = (training.loss, training.optimizer) if workload.loss else (training.predict,)
    return compile_(*parts, target=settings.target, threads=settings.threads), training


def _explain(step: "Step") -> str:
    return step._main.codes()[0].choices[0][1].decode()


def _warm_step(workload: Workload, settings: Settings) -> tuple["Step", Training, float]:
    """Also gives the seconds of a first call, whose update it takes back."""
    os.environ["SMALLNN_CACHE_DIR"] = str(settings.cache or "")
    configure(settings)
    step, training = compile_step(workload, settings)
    start = time.perf_counter()
    step(*training.batches[0])
    seconds = time.perf_counter() - start
    training.reset()
    return step, training, seconds


def prepare(workload: Workload, settings: Settings, *, ragged: bool = False) -> Trainer:
    """A ragged fit is shuffled, and its last batch is short."""
    step, training, seconds = _warm_step(workload, settings)
    end = workload.steps_per_epoch * workload.batch_rows - ragged * workload.rows_cut
    data = training.arguments({name: array[:end] for name, array in workload.data.items()})
    epochs, rows = workload.epochs_per_call, workload.batch_rows

    def train() -> list[float]:
        return step.fit(*data, epochs=epochs, batch_size=rows, shuffle=ragged, progress=False).loss

    return Trainer(train, seconds, partial(_explain, step))


prepare_ragged = partial(prepare, ragged=True)


def prepare_steps(workload: Workload, settings: Settings) -> Trainer:
    step, training, seconds = _warm_step(workload, settings)

    def train() -> list[float]:
        return [fmean([step(*batch).item() for batch in training.batches])]

    def predict() -> list[float]:
        return [torch.cat([step(*batch) for batch in training.batches])[:, 0].mean().item()]

    return Trainer(train if workload.loss else predict, seconds, partial(_explain, step))
