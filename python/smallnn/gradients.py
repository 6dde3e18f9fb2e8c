"""Where compiled calls meet autograd."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from smallnn import _native
from smallnn.capture import trees
from smallnn.capture.interface import Capture, Live
from smallnn.errors import Error
from smallnn.plan import Plan, finish


def accumulate(
    capture: Capture, reached: Sequence[Live], results: tuple[Tensor, ...], leaves: list[Any]
) -> Any:
    """Finishes a call, and adds to each `.grad` as `loss.backward()` does."""
    for live, gradient in zip(reached, results[len(capture.outputs) :], strict=True):
        parameter = live.tensor
        if parameter.grad is not None:
            parameter.grad.add_(gradient)
        elif parameter.is_contiguous():
            parameter.grad = gradient
        else:
            parameter.grad = torch.empty_like(parameter).copy_(gradient)
    return finish(capture, results, leaves)


def run_bare(
    plan: Plan, capture: Capture, args: tuple[Any, ...], kwargs: Mapping[str, Any]
) -> tuple[tuple[Tensor, ...], dict[Live, Tensor]] | None:
    """Runs a plan once, and gives its outputs and gradients as they are. None if a guard fails."""
    reached, count = plan.add_gradients(capture), len(capture.outputs)
    plan.finish, plan.returns_tuple = None, True
    results = _native.call([_native.Variant(plan, args, kwargs)], args, kwargs)
    if results is NotImplemented:
        return None
    return results[:count], dict(zip(reached, results[count:], strict=True))


def refuse_backward(
    capture: Capture, place: str, results: tuple[Tensor, ...], leaves: list[Any]
) -> Any:
    """Finishes a forward call whose arguments may come from a graph. A loss that is made of its
    result would otherwise lose that part of its gradient unnoticed."""
    result = finish(capture, results, leaves)
    sources = [leaf for leaf in leaves if isinstance(leaf, Tensor) and leaf.grad_fn]
    if not (sources and torch.is_grad_enabled()):
        return result

    def tie(leaf: Any) -> Any:
        if not (isinstance(leaf, Tensor) and leaf.is_floating_point()):
            return leaf
        return _DeadEnd.apply(place, leaf, *sources)

    return trees.map_leaves(tie, result)


class _DeadEnd(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, place: str, result: Tensor, *_: Tensor) -> Tensor:
        context.place = place
        return result.detach()

    @staticmethod
    def backward(context: Any, *_: Tensor) -> Any:
        raise Error(
            f"{context.place}no gradient flows through a compiled call; call the original "
            "function, or detach the result"
        )
