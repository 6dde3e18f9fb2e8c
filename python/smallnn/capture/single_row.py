"""An axis of size 1 cannot be followed through a graph, so a batch of one borrows that of two."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from smallnn.capture import trees
from smallnn.capture.graph import Node
from smallnn.capture.layout import Layout
from smallnn.capture.longest import TAKES_SIZES
from smallnn.capture.model import Model
from smallnn.capture.numbers import Extent
from smallnn.capture.recorder import Call
from smallnn.capture.recording import Invocation, Recording


def doubled(invocation: Invocation) -> Invocation:
    def double(leaf: Any) -> Any:
        has_one_row = isinstance(leaf, Tensor | np.ndarray) and leaf.shape[:1] == (1,)
        return leaf[[0, 0]] if has_one_row else leaf

    return replace(invocation, arguments=trees.map_leaves(double, invocation.arguments))


def holds_for_one_row(model: Model, single: Recording) -> bool:
    """Whether a model that was recorded on two rows does on one what this recording did."""
    double = model.recording
    calls, data = (double.recorder.calls, single.recorder.calls), (_data(double), _data(single))
    return (
        model.layout.sizes.get("rows") == 2
        and double.results.nodes.keys() >= single.results.nodes.keys()
        and [*map(_outline, calls[0])] == [*map(_outline, calls[1])]
        and len(data[0]) == len(data[1])
        and all(map(torch.equal, *data))
        and all(
            _shape_on_one_row(model.layout, node) == shape
            for two, one in zip(*calls, strict=True)
            for (node, _), (_, shape) in zip(two.results, one.results, strict=True)
            if model.layout.has(node)
        )
    )


def _data(recording: Recording) -> list[Tensor]:
    return [source.cell.tensor for source in recording.sources.all if source.is_temporary]


def _outline(call: Call) -> Any:
    # The sizes that such an op takes show in its result's shape, which is compared.
    is_sized = call.site.op in TAKES_SIZES
    numbers = [x for x in call.numbers if not (is_sized and isinstance(x, Extent))]
    return call.site, repr(numbers), [len(shape) for _, shape in call.results]


def _shape_on_one_row(layout: Layout, node: Node) -> tuple[int, ...]:
    sizes: dict[Any, int] = layout.sizes | {"rows": 1}
    return tuple(math.prod(sizes.get(x) or int(x) for x in group) for group in layout.groups(node))
