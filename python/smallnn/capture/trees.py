"""Values nested in tuples, named tuples, lists, dicts and dataclasses."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Callable
from typing import Any


def map_leaves(function: Callable[[Any], Any], tree: Any) -> Any:
    """Rebuilds `tree` with `function` applied to each leaf, depth first and in order."""
    kind = type(tree)
    if kind is tuple or kind is list:
        return kind([map_leaves(function, item) for item in tree])
    if kind is dict:
        return {key: map_leaves(function, item) for key, item in tree.items()}
    if issubclass(kind, tuple):
        items = [map_leaves(function, item) for item in tree]
        if all(new is old for new, old in zip(items, tree, strict=True)):
            return tree
        return tuple.__new__(kind, items) if hasattr(kind, "_fields") else kind(items)
    if issubclass(kind, dict):
        rebuilt = copy.copy(tree)
        for key, item in tree.items():
            rebuilt[key] = map_leaves(function, item)
        return rebuilt
    if _is_record(kind):
        rebuilt = copy.copy(tree)
        for field in dataclasses.fields(tree):
            object.__setattr__(rebuilt, field.name, map_leaves(function, getattr(tree, field.name)))
        return rebuilt
    return function(tree)


def named_leaves(tree: Any, name: str = "") -> list[tuple[str, Any]]:
    """The leaves in the order of `map_leaves`, each with its path after `name`."""
    kind = type(tree)
    if issubclass(kind, dict):
        items = tree.items()
    elif kind is list or issubclass(kind, tuple):
        items = zip(getattr(tree, "_fields", range(len(tree))), tree, strict=True)
    elif _is_record(kind):
        items = [(field.name, getattr(tree, field.name)) for field in dataclasses.fields(tree)]
    else:
        return [(name, tree)]
    prefix = f"{name}." if name else ""
    return [leaf for key, item in items for leaf in named_leaves(item, f"{prefix}{key}")]


def leaves(tree: Any) -> list[Any]:
    kind = type(tree)
    if issubclass(kind, dict):
        tree = tree.values()
    elif kind is not list and not issubclass(kind, tuple):
        return [leaf for _, leaf in named_leaves(tree)] if _is_record(kind) else [tree]
    found = []
    for item in tree:
        found += leaves(item)
    return found


def _is_record(kind: type) -> bool:
    """Whether it is a dataclass of the user's; this package's own are leaves."""
    return hasattr(kind, "__dataclass_fields__") and not kind.__module__.startswith("smallnn.")
