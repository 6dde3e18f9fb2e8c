"""Makes a plan work on a `torch.optim` optimizer's own settings and state."""

from __future__ import annotations

import contextlib
import importlib
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer

from smallnn.abi import Role
from smallnn.capture.interface import Capture, Group, Place
from smallnn.errors import Error
from smallnn.plan import Counter, Live, Number, Plan

_BETAS = {"beta1": 0, "beta2": 1}


def guard_parameters(plan: Plan, optimizer: Optimizer) -> None:
    plan.guards.keep(Place(vars(optimizer), "param_groups"))
    plan.guards.keep_contents(optimizer.param_groups)
    for settings in optimizer.param_groups:
        plan.guards.keep(Place(settings, "params"))
        plan.guards.keep_contents(settings["params"])


def refuse_unsupported(optimizer: Optimizer) -> None:
    for settings in optimizer.param_groups:
        on_gpu = any(parameter.is_cuda for parameter in settings["params"])
        if on_gpu and (settings.get("fused") or settings.get("capturable")):
            raise Error(
                "`fused` and `capturable` keep the optimizer's count of steps on the GPU; leave "
                "them out, since the compiled step is one kernel anyway"
            )
    # A scheduler's wrapper only notes that a step was taken.
    is_wrapped = "step" in vars(optimizer) and not hasattr(optimizer.step, "_wrapped_by_lr_sched")
    if is_wrapped or any(_hooks_of(optimizer)):
        raise Error(
            "the optimizer has step hooks or a `step` of its own, which a compiled step does not "
            "run; remove them, or call step.backward(...) and then optimizer.step()"
        )


def bind_update(
    plan: Plan,
    capture: Capture,
    optimizer: Optimizer,
    clip_grad_norm: float | None,
    undo: contextlib.ExitStack,
) -> None:
    """Leaves the optimizer as PyTorch's step does before it updates; `undo` takes that back."""
    for group in capture.groups:
        _bind_settings(plan, group, optimizer)
        parameters = {live.slot: live.tensor for live in capture.live if live.slot in group.slots}
        _bind_state(plan, group.name, parameters, optimizer, undo)
    if (slot := plan.slots.get((Role.HYPERPARAMETER, "clip_norm"))) is not None:
        plan.numbers.append(Number(slot, clip_grad_norm))
    plan.guards.keep(Place(vars(optimizer), "step"))
    plan.guards.keep(Place(vars(optimizer), "state"))
    plan.guards.keep_contents(optimizer.state)
    plan.guards.lengths += [(hooks, 0) for hooks in _hooks_of(optimizer)]
    # Schedulers warn if they step before this is set.
    if "_opt_called" not in vars(optimizer):
        undo.callback(vars(optimizer).pop, "_opt_called", None)
    vars(optimizer)["_opt_called"] = True


def _hooks_of(optimizer: Optimizer) -> list[dict[int, Any]]:
    # torch.optim hides the name of this module.
    module = importlib.import_module("torch.optim.optimizer")
    return [
        optimizer._optimizer_step_pre_hooks,
        optimizer._optimizer_step_post_hooks,
        module._global_optimizer_pre_hooks,
        module._global_optimizer_post_hooks,
    ]


def _names(plan: Plan, role: Role, owner: str) -> dict[str, int]:
    """The slots that are called `owner.NAME`, by NAME."""
    parts = [(name.rpartition("."), slot) for (of, name), slot in plan.slots.items() if of == role]
    return {name: slot for (prefix, _, name), slot in parts if prefix == owner}


def _bind_settings(plan: Plan, group: Group, optimizer: Optimizer) -> None:
    read_anew = set()
    for name, slot in _names(plan, Role.HYPERPARAMETER, group.name).items():
        place = Place(group.settings, "betas" if name in _BETAS else name)
        plan.numbers.append(Number(slot, place.get(), place=place, item=_BETAS.get(name)))
        read_anew.add(place.key)
    if "momentum" in read_anew:
        # Without momentum, PyTorch leaves the buffer alone.
        plan.guards.truths.append((Place(group.settings, "momentum"), True))
    for key in optimizer.defaults.keys() - read_anew:
        plan.guards.keep(Place(group.settings, key))


def _bind_state(
    plan: Plan,
    group: str,
    parameters: dict[str, Tensor],
    optimizer: Optimizer,
    undo: contextlib.ExitStack,
) -> None:
    counts: list[Tensor] = []
    has_begun = False
    for name, parameter in parameters.items():
        if not (slots := _names(plan, Role.STATE, name)):
            continue
        if parameter not in optimizer.state:
            undo.callback(optimizer.state.pop, parameter, None)
        state = optimizer.state[parameter]
        undo.callback(_restore, state, dict(state))
        has_begun |= any(value is not None for value in state.values())
        if not isinstance(optimizer, torch.optim.SGD):
            counts.append(_count_in(state, name))
        for key, slot in slots.items():
            if state.get(key) is None:
                first = optimizer.defaults.get("initial_accumulator_value", 0)
                state[key] = torch.full_like(parameter, first, requires_grad=False)
            plan.lives.append(Live(slot, state[key], is_written=True))
        plan.guards.keep_contents(state)
    if (counter := plan.slots.get((Role.STATE, f"{group}.step"))) is not None:
        plan.counters.append(Counter(counter, counts, int(has_begun)))


def _count_in(state: dict[str, Any], name: str) -> Tensor:
    if "step" not in state:
        is_wide = torch.get_default_dtype() == torch.float64
        state["step"] = torch.zeros(
            (), dtype=torch.float64 if is_wide else torch.float32, device="cpu"
        )
    count: Tensor = state["step"]
    is_float = isinstance(count, Tensor) and count.dtype in (torch.float32, torch.float64)
    if not (is_float and count.is_cpu and count.numel() == 1):
        raise Error(f"the optimizer's 'step' for '{name}' must be a float scalar on the CPU")
    return count


def _restore(state: dict[str, Any], contents: dict[str, Any]) -> None:
    state.clear()
    state.update(contents)
