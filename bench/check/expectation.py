"""Judges what a compiled model computed by what the oracle does."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.binding import Arrays, Description
from bench.check.contents import Pack, Subject
from bench.check.exercise import Outcome, exercise
from bench.check.oracle import Oracle


@dataclass(frozen=True)
class Precision:
    tolerance: float  # of a tensor's error, relative to its norm
    reach: float  # the relative error with which a value that meets a kink may be computed


F64, F32, TF32 = Precision(1e-10, 1e-14), Precision(1e-4, 1e-6), Precision(3e-3, 1e-3)
# A seed and a sign. Of two opposite nudges, one crosses any kink that is near enough.
_NUDGES = [(seed, sign) for seed in (0, 1) for sign in (1, -1)]


def _relative_error(actual: NDArray[Any], expected: NDArray[Any]) -> float:
    if actual.shape != expected.shape or not np.isfinite(actual).all():
        return math.inf
    if np.array_equal(actual, expected):
        return 0
    scale = float(np.linalg.norm(expected))
    if expected.dtype.kind != "f" or not scale > 0:
        return math.inf
    return float(np.linalg.norm(actual - expected)) / scale


class Expectation:
    """The oracle's results for one batch size.

    Rounding can put a value across a relu's kink, or change the sign of a tiny gradient, which Adam
    turns into a whole step. So an error above the tolerance passes if the oracle's own result moves
    half as far when its parameters are nudged within the reach of rounding.
    """

    def __init__(self, pack: Pack, subject: Subject, description: Description, rows: int) -> None:
        has_f32 = any(slot.dtype == np.float32 for slot in description.slots)
        self._precision = (TF32 if subject.tf32 else F32) if has_f32 else F64
        self._new_oracle = partial(Oracle, pack.root, description, pack.parameters(subject))
        self._rows = rows
        self._expected = self._evaluate(seed=0, sign=0)

    def _evaluate(self, seed: int, sign: int) -> Outcome:
        oracle = self._new_oracle()
        oracle.nudge(sign * self._precision.reach, seed)
        return exercise(oracle, self._rows)

    @cached_property
    def _spreads(self) -> list[dict[str, float]]:
        # For a large model, each takes the oracle many seconds.
        with ThreadPoolExecutor() as pool:
            return [*pool.map(lambda nudge: self.errors(self._evaluate(*nudge)), _NUDGES)]

    def _comparable(self, outcome: Outcome) -> Arrays:
        if self._expected.is_random:
            return outcome.results
        return {**outcome.results, "shuffled loss": np.array(outcome.shuffled_loss)}

    def errors(self, outcome: Outcome) -> dict[str, float]:
        actual, expected = self._comparable(outcome), self._comparable(self._expected)
        return {name: _relative_error(actual[name], expected[name]) for name in expected}

    def is_tolerated(self, error: float) -> bool:
        return error <= self._precision.tolerance

    def admits(self, name: str, error: float) -> bool:
        return self.is_tolerated(error) or (
            math.isfinite(error) and any(error <= 2 * spread[name] for spread in self._spreads)
        )
