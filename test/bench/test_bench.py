import json
import shutil
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from bench.chart import draw
from bench.engines.torch_layers import translate
from bench.generator import FAMILIES, MAX_FLOPS, MAX_ROWS, generate
from bench.summary import format_summary
from bench.workloads import NAMED, select

ROOT = Path(__file__).parents[2]


def bench(build, *arguments, root=ROOT):
    command = [sys.executable, "-m", "bench", f"--build={build}", "--seconds=0", "--rounds=1"]
    return subprocess.run([*command, *arguments], cwd=root, capture_output=True, text=True)


def report_of(build, *arguments):
    done = bench(build, "--json", *arguments)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


@contextmanager
def unfused():
    """PyTorch counts no flops in its fused kernels."""
    with torch.backends.mkldnn.flags(enabled=False, allow_tf32=None), sdpa_kernel(SDPBackend.MATH):
        yield


@pytest.mark.parametrize("peer", ["torch", "jax"])
def test_losses_agree_with_peer(build, peer):
    pytest.importorskip(peer)
    report = report_of(build, "dense", "mlp9_b3", f"--peer={peer}")
    assert [result["losses_agree"] for result in report["results"]] == [True] * 4
    assert all(result["speedups"][peer] > 0 for result in report["results"])
    assert list(report["peak_rss_mb"]) == ["tiny_mlp", "matexp_mlp", "mlp64", "mlp9_b3"]
    assert all(0 < size < 100 for run in report["peak_rss_mb"].values() for size in run.values())


@pytest.mark.parametrize(("peer", "workload"), [("torch", "ude_dopri5"), ("jax", "ude_rk4")])
def test_solvers_agree_with_peer(build, peer, workload):
    pytest.importorskip(peer)
    (result,) = report_of(build, workload, f"--peer={peer}", "--no-memory")["results"]
    assert result["losses_agree"] is True


def test_inference_agrees_from_python_and_from_c(build):
    report = report_of(build, "policy_infer", "--alone")
    assert [(x["engine"], x["losses_agree"]) for x in report["results"]] == [
        ("python-step", True),
        ("exported-c", True),
    ]


def test_chart_has_the_ratio_to_the_fastest_peer_on_a_logarithmic_scale():
    speedups = {"a": {"torch": 9, "jax": 4}, "b": {"torch": 2, "jax": 3}, "c": {"onnx": 0.5}}
    results = [{"workload": k, "engine": "smallnn", "speedups": v} for k, v in speedups.items()]
    chart = ElementTree.fromstring(draw(results))
    a, b, c = (
        (float(bar.get("x")), float(bar.get("width")))
        for bar in chart.findall("{*}rect[@class='bar']")
    )
    assert [a[1] / 2, c[1], a[0] - c[0]] == pytest.approx([b[1]] * 3, abs=0.2)
    assert {"4.00x JAX", "2.00x PyTorch", "0.500x ONNX Runtime"} <= {*chart.itertext()}


@pytest.mark.parametrize("name", [x for x in NAMED if x not in ("ude_dopri5", "ude_stiff")])
def test_parameters_and_costs_are_those_of_the_pytorch_module(name):
    workload = replace(select(name)[0](), loss=None, batch_rows=1)
    model = translate(workload.network)
    shapes = {name: parameter.shape for name, parameter in model.named_parameters()}
    assert shapes == {name: array.shape for name, array in workload.parameters.items()}
    with unfused(), FlopCounterMode(display=False) as counter:
        model(torch.cat([torch.tensor(workload.data[x][:1]) for x in workload.features], dim=1))
    # PyTorch also computes the ends that a causal convolution cuts off.
    assert 1 <= counter.get_total_flops() / workload.flops < (1.11 if name == "tcn" else 1.0001)


def test_a_seed_fixes_its_workload_within_the_bounds():
    workloads = [make() for make in select("seeds20-29")]
    assert [x.name.partition("_")[2] for x in workloads] == [x.__name__ for x in FAMILIES]
    assert {x.precision for x in workloads} == {"float32", "float64"}
    for seed, workload in enumerate(workloads, 20):
        again = generate(seed)
        assert again.layers == workload.layers
        assert (again.data["x"] == workload.data["x"]).all()
        assert workload.flops <= MAX_FLOPS
        assert 1 <= workload.batch_rows <= MAX_ROWS
        shapes = [x.shape for x in translate(workload.network).parameters()]
        assert shapes == [x.shape for x in workload.parameters.values()]


def test_summary_takes_the_fastest_peer_and_the_slowest_way_in():
    def result(workload, engine, us, **speedups):
        timing = {"step_us": us}
        return {"workload": workload, "engine": engine, "timing": timing, "speedups": speedups}

    results = [result("a", "so", 1, jax=8, torch=9), result("b", "so", 2, jax=3, torch=0.5)]
    assert format_summary([*results, result("b", "step", 3)]).splitlines() == [
        "so over the fastest peer on 2 workloads:"
        " geometric mean 2.00x, minimum 0.500x, slower on 1",
        "  worst: b 0.500x, a 8.00x",
        "slowest way in over the fastest: b step 1.50x",
    ]


def test_saved_peers_are_compared_with_and_checked_against(build, tmp_path):
    saved = tmp_path / "run.json"
    theirs = {"step_us": 1e9, "rounds_us": [1e9], "compile_seconds": 0, "first_losses": [7.0]}
    results = [{"workload": "tiny_mlp", "peers": {"jax": theirs}}]
    saved.write_text(json.dumps({"threads": 1, "results": results}))
    done = bench(build, "tiny_mlp", "--no-memory", f"--peers-from={saved}")
    assert done.returncode == 1
    assert "1,000,000,000" in done.stdout
    assert "first losses of jax: [7.0]" in done.stdout


def test_variants_agree_unless_shuffled(build):
    variants = ("step", "jit", "shuffled", "python", "python-step", "python-ragged")
    report = report_of(build, "tiny_mlp", "--alone", *(f"--also={name}" for name in variants))
    results = {result["engine"]: result for result in report["results"]}
    losses = {name: result["timing"]["first_losses"] for name, result in results.items()}
    assert losses["smallnn-jit"] == losses["smallnn"] != losses["smallnn-shuffled"]
    for name in ("smallnn-step", "python-fit", "python-step"):
        assert results[name]["losses_agree"] is True
    for name in ("smallnn-shuffled", "python-ragged"):
        assert results[name]["losses_agree"] is None
    assert losses["python-ragged"] != losses["python-fit"]
    assert losses["python-ragged"] == pytest.approx(losses["python-fit"], rel=0.1)


def test_wrong_update_fails_even_where_an_epoch_is_one_step(build, tmp_path):
    shutil.copytree(ROOT / "bench", tmp_path / "bench")
    model = tmp_path / "bench" / "models" / "matexp_mlp.mlir"
    model.write_text(model.read_text().replace("lr = 1e-3", "lr = 1.2e-3"))
    done = bench(build, "matexp_mlp", "--peer=torch", root=tmp_path)
    assert done.returncode == 1
    assert "DIFFERS" in done.stdout


def test_unknown_workload_is_refused(build):
    done = bench(build, "mlp0_b1")
    assert done.returncode == 2
    assert "there is no workload 'mlp0_b1'" in done.stderr


def test_costs_count_no_gradient_for_the_input():
    workload = select("mlp10_b4")[0]()
    assert workload.flops == 2 * 4 * (2 + 3 + 3) * 100
    assert workload.state_bytes == 3 * 4 * 330
    assert workload.batch_bytes == 4 * 4 * 20
