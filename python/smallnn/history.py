"""What a fit reports."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass
class History:
    """For each finished epoch, the mean of its batches' losses, weighted by their rows."""

    loss: list[float] = field(default_factory=list)
    validation_loss: list[float] = field(default_factory=list)

    @property
    def epochs(self) -> int:
        return len(self.loss)

    def plot(self, axes: Axes | None = None) -> Axes:
        """Draws the losses with Matplotlib, on new axes unless some are given."""
        if axes is None:
            from matplotlib import pyplot

            _, axes = pyplot.subplots()
        for label, losses in (("training", self.loss), ("validation", self.validation_loss)):
            if losses:
                axes.plot(range(1, len(losses) + 1), losses, label=label)
                axes.legend()
        axes.set(xlabel="epoch", ylabel="loss")
        axes.locator_params(axis="x", integer=True)
        return axes
