"""The layers that workloads are made of. Each engine translates them in one `match`."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from bench.binding import Arrays


class Layer:
    def initialize(self, rng: np.random.Generator) -> Arrays:
        """Initial parameters, with PyTorch's names, layouts and distributions."""
        return {}

    def multiply_adds(self, *, input_gradient: bool) -> int:
        """In the matrix products that training needs for one row."""
        return 0


@dataclass(frozen=True)
class Activation(Layer):
    function: Literal["relu", "tanh"]


@dataclass(frozen=True)
class Linear(Layer):
    name: str
    inputs: int
    outputs: int

    def initialize(self, rng: np.random.Generator) -> Arrays:
        bound = 1 / math.sqrt(self.inputs)
        shapes = {"weight": (self.outputs, self.inputs), "bias": (self.outputs,)}
        return {
            f"{self.name}.{part}": rng.uniform(-bound, bound, shape).astype(np.float32)
            for part, shape in shapes.items()
        }

    def multiply_adds(self, *, input_gradient: bool) -> int:
        return self.inputs * self.outputs * (3 if input_gradient else 2)
