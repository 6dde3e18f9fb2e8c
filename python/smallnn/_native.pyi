"""Finds the recording that fits a call, and runs it."""

from collections import abc
from collections.abc import Mapping
from typing import Any

from smallnn.auto import Hooks
from smallnn.plan import Plan

class Code:
    """Loaded machine code. With 0 threads it may use every core."""

    def __init__(self, image: bytes | Code, threads: int, /) -> None:
        """Given another code, it shares the machine code and has slots of its own."""
    def make_auto(self, hooks: Hooks, /) -> None:
        """Makes code for the CPU choose its device and threads from now on."""
    @property
    def choices(self) -> list[tuple[bool, bytes]]:
        """Whether each is the GPU, and its explanation. The latest call's comes first."""
    @property
    def slots(self) -> list[tuple[int, str, int]]:
        """The role, the name and the mask of entries of each slot."""

class Variant:
    """A plan, with the arguments that it was recorded on, in the form that a call checks."""

    def __init__(self, plan: Plan, args: tuple[Any, ...], kwargs: Mapping[str, Any], /) -> None: ...
    def accepts(self, args: tuple[Any, ...], kwargs: Mapping[str, Any], /) -> bool:
        """Whether the arguments are like the recorded ones."""
    @property
    def plan(self) -> Plan: ...
    @property
    def steps(self) -> int:
        """How many it has completed."""

class Callable:
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Tries `call` on a subclass's `_variants`, and then its `_record_and_call`."""

def holds(variants: list[Variant], args: tuple[Any, ...], kwargs: Mapping[str, Any], /) -> bool:
    """Whether `call` would find a variant."""

def call(variants: list[Variant], args: tuple[Any, ...], kwargs: Mapping[str, Any], /) -> Any:
    """Runs the first variant that holds, and moves it to the front. Or gives NotImplemented."""

def choose(variants: list[Variant], args: tuple[Any, ...], kwargs: Mapping[str, Any], /) -> Any:
    """As `call`, but the variant only chooses where it would run, and is the result."""

def run_epochs(
    variants: list[Variant],
    data: tuple[Any, ...],
    batch_size: int,
    first: int,
    count: int,
    shuffle: bool,
    losses: list[float],
    on_progress: abc.Callable[[float], None] | None,
    /,
) -> bool:
    """Goes over the data, and appends each epoch's loss, if one variant serves for every batch."""

def loops(variants: list[Variant], data: tuple[Any, ...], batch_size: int, /) -> bool:
    """Whether `run_epochs` would find a variant."""

def run_ensemble(
    members: list[tuple[list[Variant], tuple[Any, ...], list[float], int]],
    batch_size: int,
    first: int,
    count: int,
    shuffle: bool,
    threads: int,
    on_progress: abc.Callable[[float], None] | None,
    /,
) -> list[bytes]:
    """As `run_epochs`, on each member's variants, data, losses and seed. Gives their errors."""

def count_rows(data: tuple[Any, ...], /) -> int:
    """The first extent, which all arrays must share."""

def gpu_architecture() -> int:
    """Of the current GPU: 90 for sm_90."""
