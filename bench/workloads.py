"""The workloads by name, each with its network and data."""

import math
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator

from bench import networks
from bench.binding import Arrays
from bench.generator import generate
from bench.layers import (
    Activation,
    BurgersResidual,
    CellLoop,
    Kinetics,
    Linear,
    Lstm,
    Recurrent,
    Sequential,
)
from bench.networks import RELU, TANH, mlp
from bench.workload import IMAGE_PEERS, Workload

MODELS = Path(__file__).with_name("models")
VOCABULARY, WORDS, TOPICS = 10_000, 80, 5


def labelled(rng: Generator, classes: int, *shape: int) -> Arrays:
    x = rng.standard_normal(shape, np.float32)
    return {"x": x, "y": x.reshape(len(x), -1)[:, :classes].argmax(axis=1)}


def series(rng: Generator, rows: int, steps: int, width: int) -> Arrays:
    x = rng.standard_normal((rows, steps, width), np.float32)
    return {"x": x, "y": x[:, -3:, :1].sum(axis=1)}


def sentences(rng: Generator, rows: int) -> Arrays:
    """From 1 to WORDS words that follow Zipf's law, padded on the right with 0."""
    odds = 1 / np.arange(1, VOCABULARY)
    x = 1 + rng.choice(len(odds), (rows, WORDS), p=odds / odds.sum())
    x[np.arange(WORDS) >= rng.integers(1, WORDS + 1, (rows, 1))] = 0
    return {"x": x, "y": x[:, 0] % TOPICS}


def _from_file(workload: Workload) -> Workload:
    return replace(workload, source=MODELS / f"{workload.name}.mlir", engines=("smallnn",))


def tiny_mlp(name: str, rng: Generator) -> Workload:
    shapes = {"data1": (1,), "data2": (1,), "data3": (1,), "data4": (10, 5)}
    data = {key: rng.random((100, *shape), np.float32) for key, shape in shapes.items()}
    data["y"] = data["data1"] * data["data2"]
    layers, features = mlp([2, 10, 1], RELU), ("data1", "data2")
    return _from_file(Workload(name, layers, "mse", data, 4, 100, features))


def matexp_mlp(name: str, rng: Generator) -> Workload:
    matrices = rng.standard_normal((10_000, 2, 2))
    values, vectors = np.linalg.eig(matrices)
    exponentials = (vectors * np.exp(values)[:, None]) @ np.linalg.inv(vectors)
    x, y = (m.real.reshape(-1, 4).astype(np.float32) for m in (matrices, exponentials))
    layers = mlp([4, 32, 16, 4], TANH)
    return _from_file(Workload(name, layers, "mse", {"x": x, "y": y}, len(x), epochs_per_call=20))


def mlp64(name: str, rng: Generator) -> Workload:
    layers, data = mlp([32, 64, 64, 10], RELU), labelled(rng, 10, 8192, 32)
    return _from_file(Workload(name, layers, "cross_entropy", data, 64, epochs_per_call=5))


