"""smallnn from Python, with a target and a bound on threads of its own."""

from dataclasses import replace
from functools import partial

from bench.engines import Settings, Trainer, smallnn_python
from bench.workload import Workload


def _prepare(
    target: str, workload: Workload, settings: Settings, threads: int, steps: bool
) -> Trainer:
    fits = workload.loss and not steps
    prepare = smallnn_python.prepare if fits else smallnn_python.prepare_steps
    return prepare(workload, replace(settings, target=target, threads=threads))


on_cpu = partial(_prepare, "cpu")
on_cuda = partial(_prepare, "cuda")
on_auto = partial(_prepare, "auto")
