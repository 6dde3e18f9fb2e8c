"""Sees what a run changes in Python's state, and puts it back."""

from __future__ import annotations

import random
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from types import FrameType
from typing import Any

import numpy as np
import torch
from torch.nn.utils.spectral_norm import SpectralNorm
from torch.nn.utils.weight_norm import WeightNorm

from smallnn.capture.interface import Missing, Place
from smallnn.capture.reach import Found, Reach
from smallnn.capture.sites import is_library


@dataclass(frozen=True)
class _Opaque:
    """State that a compiled step could not change as the function does."""

    reason: str
    has_changed: Callable[[], bool]
    restore: Callable[[], Any]


def drawn_once(library: str) -> str:
    return f"{library} random numbers would be drawn once, not at each step; draw them with torch"


def _generator(library: str, get: Callable[[], Any], put: Callable[[Any], Any]) -> _Opaque:
    def comparable(state: Any) -> Any:
        if isinstance(state, dict):
            return [comparable(item) for item in state.values()]
        return state.tobytes() if isinstance(state, np.ndarray) else state

    state = get()
    return _Opaque(
        drawn_once(library), lambda: comparable(get()) != comparable(state), partial(put, state)
    )


def _opaque_states(reach: Reach) -> Iterator[_Opaque]:
    # Another thread's draws must not be blamed on a function that has no way to make them.
    if threading.active_count() == 1 or reach.may_draw_numbers():
        yield _generator("Python's", random.getstate, random.setstate)
        yield _generator("NumPy's", partial(np.random.get_state, False), np.random.set_state)
    for value, path in reach.objects.values():
        if isinstance(value, random.Random) and not isinstance(value, random.SystemRandom):
            yield _generator("Python's", value.getstate, value.setstate)
        elif isinstance(value, np.random.RandomState):
            yield _generator("NumPy's", partial(value.get_state, False), value.set_state)
        elif isinstance(value, np.random.Generator):
            bits = value.bit_generator
            yield _generator(
                "NumPy's", partial(getattr, bits, "state"), partial(setattr, bits, "state")
            )
        elif isinstance(value, np.ndarray | set | deque):
            yield _contents(value, ".".join(path))


def _contents(value: Any, name: str) -> _Opaque:
    old = value.copy()

    def fingerprint(items: Any) -> Any:
        return items.tobytes() if isinstance(items, np.ndarray) else sorted(map(id, items))

    def restore() -> None:
        if isinstance(value, np.ndarray):
            value[...] = old
        else:
            value.clear()
            (value.update if isinstance(value, set) else value.extend)(old)

    reason = f"a compiled step cannot change the {type(value).__name__} `{name}`"
    return _Opaque(reason, lambda: fingerprint(value) != fingerprint(old), restore)


def _length(items: list[Any], name: str) -> _Opaque:
    length = len(items)
    reason = f"a compiled step cannot change the length of `{name}`; return the value instead"
    return _Opaque(reason, lambda: len(items) != length, lambda: None)


class Snapshot:
    """What a function can reach, as it is now. The data of tensors is not part of it."""

    def __init__(self, reach: Reach) -> None:
        self._containers = [(items, _copy(items), path) for items, path in reach.containers]
        self._stored = [Found(x.place, x.place.get(), x.path) for x in reach.stored]
        # These hooks compute a weight anew before each use, so its change does not last.
        self._derived = {
            Place(vars(module), hook.name).identity
            for module in reach.modules()
            for hook in module._forward_pre_hooks.values()
            if isinstance(hook, WeightNorm | SpectralNorm)
        }
        self._opaque = [*_opaque_states(reach)]
        self._opaque += [
            _length(x, ".".join(path)) for x, path in reach.containers if isinstance(x, list)
        ]
        self._generator = torch.get_rng_state()
        uses_gpu = torch.cuda.is_initialized()  # type: ignore[no-untyped-call]
        self._gpu_generators = torch.cuda.get_rng_state_all() if uses_gpu else []

    def opaque_change(self) -> str | None:
        return next((state.reason for state in self._opaque if state.has_changed()), None)

    def changes(self) -> list[Found]:
        """The places that hold another object now, and that object."""
        before = list(self._stored)
        for items, old, path in self._containers:
            if isinstance(items, dict):
                changed = [
                    k for k in old | items if items.get(k, Missing) is not old.get(k, Missing)
                ]
                before += [
                    Found(Place(items, k), old.get(k, Missing), (*path, str(k))) for k in changed
                ]
            elif len(items) == len(old):
                changed = [i for i, item in enumerate(items) if item is not old[i]]
                before += [Found(Place(items, i), old[i], (*path, str(i))) for i in changed]
        return [
            Found(x.place, x.place.get(), x.path)
            for x in before
            if x.place.get() is not x.value and x.place.identity not in self._derived
        ]

    def restore(self) -> None:
        for found in self._stored:
            if found.place.get() is not found.value:
                found.place.set(found.value)
        for items, old, _ in self._containers:
            if isinstance(items, list):
                items[:] = old
            elif list(items) != list(old) or any(items[key] is not old[key] for key in old):
                items.clear()
                items.update(old)
        for state in self._opaque:
            if state.has_changed():
                state.restore()

    def rewind_generators(self) -> None:
        """PyTorch's own. This takes back the draws of other threads too."""
        torch.set_rng_state(self._generator)
        if self._gpu_generators:
            torch.cuda.set_rng_state_all(self._gpu_generators)

    def find_opaque_change(self, run: Callable[[], Any]) -> tuple[str | None, int]:
        """Runs a function line by line. Returns the user's line that makes such a change."""
        last: tuple[str | None, int] = (None, 0)

        def trace(frame: FrameType, event: str, _: Any) -> Any:
            nonlocal last
            if is_library(frame.f_code.co_filename):
                return None
            if self.opaque_change():
                sys.settrace(None)
                return None
            # A call returns into the middle of its caller's line.
            source = frame.f_back if event == "return" else frame
            if source and not is_library(source.f_code.co_filename):
                last = source.f_code.co_filename, source.f_lineno
            return trace

        previous = sys.gettrace()
        sys.settrace(trace)
        try:
            run()
        finally:
            sys.settrace(previous)
        return last


def _copy(items: Any) -> Any:
    return dict(items) if isinstance(items, dict) else list(items)
