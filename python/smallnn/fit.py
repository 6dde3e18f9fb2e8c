"""The loop over epochs, with validation and a progress bar."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from torch import nn

from smallnn.data import Batches, OnProgress, Tensors
from smallnn.history import History
from smallnn.program import Program

T = TypeVar("T")

# Bounds the room for losses, in a fit that is meant to be interrupted.
_MAX_EPOCHS_AT_ONCE = 1 << 16


@dataclass
class Validation:
    program: Program
    data: Tensors | Batches

    def run(self, history: History, modules: Sequence[nn.Module]) -> None:
        with _in_eval_mode(modules):
            self.data.run(self.program, 1, history.validation_loss, None)


def run_fit(
    program: Program,
    data: Tensors | Batches,
    epochs: int,
    history: History,
    validation: Validation | None,
    on_epoch: Callable[[History], object] | None,
    progress: bool,
) -> None:
    def describe() -> str:
        latest = {"loss": history.loss, "validation": history.validation_loss}
        figures = "".join(f", {name} {each[-1]:.4g}" for name, each in latest.items() if each)
        return f"epoch {history.epochs}/{epochs}{figures}"

    at_once = 1 if validation or on_epoch else _MAX_EPOCHS_AT_ONCE
    with progress_bar(epochs, progress, describe) as show:
        report = show and (lambda part: show(history.epochs + part))
        for first in range(0, epochs, at_once):
            data.run(program, min(at_once, epochs - first), history.loss, report)
            if validation:
                validation.run(history, program.modules())
            if report:
                report(0)
            if stops(on_epoch, history):
                return


def stops(on_epoch: Callable[[T], object] | None, argument: T) -> bool:
    return bool(on_epoch and (verdict := on_epoch(argument)) is not None and not verdict)


@contextlib.contextmanager
def progress_bar(epochs: int, is_shown: bool, describe: Callable[[], str]) -> Iterator[OnProgress]:
    """Gives a function that takes the number of epochs done, unless the bar is not shown."""
    if not is_shown:
        yield None
        return
    from tqdm.auto import tqdm

    layout = "{percentage:3.0f}%|{bar}| {desc} [{elapsed}<{remaining}]"
    with tqdm(total=epochs, bar_format=layout, miniters=0) as bar:

        def show(done: float) -> None:
            bar.set_description_str(describe(), refresh=False)
            bar.update(min(done, epochs) - bar.n)

        yield show


@contextlib.contextmanager
def _in_eval_mode(modules: Sequence[nn.Module]) -> Iterator[None]:
    """Afterwards each module is in its own mode again, such as a frozen batch norm's."""
    modes = {module: module.training for root in modules for module in root.modules()}
    switched = []
    try:
        for root in modules:
            if any(module.training for module in root.modules()):
                switched.append(root)
                root.eval()
        yield
    finally:
        # A module may override `train` to do more than set the flag.
        for root in switched:
            for module in root.modules():
                if module.training != modes[module]:
                    module.train(modes[module])
