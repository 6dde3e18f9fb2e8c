"""Draws a workload from a seed, to find slow corners that no named workload visits.

Seeds take the families in turn. Sizes and the batch are log-uniform, and a third of the workloads
are in f64. A network whose step would pass MAX_FLOPS is drawn again for the same batch.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import Generator

from bench import networks
from bench.layers import (
    Activation,
    BurgersResidual,
    CellLoop,
    Convolution,
    Embedding,
    Flatten,
    Gru,
    Kinetics,
    Layer,
    Linear,
    Lstm,
    MaxPool,
    MeanOverTime,
    Norm,
    Sequential,
    Shape,
)
from bench.networks import RELU, TANH, mlp
from bench.workload import IMAGE_PEERS, Workload

MAX_ROWS = 4096
MAX_FLOPS = 1e9
# An adaptive solver's work is unknown, and is taken as this many times that of rk4.
_SOLVER_WEIGHTS = {"rk4": 1, "dopri5": 2, "stiff": 30}


@dataclass(frozen=True)
class Draft:
    layers: Sequence[Layer]
    shape: Shape  # of one row's input
    symbols: int = 0  # if the input holds indices
    classifies: bool = False


class Dice:
    def __init__(self, rng: Generator) -> None:
        self._rng = rng

    def size(self, least: int, most: int) -> int:
        return int(math.exp(self._rng.uniform(math.log(least), math.log(most + 1))))

    def pick(self, *choices: Any) -> Any:
        return choices[self._rng.integers(len(choices))]

    def activation(self) -> Activation:
        return Activation(self.pick("relu", "relu", "tanh", "tanh", "gelu", "silu", "sigmoid"))

    def hidden_widths(self) -> list[int]:
        return [self.size(4, 200) for _ in range(self.pick(1, 2, 2, 3))]


def _with_head(dice: Dice, body: Sequence[Layer], shape: Shape, symbols: int = 0) -> Draft:
    (width,), classifies = Sequential(body).cost(shape).output, dice.pick(False, True)
    head = Linear(width, dice.size(2, 20) if classifies else dice.size(1, 8))
    return Draft([*body, head], shape, symbols, classifies)


def dense(dice: Dice, rows: int) -> Draft:
    inputs, activation = dice.size(1, 200), dice.activation()
    body = [*mlp([inputs, *dice.hidden_widths()], activation), activation]
    return _with_head(dice, body, (inputs,))


def normed(dice: Dice, rows: int) -> Draft:
    kind: Any = dice.pick("layer", "batch1d") if rows >= 4 else "layer"
    inputs, activation = dice.size(2, 200), dice.activation()
    body: list[Layer] = []
    for layer in mlp([inputs, *dice.hidden_widths()], activation):
        if isinstance(layer, Linear):
            body += [layer, Norm(kind, layer.outputs), activation]
    return _with_head(dice, body, (inputs,))


def recurrent(dice: Dice, rows: int) -> Draft:
    layer = dice.pick(Lstm, Gru)(dice.size(1, 64), dice.size(4, 128), dice.pick(1, 1, 2))
    return _with_head(dice, [layer], (dice.size(5, 100), layer.inputs))


def cell(dice: Dice, rows: int) -> Draft:
    layer = CellLoop(dice.size(1, 64), dice.size(4, 128), kind=dice.pick("lstm", "gated"))
    return _with_head(dice, [layer], (dice.size(5, 100), layer.inputs))


def embedding(dice: Dice, rows: int) -> Draft:
    words, length = dice.size(20, 20_000), dice.size(2, 60)
    width, hidden = dice.size(4, 100), dice.size(8, 128)
    reader = dice.pick(
        [MeanOverTime(), Linear(width, hidden), dice.activation()],
        [Flatten(has_channels=False), Linear(length * width, hidden), dice.activation()],
        [dice.pick(Lstm, Gru)(width, hidden)],
    )
    return _with_head(dice, [Embedding(words, width), *reader], (length,), words)


def conv1d(dice: Dice, rows: int) -> Draft:
    shape = (channels := dice.size(1, 16), dice.size(16, 200))
    if dice.pick(False, True):
        return Draft(networks.tcn(channels, dice.size(4, 64), dice.size(1, 4)), shape)
    body: list[Layer] = []
    for _ in range(dice.size(1, 3)):
        outputs, kernel = dice.size(4, 64), dice.pick(3, 5)
        body += [Convolution(channels, outputs, (kernel,), dice.pick(0, kernel // 2)), RELU]
        channels = outputs
    return _with_head(dice, [*body, Flatten()], shape)


def conv2d(dice: Dice, rows: int) -> Draft:
    shape = (channels := dice.pick(1, 1, 2, 3), side := dice.size(6, 32), side)
    has_norms = dice.pick(False, True)
    body: list[Layer] = []
    for _ in range(dice.size(1, 3)):
        outputs, kernel = dice.size(3, 48), dice.pick(3, 3, 5)
        padding = dice.pick(0, kernel // 2) if side > kernel else kernel // 2
        body.append(Convolution(channels, outputs, (kernel, kernel), padding))
        body += [Norm("batch", outputs), RELU] if has_norms else [RELU]
        channels, side = outputs, side + 2 * padding - kernel + 1
        if side >= 4 and dice.pick(False, True, True):
            body.append(MaxPool(2))
            side //= 2
    return _with_head(dice, [*body, Flatten()], shape)


def attention(dice: Dice, rows: int) -> Draft:
    symbols, length, heads = dice.size(5, 200), dice.size(4, 64), dice.size(1, 4)
    layers = networks.transformer(symbols, length, heads * dice.size(4, 24), heads, dice.size(1, 3))
    return Draft(layers, (length,), symbols, classifies=True)


def ode(dice: Dice, rows: int) -> Draft:
    method = dice.pick("rk4", "rk4", "rk4", "dopri5", "dopri5", "stiff")
    species, saves = dice.size(2, 16), dice.size(5, 50)
    widths = [species, *[dice.size(5, 64)] * dice.pick(1, 2), dice.size(1, species)]
    rate = 1e4 if method == "stiff" else 3
    layer = Kinetics(Sequential(mlp(widths, TANH)), species, rate, method, saves, (saves - 1) / 10)
    return Draft([layer], (species,))


def physics(dice: Dice, rows: int) -> Draft:
    widths = [2, *[dice.size(8, 100)] * dice.size(1, 5), 1]
    return Draft([BurgersResidual(Sequential(mlp(widths, TANH)))], (2,))


FAMILIES: list[Callable[[Dice, int], Draft]] = [
    *(dense, normed, recurrent, cell, embedding),
    *(conv1d, conv2d, attention, ode, physics),
]


def _step_flops(draft: Draft, rows: int) -> int:
    layers, weight = draft.layers, 1
    if isinstance(first := layers[0], Kinetics):
        layers, weight = [replace(first, method="rk4")], _SOLVER_WEIGHTS[first.method]
    return 6 * weight * rows * Sequential(layers).cost(draft.shape).total


def _draw_data(draft: Draft, rows: int, precision: str, rng: Generator) -> dict[str, Any]:
    output = (rows, *Sequential(draft.layers).cost(draft.shape).output)
    if draft.symbols:
        odds = 1 / np.arange(1, draft.symbols + 1)
        x = rng.choice(draft.symbols, (rows, *draft.shape), p=odds / odds.sum())
    elif isinstance(draft.layers[0], Kinetics | BurgersResidual):
        x = rng.random((rows, *draft.shape)).astype(precision)
    else:
        x = rng.standard_normal((rows, *draft.shape)).astype(precision)
    if draft.classifies:
        return {"x": x, "y": rng.integers(output[-1], size=output[:-1])}
    return {"x": x, "y": rng.random(output).astype(precision)}


def generate(seed: int) -> Workload:
    dice = Dice(rng := np.random.default_rng(seed))
    family = FAMILIES[seed % len(FAMILIES)]
    rows, precision = dice.size(1, MAX_ROWS), dice.pick("float32", "float32", "float64")
    while (flops := _step_flops(draft := family(dice, rows), rows)) > MAX_FLOPS:
        pass
    solver = draft.layers[0] if isinstance(draft.layers[0], Kinetics) else None
    if solver and solver.method == "stiff":
        precision = "float64"
    # An epoch stays short for PyTorch, and a call is long enough to hide its own cost.
    steps = 2 if solver else min(max(int(1e8 / flops), 2), 16)
    workload = Workload(
        f"seed{seed}_{family.__name__}",
        draft.layers,
        "cross_entropy" if draft.classifies else "mse",
        _draw_data(draft, steps * rows, precision, rng),
        rows,
        engines=("smallnn",),
        peers=IMAGE_PEERS if family is conv2d else Workload.peers,
        precision=precision,
    )
    step_work = flops + 20 * workload.state_bytes
    workload = replace(workload, epochs_per_call=math.ceil(2e8 / (steps * step_work)))
    return workload.for_solver(solver) if solver else workload
