"""Many models with one function, trained in one native call."""

from __future__ import annotations

import contextlib
import functools
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic, Literal, TypeVar

import torch
from torch.optim import Optimizer

from smallnn import _native
from smallnn.abi import Entry
from smallnn.data import Batches, OnProgress, Tensors, training_data, validation_data
from smallnn.errors import Error, require_count
from smallnn.fit import Validation, progress_bar, stops
from smallnn.history import History
from smallnn.program import Args, Kin, Program, Source
from smallnn.step import checked_source
from smallnn.tensors import draw_seed

Model = TypeVar("Model")

# Bounds the room for all members' losses, in a fit that is meant to be interrupted.
_MAX_LOSSES_AT_ONCE = 1 << 22


class PerMember(list[Any]):
    """In place of one of a fit's arguments: a value of it for each member."""


@dataclass
class Member(Generic[Model]):
    """One of an ensemble's models, and how its latest fit went."""

    model: Model
    optimizer: Optimizer
    seed: int
    history: History = field(default_factory=History)
    error: Error | None = None
    """What stopped its training. It keeps the steps before that."""


def compile_ensemble(
    fn: Callable[..., Any],
    models: Iterable[Model],
    optimizers: Iterable[Optimizer],
    *,
    seeds: Iterable[int] | None = None,
    target: Literal["cpu", "cuda"] = "cpu",
    threads: int | None = None,
    clip_grad_norm: float | None = None,
) -> Ensemble[Model]:
    """As `compile`, for `fn(model, ...)` with each model and its optimizer.

    A member shuffles and drops out as it would alone after `torch.manual_seed` of its seed. By
    default, the seeds come from PyTorch's generator.
    """
    models, optimizers = list(models), list(optimizers)
    seeds = [int(draw_seed()) for _ in models] if seeds is None else list(seeds)
    if not models or not len(models) == len(optimizers) == len(seeds):
        raise Error(
            f"an ensemble needs as many optimizers and seeds as models, and at least one, but has "
            f"{len(models)} models, {len(optimizers)} optimizers and {len(seeds)} seeds"
        )
    if target not in ("cpu", "cuda"):
        raise Error(f"an ensemble's `target` must be 'cpu' or 'cuda', but is {target!r}")
    owners: dict[int, int] = {}
    for index, optimizer in enumerate(optimizers):
        if not isinstance(optimizer, Optimizer):
            raise Error(f"optimizer {index} must be one of torch.optim's, but is {optimizer!r}")
        for parameter in (each for group in optimizer.param_groups for each in group["params"]):
            if (owner := owners.setdefault(id(parameter), index)) != index:
                raise Error(f"optimizers {owner} and {index} have a parameter in common")
    source = checked_source(fn, optimizers[0], target, threads, clip_grad_norm)
    seeds = [require_count("seed", seed, least=0) for seed in seeds]
    members = [Member(*each) for each in zip(models, optimizers, seeds, strict=True)]
    return Ensemble(members, replace(source, compiler=replace(source.compiler, ensemble=True)))


class _Trainer:
    """What trains one member."""

    def __init__(
        self, index: int, member: Member[Any], common: Source, kin: Mapping[Entry, Kin]
    ) -> None:
        self.index, self.member = index, member
        fn = functools.partial(common.fn, member.model)
        source = replace(common, fn=fn, optimizer=member.optimizer)
        self.program = Program(source, Entry.TRAIN, kin[Entry.TRAIN])
        self.evaluation = Program(source, Entry.EVALUATE, kin[Entry.EVALUATE])
        self._random_state = torch.Generator().manual_seed(member.seed).get_state()

    @contextlib.contextmanager
    def own_generator(self) -> Iterator[None]:
        outer = torch.get_rng_state()
        torch.set_rng_state(self._random_state)
        try:
            yield
        finally:
            self._random_state = torch.get_rng_state()
            torch.set_rng_state(outer)

    @contextlib.contextmanager
    def alone(self) -> Iterator[None]:
        """An error in the block ends this member's fit, and no other's."""
        try:
            with self.own_generator():
                yield
        except Error as error:
            self.member.error = error

    def own(self, value: Any) -> Any:
        if type(value) is tuple:
            return tuple(map(self.own, value))
        return value[self.index] if isinstance(value, PerMember) else value


@dataclass
class _Task:
    """A member's part of one fit."""

    trainer: _Trainer
    data: Tensors | Batches
    validation: Validation | None


