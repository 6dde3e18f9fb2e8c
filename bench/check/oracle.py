"""The compiler's float64 evaluator, which shares nothing with a back end."""

import ctypes
import weakref
from ctypes import c_char_p, c_void_p
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.binding import ROWS, Arrays, Description, Entry, Role, Tensors, read_tensor


class Oracle:
    """Starts as a model that is loaded with seed 0, and then given `parameters`."""

    def __init__(self, build: Path, description: Description, parameters: Arrays) -> None:
        self.description = description
        self._library = ctypes.CDLL(f"{build}/lib/libsmallnn-oracle.so")
        self._library.snn_oracle_create.restype = c_void_p
        self._library.snn_oracle_run.restype = c_char_p
        self._handle = c_void_p(self._library.snn_oracle_create(description.source.encode()))
        weakref.finalize(self, self._library.snn_oracle_destroy, self._handle)
        self._set(Role.SEED, {slot.name: np.array(0) for slot in description.slots_of(Role.SEED)})
        self._run(Entry.INITIALIZE)
        self._set(Role.PARAMETER, parameters)

    def _set(self, role: Role, arrays: Arrays) -> None:
        wide = {k: v.astype("f8" if v.dtype.kind == "f" else "i8") for k, v in arrays.items()}
        tensors = Tensors(wide)
        for tensor in tensors.table:
            self._library.snn_oracle_set(self._handle, role, ctypes.byref(tensor))

    def _run(self, entry: Entry) -> None:
        if message := self._library.snn_oracle_run(self._handle, entry):
            raise RuntimeError(f"the oracle failed: {message.decode()}")

    def get(self, role: Role, name: str) -> NDArray[Any]:
        return read_tensor(partial(self._library.snn_oracle_get, self._handle, role, name.encode()))

    def nudge(self, reach: float, seed: int) -> None:
        """Moves each parameter's elements by about `reach` times their size."""
        rng = np.random.default_rng(seed)
        for slot in self.description.slots_of(Role.PARAMETER):
            if slot.dtype.kind == "f":
                factors = 1 + reach * rng.standard_normal(slot.shape)
                self._set(Role.PARAMETER, {slot.name: self.get(slot.role, slot.name) * factors})

    def run(self, entry: Entry, batch: Arrays, rows: int) -> float:
        """Gives the loss, or 0 for a prediction."""
        sums = [slot.name for slot in self.description.slots_of(Role.LOSS_SUM)]
        self._set(Role.LOSS_SUM, {name: np.array(0.0) for name in sums})
        self._set(Role.INPUT, batch)
        self._run(entry)
        return sum(float(self.get(Role.LOSS_SUM, name)) for name in sums) / rows

    def fit(self, data: Arrays, rows: int, batch_rows: int, *, shuffle: bool = False) -> float:
        """Gives one epoch's loss. It knows no shuffle, which cannot change a lone batch's loss."""
        assert not shuffle or batch_rows == rows
        total = 0.0
        for first in range(0, rows, batch_rows):
            taken = range(first, min(first + batch_rows, rows))
            batch = take_rows(self.description, data, taken)
            total += len(taken) * self.run(Entry.TRAIN, batch, len(taken))
        return total / rows


def take_rows(description: Description, data: Arrays, rows: range) -> Arrays:
    return {
        slot.name: data[slot.name].take(rows, slot.shape.index(ROWS))
        if ROWS in slot.shape
        else data[slot.name]
        for slot in description.slots_of(Role.INPUT)
    }
