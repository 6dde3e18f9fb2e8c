"""What is timed: a network, with its data and initial parameters."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from bench.binding import Arrays
from bench.layers import Convolution, Dropout, Kinetics, Layer, Sequential

LEARNING_RATE = 1e-3
IMAGE_PEERS = ("torch", "nhwc", "jax")


@dataclass(frozen=True)
class Workload:
    """Adam lowers `loss` between data["y"] and `layers` applied to the joined `features`.

    With no loss the network only runs forward, and the mean of its first output stands for one.
    """

    name: str
    layers: Sequence[Layer]
    loss: Literal["mse", "cross_entropy"] | None
    data: Arrays  # a whole number of batches
    batch_rows: int
    epochs_per_call: int = 1  # for engines whose loop is native; enough to hide the call's cost
    features: Sequence[str] = ("x",)
    source: Path | None = None  # written by hand, or else captured from PyTorch
    engines: Sequence[str] = ("python",)  # the ways to run smallnn that are timed by default
    peers: Sequence[str] = ("torch", "jax")
    tolerance: float = 1e-5  # of a first loss, relative to another engine's
    precision: Literal["float32", "float64"] = "float32"
    members: int = 0  # of an ensemble, whose times are for a step of one and losses their mean

    def for_solver(self, solver: Kinetics) -> "Workload":
        """Adaptive solvers choose different steps, and PyTorch has no stiff one."""
        return replace(
            self,
            peers=("jax",) if solver.method == "stiff" else self.peers,
            tolerance=self.tolerance if solver.method == "rk4" else 10 * solver.rtol,
        )

    @property
    def network(self) -> Sequential:
        return Sequential(self.layers)

    @property
    def convolves(self) -> bool:
        return any(isinstance(layer, Convolution) for layer in self.network.walk())

    @property
    def is_random(self) -> bool:
        return any(isinstance(layer, Dropout) for layer in self.network.walk())

    @property
    def solves(self) -> bool:
        return any(isinstance(layer, Kinetics) for layer in self.network.walk())

    @cached_property
    def parameters(self) -> Arrays:
        return self.parameters_of(0)

    def parameters_of(self, member: int) -> Arrays:
        drawn = self.network.initialize(np.random.default_rng(1 + member))
        return {name: array.astype(self.precision) for name, array in drawn.items()}

    @property
    def learning_rates(self) -> list[float]:
        """Of an ensemble's members."""
        return [*map(float, np.geomspace(LEARNING_RATE, LEARNING_RATE / 10, self.members))]

    @property
    def inputs(self) -> Arrays:
        """The data that a step reads."""
        names = [*self.features, "y"] if self.loss else self.features
        return {name: self.data[name] for name in names}

    @property
    def steps_per_epoch(self) -> int:
        return len(self.data[self.features[0]]) // self.batch_rows

    @property
    def rows_cut(self) -> int:
        """From the end of the data, to make the last batch short."""
        return (self.batch_rows + 1) // 3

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
        """In a step's matrix products. Each has two gradients, but the data needs none."""
        row = np.concatenate([self.data[name][0] for name in self.features])
        cost = self.network.cost(row.shape)
        return 2 * self.batch_rows * (3 * cost.total - cost.on_input if self.loss else cost.total)

    @property
    def state_bytes(self) -> int:
        """The parameters, and in training Adam's two moments."""
        return (3 if self.loss else 1) * sum(x.nbytes for x in self.parameters.values())

    @property
    def batch_bytes(self) -> int:
        return sum(array[: self.batch_rows].nbytes for array in self.inputs.values())
