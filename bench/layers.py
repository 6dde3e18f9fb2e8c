"""The layers that networks are made of. The PyTorch and JAX engines translate each in one `match`.

Shapes are those of one row. Parameters have PyTorch's names, layouts and distributions.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from bench.binding import Arrays

Shape = tuple[int, ...]


class Cost(NamedTuple):
    """The multiply-adds in a layer's matrix products, for one row's forward pass."""

    output: Shape
    on_input: int = 0
    others: int = 0

    @property
    def total(self) -> int:
        return self.on_input + self.others


class Layer:
    def parts(self) -> Mapping[str, "Layer"]:
        return {}

    def initialize(self, rng: np.random.Generator) -> Arrays:
        return {
            f"{prefix}.{name}": value
            for prefix, part in self.parts().items()
            for name, value in part.initialize(rng).items()
        }

    def cost(self, shape: Shape) -> Cost:
        return Cost(shape)

    def walk(self) -> Iterator["Layer"]:
        yield self
        for part in self.parts().values():
            yield from part.walk()


def _uniform(rng: np.random.Generator, fan_in: int, **shapes: Shape) -> Arrays:
    bound = 1 / math.sqrt(fan_in)
    return {k: rng.uniform(-bound, bound, v).astype(np.float32) for k, v in shapes.items()}


@dataclass(frozen=True)
class Sequential(Layer):
    layers: Sequence[Layer]

    def parts(self) -> Mapping[str, Layer]:
        return {str(i): layer for i, layer in enumerate(self.layers)}

    def _costs(self, shape: Shape) -> Iterator[Cost]:
        for layer in self.layers:
            yield (cost := layer.cost(shape))
            shape = cost.output

    def cost(self, shape: Shape) -> Cost:
        first, *rest = costs = [*self._costs(shape)]
        return Cost(costs[-1].output, first.on_input, first.others + sum(x.total for x in rest))


@dataclass(frozen=True)
class Residual(Layer):
    """body(x) + shortcut(x), or body(x) + x."""

    body: Layer
    shortcut: Layer | None = None

    def parts(self) -> Mapping[str, Layer]:
        return {"body": self.body, "shortcut": self.shortcut or Layer()}

    def cost(self, shape: Shape) -> Cost:
        body, shortcut = self.body.cost(shape), (self.shortcut or Layer()).cost(shape)
        return Cost(body.output, body.on_input + shortcut.on_input, body.others + shortcut.others)


@dataclass(frozen=True)
class Activation(Layer):
    function: Literal["relu", "tanh", "sigmoid", "gelu", "silu", "softmax"]


@dataclass(frozen=True)
class Dropout(Layer):
    probability: float


@dataclass(frozen=True)
class Flatten(Layer):
    has_channels: bool = True  # which JAX keeps last

    def cost(self, shape: Shape) -> Cost:
        return Cost((math.prod(shape),))


@dataclass(frozen=True)
class LastStep(Layer):
    """Of [channels, time]."""

    def cost(self, shape: Shape) -> Cost:
        return Cost(shape[:1])


@dataclass(frozen=True)
class MeanOverTime(Layer):
    """Of [time, features]."""

    def cost(self, shape: Shape) -> Cost:
        return Cost(shape[1:])


@dataclass(frozen=True)
class Linear(Layer):
    inputs: int
    outputs: int

    def initialize(self, rng: np.random.Generator) -> Arrays:
        return _uniform(rng, self.inputs, weight=(self.outputs, self.inputs), bias=(self.outputs,))

    def cost(self, shape: Shape) -> Cost:
        return Cost((*shape[:-1], self.outputs), math.prod(shape) * self.outputs)


@dataclass(frozen=True)
class Norm(Layer):
    kind: Literal["batch", "batch1d", "layer"]
    features: int

    def initialize(self, rng: np.random.Generator) -> Arrays:
        return {"weight": np.ones(self.features, "f4"), "bias": np.zeros(self.features, "f4")}


@dataclass(frozen=True)
class Convolution(Layer):
    inputs: int
    outputs: int
    kernel: Shape  # one size, or two
    padding: int = 0

    def initialize(self, rng: np.random.Generator) -> Arrays:
        weight = (self.outputs, self.inputs, *self.kernel)
        return _uniform(rng, math.prod(weight[1:]), weight=weight, bias=(self.outputs,))

    def cost(self, shape: Shape) -> Cost:
        sizes = zip(shape[1:], self.kernel, strict=True)
        output = (self.outputs, *(size + 2 * self.padding - k + 1 for size, k in sizes))
        return Cost(output, math.prod([*output, self.inputs, *self.kernel]))


@dataclass(frozen=True)
class CausalConvolution(Layer):
    """Along time, with weight normalization."""

    inputs: int
    outputs: int
    kernel: int
    dilation: int

    def parts(self) -> Mapping[str, Layer]:
        return {"conv": Convolution(self.inputs, self.outputs, (self.kernel,))}

    def initialize(self, rng: np.random.Generator) -> Arrays:
        plain = self.parts()["conv"].initialize(rng)
        norms = np.linalg.norm(plain["weight"], axis=(1, 2), keepdims=True)
        return {
            "conv.bias": plain["bias"],
            "conv.parametrizations.weight.original0": norms,
            "conv.parametrizations.weight.original1": plain["weight"],
        }

    def cost(self, shape: Shape) -> Cost:
        return Cost((self.outputs, shape[1]), math.prod(shape) * self.outputs * self.kernel)


@dataclass(frozen=True)
class MaxPool(Layer):
    size: int

    def cost(self, shape: Shape) -> Cost:
        return Cost((shape[0], *(size // self.size for size in shape[1:])))


@dataclass(frozen=True)
class Embedding(Layer):
    count: int
    features: int
    padding_idx: int | None = None

    def initialize(self, rng: np.random.Generator) -> Arrays:
        weight = rng.standard_normal((self.count, self.features), np.float32)
        if self.padding_idx is not None:
            weight[self.padding_idx] = 0
        return {"weight": weight}

    def cost(self, shape: Shape) -> Cost:
        return Cost((*shape, self.features))


@dataclass(frozen=True)
class Positions(Layer):
    """Adds a trained vector for each position."""

    length: int
    features: int

    def parts(self) -> Mapping[str, Layer]:
        return {"table": Embedding(self.length, self.features)}


@dataclass(frozen=True)
class CausalAttention(Layer):
    features: int
    heads: int

    def parts(self) -> Mapping[str, Layer]:
        width = self.features
        return {"qkv": Linear(width, 3 * width), "out": Linear(width, width)}

    def cost(self, shape: Shape) -> Cost:
        time, width = shape
        return Cost(shape, 3 * time * width**2, time * width**2 + 2 * time**2 * width)


@dataclass(frozen=True)
class Recurrent(Layer):
    """Takes [time, inputs] through gated cells, and gives the last hidden state."""

    inputs: int
    features: int
    layers: int = 1
    gates: ClassVar[int] = 4

    def _widths(self) -> list[int]:
        return [self.inputs] + [self.features] * (self.layers - 1)

    def _cell(self, rng: np.random.Generator, inputs: int) -> Arrays:
        width, gates = self.features, self.gates * self.features
        weights = {"weight_ih": (gates, inputs), "weight_hh": (gates, width)}
        return _uniform(rng, width, **weights, bias_ih=(gates,), bias_hh=(gates,))

    def cost(self, shape: Shape) -> Cost:
        gates = shape[0] * self.gates * self.features
        others = gates * self.features * (2 * self.layers - 1)
        return Cost((self.features,), gates * self.inputs, others)


@dataclass(frozen=True)
class Stacked(Recurrent):
    """One of PyTorch's layers."""

    def initialize(self, rng: np.random.Generator) -> Arrays:
        return {
            f"cells.{name}_l{i}": value
            for i, inputs in enumerate(self._widths())
            for name, value in self._cell(rng, inputs).items()
        }


