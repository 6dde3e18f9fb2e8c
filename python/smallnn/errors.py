"""The one exception that smallnn raises."""

import operator
import sys
from typing import SupportsIndex


class Error(Exception):
    """Something cannot be compiled or run with PyTorch's result. The message says why."""


def require_count(name: str, value: SupportsIndex, least: int = 1) -> int:
    try:
        if (count := operator.index(value)) >= least:
            return min(count, sys.maxsize)
    except TypeError:
        pass
    raise Error(f"`{name}` must be a whole number of at least {least}, but is {value!r}")
