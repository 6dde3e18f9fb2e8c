"""One run of the user's function, recorded or plain, after which all is as it was."""

from __future__ import annotations

import sys
import traceback
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from smallnn.capture import trees
from smallnn.capture.graph import Graph, Node, cast
from smallnn.capture.interceptions import arrays_as_tensors, intercepting
from smallnn.capture.interface import Eager, Live, Output, Place, Scalar
from smallnn.capture.memory import Memory
from smallnn.capture.numbers import Condition, Number, Origin
from smallnn.capture.ode import Solver
from smallnn.capture.ode_calls import solving_with
from smallnn.capture.reach import Reach
from smallnn.capture.recorder import Recorder
from smallnn.capture.results import Results
from smallnn.capture.sites import Site, UnsupportedError, first_line_of, is_library, is_torch
from smallnn.capture.snapshot import Snapshot
from smallnn.capture.sources import Names, Sources
from smallnn.errors import Error

Varying = Sequence[tuple[Place | int, str]]
"""The places, and the leaves of the arguments, whose numbers are run-time scalars; with names."""


@dataclass(frozen=True)
class Invocation:
    """A function with its arguments, and what it can reach."""

    function: Callable[..., Any]
    arguments: tuple[tuple[Any, ...], dict[str, Any]]
    names: Sequence[str]  # of the arguments' leaves
    reach: Reach
    trained: Collection[int] | None  # the ids of the optimizer's parameters, if there is one

    def call(self, leaves: Sequence[Any]) -> Any:
        remaining = iter(leaves)
        args, kwargs = trees.map_leaves(lambda _: next(remaining), self.arguments)
        with arrays_as_tensors():
            return self.function(*args, **kwargs)

    def copied_leaves(self) -> list[Any]:
        """Each tensor is copied, so two arguments stay apart even if they are one tensor now."""

        def copy(leaf: Any) -> Any:
            if isinstance(leaf, Tensor):
                return _clone(leaf.detach()).requires_grad_(leaf.requires_grad)
            return torch.from_numpy(leaf.copy()) if _is_numeric_array(leaf) else leaf

        return [copy(leaf) for leaf in trees.leaves(self.arguments)]

    @property
    def reads_grad_mode(self) -> bool:
        """Whether a function that only runs forward may depend on its caller's `no_grad`."""
        return self.trained is None and "is_grad_enabled" in self.reach.user_names

    @property
    def site(self) -> Site:
        return first_line_of(self.function)


def _clone(tensor: Tensor) -> Tensor:
    """It is contiguous only if the original is."""
    copy = tensor.clone()
    if tensor.layout is torch.strided and copy.is_contiguous() and not tensor.is_contiguous():
        return torch.stack([copy, copy], -1)[..., 0]
    return copy


def _is_numeric_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "biuf"


@contextmanager
def _explained() -> Iterator[None]:
    """Gives an exception from within PyTorch the user's line."""
    try:
        yield
    except (RuntimeError, ValueError, IndexError, AssertionError) as error:
        frames = traceback.extract_tb(error.__traceback__)
        if isinstance(error, Error) or not is_torch(frames[-1].filename):
            raise
        raise _site_of(error, frames[-1].name).error(str(error)) from error
    except AttributeError as error:
        if not (isinstance(error.obj, Tensor) and hasattr(np.ndarray, error.name or "")):
            raise
        reason = "NumPy arguments arrive as tensors; use PyTorch's methods on them"
        raise _site_of(error, error.name or "").error(reason) from error


def _site_of(error: Exception, op: str) -> Site:
    own = [x for x in traceback.extract_tb(error.__traceback__) if not is_library(x.filename)]
    return Site(op, own[-1].filename, own[-1].lineno or 0) if own else Site(op)