@dataclass(frozen=True)
class Lstm(Stacked):
    pass


@dataclass(frozen=True)
class Gru(Stacked):
    gates = 3


@dataclass(frozen=True)
class CellLoop(Recurrent):
    """One cell, stepped by a Python loop. No library has the gated one."""

    kind: Literal["lstm", "gated"] = "lstm"

    def initialize(self, rng: np.random.Generator) -> Arrays:
        return {f"cell.{name}": value for name, value in self._cell(rng, self.inputs).items()}


@dataclass(frozen=True)
class Kinetics(Layer):
    """Gives the trajectory of a ring of reactions, in which a network supplies some terms."""

    missing: Layer
    species: int
    fastest_rate: float
    method: Literal["rk4", "dopri5", "stiff"]
    saves: int = 51
    horizon: float = 5
    rtol: float = 1e-4
    atol: float = 1e-6

    def parts(self) -> Mapping[str, Layer]:
        return {"missing": self.missing}

    def initialize(self, rng: np.random.Generator) -> Arrays:
        """The rates and the times are frozen."""
        rates = np.geomspace(1, self.fastest_rate, self.species, dtype=np.float32)
        times = np.linspace(0, self.horizon, self.saves, dtype=np.float32)
        return {"rates": rates, "times": times, **super().initialize(rng)}

    def cost(self, shape: Shape) -> Cost:
        """That of an adaptive method is unknown, and counts as 0."""
        calls = 4 * (self.saves - 1) if self.method == "rk4" else 0
        return Cost((self.saves, *shape), 0, calls * self.missing.cost(shape).total)


@dataclass(frozen=True)
class BurgersResidual(Layer):
    """u_t + u u_x - viscosity u_xx at a point [t, x], for the u of examples/burgers.py."""

    free: Layer
    viscosity: float = 0.01 / math.pi

    def parts(self) -> Mapping[str, Layer]:
        return {"free": self.free}

    def cost(self, shape: Shape) -> Cost:
        """Each of u and its three derivatives takes a pass."""
        return Cost((1,), 0, 4 * self.free.cost(shape).total)
