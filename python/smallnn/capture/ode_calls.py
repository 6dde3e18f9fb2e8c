"""The `odeint` functions of torchdiffeq and of this package, and what their arguments mean."""

from __future__ import annotations

import importlib
import importlib.util
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from numbers import Real
from types import FunctionType
from typing import Any

from torch import Tensor, nn

from smallnn.capture.graph import words
from smallnn.capture.sites import UnsupportedError

ONE_SYSTEM = 'to solve all of `y0` as one system, pass options={"per_row": False}'

_FIXED_STEP = ("euler", "midpoint", "rk4")
_CONTROLS = words("first_step min_step max_step safety ifactor dfactor max_steps max_num_steps")
_HARMLESS = {"interp": "linear", "perturb": False}
_CALLBACKS = ("callback_step", "callback_accept_step", "callback_reject_step")


@dataclass(frozen=True)
class Problem:
    """A call of an `odeint`, as it was written."""

    func: Callable[[Tensor, Any], Any]
    y0: Any
    t: Any
    rtol: Any = 1e-7
    atol: Any = 1e-9
    method: str | None = None
    options: Mapping[str, Any] | None = None
    event_fn: Any = None
    is_torchdiffeq: bool = False
    adjoint_params: tuple[Tensor, ...] | None = None  # None unless it is `odeint_adjoint`

    @property
    def states(self) -> tuple[Tensor, ...]:
        return self.y0 if isinstance(self.y0, tuple) else (self.y0,)

    @property
    def is_reproducible(self) -> bool:
        """Whether an eager run differs by rounding alone, and is not itself compiled."""
        return self.is_torchdiffeq and self.adjoint_params is None and self.method in _FIXED_STEP

    def settings(self) -> dict[str, Any]:
        """Those of the op, once the arguments have been checked."""
        self._check_arguments()
        method = self.method or "dopri5"
        methods = (*_FIXED_STEP, "dopri5", *(() if self.is_torchdiffeq else ("tsit5", "stiff")))
        if method not in methods:
            raise UnsupportedError(
                f"the method {method!r} is not supported; use {', '.join(methods)}"
            )
        settings = self._options(method)
        if method not in _FIXED_STEP:
            settings |= {"rtol": self.rtol, "atol": self.atol}
        for name, value in settings.items():
            is_one = value.numel() == 1 if isinstance(value, Tensor) else isinstance(value, Real)
            if not is_one:
                raise UnsupportedError(f"`{name}` must be one number")
        if (limit := settings.pop("max_num_steps", None)) is not None:
            # It counts from one save time to the next.
            settings["max_steps"] = min(int(limit) * max(len(self.t) - 1, 1), 2**31 - 1)
        per_row = settings.pop("per_row", not self.is_torchdiffeq and self.states[0].dim() > 1)
        if per_row and any(not y.dim() or len(y) != len(self.states[0]) for y in self.states):
            raise UnsupportedError(f"the states differ in their rows; {ONE_SYSTEM}")
        return {"method": method, "per_row": bool(per_row), **settings}

    def _options(self, method: str) -> dict[str, Any]:
        known = {"step_size", *(() if method in _FIXED_STEP else _CONTROLS)}
        known |= set() if self.is_torchdiffeq else {"per_row"}
        options = {
            name: value
            for name, value in (self.options or {}).items()
            if value is not None and not (name in _HARMLESS and value == _HARMLESS[name])
        }
        if unknown := sorted(options.keys() - known):
            raise UnsupportedError(f"the option `{unknown[0]}` is not supported with {method}")
        # torchdiffeq ignores it there, while the op would take fixed steps.
        if self.is_torchdiffeq and method not in _FIXED_STEP:
            options.pop("step_size", None)
        return options

    def _check_arguments(self) -> None:
        if self.event_fn is not None or any(hasattr(self.func, name) for name in _CALLBACKS):
            raise UnsupportedError("events and callbacks are not supported")
        if not self.states or not all(map(_holds_floats, self.states)):
            raise UnsupportedError("`y0` must be a tensor of floats, or a tuple of them")
        if len({y.dtype for y in self.states}) > 1:
            raise UnsupportedError("the states must have one dtype")
        if not _holds_floats(self.t) or self.t.dim() != 1 or not self.t.numel():
            raise UnsupportedError("`t` must be a tensor of floats with one axis")


def _holds_floats(value: Any) -> bool:
    return isinstance(value, Tensor) and value.is_floating_point()


recording_solver: ContextVar[Callable[[Problem], Any] | None] = ContextVar("solver", default=None)
"""What stands in for every `odeint` while this thread records."""


def _odeint(func: Any, y0: Any, t: Any, **options: Any) -> Problem:
    return Problem(func, y0, t, **options, is_torchdiffeq=True)


def _odeint_adjoint(func: Any, y0: Any, t: Any, **options: Any) -> Problem:
    """The options of the backward solve are dropped: gradients go through the forward steps."""
    if (parameters := options.get("adjoint_params")) is None:
        parameters = func.parameters() if isinstance(func, nn.Module) else ()
    forward = {name: x for name, x in options.items() if not name.startswith("adjoint_")}
    return replace(_odeint(func, y0, t, **forward), adjoint_params=tuple(parameters))


def _trampoline(*args: Any, _target: Any, **kwargs: Any) -> Any:
    return _target(*args, **kwargs)


def _divert(function: Any, problem_of: Callable[..., Problem], undo: ExitStack) -> None:
    """Changes the function itself, since the user's code may hold it under any name."""
    code, defaults = function.__code__, function.__kwdefaults__
    original = FunctionType(code, function.__globals__, argdefs=function.__defaults__)
    original.__kwdefaults__ = defaults

    def target(*args: Any, **kwargs: Any) -> Any:
        solve = recording_solver.get()
        return solve(problem_of(*args, **kwargs)) if solve else original(*args, **kwargs)

    # In this order, another thread may call it at any moment.
    for name, value in (
        ("__kwdefaults__", {**defaults, "_target": target}),
        ("__code__", _trampoline.__code__),
    ):
        undo.callback(setattr, function, name, getattr(function, name))
        setattr(function, name, value)


@contextmanager
def solving_with(solve: Callable[[Problem], Any], mentioned: Collection[str]) -> Iterator[None]:
    """`mentioned` has the names in the user's code, which may import torchdiffeq as it runs."""
    is_wanted = "torchdiffeq" in sys.modules or (
        "torchdiffeq" in mentioned and importlib.util.find_spec("torchdiffeq")
    )
    with ExitStack() as undo:
        if is_wanted:
            torchdiffeq = importlib.import_module("torchdiffeq")
            _divert(torchdiffeq.odeint, _odeint, undo)
            _divert(torchdiffeq.odeint_adjoint, _odeint_adjoint, undo)
        undo.callback(recording_solver.reset, recording_solver.set(solve))
        yield
