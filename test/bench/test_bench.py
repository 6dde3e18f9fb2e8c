import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from bench.workloads import select

ROOT = Path(__file__).parents[2]


def bench(build, *arguments, root=ROOT):
    command = [sys.executable, "-m", "bench", f"--build={build}", "--seconds=0", "--rounds=1"]
    return subprocess.run([*command, *arguments], cwd=root, capture_output=True, text=True)


def report_of(build, *arguments):
    done = bench(build, "--json", *arguments)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("peer", ["torch", "jax"])
def test_losses_agree_with_peer(build, peer):
    pytest.importorskip(peer)
    report = report_of(build, "named", "mlp9_b3", f"--peer={peer}")
    assert [result["losses_agree"] for result in report["results"]] == [True] * 4
    assert all(result["speedups"][peer] > 0 for result in report["results"])
    assert list(report["peak_rss_mb"]) == ["tiny_mlp", "matexp_mlp", "mlp64"]
    assert all(0 < size < 100 for run in report["peak_rss_mb"].values() for size in run.values())


def test_variants_agree_unless_shuffled(build):
    variants = ("step", "jit", "shuffled", "python", "python-step")
    report = report_of(build, "tiny_mlp", "--alone", *(f"--also={name}" for name in variants))
    results = {result["engine"]: result for result in report["results"]}
    losses = {name: result["timing"]["first_losses"] for name, result in results.items()}
    assert losses["smallnn-jit"] == losses["smallnn"] != losses["smallnn-shuffled"]
    for name in ("smallnn-step", "python-fit", "python-step"):
        assert results[name]["losses_agree"] is True
    assert results["smallnn-shuffled"]["losses_agree"] is None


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
