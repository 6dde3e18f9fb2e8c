"""Measures one workload: each engine's speed and losses, the machine's limits, and memory."""

import math
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np

from bench.engines import Engine, Settings, smallnn
from bench.worker import Worker
from bench.workload import Workload


@dataclass(frozen=True)
class Timing:
    step_us: float  # the median of the rounds
    rounds_us: list[float]
    compile_seconds: float
    first_losses: list[float]


@dataclass(frozen=True)
class Limits:
    """Of all the cores that the run is pinned to."""

    peak_gflops: float
    gigabytes_per_second: float
    floor_us: float


def time_engines(
    workload: Workload,
    workers: Sequence[Worker],
    settings: Settings,
    rounds: int,
    seconds: float,
    on_error: Callable[[Engine, Exception], None] | None = None,
) -> dict[Engine, Timing]:
    """The engines take turns, so that a drift in the machine's speed falls on all alike.

    With `on_error`, an engine that fails is left out, and the others go on.
    """
    rounds_us: dict[Worker, list[float]] = {worker: [] for worker in workers}

    @contextmanager
    def turn_of(worker: Worker) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if not on_error:
                raise
            on_error(worker.engine, error)
            del rounds_us[worker]

    starts = {}
    for worker in workers:
        with turn_of(worker):
            starts[worker] = worker.start(workload, settings)
    for _ in range(rounds):
        for worker, times in [*rounds_us.items()]:
            with turn_of(worker):
                # A short batch counts as its share of a step.
                missing = worker.engine.cuts_rows * workload.rows_cut / workload.batch_rows
                steps = (workload.steps_per_epoch - missing) * max(workload.members, 1)
                times.append(1e6 * worker.time_epoch(seconds / rounds) / steps)
    timings = {}
    for worker, times in rounds_us.items():
        losses, compile_seconds = starts[worker]
        timings[worker.engine] = Timing(median(times), times, compile_seconds, losses)
    return timings


def measure_limits(workload: Workload, settings: Settings) -> Limits:
    """A step must at least multiply its matrices, read its batch, and read and write its state."""
    footprint = math.ceil((workload.state_bytes + workload.batch_bytes) / settings.threads)
    output = subprocess.check_output([settings.build / "bin" / "smallnn-peak", str(footprint)])
    flop_rate, byte_rate = (float(rate) * settings.threads for rate in output.split())
    flop_rate *= 4 / np.dtype(workload.precision).itemsize
    traffic = (2 if workload.loss else 1) * workload.state_bytes + workload.batch_bytes
    floor = max(workload.flops / flop_rate, traffic / byte_rate)
    return Limits(flop_rate / 1e9, byte_rate / 1e9, floor * 1e6)


def _write_models(workload: Workload, settings: Settings, folder: Path) -> list[Path]:
    """A captured text has no initial weights, so only its exported form can run by itself."""
    if workload.source:
        source = smallnn.write_source(workload, settings, folder)
        return [smallnn.run_compiler(source, settings), source]
    from bench.engines.smallnn_python import compile_step  # It imports PyTorch.

    step, training = compile_step(workload, settings)
    step.export(path := folder / "step.so", *training.batches[0], cpu=settings.cpu)
    return [path]


def measure_memory(workload: Workload, settings: Settings) -> dict[str, float]:
    """smallnn-run's peak resident megabytes, when it runs from step.so and from model.mlir."""
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        task = f"--epochs={workload.epochs_per_call}"
        options = [
            task if workload.loss else f"--predict=output={folder}/output.npy",
            f"--batch-size={workload.batch_rows}",
            f"--threads={settings.threads}",
        ]
        for name, array in workload.data.items():
            np.save(folder / f"{name}.npy", array)
            options.append(f"--input={name}={folder / name}.npy")

        # Through `time`, since a direct child's peak starts from the size of this process.
        report = folder / "kibibytes"
        run = ["time", "--format=%M", f"--output={report}", f"{settings.build}/bin/smallnn-run"]
        megabytes = {}
        for model in _write_models(workload, settings, folder):
            subprocess.run([*run, model, *options], check=True, stdout=subprocess.DEVNULL)
            megabytes[model.name] = int(report.read_text()) * 1024 / 1e6
        return megabytes
