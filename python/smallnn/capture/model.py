"""Takes a recording's graph through the passes, to text."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from torch import Tensor

from smallnn.abi import ROWS, TIME
from smallnn.capture.graph import DTYPE_NAMES, Node, cast, continue_at, pruned
from smallnn.capture.history import History
from smallnn.capture.interface import Derived, Output
from smallnn.capture.layout import Layout
from smallnn.capture.recording import Recording
from smallnn.capture.rolling import roll_loops
from smallnn.capture.trimming import apply_trims

_EFFECTS = ("output", "assign", "check", "odeint")


def _trimmed(axes: Sequence[int], parts: Sequence[Tensor]) -> Tensor:
    tensor, *lengths = parts
    for axis, length in zip(axes, lengths, strict=True):
        tensor = tensor.narrow(axis, 0, int(length))
    return tensor


class Model:
    """A recording with its loops rolled and its axes chosen.

    Without a history, no number becomes a run-time scalar.
    """

    def __init__(self, recording: Recording, history: History | None, is_symbolic: bool) -> None:
        self.recording = recording
        self.inputs = self._declare_inputs()
        self.roots = [x for x in recording.graph.nodes if x.op in _EFFECTS]
        roll_loops(recording.graph, self.roots)
        for node in pruned(self.roots):
            if 0 in node.shape:
                raise node.site.error("a tensor with no elements is not supported")
        self._trims: dict[str, list[tuple[int, Output]]] = {}
        for slot, trims in apply_trims(self.roots).items():
            self._trims[slot] = [
                (axis, recording.results.output(f"{slot}.length", x)) for axis, x in trims
            ]
            self.roots += [recording.results.nodes[length.slot] for _, length in self._trims[slot]]
        self.roots[:0] = self.inputs.values()
        for node in history.varying_constants(pruned(self.roots)) if history else ():
            continue_at(node)
            node.forward_to(
                cast(recording.scalar(node.settings["value"], None, "number"), node.dtype)
            )
        varied = history.varying_axes([*self.inputs.values()]) if history else set()
        self.layout = Layout(pruned(self.roots), varied if is_symbolic else None)

    def _declare_inputs(self) -> dict[int, Node]:
        """The input for each leaf that was used, if only for its size."""
        recorder, sources = self.recording.recorder, self.recording.sources
        for tensor in recorder.measured.values():
            if sources.is_argument(tensor) and tensor.dtype in DTYPE_NAMES:
                recorder.read(tensor)
        return dict(sorted((x.leaf, x.node) for x in sources.all if x.leaf is not None))

    def shape(self, node: Node) -> tuple[int, ...]:
        codes: dict[Any, int] = {"rows": ROWS, "time": TIME}
        return tuple(codes.get(extent) or int(extent) for extent in self.layout.shape(node))

    def placed(self, output: Output) -> Output:
        return replace(output, shape=self.shape(self.recording.results.nodes[output.slot]))

    def finished(self, output: Output) -> Output | Derived:
        """The stand-in for an output, which Python may still have to trim."""
        if trims := self._trims.get(output.slot):
            parts = [self.placed(x) for x in (output, *(length for _, length in trims))]
            return Derived(partial(_trimmed, [axis for axis, _ in trims]), parts)
        return self.placed(output)
