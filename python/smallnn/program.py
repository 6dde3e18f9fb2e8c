"""The recordings of a function for one entry, and how they are made."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import os
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from smallnn import _native, gradients, optimizer, selfcheck
from smallnn.abi import Entry
from smallnn.capture import Capturer, trees
from smallnn.capture.history import History
from smallnn.capture.interface import Capture
from smallnn.capture.sites import first_line_of
from smallnn.compiler import Compiler
from smallnn.errors import Error
from smallnn.plan import Plan, gpu_of, named_tensors

Args = tuple[Any, ...]
Kwargs = dict[str, Any]

_MAX_VARIANTS = 512
_MAX_VARIANTS_OF_ONE_SHAPE = 8
_MANY_COMPILATIONS = 12
_MANY_RECORDINGS = 100
_SECOND_OPINIONS = 2

recording_lock = threading.RLock()
_thread = threading.local()
# A child must not inherit a recording that is half done.
os.register_at_fork(
    before=recording_lock.acquire,
    after_in_parent=recording_lock.release,
    after_in_child=recording_lock.release,
)


@contextlib.contextmanager
def exclusively(source: Source) -> Iterator[None]:
    """A recording moves the random generator and the user's objects for a while."""
    if getattr(_thread, "is_recording", False):
        raise Error(
            f"{source.place()}this is compiled, and so cannot be called from another compiled "
            "function; call the original there"
        )
    with recording_lock:
        _thread.is_recording = True
        try:
            yield
        finally:
            _thread.is_recording = False


@dataclasses.dataclass(frozen=True)
class Source:
    """What the user passed to `compile`."""

    fn: Any
    optimizer: Optimizer | None
    clip_grad_norm: float | None
    compiler: Compiler

    def capturer(self, *, update: bool, history: History | None = None) -> Capturer:
        clip = self.clip_grad_norm if update else None
        return Capturer(
            self.fn, self.optimizer, clip_grad_norm=clip, update=update, history=history
        )

    def place(self) -> str:
        """The function's file and line, to begin a message."""
        return first_line_of(self.fn).prefix


@dataclasses.dataclass
class Kin:
    """What the programs of an ensemble's members share, so that they compile and check once."""

    history: History = dataclasses.field(default_factory=History)
    codes: dict[tuple[str, int | None], _native.Code] = dataclasses.field(default_factory=dict)


