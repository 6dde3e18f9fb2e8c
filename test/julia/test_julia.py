"""Runs the Julia package's own tests, and checks what needs more than Julia."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from emulator.gpu import environment

ROOT = Path(__file__).parents[2]
JULIA = ["julia", "--startup-file=no", "-O0", "--threads=2", f"--project={ROOT / 'julia'}"]

pytestmark = pytest.mark.skipif(not shutil.which("julia"), reason="julia is not on PATH")


@pytest.fixture(scope="module")
def variables(build):
    """The emulator stands in for a GPU."""
    return environment(build) | {"SMALLNN_LIBRARY_DIR": str(build / "lib")}


def run(command, **options):
    result = subprocess.run(
        command, capture_output=True, text=True, timeout=600, check=False, **options
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.parametrize("part", ["training", "ensemble", "inputs", "weights", "lifetime", "cuda"])
def test_the_package(variables, part):
    run([*JULIA, ROOT / "julia" / "test" / "runtests.jl", part], env=variables)


def test_the_structs_and_constants_are_the_headers(variables):
    assertions = run([*JULIA, Path(__file__).with_name("assertions.jl")], env=variables)
    assert "offsetof(snn_compile_options, model)" in assertions
    includes = [f"-I{ROOT / folder / 'include'}" for folder in ("runtime", "jit")]
    run(
        ["clang-22", "-fsyntax-only", "-Werror", "-Wextra", *includes, "-xc", "-"], input=assertions
    )


def test_the_example_in_the_docs_runs(variables, tmp_path):
    example = (ROOT / "docs" / "julia.md").read_text().split("```julia\n")[1].split("```")[0]
    check = "@assert sum(argmax.(eachcol(logits)) .== y) > 0.95 * length(y)"
    run([*JULIA, "-e", example + check], env=variables, cwd=tmp_path)


def test_ctrl_c_ends_a_script_in_the_middle_of_a_fit(variables, classifier):
    script = """
        using SmallNN
        model = SmallNN.load(ARGS[1], threads = 2)
        data = (x = rand(Float32, 4, 100_000), y = rand(1:3, 100_000))
        for epochs in (1, typemax(Int))
            fit!(model, data; epochs, batchsize = 100_000)
            println("fitted")
            flush(stdout)
        end
    """
    command = [*JULIA, "-e", script, classifier]
    with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == b"fitted\n"
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.5)
            os.kill(process.pid, signal.SIGINT)
            assert process.wait(60) not in (0, -signal.SIGSEGV)
        finally:
            process.kill()
