"""The functions that a recording has to see, though PyTorch does not report their calls."""

from __future__ import annotations

import builtins
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from threading import get_ident
from typing import Any

import torch
from torch import Tensor

from smallnn.capture.numbers import Number, derive

_MATH = ("exp", "log", "log1p", "sqrt", "sin", "cos", "tanh")


def _length(original: Callable[[Any], int], value: Any) -> int:
    # The built-in would turn an extent into a plain int.
    return value.size(0) if isinstance(value, Tensor) and value.dim() else original(value)


def _math(original: Callable[..., float], *values: Any) -> Any:
    if [type(value) for value in values] == [Number]:
        return derive(original, original.__name__, *values)
    return original(*values)


def _in_thread(thread: int, replacement: Any, original: Any, *args: Any, **kwargs: Any) -> Any:
    return replacement(original, *args) if get_ident() == thread else original(*args, **kwargs)


@contextmanager
def _replaced(replacements: Iterable[tuple[Any, str, Any]]) -> Iterator[None]:
    """Each replacement gets the original as its first argument."""
    with ExitStack() as undo:
        for module, name, replacement in replacements:
            undo.callback(setattr, module, name, original := getattr(module, name))
            setattr(module, name, partial(_in_thread, get_ident(), replacement, original))
        yield


def arrays_as_tensors() -> AbstractContextManager[None]:
    """Lets a function convert the NumPy arguments that it is given as tensors."""

    def from_numpy(original: Callable[[Any], Tensor], array: Any) -> Tensor:
        return array if isinstance(array, Tensor) else original(array)

    return _replaced([(torch, "from_numpy", from_numpy)])


def intercepting(
    objects: Mapping[int, tuple[Any, tuple[str, ...]]], refuse: Callable[[str, str], Exception]
) -> AbstractContextManager[None]:
    """`objects` are those from before the run, by id."""

    def advance(original: Callable[..., Any], iterator: Any, *default: Any) -> Any:
        if id(iterator) in objects:
            name = ".".join(objects[id(iterator)][1])
            raise refuse("next", f"a compiled step cannot advance `{name}`; pass its item in")
        return original(iterator, *default)

    def seed(*_: Any) -> None:
        raise refuse("manual_seed", "a compiled step cannot set the seed; do that between steps")

    special = [
        (builtins, "len", _length),
        (builtins, "next", advance),
        (torch, "manual_seed", seed),
    ]
    return _replaced([*special, *((math, name, _math) for name in _MATH)])
