"""Records a solve as one op, whose region is one call of the right-hand side."""

from __future__ import annotations

import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from smallnn.capture import build
from smallnn.capture.axes import Use
from smallnn.capture.graph import (
    Graph,
    Loop,
    Node,
    Symbolic,
    broadcasts_to,
    cast,
    differentiable_operands,
    reachable,
)
from smallnn.capture.layout import Relations
from smallnn.capture.memory import Memory
from smallnn.capture.numbers import plain
from smallnn.capture.ode_calls import ONE_SYSTEM, Problem
from smallnn.capture.reach import Reach
from smallnn.capture.recorder import Recorder
from smallnn.capture.sites import Site, UnsupportedError, user_line
from smallnn.capture.snapshot import Snapshot
from smallnn.capture.sources import Sources
from smallnn.errors import Error

_RUN_TIME_SETTINGS = ("rtol", "atol", "step_size", "first_step", "min_step", "max_step")
_ONCE = "but it is recorded once for all of the solver's calls; remove that"

_unrecorded = torch._C.DisableTorchFunction


class Solver:
    """Stands in for `odeint`. It solves nothing: the solutions that it returns stay at `y0`.

    So a recording takes no longer for a hard problem, and leaves its errors to compiled code.
    """

    def __init__(self, graph: Graph, recorder: Recorder, memory: Memory, sources: Sources) -> None:
        self.is_reproducible = True  # whether an eager run can check the compiled code
        self._graph, self._recorder, self._memory, self._sources = graph, recorder, memory, sources
        self._is_solving = False

    def __call__(self, problem: Problem) -> Any:
        site = self._recorder.site_of("odeint")
        if not site.file and (place := user_line(sys._getframe())):  # It is compiled alone.
            site = Site(site.op, *place)
        self._graph.site = site
        was_solving, self._is_solving = self._is_solving, True
        try:
            if was_solving:
                raise UnsupportedError("a solve within a right-hand side is not supported")
            solutions = self._record(problem)
        except UnsupportedError as reason:
            raise self._recorder.fail(site, str(reason)) from None
        finally:
            self._is_solving = was_solving
        self.is_reproducible &= problem.is_reproducible
        return tuple(solutions) if isinstance(problem.y0, tuple) else solutions[0]

    def _record(self, problem: Problem) -> list[Tensor]:
        read, site = self._recorder.read, self._graph.site
        with _unrecorded():
            settings = {name: self._setting(name, x) for name, x in problem.settings().items()}
            times, starts = read(problem.t), [read(y) for y in problem.states]
            tensors = _first_arguments(problem, settings["per_row"])
        first = len(self._graph.nodes)
        arguments = self._declare(tensors, starts, Loop(times.shape[0], reverse=False))
        returned = self._call(problem, tensors)
        self._graph.site = site
        with _unrecorded():
            slopes = [_as_slope(read(x), y) for x, y in zip(returned, starts, strict=True)]
            _enclose(self._graph.nodes[first:])
            if settings["per_row"]:
                _require_independent_rows(arguments, slopes)
            if problem.adjoint_params is not None:
                self._require_listed(slopes, [*arguments, *self._nodes_of(problem.adjoint_params)])
            region = {"arguments": arguments, "slopes": slopes}
            solve = Node("odeint", [times], (), starts[0].dtype, region | settings)
            solve.loop = arguments[0].loop
            solutions = _held_still(problem.t, tensors[1:], returned)
            nodes = build.results(solve, *((*times.shape, *y.shape) for y in starts))
            for tensor, node in zip(solutions, nodes, strict=True):
                self._memory.add(
                    tensor, node if tensor.requires_grad else build.stop_gradient(node)
                )
        return solutions

    def _setting(self, name: str, value: Any) -> Any:
        if name in _RUN_TIME_SETTINGS and isinstance(value, Tensor):
            return cast(build.reshape(self._recorder.read(value), ()), torch.float64)
        if name in _RUN_TIME_SETTINGS and isinstance(value, Symbolic):
            return cast(value, torch.float64)
        if isinstance(value, Tensor):
            raise UnsupportedError(f"`{name}` must be a Python number")
        return plain(value)

    def _declare(self, tensors: Sequence[Tensor], starts: Sequence[Node], loop: Loop) -> list[Node]:
        """The region's arguments. Its time may have the rows of the first state."""
        arguments = [Node("time", starts[:1], tensors[0].shape, starts[0].dtype)]
        arguments += [Node("state", [y], y.shape, y.dtype) for y in starts]
        with _unrecorded():
            for tensor, node in zip(tensors, arguments, strict=True):
                node.loop, node.is_known = loop, False
                self._memory.add(tensor, node)
        return arguments

    def _call(self, problem: Problem, tensors: Sequence[Tensor]) -> Sequence[Tensor]:
        time, *states = tensors
        is_tuple = isinstance(problem.y0, tuple)
        try:
            with self._without_effects(problem.func):
                slopes = problem.func(time, tuple(states) if is_tuple else states[0])
        except Error as error:
            if time.dim():
                error.add_note(f"Each row has its own time, so `t` is {list(time.shape)}.")
            raise
        slopes = slopes if is_tuple and isinstance(slopes, tuple | list) else [slopes]
        if len(slopes) != len(states) or not all(isinstance(x, Tensor) for x in slopes):
            raise UnsupportedError("the right-hand side must return one tensor for each state")
        return slopes

    @contextmanager
    def _without_effects(self, func: Any) -> Iterator[None]:
        with _unrecorded():
            snapshot = Snapshot(Reach([func]))
        values, declared = self._memory.base_values(), len(self._sources.all)
        yield
        if changes := snapshot.changes():
            name = ".".join(changes[0].path)
            raise UnsupportedError(f"the right-hand side changes `{name}`, {_ONCE}")
        if reason := snapshot.opaque_change():
            raise UnsupportedError(reason)
        values |= {x.cell: x.node for x in self._sources.all[declared:] if not x.is_temporary}
        if any(cell.value is not value for cell, value in values.items()):
            raise UnsupportedError(
                f"the right-hand side changes its argument or an outer tensor in place, {_ONCE}"
            )

    def _nodes_of(self, tensors: Sequence[Tensor]) -> list[Node]:
        return [cell.read() for cell in map(self._memory.find, tensors) if cell]

    def _require_listed(self, slopes: Sequence[Node], listed: Collection[Node]) -> None:
        """`odeint_adjoint` would silently give any other parameter no gradient."""
        for node in reachable(slopes, lambda x: [] if x in listed else differentiable_operands(x)):
            if node.settings.get("is_trained") and node not in listed:
                raise UnsupportedError(
                    f"the right-hand side depends on `{node.settings['name']}`, which is not in"
                    " `adjoint_params`; add it there, or detach it"
                )


