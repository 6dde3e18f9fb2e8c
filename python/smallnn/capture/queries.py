"""The calls by which Python learns something about a tensor."""

from __future__ import annotations

import dis
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from smallnn.capture import build, longest
from smallnn.capture.graph import Node, cast, words
from smallnn.capture.numbers import Extent, Number, Origin
from smallnn.capture.sites import Site, UnsupportedError, caller, is_called_from

# What guards already cover, and calls that change nothing that is compiled.
PASSED = words(
    """dim ndim ndimension dtype device layout names requires_grad retain_grad is_leaf grad_fn
    is_floating_point is_complex is_nested is_sparse is_quantized is_cuda is_cpu is_meta is_mps
    is_contiguous is_same_size is_inference get_device element_size itemsize result_type _version
    _set_grad_enabled __hash__ _nested_tensor_from_mask_left_aligned"""
)
SIZES = words("size shape numel nelement __len__")
VALUES = words(
    """item tolist __bool__ __int__ __float__ __index__ __repr__ __format__ __contains__ __array__
    numpy equal allclose is_nonzero"""
)


def size(
    name: str, real: Any, tensor: Tensor, dim: int | None, read: Callable[[], Node], is_padded: bool
) -> Any:
    """The answer to a question for sizes. `is_padded` says that it comes from a packed sequence."""

    def extent(*axes: int) -> Extent | Number:
        if is_padded and any(longest.may_be_trimmed(read(), axis) for axis in axes):
            return longest.stand_in(read(), axes)
        value = math.prod(tensor.shape[axis] for axis in axes)
        return Extent(value, lambda: build.count(read(), axes))

    if isinstance(real, torch.Size):
        sizes: list[Any] = [extent(axis) for axis in range(tensor.dim())]
        return longest.Size(sizes) if Number in map(type, sizes) else torch.Size(sizes)
    if name in ("numel", "nelement"):
        return extent(*range(tensor.dim()))
    return extent((dim or 0) % tensor.dim())


def value(
    name: str, real: Any, node: Node, site: Site, fail: Callable[[Site, str], Exception]
) -> Any:
    """The answer to a question for the elements of a tensor that differs from call to call."""
    if name in ("item", "tolist"):

        def refuse() -> None:
            raise fail(site, _DEPENDS)

        return _numbers(real, node, frozenset({Origin(refuse, is_tensor=True)}))
    if name == "__bool__" and is_called_from("distributions/distribution.py"):
        _check_all(node, _broken_constraint())
        # Compiled code decides, since the recorded values may be a solver's stand-ins.
        return True
    if name == "__bool__" and _is_asserted():
        _check_all(node if real else ~node, "an assertion does not hold")
        return real
    # PyTorch compares a mask with the causal one only to choose a faster kernel.
    if name == "__bool__" and caller().f_code.co_name == "_detect_is_causal_mask":
        return False
    raise UnsupportedError(_BRANCHES if name == "__bool__" else _DEPENDS)


_RAISES_ASSERTION = ("LOAD_ASSERTION_ERROR", "LOAD_COMMON_CONSTANT AssertionError")
_BRANCHES = "a branch on a tensor's value cannot be compiled; use torch.where"
_DEPENDS = (
    "Python cannot look at a tensor's value inside a compiled step; return the tensor instead"
)


def _numbers(real: Any, node: Node, origins: frozenset[Origin]) -> Any:
    if isinstance(real, list):
        return [_numbers(x, build.select(node, 0, i), origins) for i, x in enumerate(real)]
    dtype = torch.float64 if isinstance(real, float) else node.dtype
    return Number(real, cast(build.reshape(build.stop_gradient(node), ()), dtype), origins)


def _is_asserted() -> bool:
    """Whether the truth of a tensor is asked for by an `assert` statement."""
    frame = caller()
    steps = (x for x in dis.get_instructions(frame.f_code) if x.offset >= frame.f_lasti)
    names = (
        f"{x.opname} {x.argrepr}".strip() for x in steps if x.opname not in ("TO_BOOL", "NOT_TAKEN")
    )
    return "JUMP" in next(names, "") and next(names, "") in _RAISES_ASSERTION


def _check_all(holds: Node, message: str) -> None:
    """Checks each element, which spares a reduction and lets the error name a row."""
    if holds.op == "logical_not" and holds.operands[0].op == "any":
        holds = ~holds.operands[0].operands[0]
    while holds.op in ("all", "reshape"):
        holds = holds.operands[0]
    build.check(cast(holds, torch.bool), message)


def _broken_constraint() -> str:
    """What it means if the current validation of a distribution fails."""
    frame = caller()
    while "self" not in frame.f_locals and frame.f_back:
        frame = frame.f_back
    kind, parameter = type(frame.f_locals["self"]).__name__, frame.f_locals.get("param")
    if parameter is None:
        return f"a value is outside the support of a {kind}"
    return f"`{parameter}` of a {kind} breaks its constraint"
