"""Recurrent layers and their cells, and packed sequences.

A packed sequence is never packed here. Its data stays padded and in the caller's order, beside
the lengths, so PyTorch's sorting of the rows translates to nothing.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch

from smallnn.capture import build, trees
from smallnn.capture.graph import Node, apply, cast
from smallnn.capture.rules.table import RULES, translates
from smallnn.capture.sites import UnsupportedError, is_called_from

_KINDS = {"lstm": None, "gru": None, "rnn_tanh": "tanh", "rnn_relu": "relu"}
_UNSORTED = "the lengths are not in decreasing order; sort the rows, or pass enforce_sorted=False"


@dataclass(frozen=True)
class Packed:
    """Stands for any tensor within a PackedSequence: its data, batch sizes or order of rows."""

    padded: Node | None = None
    lengths: Node | None = None
    batch_first: bool = False

    @property
    def time(self) -> int:
        assert self.padded is not None
        return self.padded.shape[self.batch_first]


class Longest(int):
    """What `pad_packed_sequence` is told is the longest length: that of the padded input."""

    def __gt__(self, total_length: int) -> bool:
        return False


def _states(hidden: Any) -> dict[str, Node]:
    return dict(zip("hc", trees.leaves(hidden), strict=False))


def _layer(kind: str, input: Node | Packed, *rest: Any) -> list[Any]:
    if isinstance(input, Packed):
        y, *states = _run(kind, input.padded, input.lengths, *rest[1:], input.batch_first)
        return [replace(input, padded=y), *states]
    return _run(kind, input, None, *rest)


def _run(kind: str, input: Any, lengths: Node | None, *arguments: Any) -> list[Node]:
    hidden, weights, bias, layers, dropout, training, bidirectional, batch_first = arguments
    shapes = [state.shape for state in trees.leaves(hidden)]
    settings = {
        "weights": list(weights),
        "layers": layers,
        "bidirectional": bidirectional,
        "bias": bias,
        "batch_first": batch_first,
        "lengths": lengths,
        "nonlinearity": _KINDS[kind],
        "proj_size": shapes[0][2] if shapes[0] != shapes[-1] else None,
        **({"dropout": dropout, "training": True} if training and dropout and layers > 1 else {}),
        **_states(hidden),
    }
    node = Node(kind.partition("_")[0], [input], (), input.dtype, settings)
    return build.results(node, (*input.shape[:2], shapes[0][2] * (1 + bidirectional)), *shapes)


def _cell(kind: str, input: Node, hidden: Any, *weights: Node | None) -> list[Node]:
    given = [weight for weight in weights if weight is not None]
    states = _states(hidden)
    settings = {"weights": given, "bias": len(given) > 2, "nonlinearity": _KINDS[kind], **states}
    node = Node(f"{kind.partition('_')[0]}_cell", [input], (), input.dtype, settings)
    return build.results(node, *(state.shape for state in states.values()))


for _kind in _KINDS:
    RULES[_kind] = partial(_layer, _kind)
    RULES[f"{_kind}_cell"] = partial(_cell, _kind)


def _is_sorted(lengths: Node, padded: Node, axis: int) -> Node:
    """Whether the `n` rows that reach each position are the first, whose indices have the least
    sum. Comparing neighbours would keep the compiler from taking the rows apart."""
    time = padded.shape[axis]
    positions = build.prefix(build.arange(time), 0, time, build.extent(padded, axis))
    reaches = cast(positions < build.unsqueeze(lengths, 1), torch.int64)
    n = build.reduce("sum", reaches, [0])
    indices = build.reduce("sum", reaches * build.positions(reaches.shape, 0), [0])
    return apply("eq", indices * 2, n * (n - 1))


@translates("_pack_padded_sequence")
def pack(input: Node, lengths: Node | Packed, batch_first: bool) -> tuple[Packed, Packed]:
    if isinstance(lengths, Packed):
        assert lengths.lengths is not None
        lengths = lengths.lengths
    else:
        build.check(_is_sorted(lengths, input, int(batch_first)), _UNSORTED)
    time = build.extent(input, int(batch_first))
    build.check((lengths > 0) & (lengths <= time), "a length is outside 1 to the padded length")
    packed = Packed(input, lengths, batch_first)
    return packed, packed


@translates("_pad_packed_sequence")
def pad(
    data: Packed, _: Packed, batch_first: bool, padding: float, length: int
) -> tuple[Node, Node]:
    y, lengths, axis = data.padded, data.lengths, int(data.batch_first)
    assert y is not None
    assert lengths is not None
    spread = build.reshape(lengths, [lengths.shape[0], *[1] * (y.rank - 2 + axis)])
    # A recurrent layer has already put zeros there.
    if padding != 0 or y.op != "result" or "lengths" not in y.operands[0].keys:
        y = build.where(build.positions(y.shape, axis) < spread, y, padding)
    if isinstance(length, Longest):
        y = Node("trim", [y, build.reduce("max", lengths, [0])], y.shape, y.dtype, {"axis": axis})
        y.padded_lengths |= {data.time} - {1}
    elif length != data.time:
        build.check(lengths <= length, "a length is above total_length")
        widths = (0, 0) * (y.rank - axis - 1) + (0, length - data.time)
        shape = build.spliced(y.shape, axis, int(length))
        y = Node("pad", [y], shape, y.dtype, {"widths": widths, "value": padding})
    return build.move_axis(y, axis, int(batch_first)), lengths


def is_packing() -> bool:
    """Whether the current op is part of PyTorch's own handling of a packed sequence."""
    return is_called_from("nn/utils/rnn.py", "nn/modules/rnn.py")


def translate_bookkeeping(name: str, args: Sequence[Any], result: Any) -> Any:
    """Translates an op that makes or takes the order of the rows, or the batch sizes."""
    if not is_packing():
        raise UnsupportedError("the parts of a PackedSequence cannot be used; pad it first")
    if name == "sort":
        return Packed(lengths=args[0]), Packed()
    if name == "zeros":
        return build.full(0, result.shape, result.dtype)
    return args[0]
