"""`compile`, and what it returns."""

from __future__ import annotations

import functools
import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from torch.optim import Optimizer

from smallnn import _native, auto, export
from smallnn.abi import Entry
from smallnn.compiler import Compiler
from smallnn.data import training_data, validation_data
from smallnn.errors import Error, require_count
from smallnn.fit import Validation, run_fit
from smallnn.history import History
from smallnn.program import Program, Source


def compile(
    fn: Callable[..., Any],
    optimizer: Optimizer | None = None,
    *,
    target: Literal["cpu", "cuda", "auto"] = "cpu",
    threads: int | None = None,
    clip_grad_norm: float | None = None,
) -> Step:
    """Makes one native step of `fn`, its gradients and the optimizer's update.

    `fn` returns a loss, or a tuple that starts with one. Without an optimizer it may return any
    tensors, and only runs forward. It is recorded and compiled on the first call.

    `threads` is the most that a call may use; by default, every core. With `target="auto"`, a
    short measurement chooses the device and the threads. `clip_grad_norm` is as in
    `torch.nn.utils.clip_grad_norm_`.
    """
    return Step(checked_source(fn, optimizer, target, threads, clip_grad_norm))


def checked_source(
    fn: Callable[..., Any],
    optimizer: Optimizer | None,
    target: str,
    threads: int | None,
    clip_grad_norm: float | None,
) -> Source:
    if not callable(fn):
        raise Error(f"`fn` must be a function or a module, but is a {type(fn).__name__}")
    if not isinstance(optimizer, Optimizer | None):
        raise Error(f"`optimizer` must be one of torch.optim's, but is {optimizer!r}")
    if target not in ("cpu", "cuda", "auto"):
        raise Error(f"`target` must be 'cpu', 'cuda' or 'auto', but is {target!r}")
    if clip_grad_norm is not None and (optimizer is None or not 0 < clip_grad_norm < math.inf):
        raise Error("`clip_grad_norm` needs an optimizer, and must be above 0 and finite")
    compiler = Compiler(
        target, 0 if threads is None else min(require_count("threads", threads), 1 << 16)
    )
    return Source(fn, optimizer, clip_grad_norm, compiler)


class Step(_native.Callable):
    """A compiled function. It works on PyTorch's own tensors and optimizer state.

    A call returns what `fn` does, after one update if there is an optimizer.
    """

    def __init__(self, source: Source) -> None:
        self._source = source
        self._main = Program(source, Entry.TRAIN if source.optimizer else Entry.PREDICT)
        self._variants, self._record_and_call = self._main.variants, self._main.record_and_call
        self.history = History()
        """Of the latest fit, even if that was interrupted."""

    def __getstate__(self) -> Source:
        """A copy shares no recording with the original, so it follows its own copy of the model."""
        return self._source

    __setstate__ = __init__

    def backward(self, /, *args: Any, **kwargs: Any) -> Any:
        """As a call, but adds to the `.grad` of the optimizer's parameters and updates nothing."""
        return self._gradients.call(args, kwargs)

    def fit(
        self,
        *data: Any,
        epochs: int,
        batch_size: int | None = None,
        shuffle: bool = True,
        validation: Any = None,
        on_epoch: Callable[[History], object] | None = None,
        progress: bool = True,
    ) -> History:
        """Trains on `fn`'s arguments with all their rows, or on one iterable of batches.

        `validation` is a tuple of arguments or an iterable of batches, and runs in eval mode.
        `on_epoch` gets the history after each epoch, and stops the fit by returning False.
        """
        self._require_optimizer("fit")
        epochs = require_count("epochs", epochs, least=0)
        training = training_data(data, batch_size, shuffle)
        checks = None
        if validation is not None:
            checks = Validation(self._evaluation, validation_data(validation, batch_size))
        self.history = history = History()
        run_fit(self._main, training, epochs, history, checks, on_epoch, progress)
        return history

    def mlir(self, /, *args: Any, **kwargs: Any) -> str:
        """The function on such arguments, in the model language."""
        return export.capture_for_any_size(self._source, args, kwargs).text

    def report(self, /, *args: Any, **kwargs: Any) -> str:
        """The flops, bytes, phases and estimated time of a call on such arguments.

        With `target="auto"`, also the choice for that call and those for all earlier ones.
        """
        compiler, choices = self._source.compiler, ""
        if compiler.target == "auto":
            plan = self._main.choose(args, kwargs)
            compiler = compiler.resolved(on_gpu=auto.runs_on_gpu(plan))
            programs = [each for each in vars(self).values() if isinstance(each, Program)]
            choices = auto.explain(plan, [code for each in programs for code in each.codes()])
        capture = export.capture_for_any_size(self._source, args, kwargs)
        return (
            compiler.run(capture.text, ["--report", f"--batch-size={capture.rows or 1}"]) + choices
        )

    def export(self, path: str | os.PathLike[str], /, *args: Any, cpu: str = "native") -> None:
        """Writes a shared object with the present weights inside, and its C header beside it.

        `cpu` is as `smallnnc --cpu`; "x86-64-v3" runs on any processor with AVX2.
        """
        capture = export.capture_for_any_size(self._source, args, {})
        export.export(self._source, capture, Path(path), [f"--cpu={cpu}"])

    @functools.cached_property
    def _gradients(self) -> Program:
        self._require_optimizer("backward")
        return Program(self._source, Entry.GRADIENTS)

    @functools.cached_property
    def _evaluation(self) -> Program:
        return Program(self._source, Entry.EVALUATE)

    def _require_optimizer(self, method: str) -> None:
        if self._source.optimizer is None:
            raise Error(f"`{method}` needs an optimizer: pass one to smallnn.compile")
