"""The table from PyTorch's functions to their translations.

A rule has its function's signature, and gets nodes in the place of tensors. With a keyword
`result`, it also gets what PyTorch computed, for its shape and dtype. The rule for `add` serves
`torch.add`, `Tensor.add` and `Tensor.add_`; a name with "F." is `torch.nn.functional`'s alone.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from smallnn.capture import trees
from smallnn.capture.graph import Node
from smallnn.capture.numbers import plain
from smallnn.capture.sites import UnsupportedError

Rule = TypeVar("Rule", bound=Callable[..., Any])

RULES: dict[str, Callable[..., Any]] = {}


@dataclass(frozen=True)
class WithWrites:
    """The result of an op that also changes some of its arguments."""

    value: Node
    writes: list[tuple[Node, Node]]  # old and new values


def translates(names: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        RULES.update(dict.fromkeys(names.split(), rule))
        return rule

    return register


def refuse(condition: Any, what: str) -> None:
    if condition:
        raise UnsupportedError(f"{what} is not supported")


def require_fixed(sizes: Any) -> None:
    """Refuses sizes that a tensor's value decides."""
    for leaf in map(plain, trees.leaves(sizes)):
        refuse(
            isinstance(leaf, Node) and not leaf.is_known, "a shape that depends on a tensor's value"
        )
