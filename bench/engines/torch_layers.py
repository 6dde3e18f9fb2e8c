"""The layers as PyTorch's users write them."""

import importlib
from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.parametrizations import weight_norm

from bench import layers

_ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {
    "relu": nn.ReLU,
    "tanh": nn.Tanh,
    "sigmoid": nn.Sigmoid,
    "gelu": nn.GELU,
    "silu": nn.SiLU,
    "softmax": partial(nn.Softmax, -1),
}
_NORMS: dict[str, Callable[[int], nn.Module]] = {
    "batch": nn.BatchNorm2d,
    "batch1d": nn.BatchNorm1d,
    "layer": nn.LayerNorm,
}


class Residual(nn.Module):
    def __init__(self, body: nn.Module, shortcut: nn.Module) -> None:
        super().__init__()
        self.body, self.shortcut = body, shortcut

    def forward(self, x: Tensor) -> Tensor:
        return torch.add(self.body(x), self.shortcut(x))


class LastStep(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x[:, :, -1]


class MeanOverTime(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.mean(dim=1)


class CausalConvolution(nn.Module):
    def __init__(self, inputs: int, outputs: int, kernel: int, dilation: int) -> None:
        super().__init__()
        self.reach = (kernel - 1) * dilation
        convolution = nn.Conv1d(inputs, outputs, kernel, padding=self.reach, dilation=dilation)
        self.conv = weight_norm(convolution)

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.conv(x)
        return y[:, :, : -self.reach]


class Positions(nn.Module):
    def __init__(self, length: int, features: int) -> None:
        super().__init__()
        self.table = nn.Embedding(length, features)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.table.weight[: x.size(1)]


class CausalAttention(nn.Module):
    def __init__(self, features: int, heads: int) -> None:
        super().__init__()
        self.qkv, self.out = nn.Linear(features, 3 * features), nn.Linear(features, features)
        self.heads = heads

    def forward(self, x: Tensor) -> Tensor:
        rows, time, width = x.shape
        parts = self.qkv(x).split(width, dim=2)
        q, k, v = (part.view(rows, time, self.heads, -1).transpose(1, 2) for part in parts)
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        y: Tensor = self.out(mixed.transpose(1, 2).reshape(rows, time, width))
        return y


class Lstm(nn.Module):
    def __init__(self, inputs: int, features: int, layers: int) -> None:
        super().__init__()
        self.cells = nn.LSTM(inputs, features, layers, batch_first=True)

    def forward(self, x: Tensor) -> Tensor:
        hidden: Tensor = self.cells(x)[1][0]
        return hidden[-1]


class Gru(nn.Module):
    def __init__(self, inputs: int, features: int, layers: int) -> None:
        super().__init__()
        self.cells = nn.GRU(inputs, features, layers, batch_first=True)

    def forward(self, x: Tensor) -> Tensor:
        hidden: Tensor = self.cells(x)[1]
        return hidden[-1]


class GatedCell(nn.RNNCellBase):
    def __init__(self, inputs: int, features: int) -> None:
        super().__init__(inputs, features, bias=True, num_chunks=4)

    def forward(self, x: Tensor, state: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        h, c = state
        from_input = F.linear(x, self.weight_ih, self.bias_ih)
        gates = from_input + F.linear(h, self.weight_hh, self.bias_hh)
        keep, value, admit, show = gates.chunk(4, dim=1)
        keep = keep.sigmoid()
        c = keep * c + (1 - keep) * value.tanh() * admit.sigmoid()
        return F.softsign(c) * show.sigmoid(), c


class CellLoop(nn.Module):
    def __init__(self, cell: nn.RNNCellBase) -> None:
        super().__init__()
        self.cell = cell

    def forward(self, x: Tensor) -> Tensor:
        h = c = x.new_zeros(x.size(0), self.cell.hidden_size)
        for t in range(x.size(1)):
            h, c = self.cell(x[:, t], (h, c))
        return h


class Kinetics(nn.Module):
    def __init__(self, layer: layers.Kinetics) -> None:
        super().__init__()
        self.rates = nn.Parameter(torch.ones(layer.species), requires_grad=False)
        self.times = nn.Parameter(torch.linspace(0, 1, layer.saves), requires_grad=False)
        self.missing = translate(layer.missing)
        self.options = {"method": layer.method, "rtol": layer.rtol, "atol": layer.atol}
        # torchdiffeq has no stiff solver that it can differentiate.
        package = "smallnn" if layer.method == "stiff" else "torchdiffeq"
        self.odeint = importlib.import_module(package).odeint

    def slope(self, t: Tensor, y: Tensor) -> Tensor:
        flux, terms = self.rates * y * (1 + y.roll(-1, dims=1)), self.missing(y)
        return flux.roll(1, dims=1) - flux + 0.1 * F.pad(terms, (0, y.size(1) - terms.size(1)))

    def forward(self, y0: Tensor) -> Tensor:
        ys: Tensor = self.odeint(self.slope, y0, self.times, **self.options)
        return ys.transpose(0, 1)


class BurgersResidual(nn.Module):
    def __init__(self, free: nn.Module, viscosity: float) -> None:
        super().__init__()
        self.free, self.viscosity = free, viscosity

    def forward(self, points: Tensor) -> Tensor:
        t, x = (column.clone().requires_grad_() for column in points.chunk(2, dim=1))
        free = self.free(torch.cat([2 * t - 1, 2 * x], dim=1))
        u: Tensor = t * (1 - x * x) * free - torch.sin(torch.pi * x)
        u_t, u_x = torch.autograd.grad(u.sum(), [t, x], create_graph=True)
        (u_xx,) = torch.autograd.grad(u_x.sum(), x, create_graph=True)
        residual: Tensor = u_t + u * u_x - self.viscosity * u_xx
        return residual


def translate(layer: layers.Layer, *, cudnn: bool = False) -> nn.Module:
    """With `cudnn`, a loop over an LSTM cell becomes the layer that cuDNN runs in one call."""
    match layer:
        case layers.Sequential(members):
            return nn.Sequential(*(translate(member, cudnn=cudnn) for member in members))
        case layers.Residual(body, shortcut):
            return Residual(translate(body), translate(shortcut) if shortcut else nn.Identity())
        case layers.Activation(function):
            return _ACTIVATIONS[function]()
        case layers.Dropout(probability):
            return nn.Dropout(probability)
        case layers.Flatten():
            return nn.Flatten()
        case layers.LastStep():
            return LastStep()
        case layers.MeanOverTime():
            return MeanOverTime()
        case layers.Linear(inputs, outputs):
            return nn.Linear(inputs, outputs)
        case layers.Norm(kind, features):
            return _NORMS[kind](features)
        case layers.Convolution(inputs, outputs, (length,), padding):
            return nn.Conv1d(inputs, outputs, length, padding=padding)
        case layers.Convolution(inputs, outputs, (height, width), padding):
            return nn.Conv2d(inputs, outputs, (height, width), padding=padding)
        case layers.CausalConvolution(inputs, outputs, kernel, dilation):
            return CausalConvolution(inputs, outputs, kernel, dilation)
        case layers.MaxPool(size):
            return nn.MaxPool2d(size)
        case layers.Embedding(count, features, padding_idx):
            return nn.Embedding(count, features, padding_idx)
        case layers.Positions(length, features):
            return Positions(length, features)
        case layers.CausalAttention(features, heads):
            return CausalAttention(features, heads)
        case layers.Lstm(inputs, features, depth):
            return Lstm(inputs, features, depth)
        case layers.Gru(inputs, features, depth):
            return Gru(inputs, features, depth)
        case layers.CellLoop(inputs, features, kind="lstm"):
            return Lstm(inputs, features, 1) if cudnn else CellLoop(nn.LSTMCell(inputs, features))
        case layers.CellLoop(inputs, features, kind="gated"):
            return CellLoop(GatedCell(inputs, features))
        case layers.Kinetics():
            return Kinetics(layer)
        case layers.BurgersResidual(free, viscosity):
            return BurgersResidual(translate(free), viscosity)
    raise NotImplementedError(layer)
