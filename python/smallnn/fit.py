"""The loop over epochs, with validation and a progress bar."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from torch import nn

from smallnn.data import Batches, OnProgress, Tensors
from smallnn.history import History
from smallnn.program import Program

# Bounds the room for losses, in a fit that is meant to be interrupted.
_MAX_EPOCHS_AT_ONCE = 1 << 16


@dataclass
class Validation:
    program: Program
    data: Tensors | Batches


def run_fit(
    program: Program,
    data: Tensors | Batches,
    epochs: int,
    history: History,
    validation: Validation | None,
    on_epoch: Callable[[History], object] | None,
    report: OnProgress,
) -> None:
    at_once = 1 if validation or on_epoch else _MAX_EPOCHS_AT_ONCE
    for first in range(0, epochs, at_once):
        data.run(program, min(at_once, epochs - first), history.loss, report)
        if validation:
            with _in_eval_mode(program.capturer.modules()):
                validation.data.run(validation.program, 1, history.validation_loss, None)
        if report:
            report(0)
        if on_epoch and (verdict := on_epoch(history)) is not None and not verdict:
            return


@contextlib.contextmanager
def progress_bar(history: History, epochs: int) -> Iterator[OnProgress]:
    from tqdm.auto import tqdm

    layout = "{percentage:3.0f}%|{bar}| {desc} [{elapsed}<{remaining}]"
    with tqdm(total=epochs, bar_format=layout, miniters=0) as bar:

        def report(part: float) -> None:
            latest = {"loss": history.loss, "validation": history.validation_loss}
            figures = "".join(f", {name} {each[-1]:.4g}" for name, each in latest.items() if each)
            bar.set_description_str(f"epoch {history.epochs}/{epochs}{figures}", refresh=False)
            bar.update(min(history.epochs + part, epochs) - bar.n)

        yield report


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