class Recording:
    """A run's graph, with the stand-ins for what it returned and stored."""

    def __init__(self, invocation: Invocation, graph: Graph, varying: Varying) -> None:
        self.invocation, self.graph = invocation, graph
        self.scalars: list[Scalar] = []
        self.scalar_names = Names()
        self.looked_at: set[Place | int] = set()  # those of `varying` that Python's own code read
        self.conditions: list[Condition] = []
        self._memory = Memory()
        self.sources = Sources(invocation.reach, self._memory, invocation.trained or ())
        self.recorder = Recorder(graph, self._memory, self.sources, invocation.trained is not None)
        self.solver = Solver(graph, self.recorder, self._memory, self.sources)
        self.results = Results(self.recorder.read, invocation.reach.objects)
        with self._restoring() as snapshot:
            self._record(varying)
            reason = snapshot.opaque_change()
        if reason:
            with self._restoring() as snapshot:
                place = snapshot.find_opaque_change(
                    lambda: invocation.call(invocation.copied_leaves())
                )
            raise Site("", *place).error(reason)

    @contextmanager
    def _restoring(self) -> Iterator[Snapshot]:
        snapshot = Snapshot(self.invocation.reach)
        try:
            with _explained():
                yield snapshot
        finally:
            snapshot.restore()
            if any(node.is_random for node in self.graph.nodes):
                snapshot.rewind_generators()
            self.sources.restore()

    def _record(self, varying: Varying) -> None:
        self.leaves = self.invocation.copied_leaves()
        for index, original in enumerate(trees.leaves(self.invocation.arguments)):
            if isinstance(copy := self.leaves[index], Tensor):
                original = original if isinstance(original, Tensor) else copy
                self.sources.add_argument(index, self.invocation.names[index], copy, original)
        for source, name in varying:
            place = source if isinstance(source, Place) else Place(self.leaves, source)
            place.set(self._stand_in(place.get(), source, name))
        before = Snapshot(self.invocation.reach)
        with (
            solving_with(self.solver, self.invocation.reach.user_names),
            intercepting(self.invocation.reach, self.recorder.refuse),
            self.recorder.below(sys._getframe()),
        ):
            result = self.invocation.call(self.leaves)
        if self.recorder.error:
            raise self.recorder.error
        self.graph.site = self.invocation.site
        try:
            self._collect(result, before)
        except UnsupportedError as reason:
            raise self.invocation.site.error(f"the result: {reason}") from None

    def _stand_in(self, value: float, source: Place | int, name: str) -> Number:
        node = self.scalar(value, source, name)
        dtype = torch.float64 if isinstance(value, float) else torch.int64
        on_read = partial(self.looked_at.add, source)
        if not isinstance(source, Place):
            return Number(value, cast(node, dtype), frozenset({Origin(on_read)}))
        origin = Origin(on_read, self.conditions.append)
        return Number(value, cast(node, dtype), frozenset({origin}), source.get)

    def scalar(self, value: float, source: Place | int | None, name: str) -> Node:
        # The suffix keeps it apart from an optimizer's settings, whose range the runtime checks.
        slot = self.scalar_names.make(f"{name}.value")
        self.scalars.append(Scalar(slot, value, source))
        return Node("hyperparameter", [], (), torch.float64, {"name": slot, "value": 0})

    def _collect(self, result: Any, before: Snapshot) -> None:
        self.result = self.results.template("output", result, self.loss_of(result))
        self.rebinds = [
            (change.place, self.results.template(".".join(change.path), change.value))
            for change in before.changes()
        ]
        self.sources.require_no_overlap()
        self.overwrites: list[tuple[int, Output]] = []
        for source in self.sources.all:
            if source.is_written and source.leaf is not None:
                self.overwrites.append(
                    (source.leaf, self.results.output(source.slot, source.cell.value))
                )
            elif source.is_written:
                source.node.settings["is_parameter"] = False
                Node("assign", [source.node, source.cell.value], (), source.node.dtype)

    def loss_of(self, result: Any) -> Tensor | None:
        if self.invocation.trained is None:
            return None
        loss = result[0] if isinstance(result, tuple | list) and result else result
        if not isinstance(loss, Tensor) or loss.numel() != 1 or not loss.is_floating_point():
            got = (
                f"a {loss.dtype} tensor of shape {list(loss.shape)}"
                if isinstance(loss, Tensor)
                else type(loss).__name__
            )
            raise UnsupportedError(
                f"the loss must be one float in a tensor, alone or first in a tuple, not {got}"
            )
        if any(module._backward_hooks for module in self.invocation.reach.modules()):
            raise UnsupportedError("a module has a backward hook, which is not supported")
        return loss

    def run_plainly(self, template: Any, live: Sequence[Live]) -> Eager:
        """Runs the function again with nothing recorded, for the outputs in the template."""
        parameters = {
            x.slot: x.tensor for x in live if id(x.tensor) in (self.invocation.trained or ())
        }
        with self._restoring():
            result = self.invocation.call(self.invocation.copied_leaves())
            pairs = zip(trees.leaves(template), trees.leaves(result), strict=True)
            outputs = {x.slot: real.detach().clone() for x, real in pairs if isinstance(x, Output)}
            loss = self.loss_of(result)
            if loss is None or not loss.requires_grad or not parameters:
                return Eager(outputs, {})
            gradients = torch.autograd.grad(loss, list(parameters.values()), allow_unused=True)
            named = zip(parameters, gradients, strict=True)
            return Eager(outputs, {slot: x for slot, x in named if x is not None})
