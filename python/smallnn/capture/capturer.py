"""Captures one function, again for each new set of sizes or failed guard."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import nn

from smallnn.capture import optimizers, single_row, trees
from smallnn.capture.graph import Node, building, differentiable_operands, excess, reachable
from smallnn.capture.guards import guards_of
from smallnn.capture.history import History
from smallnn.capture.interface import Argument, Capture, Group, Scalar
from smallnn.capture.model import Model
from smallnn.capture.reach import Reach
from smallnn.capture.recording import Invocation, Recording, Varying
from smallnn.capture.results import map_outputs
from smallnn.capture.text import Writer


class Capturer:
    """Without `update`, the text gives the gradients of any optimizer's parameters."""

    def __init__(
        self,
        function: Callable[..., Any],
        optimizer: torch.optim.Optimizer | None = None,
        clip_grad_norm: float | None = None,
        *,
        update: bool = True,
        history: History | None = None,
    ) -> None:
        """Capturers of like functions may share a `history`."""
        self._function, self._optimizer = function, optimizer
        self._clip_norm, self._update = clip_grad_norm, update
        self._history = history or History()

    def modules(self) -> list[nn.Module]:
        return Reach([self._function]).modules()

    def capture(
        self,
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        *,
        symbolic: bool = True,
        literal: bool = False,
    ) -> Capture:
        """Without `symbolic`, all axes are fixed. With `literal`, all numbers are in the text.

        It changes and restores state that all threads share, so only one may capture at a time.
        """
        if self._optimizer is not None and self._update:
            optimizers.require_supported(self._optimizer)
        invocation = self._invocation(tuple(args), dict(kwargs))
        # Otherwise it is on even for a forward call, in which the function may take derivatives.
        is_grad_enabled = torch.is_grad_enabled() or not invocation.reads_grad_mode
        with torch.inference_mode(False), torch.set_grad_enabled(is_grad_enabled):
            history = None if literal else self._history
            varying = history.varying_numbers(invocation) if history else []
            try:
                model = own = _model(invocation, varying, history, symbolic)
            except Exception:
                if not varying:
                    raise
                # Some code takes nothing but a true number.
                varying = []
                model = own = _model(invocation, varying, history, symbolic)
            if symbolic and "rows" not in model.layout.sizes:
                model = _on_two_rows(own, varying, history) or own
            with building():
                return self._assemble(own, model, literal)

    def _invocation(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Invocation:
        named = {f"input{index}": value for index, value in enumerate(args)}
        with suppress(TypeError, ValueError):
            signature = inspect.signature(getattr(self._function, "forward", self._function))
            named = dict(signature.bind_partial(*args).arguments)
        leaves = trees.named_leaves(named) + trees.named_leaves(kwargs)
        reach = Reach([self._function, *(x for _, x in leaves if not isinstance(x, np.ndarray))])
        trained = None
        if self._optimizer is not None:
            trained = {
                id(p) for g in self._optimizer.param_groups for p in g["params"] if p.requires_grad
            }
        return Invocation(
            self._function, (args, kwargs), [name for name, _ in leaves], reach, trained
        )

    def _assemble(self, own: Model, model: Model, is_literal: bool) -> Capture:
        """Python's objects come from the call's own model, and the text from the other."""
        recording, sources = own.recording, model.recording.sources.all
        groups, updates = self._updates(model, is_literal)
        entries = None if self._optimizer is None else ("train", "gradients", "evaluate")
        writer = Writer([*model.roots, *updates], model.layout, entries)
        for node in filter(model.layout.has, writer.nodes):
            if reason := excess("its result", model.layout.shape(node)):
                raise node.site.error(reason)
        written = set(writer.nodes)
        live = tuple(x.as_live() for x in sources if x.leaf is None and x.node in written)
        is_random = any(node.is_random for node in written)
        result, eager = map_outputs(model.finished, recording.result), None
        if (
            not is_random
            and recording.solver.is_reproducible
            and hash(writer.text) not in self._history.texts
        ):
            eager = recording.run_plainly(result, live)
        self._history.texts.add(hash(writer.text))
        rows = model.layout.sizes.get("rows")
        return Capture(
            text=writer.text,
            rows=rows if model is own else 1,
            time=model.layout.sizes.get("time"),
            arguments=_arguments(recording, model),
            live=live,
            scalars=tuple(_scalar(x, recording) for x in model.recording.scalars),
            groups=tuple(groups),
            outputs=tuple(map(model.placed, recording.results.outputs)),
            result=result,
            rebinds=tuple(
                (place, map_outputs(model.finished, x)) for place, x in recording.rebinds
            ),
            overwrites=tuple((leaf, model.placed(x)) for leaf, x in recording.overwrites),
            guards=guards_of(recording, live),
            eager=eager,
        )

    def _updates(self, model: Model, is_literal: bool) -> tuple[list[Group], list[Node]]:
        if self._optimizer is None:
            return [], []
        (loss,) = model.recording.results.nodes["loss"].operands
        reached = set(reachable([loss], differentiable_operands))
        slots = {
            id(x.cell.tensor): x.slot
            for x in model.recording.sources.all
            if x.node.settings.get("is_trained") and x.node in reached
        }
        if not slots:
            raise model.recording.invocation.site.error(
                "the loss depends on none of the optimizer's parameters"
            )
        if not self._update:
            return [], [Node("sgd", [loss], (), loss.dtype, {"parameters": tuple(slots.values())})]
        groups = optimizers.split_into_groups(self._optimizer, slots)
        limits = [self._clip_norm, *[None] * len(groups)]
        return groups, [
            optimizers.update(self._optimizer, group, loss, is_literal, clip_norm=limit)
            for group, limit in zip(groups, limits, strict=False)
        ]


def _model(
    invocation: Invocation, varying: Varying, history: History | None, is_symbolic: bool
) -> Model:
    with building() as graph:
        return Model(Recording(invocation, graph, varying), history, is_symbolic)


def _on_two_rows(own: Model, varying: Varying, history: History | None) -> Model | None:
    if any(x.shape[:1] == (1,) for x in own.inputs.values()):
        # The function need not work on two rows at all.
        with suppress(Exception):
            invocation = single_row.doubled(own.recording.invocation)
            model = _model(invocation, varying, history, is_symbolic=True)
            if single_row.holds_for_one_row(model, own.recording):
                return model
    return None


def _arguments(recording: Recording, model: Model) -> tuple[Argument, ...]:
    arguments = []
    for leaf, tensor in enumerate(recording.leaves):
        if (node := model.inputs.get(leaf)) is not None:
            arguments.append(Argument(leaf, node.settings["name"], node.dtype, model.shape(node)))
        elif id(tensor) in recording.recorder.measured:
            arguments.append(Argument(leaf, None, tensor.dtype, tuple(tensor.shape)))
    return tuple(arguments)


def _scalar(scalar: Scalar, recording: Recording) -> Scalar:
    """A number that Python itself looked at is guarded, so it need not be read again."""
    return replace(scalar, source=None) if scalar.source in recording.looked_at else scalar