class Program:
    def __init__(self, source: Source, entry: Entry, kin: Kin | None = None) -> None:
        self.source, self.entry, self._kin = source, entry, kin or Kin()
        self.variants: list[_native.Variant] = []  # the latest to run comes first
        self.capturer = self._new_capturer(self._kin.history)
        self._codes: dict[tuple[str, int | None], _native.Code] = {}
        self._recorded: set[int] = set()
        self._repeats = 0
        self._modules: tuple[_native.Variant | None, list[nn.Module]] = None, []

    def call(self, args: Args, kwargs: Kwargs) -> Any:
        result = _native.call(self.variants, args, kwargs)
        return self.record_and_call(args, kwargs) if result is NotImplemented else result

    def record_and_call(self, args: Args, kwargs: Kwargs) -> Any:
        return self._record_and(_native.call, args, kwargs)

    def _record_and(self, action: Callable[..., Any], args: Args, kwargs: Kwargs) -> Any:
        with self.recorded(args, kwargs):
            result = action(self.variants, args, kwargs)
        if result is NotImplemented:
            raise Error(f"{self.source.place()}the function changes what it reads while it runs")
        return result

    def modules(self) -> list[nn.Module]:
        """Those that the latest call could reach. Its variant's guards hold them in place."""
        if self._modules[0] is not self.variants[0]:
            self._modules = self.variants[0], self.capturer.modules()
        return self._modules[1]

    def choose(self, args: Args, kwargs: Kwargs) -> Plan:
        """Does all that a call would but run, and gives the plan that it would follow."""
        variant = _native.choose(self.variants, args, kwargs)
        if variant is NotImplemented:
            variant = self._record_and(_native.choose, args, kwargs)
        plan: Plan = variant.plan
        return plan

    def codes(self) -> list[_native.Code]:
        return [*self._codes.values()]

    @contextlib.contextmanager
    def recorded(self, args: Args, kwargs: Kwargs) -> Iterator[None]:
        """Adds a variant. Unless that takes a step in the block, the optimizer stays as it was."""
        with contextlib.ExitStack() as undo:
            with exclusively(self.source):
                variant = self._record(args, kwargs, undo)
                self._insert(variant, args, kwargs)
            try:
                yield
            finally:
                if variant.steps:
                    undo.pop_all()

    def _new_capturer(self, history: History | None = None) -> Capturer:
        return self.source.capturer(update=self.entry == Entry.TRAIN, history=history)

    def _record(self, args: Args, kwargs: Kwargs, undo: contextlib.ExitStack) -> _native.Variant:
        source, leaves = self.source, trees.leaves((args, kwargs))
        if torch._C._is_any_autocast_enabled():
            raise Error(
                f"{source.place()}autocast is on, but compiled code keeps each tensor's type"
            )
        if source.optimizer and self.entry == Entry.TRAIN:
            optimizer.refuse_unsupported(source.optimizer)
        try:
            capture = self.capturer.capture(args, kwargs)
            self._check_devices(capture, leaves)
            code = self._compile(capture, args, kwargs)
        except BaseException:
            # A capturer gives eager's values only once for a text, and the next try needs them.
            self._kin.history.texts.clear()
            raise

        self._note_recording(capture)
        capture = dataclasses.replace(capture, eager=None)
        groups = source.optimizer.param_groups if source.optimizer else []
        trained = {id(parameter) for group in groups for parameter in group["params"]}
        plan = Plan(capture, code, self.entry, leaves, trained)
        if self.entry == Entry.GRADIENTS:
            reached = plan.add_gradients(capture)
            plan.finish = functools.partial(gradients.accumulate, capture, reached)
        elif not source.optimizer and any(
            isinstance(x, Tensor) and x.requires_grad for x in leaves
        ):
            plan.finish = functools.partial(gradients.refuse_backward, capture, source.place())
        if source.optimizer:
            optimizer.guard_parameters(plan, source.optimizer)
        if source.optimizer and self.entry == Entry.TRAIN:
            with torch.inference_mode(False):
                optimizer.bind_update(plan, capture, source.optimizer, source.clip_grad_norm, undo)
        return _native.Variant(plan, args, kwargs)

    def _check_devices(self, capture: Capture, leaves: Sequence[Any]) -> None:
        on_gpu = gpu_of(capture, leaves) is not None
        target = self.source.compiler.resolved(on_gpu=on_gpu).target
        for name, tensor in named_tensors(capture, leaves):
            if tensor.device.type not in ("cpu", target):
                remedy = (
                    'pass target="cuda"' if tensor.is_cuda else f"move it to the {target.upper()}"
                )
                raise Error(
                    f"{self.source.place()}'{name}' is on {tensor.device}, but the target is "
                    f"{target}; {remedy}"
                )

    def _compile(self, capture: Capture, args: Args, kwargs: Kwargs) -> _native.Code:
        key = capture.text, gpu_of(capture, trees.leaves((args, kwargs)))
        if code := self._codes.get(key):
            return code
        if original := self._kin.codes.get(key):
            return self._codes.setdefault(key, _native.Code(original, self.source.compiler.threads))
        # Training would move the parameters, so the check takes the same step's gradients.
        checked = Entry.GRADIENTS if self.entry == Entry.TRAIN else self.entry
        entries = sorted({self.entry, checked}) if capture.eager else [self.entry]
        code = self.source.compiler.load(capture.text, entries, key[1])
        if capture.eager:
            self._check(capture, code, checked, args, kwargs)
        # After the check, which would otherwise be measured for.
        if self.source.compiler.target == "auto" and key[1] is None:
            self.source.compiler.make_auto(code, capture.text, entries)
        self._codes[key] = self._kin.codes[key] = code
        if len(self._kin.codes) == _MANY_COMPILATIONS:
            self._warn(
                f"compiled {_MANY_COMPILATIONS} times, since a size or a Python value in the code "
                "keeps changing; pad batches to a few lengths, or pass the value as a tensor"
            )
        return code

    def _check(
        self, capture: Capture, code: _native.Code, entry: Entry, args: Args, kwargs: Kwargs
    ) -> None:
        if not (difference := selfcheck.find_difference(capture, code, entry, args, kwargs)):
            return
        for seed in range(_SECOND_OPINIONS):
            with selfcheck.nudged(capture, seed), contextlib.suppress(Error):
                other = self._new_capturer().capture(args, kwargs)
                entries = sorted({self.entry, entry})
                gpu = gpu_of(other, trees.leaves((args, kwargs)))
                same = (
                    code
                    if other.text == capture.text
                    else self.source.compiler.load(other.text, entries, gpu)
                )
                if not selfcheck.find_difference(other, same, entry, args, kwargs):
                    return
        raise Error(f"{self.source.place()}compiled code and PyTorch disagree: {difference}")

    def _insert(self, variant: _native.Variant, args: Args, kwargs: Kwargs) -> None:
        """Drops the variants that ran longest ago, since they keep old tensors alive."""
        alike = [old for old in self.variants if old.accepts(args, kwargs)]
        for old in alike[_MAX_VARIANTS_OF_ONE_SHAPE - 1 :]:
            self.variants.remove(old)
        self.variants[:] = [variant, *self.variants[: _MAX_VARIANTS - 1]]

    def _note_recording(self, capture: Capture) -> None:
        """Warns once calls keep recording what they have recorded before."""
        key = hash((capture.text, capture.rows, capture.time))
        if key in self._recorded and self.variants and self.variants[0].steps <= 1:
            self._repeats += 1
            if self._repeats == _MANY_RECORDINGS:
                self._warn(
                    "almost every call records the function again, which is slower than PyTorch; "
                    "it reads a Python value that keeps changing, such as a string argument"
                )
        self._recorded.add(key)

    def _warn(self, message: str) -> None:
        warnings.warn(self.source.place() + message, stacklevel=1)
