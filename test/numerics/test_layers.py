"""Layers give PyTorch's outputs, gradients and buffers, and follow it for twenty steps.

SMALLNN_LAYER_SEEDS=FIRST:COUNT sweeps more options. Odd seeds are in f32, where a rare draw fails
because a gradient cancels, as in a batch norm of two rows.
"""

import os
import re
from copy import deepcopy

import numpy as np
import pytest
import torch
from layer_cases import WORDS, image_layers, sequence_layers
from networks import FLOATS, Twin, in_f64
from tolerances import Tolerance
from torch import nn

from bench.binding import Role, Tensors

STEPS = 20
# With the default eps, a gradient that is zero but for rounding would move its weight by lr.
ADAM = {"lr": 0.01, "eps": 1e-3}
FIRST, COUNT = map(int, os.environ.get("SMALLNN_LAYER_SEEDS", "0:3").split(":"))


class Branches(nn.Module):
    """Layers side by side. A trained shift ahead of each shows the gradient of its input."""

    def __init__(self, layers, dtype):
        super().__init__()
        self.cases, self.dtype = layers, dtype
        self.layers = nn.ModuleList(layer.module for layer in layers)
        self.shifts = nn.ParameterList(
            torch.zeros([1 if isinstance(n, str) else n for n in layer.shape]) for layer in layers
        )
        self.shapes = {f"x{n}": layer.shape for n, layer in enumerate(layers)}
        # No fixed axis has these sizes, so they show where an output has `rows` or `time`.
        symbols = {101: "rows", 103: "time"}
        probe = {name: in_f64(x) for name, x in self.batch(*symbols).items()}
        for n, y in enumerate(deepcopy(self.double()).run_layers(probe)):
            self.shapes[f"t{n}"] = [symbols.get(size, size) for size in y.shape]

    @property
    def source(self):
        lines = [
            '%words = input "words" : i64[rows, time]',
            '%lengths = input "lengths" : i64[rows]',
        ]
        lines.append("%sum0 = constant 0")
        for n, (layer, shift) in enumerate(zip(self.cases, self.shifts, strict=True)):
            text = f"""%data = input "x{n}" : FLOAT[{", ".join(map(str, layer.shape))}]
              %shift = parameter "shifts.{n}", init = normal : FLOAT{list(shift.shape)}
              %shifted = add %data, %shift
              %x = cos %shifted
              {layer.text.replace("NAME", f"layers.{n}")}
              output "y{n}" %y, entries = [gradients, predict]
              %target = input "t{n}" : FLOAT[{", ".join(map(str, self.shapes[f"t{n}"]))}]
              %error = mse %y, %target"""
            lines.append(re.sub(r"%(?!words|lengths)", f"%n{n}_", text))
            lines.append(f"%sum{n + 1} = add %sum{n}, %n{n}_error")
        lines.append(f"adam %sum{n + 1}, lr = {ADAM['lr']}, eps = {ADAM['eps']}")
        return "snn.model @layers {\n" + "\n".join(lines).replace("FLOAT", self.dtype) + "\n}\n"

    def batch(self, rows, time, seed=0):
        random = np.random.default_rng(seed)
        sizes = {"rows": rows, "time": time}
        batch = {
            name: random.normal(size=[sizes.get(n, n) for n in shape]).astype(FLOATS[self.dtype])
            for name, shape in self.shapes.items()
        }
        # Far and lopsided targets, or most of a norm's or a bias's gradient would cancel.
        batch |= {name: x * 16 + 8 for name, x in batch.items() if name.startswith("t")}
        batch["words"] = random.integers(WORDS, size=(rows, time))
        return batch | {"lengths": random.integers(1, time + 1, rows)}

    def run_layers(self, batch):
        return [
            layer.forward(layer.module, (batch[f"x{n}"] + shift).cos(), batch)
            for n, (layer, shift) in enumerate(zip(self.cases, self.shifts, strict=True))
        ]

    def forward(self, batch):
        self.outputs = self.run_layers(batch)
        return sum((y - batch[f"t{n}"]).square().mean() for n, y in enumerate(self.outputs))

    def twin(self, model):
        described = model.describe().slots_of(Role.PARAMETER)
        assert {slot.name for slot in described} == set(self.state_dict())

        def loss(parameters, **batch):
            return torch.func.functional_call(self, parameters, batch)

        return Twin(model, list(dict(self.named_parameters())), loss, "adam", ADAM)

    def check_outputs(self, model, tolerance):
        for n, y in enumerate(self.outputs):
            tolerance.check(model.get(Role.OUTPUT, f"y{n}"), y.detach(), self.cases[n].text)


def draw(layers, seed):
    return Branches(layers(seed), "f32" if seed % 2 else "f64")


every_draw = pytest.mark.parametrize(
    ("layers", "seed"),
    [(f, seed) for f in (sequence_layers, image_layers) for seed in range(FIRST, FIRST + COUNT)],
)


@every_draw
def test_outputs_and_gradients_match_pytorch(load, layers, seed):
    network = draw(layers, seed)
    model = load(network.source, threads=1 + seed % 3)
    twin = network.twin(model)
    for rows, time in [(3, 1), (2, 500), (70, 7)]:
        batch = network.batch(rows, time)
        twin.check_losses(model.gradients(Tensors(batch)), twin.gradients(batch))
        network.check_outputs(model, Tolerance.LONG_SUM)
        twin.check_gradients()


@every_draw
def test_training_and_then_prediction_follow_pytorch(load, layers, seed):
    network = draw(layers, seed)
    model = load(network.source)
    twin = network.twin(model)
    batches = [network.batch(70 if n == 9 else 5, 2 + n % 5, n) for n in range(STEPS)]
    twin.check_losses([model.step(Tensors(x)) for x in batches], [twin.step(x) for x in batches])
    twin.check_parameters_and_state()
    for name, buffer in network.named_buffers():
        Tolerance.TRAINING.check(model.get(Role.PARAMETER, name), buffer, name)

    model.predict(Tensors(batches[0]))
    network.eval()
    twin.loss_of(twin.parameters, **{name: in_f64(x) for name, x in batches[0].items()})
    network.check_outputs(model, Tolerance.TRAINING)