class Ensemble(Generic[Model]):
    """Models that train together, each on PyTorch's own tensors and optimizer state."""

    def __init__(self, members: list[Member[Model]], common: Source) -> None:
        self.members = tuple(members)
        kin = {entry: Kin() for entry in Entry}
        self._trainers = [_Trainer(index, each, common, kin) for index, each in enumerate(members)]
        self._threads = common.compiler.threads

    def fit(
        self,
        *data: Any,
        epochs: int,
        batch_size: int | None = None,
        shuffle: bool = True,
        validation: Any = None,
        on_epoch: Callable[[Sequence[Member[Model]]], object] | None = None,
        progress: bool = True,
    ) -> Sequence[Member[Model]]:
        """As `Step.fit` for each member, with `PerMember` for what they do not share.

        A member that fails gets its `error`, and the others go on. `on_epoch` gets the members.
        """
        epochs = require_count("epochs", epochs, least=0)
        self._check_lengths((data, validation))
        tasks = [
            _Task(
                trainer,
                training_data(trainer.own(data), batch_size, shuffle),
                None
                if validation is None
                else Validation(
                    trainer.evaluation, validation_data(trainer.own(validation), batch_size)
                ),
            )
            for trainer in self._trainers
        ]
        for member in self.members:
            member.history, member.error = History(), None

        at_once = _MAX_LOSSES_AT_ONCE // len(tasks) if validation is None and not on_epoch else 1
        with progress_bar(epochs, progress, lambda: f"{len(tasks)} members") as show:
            for first in range(0, epochs, at_once):
                count = min(at_once, epochs - first)
                self._train(tasks, first, count, show)
                tasks = _validate(tasks)
                if not tasks or stops(on_epoch, self.members):
                    break
        self._report_failures()
        return self.members

    def _check_lengths(self, value: Any) -> None:
        if type(value) is tuple:
            for item in value:
                self._check_lengths(item)
        elif isinstance(value, PerMember) and len(value) != len(self.members):
            raise Error(f"a PerMember has {len(value)} values for {len(self.members)} members")

    def _train(self, tasks: list[_Task], first: int, count: int, show: OnProgress) -> None:
        """Those whose loop is native go together, and then any others in turn."""
        together: list[tuple[_Trainer, Tensors]] = []
        apart: list[_Task] = []
        with contextlib.ExitStack() as recordings:
            for task in tasks:
                with _naming(task.trainer):
                    if isinstance(task.data, Tensors) and task.data.prepare(
                        task.trainer.program, recordings
                    ):
                        together.append((task.trainer, task.data))
                    else:
                        apart.append(task)
            if together:
                self._train_together(together, first, count, show)
        for task in apart:
            with task.trainer.alone():
                task.data.run(task.trainer.program, count, task.trainer.member.history.loss, None)
        if show:
            show(first + count)

    def _train_together(
        self, tasks: list[tuple[_Trainer, Tensors]], first: int, count: int, show: OnProgress
    ) -> None:
        members: list[tuple[list[_native.Variant], Args, list[float], int]] = []
        for trainer, data in tasks:
            with trainer.own_generator():
                seed = int(draw_seed())
            members.append((trainer.program.variants, data.args, trainer.member.history.loss, seed))
        report = show and (lambda part: show(first + part * count))
        # All have the same.
        batch_size, shuffle = tasks[0][1].batch_size, tasks[0][1].shuffle
        messages = _native.run_ensemble(
            members, batch_size, first, count, shuffle, self._threads, report
        )
        for (trainer, _), message in zip(tasks, messages, strict=True):
            if message:
                trainer.member.error = Error(message.decode(errors="replace"))

    def _report_failures(self) -> None:
        failed = [(index, each.error) for index, each in enumerate(self.members) if each.error]
        if not failed:
            return
        index, error = failed[0]
        message = f"{len(failed)} of {len(self.members)} members failed; member {index}: {error}"
        if len(failed) == len(self.members):
            raise Error(message)
        warnings.warn(message, stacklevel=3)


def _validate(tasks: list[_Task]) -> list[_Task]:
    """Gives those that have not failed."""
    for task in tasks:
        if task.validation and not task.trainer.member.error:
            with task.trainer.alone():
                task.validation.run(task.trainer.member.history, task.trainer.program.modules())
    return [task for task in tasks if not task.trainer.member.error]


@contextlib.contextmanager
def _naming(trainer: _Trainer) -> Iterator[None]:
    try:
        yield
    except Error as error:
        error.args = (f"member {trainer.index}: {error}",)
        raise
