import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "train_from_c"
CC = ["clang-22", "-std=c11", "-Wall", "-Wextra", "-Wpedantic", "-Werror"]


def run(*command, cwd):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def needed_libraries(binary):
    return set(re.findall(r"NEEDED +(\S+)", run("objdump", "-p", binary.name, cwd=binary.parent)))


def losses(output):
    return [float(loss) for loss in re.findall(r"loss (\S+)", output)]


def assert_loss_falls(output):
    first, last = losses(output)
    assert 0 < last < first / 20


@pytest.fixture
def folder(build, tmp_path):
    run(build / "bin" / "smallnnc", EXAMPLE / "model.mlir", "-o", "step.so", cwd=tmp_path)
    return tmp_path


def test_step_needs_only_the_c_library(folder):
    assert needed_libraries(folder / "step.so") <= {"libc.so.6", "libm.so.6"}


def test_standalone_program_trains(folder):
    run(*CC, "-I.", EXAMPLE / "standalone.c", "./step.so", "-o", "standalone", cwd=folder)
    assert_loss_falls(run("./standalone", cwd=folder))


def test_aarch64_code_trains_as_native_code_does(build, folder):
    link = [*CC, "-I.", EXAMPLE / "standalone.c", "./step.so", "-o", "standalone"]
    run(*link, cwd=folder)
    native = losses(run("./standalone", cwd=folder))

    compiler = [build / "bin" / "smallnnc", "--cpu=neoverse-v2"]
    run(*compiler, EXAMPLE / "model.mlir", "-o", "step.so", cwd=folder)
    run(*link, "--target=aarch64-linux-gnu", "-fuse-ld=lld", cwd=folder)
    emulated = run("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "./standalone", cwd=folder)
    assert_loss_falls(emulated)
    # The program prints six decimals.
    assert losses(emulated) == pytest.approx(native, abs=2e-6)


def test_program_with_runtime_trains(build, folder):
    runtime = [f"-I{ROOT}/runtime/include", f"-L{build}/lib", f"-Wl,-rpath,{build}/lib"]
    run(*CC, *runtime, EXAMPLE / "with_runtime.c", "-lsmallnn", "-o", "with_runtime", cwd=folder)
    assert_loss_falls(run("./with_runtime", "step.so", cwd=folder))
