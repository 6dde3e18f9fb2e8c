"""`odeint`. Outside a compiled function it compiles the solve alone, and its gradient."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from smallnn import _native
from smallnn.abi import Entry
from smallnn.capture import Capturer, trees
from smallnn.capture.ode_calls import Problem, recording_solver
from smallnn.compiler import Compiler
from smallnn.errors import Error
from smallnn.gradients import run_bare
from smallnn.plan import Guards, Plan, gpu_of
from smallnn.program import recording_lock

State = TypeVar("State", Tensor, tuple[Tensor, ...])


def odeint(
    func: Callable[[Tensor, State], Any],
    y0: State,
    t: Tensor,
    *,
    rtol: float | Tensor = 1e-7,
    atol: float | Tensor = 1e-9,
    method: str | None = None,
    options: Mapping[str, Any] | None = None,
    event_fn: None = None,
) -> State:
    """Solves `dy/dt = func(t, y)` from `y0` at `t[0]`, and stacks `y` at each of the times `t`.

    It is called as `torchdiffeq.odeint` is. But if `y0` has two axes or more, each row is a system
    with its own steps, so `func` gets a time for each: of shape `[rows, 1]`, if `y0` is a matrix.

    `method` is "euler", "midpoint", "rk4", "dopri5" (the default), "tsit5" or "stiff".
    """
    problem = Problem(func, y0, t, rtol, atol, method, options, event_fn)
    solution: State = (recording_solver.get() or _solve_now)(problem)
    return solution


class _Variables(torch.optim.Optimizer):
    """Names what a capture differentiates by. A true optimizer would take only leaves."""

    def __init__(self, tensors: Sequence[Tensor]) -> None:
        self.param_groups = [{"params": tensors}]


class _Call:
    """A recording, held to the tensors that it met, whatever Python's objects hold by then."""

    def __init__(
        self, function: Callable[..., Any], args: tuple[Any, ...], variables: Sequence[Tensor] = ()
    ) -> None:
        optimizer = _Variables(variables) if variables else None
        with recording_lock:
            self.capture = Capturer(function, optimizer, update=False).capture(
                args, {}, literal=True
            )
        self._entry = Entry.GRADIENTS if variables else Entry.PREDICT
        self._variables = variables

    def __call__(self, *args: Any) -> tuple[Tensor | None, ...]:
        """Gives the outputs, or else each variable's gradient."""
        capture, leaves = self.capture, trees.leaves(args)
        gpu = gpu_of(capture, leaves)
        compiler = Compiler("cpu" if gpu is None else "cuda", torch.get_num_threads())
        plan = Plan(capture, _load(compiler, capture.text, self._entry, gpu), self._entry, leaves)
        plan.lives = [dataclasses.replace(live, places=()) for live in plan.lives]
        plan.guards = Guards([], [], [], [], [], [])
        if not (results := run_bare(plan, capture, args, {})):
            raise Error("a tensor that the solve uses has changed its shape or type since then")
        outputs, reached = results
        gradients = {id(live.tensor): gradient for live, gradient in reached.items()}
        return tuple(gradients.get(id(x)) for x in self._variables) or outputs


@functools.lru_cache(maxsize=32)
def _load(compiler: Compiler, text: str, entry: Entry, gpu: int | None) -> _native.Code:
    return compiler.load(text, [entry], gpu)


class _Solution(torch.autograd.Function):
    """Gives solutions their gradient. It saves the tensors only to have their versions checked."""

    @staticmethod
    def forward(ctx: Any, pull_back: Any, solutions: Any, unchanged: Any, *variables: Any) -> Any:
        ctx.pull_back = pull_back
        ctx.save_for_backward(*unchanged)
        return solutions

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *weights: Tensor) -> Any:
        assert ctx.saved_tensors
        return None, None, None, *ctx.pull_back(weights)


def _solve_now(problem: Problem) -> Any:
    # A recording finds tensors in containers and closures, but not in this package's objects.
    parts = problem.func, problem.rtol, problem.atol, problem.options

    def solve(inputs: Sequence[Tensor]) -> tuple[Tensor, ...]:
        t, *states = inputs
        y0: Any = tuple(states) if isinstance(problem.y0, tuple) else states[0]
        func, rtol, atol, options = parts
        solver = recording_solver.get()
        assert solver
        given = {"func": func, "y0": y0, "t": t, "rtol": rtol, "atol": atol, "options": options}
        return tuple(trees.leaves(solver(dataclasses.replace(problem, **given))))

    inputs = [
        torch.as_tensor(x) if isinstance(x, np.ndarray) else x for x in (problem.t, *problem.states)
    ]
    values = [x.detach() if isinstance(x, Tensor) else x for x in inputs]
    forward = _Call(solve, (values,))
    solutions: Any = forward(values)
    reached = [live.tensor for live in forward.capture.live]
    variables = [x for x in (*inputs, *reached) if x.requires_grad]
    if variables and torch.is_grad_enabled():
        pull_back = _pull_back(solve, inputs, reached, solutions)
        solutions = _Solution.apply(pull_back, solutions, (*inputs, *reached), *variables)
    return solutions if isinstance(problem.y0, tuple) else solutions[0]


def _pull_back(
    solve: Callable[[Sequence[Tensor]], Sequence[Tensor]],
    inputs: Sequence[Tensor],
    reached: Sequence[Tensor],
    solutions: tuple[Tensor, ...],
) -> Callable[[tuple[Tensor, ...]], Any]:
    """Records now, since the right-hand side may have changed by the time of the backward pass."""
    values = [x.detach() for x in inputs]
    # Only parameters get a gradient, and only arguments have rows that can vary.
    parameters = {i: x.detach().requires_grad_() for i, x in enumerate(inputs) if x.requires_grad}
    # A capture wants some gradient, and the right-hand side may detach all that has one.
    spare = [solutions[0].new_zeros((), requires_grad=True)]

    def weigh(arguments: Sequence[Tensor], weights: Sequence[Tensor]) -> Any:
        solutions = solve([parameters.get(i, x) for i, x in enumerate(arguments)])
        return sum(((y * w).sum() for y, w in zip(solutions, weights, strict=True)), spare[0])

    variables = [*parameters.values(), *(x for x in reached if x.requires_grad)]
    gradients = _Call(weigh, (values, solutions), variables + spare)
    return lambda weights: gradients(values, weights)[:-1]
