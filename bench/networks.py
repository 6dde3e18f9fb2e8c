"""The networks of the workloads, each defined once for all engines."""

from collections.abc import Sequence
from itertools import pairwise

from bench.layers import (
    Activation,
    CausalAttention,
    CausalConvolution,
    Convolution,
    Dropout,
    Embedding,
    Flatten,
    LastStep,
    Layer,
    Linear,
    Lstm,
    MaxPool,
    Norm,
    Positions,
    Residual,
    Sequential,
)

RELU, TANH = Activation("relu"), Activation("tanh")


def mlp(widths: Sequence[int], activation: Activation) -> list[Layer]:
    layers: list[Layer] = [x for sizes in pairwise(widths) for x in (Linear(*sizes), activation)]
    return layers[:-1]


def text_classifier(words: int, classes: int) -> list[Layer]:
    embedding = Embedding(words, 50, padding_idx=0)
    return [embedding, Dropout(0.2), Lstm(50, 50, layers=2), Linear(50, classes)]


def lenet5() -> list[Layer]:
    stages = [(Convolution(*sizes, (5, 5)), RELU, MaxPool(2)) for sizes in pairwise([1, 6, 16])]
    return [*stages[0], *stages[1], Flatten(), *mlp([256, 120, 84, 10], RELU)]


def policy() -> list[Layer]:
    """Scores the four moves on a board of the game 2048."""
    channels = pairwise([1, 256, 128, 64])
    stages = [x for sizes in channels for x in (Convolution(*sizes, (2, 2)), RELU)]
    return [*stages, Flatten(), Linear(64, 4)]


def batch_norm_cnn() -> list[Layer]:
    layers: list[Layer] = []
    for inputs, outputs in pairwise([1, 16, 32]):
        convolution = Convolution(inputs, outputs, (5, 5), padding=2)
        layers += [convolution, Norm("batch", outputs), RELU, MaxPool(2)]
    return [*layers, Flatten(), Linear(32 * 7 * 7, 10)]


def tcn(series: int, width: int, blocks: int) -> list[Layer]:
    layers: list[Layer] = []
    for level, inputs in enumerate([series] + [width] * (blocks - 1)):
        first, second = (CausalConvolution(n, width, 3, 2**level) for n in (inputs, width))
        shortcut = Convolution(inputs, width, (1,)) if inputs != width else None
        layers += [Residual(Sequential([first, RELU, second, RELU]), shortcut), RELU]
    return [*layers, LastStep(), Linear(width, 1)]


def transformer(symbols: int, length: int, width: int, heads: int, blocks: int) -> list[Layer]:
    norm = Norm("layer", width)
    block = [
        Residual(Sequential([norm, CausalAttention(width, heads)])),
        Residual(Sequential([norm, *mlp([width, 4 * width, width], RELU)])),
    ]
    embedded = [Embedding(symbols, width), Positions(length, width)]
    return [*embedded, *block * blocks, norm, Linear(width, symbols)]
