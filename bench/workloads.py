"""What is timed: networks, with their data and initial parameters."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from pathlib import Path
from typing import Literal

import numpy as np

from bench.binding import Arrays
from bench.layers import Activation, Layer, Linear

MODELS = Path(__file__).with_name("models")
LEARNING_RATE = 1e-3


@dataclass(frozen=True)
class Workload:
    """Adam lowers `loss` between data["y"] and `layers` applied to the joined `features`."""

    name: str
    layers: Sequence[Layer]
    loss: Literal["mse", "cross_entropy"]
    data: Arrays  # a whole number of batches
    batch_rows: int
    epochs_per_call: int  # for engines whose loop is native; enough to hide the call's own cost
    features: Sequence[str] = ("x",)
    source: Path | None = None  # written by hand, or else generated from `layers`

    @cached_property
    def parameters(self) -> Arrays:
        rng = np.random.default_rng(1)
        return {k: v for layer in self.layers for k, v in layer.initialize(rng).items()}

    @property
    def steps_per_epoch(self) -> int:
        return len(self.data["y"]) // self.batch_rows

    @property
    def batched_data(self) -> Arrays:
        """The data with a leading axis of steps."""
        return {k: v.reshape(-1, self.batch_rows, *v.shape[1:]) for k, v in self.data.items()}

    @property
    def batches(self) -> list[Arrays]:
        data = self.batched_data
        return [{k: v[step] for k, v in data.items()} for step in range(self.steps_per_epoch)]

    @property
    def flops(self) -> int:
        """In a step's matrix products."""
        layers = enumerate(self.layers)
        return 2 * self.batch_rows * sum(x.multiply_adds(input_gradient=i > 0) for i, x in layers)

    @property
    def state_bytes(self) -> int:
        """The parameters and Adam's two moments."""
        return 3 * sum(parameter.nbytes for parameter in self.parameters.values())

    @property
    def batch_bytes(self) -> int:
        return sum(self.data[name][: self.batch_rows].nbytes for name in (*self.features, "y"))


def mlp(widths: Sequence[int], activation: Activation, prefix: str = "") -> list[Layer]:
    """Numbered as in a torch.nn.Sequential."""
    layers: list[Layer] = []
    for inputs, outputs in pairwise(widths):
        layers += [Linear(f"{prefix}{len(layers)}", inputs, outputs), activation]
    return layers[:-1]


def tiny_mlp(rng: np.random.Generator) -> Workload:
    shapes = {"data1": (1,), "data2": (1,), "data3": (1,), "data4": (10, 5)}
    data = {name: rng.random((100, *shape), np.float32) for name, shape in shapes.items()}
    return Workload(
        "tiny_mlp",
        mlp([2, 10, 1], Activation("relu"), prefix="net."),
        "mse",
        data | {"y": data["data1"] * data["data2"]},
        batch_rows=4,
        epochs_per_call=100,
        features=("data1", "data2"),
        source=MODELS / "tiny_mlp.mlir",
    )


def matexp_mlp(rng: np.random.Generator) -> Workload:
    matrices = rng.standard_normal((10_000, 2, 2))
    values, vectors = np.linalg.eig(matrices)
    exponentials = (vectors * np.exp(values)[:, None]) @ np.linalg.inv(vectors)
    x, y = (m.real.reshape(-1, 4).astype(np.float32) for m in (matrices, exponentials))
    return Workload(
        "matexp_mlp",
        mlp([4, 32, 16, 4], Activation("tanh")),
        "mse",
        {"x": x, "y": y},
        batch_rows=len(x),
        epochs_per_call=20,
        source=MODELS / "matexp_mlp.mlir",
    )


def mlp64(rng: np.random.Generator) -> Workload:
    x = rng.standard_normal((8192, 32), np.float32)
    return Workload(
        "mlp64",
        mlp([32, 64, 64, 10], Activation("relu")),
        "cross_entropy",
        {"x": x, "y": x[:, :10].argmax(axis=1)},
        batch_rows=64,
        epochs_per_call=5,
        source=MODELS / "mlp64.mlir",
    )


def square_mlp(width: int, batch_rows: int, rng: np.random.Generator) -> Workload:
    """The input, two hidden layers and the output all have the same width."""
    steps = min(max(4096 // batch_rows, 8), 128)
    x = rng.standard_normal((steps * batch_rows, width), np.float32)
    workload = Workload(
        f"mlp{width}_b{batch_rows}",
        mlp([width] * 4, Activation("relu")),
        "mse",
        {"x": x, "y": np.sin(np.roll(x, 1, axis=1))},
        batch_rows,
        epochs_per_call=1,
    )
    return replace(workload, epochs_per_call=min(math.ceil(1e9 / (steps * workload.flops)), 40))


NAMED = {make.__name__: make for make in (tiny_mlp, matexp_mlp, mlp64)}
GRID = [f"mlp{width}_b{rows}" for width in (7, 50, 100, 512) for rows in (1, 32, 1000)]
GROUPS = {"named": [*NAMED], "grid": GRID, "all": [*NAMED, *GRID]}


def select(name: str) -> list[Callable[[], Workload]]:
    """Makers of the workloads that `name` stands for. Data is made only when it is needed."""
    if name in GROUPS:
        return [make for member in GROUPS[name] for make in select(member)]
    rng = np.random.default_rng(0)
    if name in NAMED:
        return [partial(NAMED[name], rng)]
    if match := re.fullmatch(r"mlp([1-9]\d*)_b([1-9]\d*)", name):
        return [partial(square_mlp, int(match[1]), int(match[2]), rng)]
    choices = ", ".join([*NAMED, "mlp<WIDTH>_b<BATCH>", *GROUPS])
    raise ValueError(f"there is no workload '{name}'; choose from {choices}")
