"""One sequence of calls, which a compiled model and the oracle both go through."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.binding import ROWS, TIME, Arrays, Description, Entry, Model, Role, Tensors
from bench.check.oracle import Oracle, take_rows

_TIME_STEPS = 5


def draw(description: Description, rows: int, seed: int) -> Arrays:
    """Floats are in [0, 1), which suits any target. Integers count the classes of an output, or
    else of the last bias; an input named "lengths" counts time steps, from 1."""
    rng = np.random.default_rng(seed)
    outputs = [slot for slot in description.slots_of(Role.OUTPUT) if slot.shape]
    scores = outputs or description.slots_of(Role.PARAMETER)[-1:]
    classes = max(2, min((size for slot in scores for size in slot.shape[-1:]), default=2))
    data = {}
    for slot in description.slots_of(Role.INPUT):
        shape = [{ROWS: rows, TIME: _TIME_STEPS}.get(size, size) for size in slot.shape]
        if slot.dtype.kind == "f":
            values = rng.random(shape)
        elif slot.name == "lengths":
            values = np.floor(1 + _TIME_STEPS * rng.random(shape))
        else:
            values = np.floor((2 if slot.dtype.kind == "b" else classes) * rng.random(shape))
        data[slot.name] = values.astype(slot.dtype)
    return data


def batch_sizes(description: Description) -> list[int]:
    """One row, each schedule's largest batch, and a ragged one for the schedules without limit."""
    limits = {x.max_rows for x in description.schedules if x.max_rows <= 4096}
    return sorted({1, *limits, max(limits, default=0) + 37})


class Compiled:
    """A model with the oracle's methods. Only training gets its inputs on the device."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.description = model.describe()
        self.get = model.get

    def run(self, entry: Entry, batch: Arrays, rows: int) -> float:
        match entry:
            case Entry.TRAIN:
                return self.model.step(Tensors(self.model.upload(batch)))
            case Entry.GRADIENTS:
                return self.model.gradients(Tensors(batch))
            case Entry.EVALUATE:
                return self.model.evaluate(Tensors(batch))
        self.model.predict(Tensors(batch))
        return 0

    def fit(self, data: Arrays, rows: int, batch_rows: int, *, shuffle: bool = False) -> float:
        tensors = Tensors(self.model.upload(data))
        return self.model.fit(tensors, epochs=1, batch_rows=batch_rows, shuffle=shuffle)[0]


def read_slots(runner: Compiled | Oracle, *roles: Role) -> dict[str, NDArray[Any]]:
    slots = runner.description.slots_of(*roles)
    return {f"{x.role.name.lower()} {x.name}": runner.get(x.role, x.name) for x in slots}


@dataclass(frozen=True)
class Outcome:
    results: Arrays
    # A random value follows a row's place in its batch, so only a model with none can match this.
    shuffled_loss: float = 0

    @property
    def is_random(self) -> bool:
        loss, evaluated = (self.results.get(name, 0) for name in ("loss", "evaluated loss"))
        return not np.isclose(loss, evaluated, rtol=1e-10, atol=0)


def exercise(runner: Compiled | Oracle, rows: int) -> Outcome:
    """Runs each entry, and trains: one step, a fit that ends in a short one, and a shuffle."""
    batch = draw(runner.description, rows, seed=0)
    start = read_slots(runner, Role.PARAMETER)
    results = {f"initial {name}": value for name, value in start.items()}
    if Entry.PREDICT in runner.description.entries:
        runner.run(Entry.PREDICT, batch, rows)
        results |= read_slots(runner, Role.OUTPUT)
    if Entry.TRAIN not in runner.description.entries:
        return Outcome(results)
    # In another order, so that it differs from the next even where `evaluate` draws values too.
    backwards = take_rows(runner.description, batch, range(rows)[::-1])
    losses = {
        "evaluated loss": runner.run(Entry.EVALUATE, backwards, rows),
        "loss": runner.run(Entry.GRADIENTS, batch, rows),
    }
    results |= read_slots(runner, Role.GRADIENT)

    losses["step's loss"] = runner.run(Entry.TRAIN, batch, rows)
    fit_rows = rows + rows // 4 + 1
    losses["fit's loss"] = runner.fit(draw(runner.description, fit_rows, seed=1), fit_rows, rows)
    results |= read_slots(runner, Role.STATE)
    # An update is held to its own size, and not to that of the parameter.
    for name, value in read_slots(runner, Role.PARAMETER).items():
        results[f"change in {name}"] = value.astype(float) - start[name]
    results |= {name: np.array(loss) for name, loss in losses.items()}
    return Outcome(results, runner.fit(batch, rows, rows, shuffle=True))
