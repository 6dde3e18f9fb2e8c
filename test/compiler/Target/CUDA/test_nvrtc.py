"""What NVIDIA's own compiler makes of the generated source. It needs no GPU."""

import importlib.metadata
import os
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[4]
YARDSTICK = sorted((ROOT / "bench" / "models").glob("*.mlir"))
# NVRTC takes a minute over all of ude's entries, so a smaller equation stands in for it below.
EXAMPLES = sorted(path for path in (ROOT / "examples").rglob("*.mlir") if path.stem != "ude")
ENTRIES = {b"initialize", b"train", b"gradients", b"evaluate", b"predict"}

EVERY_FUNCTION = """snn.model @functions {
  %x = input "x" : f64[time, rows, 3]
  %keep = input "keep" : bool[rows, 1]
  %whole = cast %x, dtype = i64
  %single = cast %whole, dtype = f32
  %masked = where %keep, %single, [[-inf, 0.5, 2]]
  output "masked" %masked
"""
for precision in ("x", "single"):
    for op in ("abs", "sqrt", "exp", "expm1", "log", "log1p", "tanh", "sin", "cos", "erf"):
        EVERY_FUNCTION += f"%{op}_{precision} = {op} %{precision}\n"
        EVERY_FUNCTION += f'output "{op} of {precision}" %{op}_{precision}\n'
EVERY_FUNCTION += '%power = pow %x, %x\noutput "power" %power\n}\n'


@pytest.fixture
def compile_for(tool):
    """Gives the report and the shared object's bytes."""
    files = importlib.metadata.files("nvidia-cuda-nvrtc")
    folder = next(file for file in files if file.name == "libnvrtc.so.13").locate().parent

    def compile_model(architecture, model, *options):
        report = tool("smallnnc").succeeds(
            *[model, "--target=cuda", f"--gpu-arch={architecture}", "--report", "-o", "step.so"],
            *options,
            env=os.environ | {"LD_LIBRARY_PATH": str(folder)},
        )
        return report, Path("step.so").read_bytes()

    return compile_model


@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
@pytest.mark.parametrize("model", YARDSTICK + EXAMPLES, ids=lambda path: path.stem)
def test_each_entry_is_one_kernel_that_does_not_spill(compile_for, model, architecture):
    report, image = compile_for(architecture, model)
    kernels = set(re.findall(rb"\.text\.(\w+)", image))
    assert kernels == {b"snn_" + entry for entry in ENTRIES}
    resources = re.findall(r"(\d+) registers for each of 256 threads, (\d+) bytes spilled", report)
    assert len(resources) == 2
    assert all(int(registers) > 0 and spilled == "0" for registers, spilled in resources)
    if model in YARDSTICK:
        assert "bank conflict" not in report


def test_an_adaptive_solver_does_not_spill(compile_for):
    Path("model.mlir").write_text("""snn.model @decay {
      %x = input "x" : f32[rows, 2]
      %times = arange : f32[3]
      %path = odeint %t in %times, %y = %x, per_row = true {
        %slope = neg %y
        yield %slope
      }
      %last = select %path, axis = 0, index = -1
      output "last" %last
    }""")
    assert " 0 bytes spilled" in compile_for("sm_90", "model.mlir")[0]


def test_every_function_and_type_compiles(compile_for):
    Path("model.mlir").write_text(EVERY_FUNCTION)
    assert "snn_predict" in compile_for("sm_90", "model.mlir")[0]


def test_an_ensemble_is_one_more_kernel(compile_for):
    image = compile_for("sm_90", YARDSTICK[-1], "--ensemble", "--entries=train")[1]
    assert set(re.findall(rb"\.text\.(\w+)", image)) == {b"snn_train", b"snn_ensemble"}


def test_tensor_cores_compile(compile_for):
    assert "TF32" in compile_for("sm_80", ROOT / "examples" / "fashion_mlp.mlir", "--tf32")[0]


@pytest.mark.parametrize(("rows", "winner"), [(4, "CPU"), (1_000_000, "GPU")])
def test_the_report_says_which_device_is_likely_to_be_faster(compile_for, rows, winner):
    model = ROOT / "bench" / "models" / "tiny_mlp.mlir"
    training = compile_for("sm_90", model, f"--batch-size={rows}")[0].split("\npredict")[0]
    assert f"the {winner} is likely to be faster\n" in training


def test_an_architecture_that_nvrtc_lacks_is_named(compile_for):
    with pytest.raises(AssertionError, match="this NVRTC cannot compile for sm_999"):
        compile_for("sm_999", EXAMPLES[0])
    assert not Path("step.so").exists()
