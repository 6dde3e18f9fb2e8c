"""smallnn, through its C API."""

import subprocess
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from bench.binding import Ensemble, Model, Role, Tensors
from bench.engines import Settings, Train, Trainer
from bench.workload import Workload


def write_source(workload: Workload, settings: Settings, folder: Path) -> Path:
    if workload.source:
        text = workload.source.read_text()
    else:
        from bench.engines.smallnn_python import compile_step  # It imports PyTorch.

        step, training = compile_step(workload, settings)
        text = step.mlir(*training.batches[0])
    (path := folder / "model.mlir").write_text(text)
    return path


def run_compiler(source: Path, settings: Settings, *options: str) -> Path:
    output = source.with_name("step.so")
    smallnnc = settings.build / "bin" / "smallnnc"
    subprocess.run([smallnnc, source, "-o", output, f"--cpu={settings.cpu}", *options], check=True)
    return output


def _open(workload: Workload, settings: Settings, *, jit: bool = False) -> tuple[Model, float]:
    """Gives the model, and the seconds from its text to loaded code."""
    with TemporaryDirectory() as folder:
        source = write_source(workload, settings, Path(folder))
        start = time.perf_counter()
        ensemble = workload.members > 0
        path = source if jit else run_compiler(source, settings, *["--ensemble"] * ensemble)
        model = Model(
            settings.build, path, threads=settings.threads, cpu=settings.cpu, ensemble=ensemble
        )
        seconds = time.perf_counter() - start
    model.set_parameters(workload.parameters)
    return model, seconds


def _mean_output(model: Model) -> float:
    return float(model.get(Role.OUTPUT, "output")[:, 0].mean(dtype=float))


def fitting(model: Model, data: Tensors, workload: Workload, *, shuffle: bool = False) -> Train:
    """One call for all the steps."""
    epochs, rows = workload.epochs_per_call, workload.batch_rows

    def predict() -> list[float]:
        model.predict(data, batch_rows=rows)
        return [_mean_output(model)]

    fit = partial(model.fit, data, epochs=epochs, batch_rows=rows, shuffle=shuffle)
    return fit if workload.loss else predict


def fitting_members(
    original: Model, data: Tensors, workload: Workload, threads: int, *, shuffle: bool = False
) -> Train:
    models = [original.spawn(seed=member) for member in range(workload.members)]
    (rate,) = [x.name for x in original.describe().slots if x.name.endswith("lr")]
    for member, model in enumerate(models):
        model.set_parameters(workload.parameters_of(member))
        model.set_hyperparameter(rate, workload.learning_rates[member])
    ensemble = Ensemble(models, [data] * len(models), threads)
    epochs, rows = workload.epochs_per_call, workload.batch_rows
    return lambda: list(ensemble.fit(epochs=epochs, batch_rows=rows, shuffle=shuffle).mean(axis=0))


def stepping(model: Model, batches: Sequence[Tensors], workload: Workload) -> Train:
    """One call from Python for each step, so the time includes that of ctypes."""

    def predict(batch: Tensors) -> float:
        model.predict(batch)
        return _mean_output(model)

    step = model.step if workload.loss else predict
    return lambda: [fmean([step(batch) for batch in batches])]


def prepare(
    workload: Workload, settings: Settings, *, jit: bool = False, shuffle: bool = False
) -> Trainer:
    model, seconds = _open(workload, settings, jit=jit)
    data = Tensors(workload.data)
    if workload.members:
        train = fitting_members(model, data, workload, settings.threads, shuffle=shuffle)
        return Trainer(train, seconds)
    return Trainer(fitting(model, data, workload, shuffle=shuffle), seconds)


prepare_jit = partial(prepare, jit=True)
prepare_shuffled = partial(prepare, shuffle=True)


def prepare_steps(workload: Workload, settings: Settings) -> Trainer:
    model, seconds = _open(workload, settings)
    batches = [Tensors(batch) for batch in workload.batches]
    return Trainer(stepping(model, batches, workload), seconds)
