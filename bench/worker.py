"""Keeps an engine in a process of its own, which sleeps while the others are timed."""

import importlib
import multiprocessing
import os
import signal
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from statistics import median
from typing import Self, TypeVar

from bench.engines import Engine, Settings, Trainer
from bench.workload import Workload

T = TypeVar("T")

_trainer: Trainer  # in a worker's process


def _start(engine: Engine, workload: Workload, settings: Settings) -> tuple[list[float], float]:
    global _trainer
    module = importlib.import_module(f"bench.engines.{engine.module}")
    _trainer = getattr(module, engine.function)(workload, settings, *engine.arguments)
    # The first epoch's loss, and the second's where the first ends before any update shows.
    epochs = 1 if workload.steps_per_epoch > 1 else 2
    losses: list[float] = []
    while len(losses) < epochs:
        losses += _trainer.train()
    return losses[:epochs], _trainer.compile_seconds


def _time_epoch(seconds: float) -> float:
    end = time.perf_counter() + seconds
    samples: list[float] = []
    while (start := time.perf_counter()) < end or not samples:
        epochs = len(_trainer.train())
        samples.append((time.perf_counter() - start) / epochs)
    return median(samples)


def _explain() -> str:
    return _trainer.explain()


class Worker:
    """The process inherits the cores that the caller is pinned to.

    A call that fails, or outlasts `timeout` seconds, ends the process, since its CUDA context may
    be broken. The next `start` has another.
    """

    def __init__(self, engine: Engine, timeout: float | None = None) -> None:
        self.engine = engine
        self._timeout = timeout
        self._spawn()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.shutdown()

    def _spawn(self) -> None:
        self._process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        self._pid = self._process.submit(os.getpid)

    def _call(self, function: Callable[..., T], *arguments: object) -> T:
        try:
            return self._process.submit(function, *arguments).result(self._timeout)
        except Exception as error:
            if not isinstance(error, BrokenExecutor):
                os.kill(self._pid.result(), signal.SIGKILL)
            self._process.shutdown()
            self._spawn()
            raise

    def start(self, workload: Workload, settings: Settings) -> tuple[list[float], float]:
        """Begins training. Gives the first epochs' mean losses, and the seconds spent compiling."""
        return self._call(_start, self.engine, workload, settings)

    def time_epoch(self, seconds: float) -> float:
        """Trains for about `seconds`, and gives an epoch's median time."""
        return self._call(_time_epoch, seconds)

    def explain(self) -> str:
        return self._call(_explain)
