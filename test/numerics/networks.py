"""Networks written both in the model language and in PyTorch."""

from dataclasses import dataclass, field

import numpy as np
import torch
import torch.nn.functional as F
from tolerances import Tolerance

from bench.binding import Role

OPTIMIZERS = {
    "sgd": torch.optim.SGD,
    "adam": torch.optim.Adam,
    "adamw": torch.optim.AdamW,
    "rmsprop": torch.optim.RMSprop,
}
FLOATS = {"f32": np.float32, "f64": np.float64}


@dataclass
class Mlp:
    """A classifier, or a regression if it has one output."""

    widths: tuple
    optimizer: str = "adam"
    settings: dict = field(default_factory=dict)
    dtype: str = "f32"

    @property
    def classifies(self):
        return self.widths[-1] > 1

    @property
    def parameters(self):
        return [f"{n}.{kind}" for n in range(len(self.widths) - 1) for kind in ("weight", "bias")]

    @property
    def source(self):
        lines = [f'%a0 = input "x" : {self.dtype}[rows, {self.widths[0]}]']
        for n, width in enumerate(self.widths[1:]):
            lines += [f'%h{n} = linear "{n}" %a{n}, features = {width}']
            lines += [f"%a{n + 1} = tanh %h{n}"]
        lines[-1] = f'output "out" %h{n}'
        target, loss = (
            ("i64[rows]", "cross_entropy") if self.classifies else (f"{self.dtype}[rows, 1]", "mse")
        )
        settings = "".join(f", {key} = {str(x).lower()}" for key, x in self.settings.items())
        lines += [f'%y = input "y" : {target}', f"%loss = {loss} %h{n}, %y"]
        lines += [f"{self.optimizer} %loss{settings}"]
        return "snn.model @mlp {\n" + "\n".join(lines) + "\n}\n"

    def batch(self, rows, seed=0):
        random = np.random.default_rng(seed)
        x = random.normal(size=(rows, self.widths[0])).astype(FLOATS[self.dtype])
        if self.classifies:
            return {"x": x, "y": random.integers(self.widths[-1], size=rows)}
        return {"x": x, "y": random.normal(2, 1, (rows, 1)).astype(x.dtype)}

    def output(self, p, x):
        for n in range(len(self.widths) - 1):
            x = F.linear(x.tanh() if n else x, p[f"{n}.weight"], p[f"{n}.bias"])
        return x

    def loss(self, p, x, y):
        return (F.cross_entropy if self.classifies else F.mse_loss)(self.output(p, x), y)

    def twin(self, model):
        return Twin(model, self.parameters, self.loss, self.optimizer, self.settings)


def in_f64(array):
    tensor = torch.tensor(array)
    return tensor.double() if tensor.is_floating_point() else tensor


class Twin:
    """Trains a copy of a model's parameters with PyTorch, in f64."""

    def __init__(self, model, names, loss, optimizer, settings):
        self.model = model
        self.loss_of = loss
        self.parameters = {
            name: in_f64(model.get(Role.PARAMETER, name)).requires_grad_() for name in names
        }
        self.dtype = model.get(Role.PARAMETER, names[0]).dtype.type
        self.optimizer = OPTIMIZERS[optimizer](self.parameters.values())
        self.settings = self.optimizer.param_groups[0]
        for name, value in settings.items():
            self.set_hyperparameter(name, value)

    def set_hyperparameter(self, name, value):
        self.settings[name] = value
        if name in ("beta1", "beta2"):
            first, second = self.settings["betas"]
            self.settings["betas"] = (value, second) if name == "beta1" else (first, value)

    def gradients(self, batch):
        self.optimizer.zero_grad()
        loss = self.loss_of(self.parameters, **{name: in_f64(x) for name, x in batch.items()})
        loss.backward()
        return loss.item()

    def step(self, batch):
        loss = self.gradients(batch)
        if "clip_norm" in self.settings:
            torch.nn.utils.clip_grad_norm_(self.parameters.values(), self.settings["clip_norm"])
        if "clip_value" in self.settings:
            torch.nn.utils.clip_grad_value_(self.parameters.values(), self.settings["clip_value"])
        self.optimizer.step()
        return loss

    def check_losses(self, actual, expected):
        Tolerance.LONG_SUM.check(self.dtype(actual), expected, "losses")

    def check_gradients(self):
        for name, parameter in self.parameters.items():
            Tolerance.LONG_SUM.check(self.model.get(Role.GRADIENT, name), parameter.grad, name)

    def check_parameters_and_state(self):
        for name, parameter in self.parameters.items():
            Tolerance.TRAINING.check(self.model.get(Role.PARAMETER, name), parameter.detach(), name)
            for key, state in self.optimizer.state[parameter].items():
                slot = "step" if key == "step" else f"{name}.{key}"
                Tolerance.TRAINING.check(self.model.get(Role.STATE, slot), state, slot)


# Its parameters exceed 256 KiB in either width, which gives it a schedule for up to 128 rows.
WIDE = (250, 270, 10)
NARROW = (7, 17, 15, 3)