def square_mlp(width: int, batch_rows: int, name: str, rng: Generator) -> Workload:
    """The input, two hidden layers and the output all have the same width."""
    steps = min(max(4096 // batch_rows, 8), 128)
    x = rng.standard_normal((steps * batch_rows, width), np.float32)
    data = {"x": x, "y": np.sin(np.roll(x, 1, axis=1))}
    workload = Workload(name, mlp([width] * 4, RELU), "mse", data, batch_rows, engines=("smallnn",))
    return replace(workload, epochs_per_call=min(math.ceil(1e9 / (steps * workload.flops)), 40))


def forecaster(
    layer: Recurrent, steps: int, batch_rows: int, rows: int, name: str, rng: Generator
) -> Workload:
    data = series(rng, rows, steps, layer.inputs)
    return Workload(name, [layer, Linear(layer.features, 1)], "mse", data, batch_rows)


def text_lstm(batch_rows: int, rows: int, name: str, rng: Generator) -> Workload:
    """Each engine draws its own dropout masks, so their losses are only near each other."""
    layers, data = networks.text_classifier(VOCABULARY, TOPICS), sentences(rng, rows)
    return Workload(name, layers, "cross_entropy", data, batch_rows, tolerance=5e-3)


def lenet5(name: str, rng: Generator) -> Workload:
    data = labelled(rng, 10, 4096, 1, 28, 28)
    return Workload(name, networks.lenet5(), "cross_entropy", data, 128, peers=IMAGE_PEERS)


def policy_train(name: str, rng: Generator) -> Workload:
    data = labelled(rng, 4, 1024, 1, 4, 4)
    return Workload(name, networks.policy(), "cross_entropy", data, 32, peers=IMAGE_PEERS)


def policy_infer(name: str, rng: Generator) -> Workload:
    layers = [*networks.policy(), Activation("softmax")]
    data = {"x": rng.standard_normal((256, 1, 4, 4), np.float32)}
    peers = (*IMAGE_PEERS, "onnx")
    return Workload(name, layers, None, data, 1, engines=("python-step", "c"), peers=peers)


def batch_norm_cnn(name: str, rng: Generator) -> Workload:
    data = labelled(rng, 10, 800, 1, 28, 28)
    return Workload(name, networks.batch_norm_cnn(), "cross_entropy", data, 100, peers=IMAGE_PEERS)


def tcn(name: str, rng: Generator) -> Workload:
    data = series(rng, 256, 128, 4)
    channels_first = {**data, "x": data["x"].transpose(0, 2, 1).copy()}
    return Workload(name, networks.tcn(4, width=32, blocks=5), "mse", channels_first, 32)


def char_transformer(name: str, rng: Generator) -> Workload:
    text = rng.integers(0, 3, (256, 33)).cumsum(axis=1) * 7 % 65
    data = {"x": text[:, :-1].copy(), "y": text[:, 1:].copy()}
    layers = networks.transformer(65, length=32, width=64, heads=4, blocks=4)
    return Workload(name, layers, "cross_entropy", data, 16)


def ude(method: Any, batch_rows: int, name: str, rng: Generator) -> Workload:
    """An 11-species model with 7 unknown terms. The stiff one's rates span four decades."""
    is_stiff = method == "stiff"
    precision: Any = "float64" if is_stiff else "float32"
    layer = Kinetics(Sequential(mlp([11, 32, 7], TANH)), 11, 1e4 if is_stiff else 3, method)
    x = rng.random((max(64 // batch_rows, 1) * batch_rows, layer.species))
    y = x[:, None] * np.linspace(1, 0.5, layer.saves)[:, None]
    data = {"x": x.astype(precision), "y": y.astype(precision)}
    return Workload(name, [layer], "mse", data, batch_rows, precision=precision).for_solver(layer)


def burgers(name: str, rng: Generator) -> Workload:
    points = rng.uniform((0, -1), (1, 1), (16384, 2)).astype(np.float32)
    layer = BurgersResidual(Sequential(mlp([2, 32, 32, 32, 32, 1], TANH)))
    return Workload(name, [layer], "mse", {"x": points, "y": np.zeros_like(points[:, :1])}, 512)


def ensemble(make: Callable[[], Workload], members: int) -> Workload:
    """Members share the data, and differ in their weights and learning rates."""
    one = make()
    if not one.loss:
        raise ValueError(f"'{one.name}' does not train, so it has no ensemble")
    return replace(
        one,
        name=f"{one.name}_x{members}",
        members=members,
        # A call of either engine must still be long beside its own cost.
        epochs_per_call=one.epochs_per_call if one.flops < 1e5 else 1,
        engines=("smallnn",),
        peers=("jax",),
    )


_METHODS = ("rk4", "dopri5", "stiff")

Maker = Callable[[str, Generator], Workload]


def _by_name(*makers: Maker) -> dict[str, Maker]:
    return {make.__name__: make for make in makers}


FAMILIES: dict[str, dict[str, Maker]] = {
    "dense": _by_name(tiny_mlp, matexp_mlp, mlp64),
    "sequences": {
        "cell_lstm": partial(forecaster, CellLoop(4, 16), 30, 32, 1024),
        "text_lstm_b8": partial(text_lstm, 8, 512),
        "text_lstm_b64": partial(text_lstm, 64, 1024),
        "text_lstm_b1024": partial(text_lstm, 1024, 2048),
        "wide_lstm": partial(forecaster, Lstm(100, 128, layers=2), 20, 1000, 2000),
    },
    "images": _by_name(lenet5, policy_train, policy_infer),
    "equations": {
        **{f"ude_{method}": partial(ude, method, 16) for method in _METHODS},
        "burgers": burgers,
    },
    "others": {
        **_by_name(tcn, batch_norm_cnn, char_transformer),
        "builtin_lstm": partial(forecaster, Lstm(32, 64), 50, 64, 512),
        "gated_cell": partial(forecaster, CellLoop(32, 64, kind="gated"), 50, 64, 512),
    },
}
NAMED = {name: make for family in FAMILIES.values() for name, make in family.items()}
GRID = [f"mlp{width}_b{rows}" for width in (7, 50, 100, 512) for rows in (1, 32, 1000)]
GROUPS = {name: [*family] for name, family in FAMILIES.items()}
GROUPS["trajectories"] = [f"ude_{method}_b4096" for method in _METHODS]
GROUPS["ensembles"] = [f"{name}_x256" for name in ("tiny_mlp", "mlp64", "ude_rk4")]
GROUPS |= {"named": [*NAMED], "grid": GRID, "all": [*NAMED, *GRID]}
ENSEMBLE_NAME = re.compile(r"(.+)_x([1-9]\d*)")
PATTERNS = ["mlp<WIDTH>_b<BATCH>", "ude_<METHOD>_b<BATCH>", "seed<N>", "seeds<FIRST>-<LAST>"]
PATTERNS += ["<WORKLOAD>_x<MEMBERS>"]


def select(name: str) -> list[Callable[[], Workload]]:
    """Makers of the workloads that `name` stands for. Data is made only when it is needed."""
    if name in GROUPS:
        return [make for member in GROUPS[name] for make in select(member)]
    if match := ENSEMBLE_NAME.fullmatch(name):
        return [partial(ensemble, make, int(match[2])) for make in select(match[1])]
    rng = np.random.default_rng(0)
    if name in NAMED:
        return [partial(NAMED[name], name, rng)]
    if match := re.fullmatch(r"mlp([1-9]\d*)_b([1-9]\d*)", name):
        return [partial(square_mlp, int(match[1]), int(match[2]), name, rng)]
    if match := re.fullmatch(rf"ude_({'|'.join(_METHODS)})_b([1-9]\d*)", name):
        return [partial(ude, match[1], int(match[2]), name, rng)]
    if match := re.fullmatch(r"seed(\d+)(?:_[a-z]\w+)?", name):
        return [partial(generate, int(match[1]))]
    if (match := re.fullmatch(r"seeds(\d+)-(\d+)", name)) and int(match[1]) <= int(match[2]):
        return [partial(generate, seed) for seed in range(int(match[1]), int(match[2]) + 1)]
    choices = ", ".join([*NAMED, *PATTERNS, *GROUPS])
    raise ValueError(f"there is no workload '{name}'; choose from {choices}")
