"""What only CUDA has: barriers between threads, arrays in registers, and tensor cores."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from artifact import Entry
from cuda_artifact import CudaArtifact
from emulator.gpu import ORDERS, CudaError, under_sanitizer
from networks import NARROW, WIDE, Mlp
from tolerances import Tolerance

from bench.binding import Role

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
SANITIZED = {
    "odd widths": Mlp((15, 17, 66, 15)).source,
    "f64": Mlp(NARROW, "sgd", {"clip_norm": 0.5}, "f64").source,
    **{name: (ROOT / f"examples/{name}.mlir").read_text() for name in ("siamese", "vae")},
}


@pytest.mark.parametrize(
    ("barrier", "replacement", "workers"),
    [("__syncthreads();", "", 1), ("sync_team(launch);", "__syncthreads();", 3)],
    ids=["block", "team"],
)
def test_removing_one_barrier_is_caught(gpu, compile_model, barrier, replacement, workers):
    network = Mlp(NARROW)
    path = compile_model(network.source, "--target=cuda")
    source = compile_model(network.source, "--target=cuda", "--emit=cuda").read_text()

    def train(image, order):
        gpu.reset(order=order)
        artifact = CudaArtifact(path, gpu, image=image, workers=workers)
        try:
            artifact.run(Entry.TRAIN, network.batch(600), batch_rows=300)
        except CudaError as error:
            return error
        return artifact.snapshot()

    def is_caught(text):
        image = gpu.compile(text)
        return any(train(image, order) != right for order in ORDERS)

    right = train(None, ORDERS[0])
    assert not is_caught(source)
    limit = CudaArtifact(path, gpu).schedule(Entry.TRAIN, 300).max_rows
    function = re.search(rf"^DEVICE void train(_up_to_{limit})?\(.*?^}}", source, re.M | re.S)
    places = list(re.compile(re.escape(barrier)).finditer(source, *function.span()))
    # A barrier may serve only another size of batch or team.
    assert any(is_caught(source[: x.start()] + replacement + source[x.end() :]) for x in places)


@pytest.mark.parametrize("name", SANITIZED)
def test_kernels_are_clean_under_the_sanitizer(build, compile_model, name):
    path = compile_model(SANITIZED[name], "--target=cuda", sanitize=1)
    result = subprocess.run(
        [sys.executable, HERE / "run_every_entry.py", build, path, "3", "37"],
        env=under_sanitizer(build) | {"PYTHONPATH": f"{ROOT}{os.pathsep}{HERE.parent}"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stderr


@pytest.mark.target("cuda")
@pytest.mark.parametrize(("rows", "workers"), [(100, 3), (301, 1), (301, 2)])
def test_tensor_cores_give_pytorchs_gradients_to_ten_bits(load_artifact, rows, workers):
    network = Mlp(WIDE)
    artifact = load_artifact(network.source, "--tf32", workers=workers)
    twin, batch = network.twin(artifact), network.batch(rows)
    loss = artifact.run(Entry.GRADIENTS, batch).loss
    Tolerance.TF32.check(np.float32(loss), twin.gradients(batch), "loss")
    for name, parameter in twin.parameters.items():
        Tolerance.TF32.check(artifact.get(Role.GRADIENT, name), parameter.grad, name)
    # With all of f32's bits, the tensor cores were not used.
    actual, exact = artifact.get(Role.GRADIENT, "0.weight"), twin.parameters["0.weight"].grad
    assert not Tolerance.LONG_SUM.admits(actual, exact.numpy()).all()
