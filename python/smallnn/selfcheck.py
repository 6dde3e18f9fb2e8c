"""Compares new machine code with the eager run that it was recorded from."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch import Tensor

from smallnn import _native
from smallnn.abi import Entry
from smallnn.capture import trees
from smallnn.capture.interface import Capture
from smallnn.gradients import run_bare
from smallnn.plan import Plan

# Of a tensor's norm. The check looks for a wrong formula, and on a GPU PyTorch may use TF32.
_TOLERANCE = {"cpu": 2e-3, "cuda": 2e-2}
# A gradient that cancels to nothing is noise, of a size that depends on the other gradients.
_NOISE = 1e-4
_SMALLEST = 1e-6
# Of indices and flags, which rounding can flip.
_FLIPPED = 0.02
_NUDGE = 0.05


def find_difference(
    capture: Capture,
    code: _native.Code,
    entry: Entry,
    args: tuple[Any, ...],
    kwargs: Mapping[str, Any],
) -> str | None:
    """Says what differs, if anything. It changes no state."""
    assert capture.eager
    plan = Plan(capture, code, entry, trees.leaves((args, kwargs)))
    plan.lives = [
        dataclasses.replace(live, tensor=live.tensor.detach().clone(), places=())
        if live.is_written
        else live
        for live in plan.lives
    ]
    if not (results := run_bare(plan, capture, args, kwargs)):
        return "the function changes what it reads while it runs"

    outputs, reached = results
    for output, result in zip(capture.outputs, outputs, strict=True):
        if (expected := capture.eager.outputs.get(output.slot)) is None:
            continue
        if difference := _compare(f"'{output.slot}'", result, expected, _SMALLEST):
            return difference
    if entry != Entry.GRADIENTS:
        return None
    gradients = {live.slot: gradient for live, gradient in reached.items()}
    if odd := gradients.keys() ^ capture.eager.gradients.keys():
        return f"only one of the two gives '{min(odd)}' a gradient"
    noise = _NOISE * max(map(_norm, capture.eager.gradients.values()), default=0)
    for name, expected in capture.eager.gradients.items():
        if difference := _compare(f"the gradient of '{name}'", gradients[name], expected, noise):
            return difference
    return None


@contextlib.contextmanager
def nudged(capture: Capture, seed: int) -> Iterator[None]:
    """Moves the parameters for a while. Rounding can put a value on either side of a kink, or
    leave a residual where eager has none, but it does not do so at every point."""
    generator = torch.Generator().manual_seed(seed)
    with contextlib.ExitStack() as undo:
        for live in capture.live:
            if live.role == "parameter" and live.tensor.is_floating_point():
                values = live.tensor.data
                undo.callback(setattr, live.tensor, "data", values)
                noise = torch.rand(values.shape, generator=generator, device="cpu").to(values)
                live.tensor.data = values + _NUDGE * noise * values.abs().clamp(min=_NUDGE)
        yield


def _norm(tensor: Tensor) -> float:
    return float(tensor.detach().double().nan_to_num(0, 0, 0).norm())


def _compare(what: str, result: Tensor, expected: Tensor, floor: float) -> str | None:
    expected = expected.detach().to_dense().reshape(result.shape).to(result.device)
    if not expected.is_floating_point():
        wrong = int((result != expected).sum())
        return f"{what} differs in {wrong} elements" if wrong > _FLIPPED * result.numel() else None
    error = float((result - expected).where(expected.isfinite(), 0).double().norm())
    if error <= _TOLERANCE[result.device.type] * _norm(expected) + floor:
        return None
    return f"{what} is off by {error:.3g}, at a norm of {_norm(expected):.3g}"
