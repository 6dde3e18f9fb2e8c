"""Translates a `torch.optim` optimizer."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from torch import optim

from smallnn.capture.graph import Node
from smallnn.capture.interface import Group
from smallnn.capture.sites import Site

_KINDS = (
    optim.SGD,
    optim.Adam,
    optim.AdamW,
    optim.RMSprop,
    optim.Adagrad,
    optim.Adadelta,
    optim.Adamax,
    optim.RAdam,
)
_NUMBERS = ("lr", "eps", "alpha", "momentum", "dampening", "weight_decay", "lr_decay", "rho")
_FLAGS = ("nesterov", "amsgrad", "centered", "maximize")


def require_supported(optimizer: optim.Optimizer) -> None:
    name = type(optimizer).__name__
    if type(optimizer) not in _KINDS:
        known = ", ".join(kind.__name__ for kind in _KINDS)
        remedy = "call step.backward and then optimizer.step"
        raise Site(name).error(f"only {known} are compiled; for another optimizer, {remedy}")
    parameters = [id(p) for group in optimizer.param_groups for p in group["params"]]
    if len(set(parameters)) < len(parameters):
        raise Site(name).error("it holds a parameter twice, and so would update that twice")
    for option in ("differentiable", *["decoupled_weight_decay"] * (name == "RAdam")):
        if any(group.get(option) for group in optimizer.param_groups):
            raise Site(name).error(f"{option}=True is not supported")


def split_into_groups(optimizer: optim.Optimizer, slots: Mapping[int, str]) -> list[Group]:
    """Parameters that began training at different times need their own count of steps."""
    members: dict[Any, list[str]] = defaultdict(list)
    for index, group in enumerate(optimizer.param_groups):
        for parameter in (p for p in group["params"] if id(p) in slots):
            state = optimizer.state.get(parameter, {})
            progress = float(state.get("step", 0)), state.get("momentum_buffer") is None
            members[index, progress].append(slots[id(parameter)])
    return [
        Group(f"g{number}", optimizer.param_groups[index], tuple(names))
        for number, ((index, _), names) in enumerate(members.items())
    ]


def update(
    optimizer: optim.Optimizer, group: Group, loss: Node, is_literal: bool, **extra: Any
) -> Node:
    """The op for one group. Its numbers, unless literal, only say which state it needs."""
    options, kind = group.settings, type(optimizer).__name__.lower()
    settings: dict[str, Any] = {flag: True for flag in _FLAGS if options.get(flag)}
    if is_literal:
        settings |= {key: float(options[key]) for key in _NUMBERS if key in options}
        settings |= dict(
            zip(("beta1", "beta2"), map(float, options.get("betas", ())), strict=False)
        )
    elif options.get("momentum"):
        settings["momentum"] = 0.9
    if kind in ("adam", "adamw"):
        kind = "adamw" if options.get("decoupled_weight_decay", kind == "adamw") else "adam"
    settings = {"name": group.name, "parameters": group.slots, **settings, **extra}
    return Node(kind, [loss], (), loss.dtype, settings)
