"""Fixtures that run a test on the CPU and on the CUDA emulator, and compile each model once."""

import fcntl
import hashlib
import os
import subprocess
import zlib
from dataclasses import dataclass

import pytest
import torch
from artifact import Artifact, Entry
from cuda_artifact import CudaArtifact
from emulator.gpu import ORDERS, environment
from networks import WIDE

from bench.binding import Model

torch.set_num_threads(1)


@dataclass(frozen=True)
class Backend:
    target: str
    order: str = ""
    # Whether `load_artifact` makes its workers a cluster, and not a cooperative grid.
    clustered: bool = False

    def __str__(self):
        return "-".join(filter(None, [self.target, self.order, self.clustered and "cluster"]))


def pytest_generate_tests(metafunc):
    if "backend" not in metafunc.fixturenames:
        return
    teams = [False, True] if "workers" in metafunc.fixturenames else [False]
    emulated = [Backend("cuda", order, clustered) for order in ORDERS for clustered in teams]
    backends = [Backend("cpu"), *(emulated if metafunc.config.option.all_orders else ["cuda"])]
    if marker := metafunc.definition.get_closest_marker("target"):
        backends = [backend for backend in backends if str(backend).startswith(marker.args[0])]
    metafunc.parametrize("backend", backends, indirect=True, ids=str)


@pytest.fixture
def backend(request, gpu):
    """Without --all-orders, a test's name picks its order and its kind of team."""
    choice = request.param
    if choice == "cuda":
        number = zlib.crc32(request.node.name.encode())
        choice = Backend("cuda", ORDERS[number % len(ORDERS)], clustered=number % 2 == 1)
    if choice.target == "cuda":
        print(f"on {choice}")
        gpu.reset(order=choice.order)
    return choice


@pytest.fixture(scope="session")
def compile_model(build, tmp_path_factory):
    """Gives what smallnnc makes of a model's text. All of pytest's processes share the results."""
    root = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        root = root.parent

    def compile_text(text, *options, **settings):
        directory = root / hashlib.sha1(repr((text, options, settings)).encode()).hexdigest()
        directory.mkdir(exist_ok=True)
        source, output = directory / "model.mlir", directory / "model.so"
        with (directory / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not output.exists():
                source.write_text(text)
                result = subprocess.run(
                    [build / "bin" / "smallnnc", source, *options, "-o", output],
                    env=environment(build, **settings),
                    capture_output=True,
                    text=True,
                    timeout=300,
                    check=False,
                )
                assert result.returncode == 0, result.stderr
        return output

    return compile_text


@pytest.fixture
def compiled(compile_model, backend):
    """Gives the shared object of a model's text."""

    def shared_object(text, *options):
        # Only the wide networks run for long enough to repay the host compiler's optimizer.
        settings = {"optimize": 1} if f"features = {WIDE[1]}" in text else {}
        return compile_model(text, f"--target={backend.target}", *options, **settings)

    return shared_object


@pytest.fixture
def load(build, compiled):
    """Gives a new Model of a text, with so many threads or blocks."""

    def model(text, seed=0, threads=1):
        return Model(build, compiled(text), seed=seed, threads=threads, blocks=threads)

    return model


@pytest.fixture
def load_artifact(compiled, backend, gpu):
    """Gives a new Artifact of a text."""

    def artifact(text, *options, **arguments):
        path = compiled(text, *options)
        if backend.target == "cpu":
            return Artifact(path, **arguments)
        return CudaArtifact(path, gpu, clustered=backend.clustered, **arguments)

    return artifact


@pytest.fixture
def count_rows(compiled):
    """Gives a number of rows as it is, and for "many" one that takes a model's last schedule."""

    def count(text, rows):
        descriptor = Artifact.describe(compiled(text))
        schedules = descriptor.schedules[: descriptor.schedule_count]
        limits = [s.max_rows for s in schedules if s.entry == Entry.TRAIN]
        return max([150, *(limit + 1 for limit in limits[:-1])]) if rows == "many" else rows

    return count
