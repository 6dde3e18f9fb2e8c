"""smallnn, from the compiled models of a GPU check's pack, which is `settings.build`."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from bench.binding import DeviceView, Model, Tensors
from bench.check.contents import Pack, Subject
from bench.engines import Settings, Trainer
from bench.engines.smallnn import fitting, fitting_members, stepping
from bench.workload import Workload


def _open(
    workload: Workload, settings: Settings, blocks: int = 0
) -> tuple[Model, Mapping[str, DeviceView]]:
    model = Pack(settings.build).load(Subject(workload.name, settings.tf32), blocks=blocks)
    return model, model.upload(workload.data)


def _batches(workload: Workload, data: Mapping[str, DeviceView]) -> list[Tensors]:
    def view(name: str, step: int) -> DeviceView:
        batch = workload.batched_data[name][step]
        return replace(
            data[name], address=data[name].address + step * batch.nbytes, shape=batch.shape
        )

    steps = range(workload.steps_per_epoch)
    return [Tensors({name: view(name, step) for name in data}) for step in steps]


def _fitting(model: Model, data: Tensors, workload: Workload, threads: int) -> Trainer:
    if not workload.members:
        return Trainer(fitting(model, data, workload))
    train = fitting_members(model, data, workload, threads)
    # The model owns the data on the device.
    return Trainer(partial(lambda _owner: train(), model))


def prepare(workload: Workload, settings: Settings, blocks: int = 0) -> Trainer:
    model, data = _open(workload, settings, blocks)
    return _fitting(model, Tensors(data), workload, 0)


def prepare_steps(workload: Workload, settings: Settings) -> Trainer:
    """Each call waits for its loss."""
    model, data = _open(workload, settings)
    return Trainer(stepping(model, _batches(workload, data), workload))


def prepare_queued_steps(workload: Workload, settings: Settings) -> Trainer:
    """Only an epoch's last call waits, and its loss stands for the epoch's."""
    model, data = _open(workload, settings)
    *queued, last = _batches(workload, data)
    queue = model.queue_step if workload.loss else model.predict
    finish = stepping(model, [last], workload)

    def train() -> list[float]:
        for batch in queued:
            queue(batch)
        return finish()

    return Trainer(train)


def prepare_on_cpu(workload: Workload, settings: Settings, threads: int) -> Trainer:
    model = Pack(settings.build).load_for_cpu(Subject(workload.name, settings.tf32), threads)
    return _fitting(model, Tensors(workload.data), workload, threads)


def prepare_auto(workload: Workload, settings: Settings) -> Trainer:
    """The data stays on the host, or there would be nothing to choose."""
    pack, subject = Pack(settings.build), Subject(workload.name, settings.tf32)
    model = pack.load_for_cpu(subject, 0)
    model.make_auto(pack.load(subject).path)
    return Trainer(fitting(model, Tensors(workload.data), workload))
