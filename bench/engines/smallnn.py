"""smallnn, through its C API."""

import subprocess
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from bench.binding import Model, Tensors
from bench.engines import Settings, Train, Trainer
from bench.layers import Activation, Layer, Linear
from bench.workloads import LEARNING_RATE, Workload


def _translate(layer: Layer, operand: str) -> str:
    match layer:
        case Linear(name, outputs=outputs):
            return f'linear "{name}" {operand}, features = {outputs}'
        case Activation(function):
            return f"{function} {operand}"
    raise NotImplementedError(layer)


def _generate_source(workload: Workload) -> str:
    lines = []
    for name, array in workload.data.items():
        shape = ", ".join(["rows", *map(str, array.shape[1:])])
        lines.append(f'%{name} = input "{name}" : {array.dtype.kind}{8 * array.itemsize}[{shape}]')
    value = ", ".join(f"%{name}" for name in workload.features)
    if len(workload.features) > 1:
        lines.append(f"%features = concat {value}")
        value = "%features"
    for i, layer in enumerate(workload.layers):
        lines.append(f"%h{i} = {_translate(layer, value)}")
        value = f"%h{i}"
    lines += [
        f'output "prediction" {value}',
        f"%loss = {workload.loss} {value}, %y",
        f"adam %loss, lr = {LEARNING_RATE}",
    ]
    return "\n  ".join([f"snn.model @{workload.name} {{", *lines]) + "\n}\n"


def write_source(workload: Workload, folder: Path) -> Path:
    path = folder / "model.mlir"
    path.write_text(workload.source.read_text() if workload.source else _generate_source(workload))
    return path


def run_compiler(source: Path, settings: Settings) -> Path:
    output = source.with_name("step.so")
    smallnnc = settings.build / "bin" / "smallnnc"
    subprocess.run([smallnnc, source, "-o", output, f"--cpu={settings.cpu}"], check=True)
    return output


def _open(workload: Workload, settings: Settings, *, jit: bool = False) -> tuple[Model, float]:
    """Gives the model, and the seconds from its text to loaded code."""
    with TemporaryDirectory() as folder:
        source = write_source(workload, Path(folder))
        start = time.perf_counter()
        path = source if jit else run_compiler(source, settings)
        model = Model(settings.build, path, threads=settings.threads, cpu=settings.cpu)
        seconds = time.perf_counter() - start
    model.set_parameters(workload.parameters)
    return model, seconds


def fitting(model: Model, data: Tensors, workload: Workload, *, shuffle: bool = False) -> Train:
    epochs, rows = workload.epochs_per_call, workload.batch_rows
    return partial(model.fit, data, epochs=epochs, batch_rows=rows, shuffle=shuffle)


def stepping(model: Model, batches: Sequence[Tensors]) -> Train:
    """One call from Python for each step, so the time includes that of ctypes."""
    return lambda: [fmean([model.step(batch) for batch in batches])]


def prepare(
    workload: Workload, settings: Settings, *, jit: bool = False, shuffle: bool = False
) -> Trainer:
    model, seconds = _open(workload, settings, jit=jit)
    return Trainer(fitting(model, Tensors(workload.data), workload, shuffle=shuffle), seconds)


prepare_jit = partial(prepare, jit=True)
prepare_shuffled = partial(prepare, shuffle=True)


def prepare_steps(workload: Workload, settings: Settings) -> Trainer:
    model, seconds = _open(workload, settings)
    return Trainer(stepping(model, [Tensors(batch) for batch in workload.batches]), seconds)