def _first_arguments(problem: Problem, per_row: bool) -> list[Tensor]:
    """The time and the states at the start. Later states have a gradient, so these do too."""
    first = problem.states[0]
    shape = (first.shape[0], *[1] * (first.dim() - 1)) if per_row else ()
    time = problem.t[0].to(first).expand(shape).clone()
    zero = first.new_zeros((), requires_grad=True)
    return [time, *(y + zero for y in problem.states)]


def _held_still(times: Tensor, states: Sequence[Tensor], slopes: Sequence[Tensor]) -> list[Tensor]:
    """Solutions with the values of the start, and with all of the true ones' dependences."""
    nothing = sum(x.nan_to_num().clamp(0, 0).sum() for x in (times, *states, *slopes))
    return [(y + nothing).to(y.dtype).expand(len(times), *y.shape).contiguous() for y in states]


def _as_slope(slope: Node, state: Node) -> Node:
    if not broadcasts_to(slope.shape, state.shape):
        raise UnsupportedError(
            f"the right-hand side gives the shape {list(slope.shape)} for a state of shape"
            f" {list(state.shape)}"
        )
    return build.expand(cast(slope, state.dtype), state.shape)


def _enclose(nodes: Sequence[Node]) -> None:
    """Puts what depends on the region's arguments into it. The rest is computed once, before."""
    for node in nodes:
        if node.is_random:
            raise UnsupportedError(f"the right-hand side draws random numbers, in {node.site.op}")
        if node.op != "extent":
            node.loop = node.loop or next((x.loop for x in node.operands if x.is_in_loop), None)


def _require_independent_rows(arguments: Sequence[Node], slopes: Sequence[Node]) -> None:
    """Each row has its own time, so an op that mixes rows would mix different times."""
    copies: dict[Node, Node] = {}

    def copy(node: Node) -> Node:
        """What comes from outside demands nothing of its axes."""
        if node not in copies:
            copies[node] = Node("input", [], node.shape, node.dtype)
        return copies[node]

    for node in reachable([*arguments, *slopes], lambda x: x.operands if x.is_in_loop else []):
        if node.is_in_loop:
            copies[node] = node.like([*map(copy, node.operands)])
    states = [copies[x] for x in arguments[1:]]
    updates = [y + copy(slope) for y, slope in zip(states, slopes, strict=True)]
    relations = Relations([*copies.values(), *updates])
    rows = {atom for y in states for atom in relations.axes[y][0].atoms()}
    mixed = [axis for op in relations.ops for axis in op.along]
    mixed += [axis for y in states for axis in relations.axes[y][1:]]
    if any(atom.use != Use.NONE for atom in rows) or any(
        atom in rows for axis in mixed for atom in axis.atoms()
    ):
        raise UnsupportedError(
            f"the right-hand side mixes the rows on the first axis of `y0`; {ONE_SYSTEM}"
        )
