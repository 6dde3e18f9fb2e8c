"""The functions that a recording has to see, though PyTorch does not report their calls."""

from __future__ import annotations

import builtins
import itertools
import math
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial, wraps
from threading import get_ident
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.modules import batchnorm
from torch.overrides import handle_torch_function

from smallnn.capture import longest, trees
from smallnn.capture.interface import Missing, Place
from smallnn.capture.numbers import Number, derive
from smallnn.capture.reach import Reach
from smallnn.capture.sites import is_library
from smallnn.capture.snapshot import drawn_once

_MATH = ("exp", "log", "log1p", "sqrt", "sin", "cos", "tanh")
_CLOCKS = ("time", "time_ns", "perf_counter", "perf_counter_ns", "monotonic", "process_time")


def _length(original: Callable[[Any], int], value: Any) -> int:
    # The built-in would turn an extent into a plain int.
    return value.size(0) if isinstance(value, Tensor) and value.dim() else original(value)


def _math(original: Callable[..., float], *values: Any) -> Any:
    if [type(value) for value in values] == [Number]:
        return derive(original, original.__name__, *values)
    return original(*values)


def _count_as_float(original: Callable[[Any], float], count: Any) -> Any:
    """A batch norm without momentum divides by its count of batches."""
    return count.double().item() if isinstance(count, Tensor) else original(count)


def _with_sizes(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """PyTorch's parser would read a stand-in that comes first among the sizes, or refuse it."""
    if Number in map(type, trees.leaves(args)):
        return handle_torch_function(original, (), *args, **kwargs)
    return original(*args, **kwargs)


def _in_this_thread(replacement: Callable[..., Any], original: Any) -> Callable[..., Any]:
    thread = get_ident()

    @wraps(original, updated=())
    def choose(*args: Any, **kwargs: Any) -> Any:
        function = partial(replacement, original) if get_ident() == thread else original
        return function(*args, **kwargs)

    return choose


@contextmanager
def _replaced(replacements: Iterable[tuple[Any, str, Any]]) -> Iterator[None]:
    """Each replacement gets the original as its first argument."""
    with ExitStack() as undo:
        for owner, name, replacement in replacements:
            undo.callback(Place(owner, name).set, vars(owner).get(name, Missing))
            original = getattr(owner if hasattr(owner, name) else builtins, name)
            setattr(owner, name, _in_this_thread(replacement, original))
        yield


def arrays_as_tensors() -> AbstractContextManager[None]:
    """Lets a function convert the NumPy arguments that it is given as tensors."""

    def from_numpy(original: Callable[[Any], Tensor], array: Any) -> Tensor:
        return array if isinstance(array, Tensor) else original(array)

    return _replaced([(torch, "from_numpy", from_numpy)])


@contextmanager
def intercepting(reach: Reach, refuse: Callable[[str, str], Exception]) -> Iterator[None]:
    def advance(original: Callable[..., Any], iterator: Any, *default: Any) -> Any:
        if id(iterator) in reach.objects:
            name = ".".join(reach.objects[id(iterator)][1])
            raise refuse("next", f"a compiled step cannot advance `{name}`; pass its item in")
        return original(iterator, *default)

    def seed(*_: Any, **__: Any) -> None:
        raise refuse("manual_seed", "a compiled step cannot set the seed; do that between steps")

    def clock(original: Callable[[], float]) -> float:
        # A library's timing, such as a logger's, has no effect on the result.
        if not is_library(sys._getframe(2).f_code.co_filename):
            raise refuse(original.__name__, "a compiled step cannot read the clock")
        return original()

    def generator(original: Callable[[Any], Any], seed: Any = None) -> Any:
        if seed is None:
            raise refuse("default_rng", drawn_once("NumPy's"))
        return original(seed)

    special: list[tuple[Any, str, Any]] = [
        (builtins, "len", _length),
        (builtins, "next", advance),
        (torch, "manual_seed", seed),
        (np.random, "default_rng", generator),
        (batchnorm, "float", _count_as_float),
        *((math, name, _math) for name in _MATH),
        *((time, name, clock) for name in _CLOCKS),
    ]
    if not reach.names.isdisjoint(("pad_packed_sequence", "_pad_packed_sequence")):
        named = itertools.product((torch, Tensor), longest.TAKES_SIZES)
        special += [(owner, name, _with_sizes) for owner, name in named if hasattr(owner, name)]
    # `from time import time` keeps the original under a name of the user's.
    clocks = {id(getattr(time, name)): name for name in _CLOCKS}
    with _replaced(special), ExitStack() as undo:
        for alias in (x for x in reach.stored if id(x.value) in clocks):
            undo.callback(alias.place.set, alias.value)
            alias.place.set(getattr(time, clocks[id(alias.value)]))
        yield
