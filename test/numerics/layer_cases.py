"""Layers with options drawn from a seed, written both in the model language and in PyTorch."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random

import torch
from torch import nn
from torch.nn.utils import rnn

WORDS = 30


@dataclass
class Layer:
    """`text` takes `%x` of `shape` to `%y`, and owns what `module` does under the name `NAME`.

    `forward(module, x, batch)` gives `%y`. Both may use the inputs `words` and `lengths`.
    """

    text: str
    shape: list
    module: nn.Module
    forward: Callable = lambda module, x, batch: module(x)


def settings(**options):
    return "".join(f", {key} = {str(x).lower()}" for key, x in options.items())


def coin(random):
    return random.random() < 0.5


def sizes(random, dims, low, high):
    return [random.randint(low, high) for _ in range(dims)]


def recurrent(random, op):
    inputs, features = random.choice([2, 4, 9]), random.choice([3, 7, 17])
    layers, batch_first, packed = random.randint(1, 3), coin(random), coin(random)
    options = {"bias": coin(random), "bidirectional": coin(random), "batch_first": batch_first}
    if op == "rnn":
        options["nonlinearity"] = random.choice(["tanh", "relu"])
    if op == "lstm" and random.random() < 0.25:
        options["proj_size"] = 2
    # The first state comes from the input, so that its gradient shows.
    cells = layers * (1 + options["bidirectional"])
    parts = {"h": options.get("proj_size", features), **({"c": features} if op == "lstm" else {})}
    given = parts if coin(random) else {}
    axis = int(batch_first)
    text = (
        f"%x0 = select %x, axis = {axis}, index = 0\n%seed = mean %x0, axes = 1, keepdims = true\n"
    )
    for part, size in given.items():
        text += f"%{part}0 = expand %seed, shape = [{cells}, rows, {size}]\n"
    text += f'%all, {", ".join(f"%{part}" for part in parts)} = {op} "NAME" %x'
    text += settings(features=features, layers=layers, **options, **{x: f"%{x}0" for x in given})
    text += ", lengths = %lengths" * packed
    text += f"\n%total = mean %all, axes = {axis}\n"
    for part in parts:
        text += f"%{part}t = transpose %{part}, axes = [1, 0, 2]\n"
        text += f"%{part}s = reshape %{part}t, shape = [rows, -1]\n"
    text += f"%end = select %all, axis = {axis}, index = -1\n"
    text += f"%y = concat %total, %end, {', '.join(f'%{part}s' for part in parts)}"

    def forward(module, x, batch):
        seed, length = x.select(axis, 0).mean(1, keepdim=True), x.shape[axis]
        first = tuple(seed.expand(cells, -1, size) for size in given.values())
        if packed:
            x = rnn.pack_padded_sequence(x, batch["lengths"], batch_first, enforce_sorted=False)
        y, last = module(x, first[0] if len(first) == 1 else first or None)
        if packed:
            y, _ = rnn.pad_packed_sequence(y, batch_first, total_length=length)
        states = [x.transpose(0, 1).flatten(1) for x in (last if op == "lstm" else [last])]
        return torch.cat([y.mean(axis), y.select(axis, -1), *states], 1)

    shape = ["rows", "time", inputs] if batch_first else ["time", "rows", inputs]
    return Layer(text, shape, getattr(nn, op.upper())(inputs, features, layers, **options), forward)


def stepped_cell(random, kind):
    """A cell in a scan, over a fixed length or over time."""
    features, reverse, packed = random.choice([5, 16]), coin(random), coin(random)
    length = "time" if packed or coin(random) else 6
    parts = ["h", "c"] if kind == "LSTM" else ["h"]
    names = ", ".join(f"%{part}1" for part in parts)
    text = f"""%zero = full 0 : FLOAT[rows, {features}]
      {", ".join(f"%{part}2" for part in parts)}, %all = scan %step in %x,
          {", ".join(f"%{part} = %zero" for part in parts)}
          {settings(axis=1, reverse=reverse)} {", lengths = %lengths" * packed} {{
        {names} = {kind.lower()}_cell "NAME" %step, features = {features}
            {settings(**{part: f"%{part}" for part in parts})}
        yield {names}, %h1
      }}
      %total = mean %all, axes = 1
      %y = concat %total, %h2"""

    def forward(module, x, batch):
        state, outputs = [x.new_zeros(len(x), features) for _ in parts], {}
        for t in sorted(range(x.shape[1]), reverse=reverse):
            runs = (t < batch["lengths"])[:, None] | (not packed)
            new = module(x[:, t], state) if kind == "LSTM" else [module(x[:, t], *state)]
            state = [torch.where(runs, a, b) for a, b in zip(new, state, strict=True)]
            outputs[t] = new[0] * runs
        return torch.cat([torch.stack(list(outputs.values())).mean(0), state[0]], 1)

    return Layer(text, ["rows", length, 3], getattr(nn, f"{kind}Cell")(3, features), forward)


def embedding(random):
    options = {"padding_idx": random.choice([0, -1])} if coin(random) else {}
    text = f'%vectors = embedding "NAME" %words{settings(count=WORDS, features=5, **options)}'
    text += "\n%y = mul %vectors, %x"
    module = nn.Embedding(WORDS, 5, **options)
    return Layer(text, ["rows", "time", 5], module, lambda m, x, batch: m(batch["words"]) * x)


def convolution(random, op):
    dims, groups = random.randint(1, 2), random.choice([1, 1, 2, 3])
    channels, features = (groups * random.choice([1, 2, 7]) for _ in range(2))
    kernel, stride, dilation = (sizes(random, dims, 1, high) for high in (3, 3, 2))
    options = {"stride": stride, "dilation": dilation, "padding": sizes(random, dims, 0, 2)}
    options |= {"groups": groups, "bias": coin(random)}
    if op == "conv_transpose":
        limits = map(max, stride, dilation)
        options["output_padding"] = [random.randrange(limit) for limit in limits]
    elif random.random() < 0.3:
        options |= {"stride": 1, "padding": "same"}
    text = f'%y = {op} "NAME" %x{settings(features=features, kernel=kernel, **options)}'
    kind = getattr(nn, f"{op.title().replace('_', '')}{dims}d")
    shape = ["rows", channels, *sizes(random, dims, 5, 9)]
    return Layer(text, shape, kind(channels, features, kernel, **options))


def pooling(random, op):
    dims = random.randint(1, 2)
    kernel = sizes(random, dims, 1, 4)
    options = {"padding": [random.randint(0, k // 2) for k in kernel], "ceil_mode": coin(random)}
    if coin(random):
        options["stride"] = sizes(random, dims, 1, 3)
    if op == "max":
        options["dilation"] = sizes(random, dims, 1, 2)
    else:
        options["count_include_pad"] = coin(random)
    if op == "avg" and dims == 2 and random.random() < 0.2:
        options["divisor_override"] = 3
    # The ReLU makes ties.
    text = f"%a = relu %x\n%y = {op}_pool %a{settings(kernel=kernel, **options)}"
    module = getattr(nn, f"{op.title()}Pool{dims}d")(kernel, **options)
    return Layer(text, ["rows", 3, *sizes(random, dims, 7, 10)], nn.Sequential(nn.ReLU(), module))


def adaptive_pooling(random):
    op, dims = random.choice(["max", "avg"]), random.randint(1, 2)
    size = sizes(random, dims, 1, 5)
    module = getattr(nn, f"Adaptive{op.title()}Pool{dims}d")(size)
    text = f"%y = adaptive_{op}_pool %x, size = {size}"
    return Layer(text, ["rows", 3, *sizes(random, dims, 4, 9)], module)


def batch_norm(random):
    rest = random.choice([[], [5], ["time"], [3, 4]])
    affine, tracks = coin(random), random.random() < 0.8
    momentum = random.choice([0.1, 0.7, None]) if tracks else 0.1
    options = {"momentum": momentum} if momentum else {"cumulative": True}
    text = '%y = batch_norm "NAME" %x'
    text += settings(weight=affine, bias=affine, track_running_stats=tracks, eps=1e-3, **options)
    kind = nn.BatchNorm2d if len(rest) == 2 else nn.BatchNorm1d
    return Layer(text, ["rows", 6, *rest], kind(6, 1e-3, momentum, affine, tracks))


def row_norm(random):
    dims, groups = random.randint(1, 2), random.choice([1, 2, 6])
    text, module = random.choice(
        [
            (f'layer_norm "NAME" %x, dims = {dims}', nn.LayerNorm([6, 17][-dims:])),
            (f'rms_norm "NAME" %x, dims = {dims}, eps = 1e-6', nn.RMSNorm([6, 17][-dims:], 1e-6)),
            (f'group_norm "NAME" %x, groups = {groups}', nn.GroupNorm(groups, 6)),
        ]
    )
    return Layer(f"%y = {text}", ["rows", 6, 17], module)


def sequence_layers(seed):
    random, kind = Random(seed), ["LSTM", "GRU", "RNN"][seed % 3]
    return [recurrent(random, kind.lower()), stepped_cell(random, kind), embedding(random)]


def image_layers(seed):
    random = Random(seed)
    return [
        *(convolution(random, op) for op in ("conv", "conv_transpose")),
        *(pooling(random, op) for op in ("max", "avg")),
        adaptive_pooling(random),
        batch_norm(random),
        row_norm(random),
    ]
