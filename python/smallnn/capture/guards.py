"""What must stay as it was for a recording to hold."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from smallnn.capture.interface import Guards, Live, Place
from smallnn.capture.numbers import Condition
from smallnn.capture.recording import Recording


def _is_same(a: Any, b: Any) -> bool:
    return a is b or (type(a) is type(b) and isinstance(a, int | float | str) and a == b)


def _unchanged(read: Callable[[], Iterable[Any]], old: Sequence[Any]) -> Condition:
    return Condition(
        lambda: len(new := [*read()]) == len(old) and all(map(_is_same, new, old)), True
    )


def guards_of(recording: Recording, live: Sequence[Live]) -> Guards:
    """Live tensors and run-time scalars are read at each call, and so are left out."""
    reach = recording.invocation.reach
    bound = {id(x.tensor) for x in live}
    sources = (x.source for x in recording.scalars if x.source not in recording.looked_at)
    free = {source.identity for source in sources if isinstance(source, Place)}
    held = [(x.place, x.value) for x in reach.found.values() if x.place.identity not in free]
    objects = [value for value, _ in reach.objects.values()]
    conditions = recording.conditions + [_unchanged(*holder) for holder in reach.holders]
    if recording.invocation.reads_grad_mode:
        conditions.append(Condition(torch.is_grad_enabled, torch.is_grad_enabled()))
    held += [(Place(condition, "holds"), True) for condition in conditions]
    return Guards(
        values=tuple((place, x) for place, x in held if not isinstance(x, Tensor)),
        lengths=tuple((items, len(items)) for items, _ in reach.containers),
        tensors=tuple(
            (place, x) for place, x in held if isinstance(x, Tensor) and id(x) not in bound
        ),
        arrays=tuple((x, x.tobytes()) for x in objects if isinstance(x, np.ndarray)),
        types=tuple((module, type(module)) for module in reach.modules()),
    )
