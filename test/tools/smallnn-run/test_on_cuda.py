"""smallnn-run with CUDA, on the emulator."""

import os
import re

import numpy as np
import pytest
from emulator.gpu import environment
from safetensors.numpy import load_file


@pytest.fixture
def cuda_classifier(build):
    return build / "test" / "Inputs" / "classifier-sm_90.so"


def test_training_passes_from_the_gpu_to_the_cpu(smallnn_run, data, build, cuda_classifier):
    on_cpu, *inputs = data.arguments
    train = [*inputs, "--no-shuffle", "--batch-size=16"]
    validation = ["--validation=x=x.npy", "--validation=y=y.npy"]
    first = ["--epochs=2", "--blocks=2", "--save=half", "--predict=logits=gpu.npy"]
    log = smallnn_run.succeeds(cuda_classifier, *train, *validation, *first, env=environment(build))
    assert log.count("accuracy") == 2

    smallnn_run.succeeds(on_cpu, *inputs, "--weights=half", "--predict=logits=cpu.npy")
    np.testing.assert_allclose(np.load("gpu.npy"), np.load("cpu.npy"), atol=1e-5)
    smallnn_run.succeeds(on_cpu, *train, "--epochs=3", "--resume=half", "--save=mixed")
    smallnn_run.succeeds(on_cpu, *train, "--epochs=3", "--save=cpu")
    np.testing.assert_allclose(
        load_file("mixed")["out.weight"], load_file("cpu")["out.weight"], atol=1e-5
    )


def test_a_bad_label_names_its_file_and_row(smallnn_run, data, build, cuda_classifier):
    data.y[31] = 5
    np.save("y.npy", data.y)
    error = smallnn_run.fails(
        cuda_classifier, *data.arguments[1:], "--epochs=1", env=environment(build)
    )
    assert "y.npy" in error
    assert "found 5 in row 31" in error


def test_source_is_compiled_for_the_gpu_that_is_named(smallnn_run, build, classifier_source):
    options = ["--target=cuda", "--gpu-arch=sm_80", "--tf32"]
    error = smallnn_run.fails(classifier_source, *options, env=environment(build))
    assert "was compiled for sm_80, but this GPU is sm_90" in error


def test_too_much_shared_memory_is_refused_with_a_remedy(smallnn_run, build, pytestconfig):
    # Its weights fit the 163 KiB of sm_80, whose code otherwise runs on sm_86.
    arguments = [pytestconfig.rootpath / "bench" / "models" / "mlp64.mlir", "--target=cuda"]
    sm_86 = environment(build, architecture=86)
    error = smallnn_run.fails(*arguments, "--gpu-arch=sm_80", env=sm_86)
    assert "but this GPU has 101376; compile it again with --gpu-arch=sm_86" in error
    smallnn_run.succeeds(*arguments, "--gpu-arch=sm_86", env=sm_86)


def test_without_a_gpu_it_says_what_is_missing(smallnn_run, cuda_classifier, classifier_source):
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": "", "LD_LIBRARY_PATH": ""}
    for arguments in ([cuda_classifier], [classifier_source, "--target=cuda"]):
        error = smallnn_run.fails(*arguments, env=hidden)
        assert re.search(r"CUDA needs NVIDIA's driver \(libcuda.so.1: |CUDA finds no GPU", error)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["m.mlir", "--target=gpu"], "gpu not in {cpu,cuda,auto}"),
        (["m.mlir", "--target=cuda", "--gpu-arch=90"], "takes a name such as sm_90"),
        (["m.mlir", "--target=cuda", "--gpu-arch=sm_90a"], "takes a name such as sm_90"),
        (["m.mlir", "--tf32"], "--tf32: needs --target=cuda"),
        (["m.mlir", "--target=auto", "--members=2"], "--members: needs --target=cpu or"),
        (["m.so", "--target=cuda"], "m.so is compiled already"),
        (["m.so", "--blocks=-1"], "must be at least 0"),
    ],
)
def test_an_option_that_cannot_apply_is_a_mistake(smallnn_run, arguments, message):
    assert message in smallnn_run.fails(*arguments, status=2)


def test_the_cpu_has_no_blocks(smallnn_run, classifier):
    assert "runs on the CPU, which takes --threads" in smallnn_run.fails(classifier, "--blocks=2")


def test_auto_without_a_gpu_trains_on_the_cpu_and_says_why(smallnn_run, data, classifier_source):
    on_cpu, *inputs = data.arguments
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": "", "LD_LIBRARY_PATH": ""}
    train = [*inputs, "--epochs=2", "--threads=1"]
    log = smallnn_run.succeeds(
        classifier_source, *train, "--target=auto", "--save=auto", env=hidden
    )
    assert "train, batch size 50, 1 step a call: CPU, 1 thread" in log
    assert re.search("CUDA: skipped: CUDA (needs NVIDIA's driver|finds no GPU)", log)
    smallnn_run.succeeds(on_cpu, *train, "--save=cpu")
    np.testing.assert_equal(load_file("auto"), load_file("cpu"))
