"""The GPU check's own logic, on the emulator."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from emulator.gpu import environment

from bench import workloads
from bench.check import pack as packing
from bench.check import speed
from bench.check.contents import DENSE_GOAL
from bench.check.jobs import run_trials
from bench.engines import Engine, Settings
from bench.measure import time_engines
from bench.worker import Worker
from bench.workloads import select

ROOT = Path(__file__).parents[2]
WORKLOAD = "mlp3_b512"
LABELLED = """snn.model @labelled {
  %x = input "x" : f32[rows, 3]
  %y = input "y" : i64[rows]
  %logits = linear "out" %x, features = 3
  output "logits" %logits
  %loss = cross_entropy %logits, %y
  adam %loss
}
"""
SMALL_WORKLOADS = """
from bench.layers import Convolution, Dropout, Embedding, Flatten

def random(name, rng):
    layers = [Embedding(3, 2, padding_idx=0), Dropout(0.2), Flatten(), Linear(4, 3)]
    data = {"x": rng.integers(0, 3, (8, 2)), "y": rng.integers(0, 3, 8)}
    return Workload(name, layers, "cross_entropy", data, 4)

def forward(name, rng):
    data = {"x": rng.random((4, 1, 3), np.float32)}
    return Workload(name, [Convolution(1, 2, (2,)), Flatten()], None, data, 1)

NAMED.update(random=random, forward=forward)
"""


def check(build, pack, *arguments, path=None):
    """Gives the exit status and the findings."""
    command = [sys.executable, "-m", "bench.check", "--emulated", "--seconds=0", "--patience=10"]
    variables = environment(build, multiprocessors=11)
    if path:
        variables["PATH"] = f"{path}:{os.environ['PATH']}"
    done = subprocess.run([*command, *arguments], cwd=pack, env=variables, capture_output=True)
    assert b"The check " in done.stdout, done.stderr
    return done.returncode, json.loads((pack / "results.json").read_text())["findings"]


def having(findings, **fields):
    return [finding for finding in findings if fields.items() <= finding.items()]


def compile_for_emulator(build, source, output):
    command = [build / "bin" / "smallnnc", source, "--target=cuda", "-o", output]
    subprocess.run(command, env=environment(build), check=True)


def check_all_passes(build, pack):
    parts = [f"--part={part}" for part in ("oracle", "labels", "launches", "speed")]
    engines = [
        f"--engine={name}" for name in ("smallnn", "step", "queued-step", "cpu", "auto", "torch")
    ]
    status, findings = check(build, pack, *parts, *engines)
    assert (status, having(findings, verdict="FAILED")) == (0, [])
    for coverage in having(findings, case="coverage"):
        assert coverage["message"].endswith("on a cluster, a grid, one block")
    assert len(having(findings, case="coverage")) == 2
    assert having(findings, part="labels", model="labelled", verdict="ok")
    assert having(findings, part="launches", message="5 launches in 5 steps")
    assert sum(x["message"].endswith("agrees") for x in having(findings, part="speed")) == 4
    assert having(findings, case="goal", verdict="skipped")


def check_sanitizer_is_heeded(build, pack, folder):
    """The stand-in reports a race as racecheck, and only runs the trial as memcheck."""
    sanitizer = folder / "compute-sanitizer"
    sanitizer.write_text(
        "#!/bin/sh\n"
        '[ "$1" = --tool=racecheck ] && echo "========= Race reported at f+0x10" && exit 86\n'
        'while [ "${1#--}" != "$1" ]; do shift; done\n'
        'exec "$@"\n'
    )
    sanitizer.chmod(0o755)
    parts = ["--part=memcheck", "--part=racecheck", "--model=labelled"]
    status, findings = check(build, pack, *parts, path=folder)
    assert status == 1
    assert {x["verdict"] for x in having(findings, part="memcheck")} == {"ok"}
    assert "Race reported" in having(findings, part="racecheck", verdict="FAILED")[0]["message"]


def check_wrong_code_fails(build, pack):
    """The code's learning rate is 1% above that of the source which it carries."""
    folder = pack / "models" / WORKLOAD
    wrong, right = b"lr = 0.00101", b"lr = 0.00100"
    source = folder / "model.mlir"
    source.write_bytes(source.read_bytes().replace(b"lr = 0.001", wrong))
    code = folder / "sm_90.so"
    compile_for_emulator(build, source, code)
    code.write_bytes(code.read_bytes().replace(wrong, right))
    (pack / "models" / "labelled" / "sm_90.so").write_bytes(b"damaged")

    parts = ["--part=oracle", "--part=speed", "--engine=smallnn", "--engine=cpu"]
    status, findings = check(build, pack, *parts)
    assert status == 1
    assert having(findings, part="oracle", model="labelled", verdict="FAILED")
    cases = [x for x in having(findings, part="oracle", model=WORKLOAD) if "rows" in x["case"]]
    assert cases
    assert all(x["verdict"] == "FAILED" and "change in parameter" in x["message"] for x in cases)
    assert having(findings, case="smallnn", verdict="FAILED")[0]["message"].endswith("DIFFERS")


def make_pack(build, tmp_path, monkeypatch, *models):
    monkeypatch.setattr(packing, "LIBRARIES", [x for x in packing.LIBRARIES if "jit" not in x])
    monkeypatch.setenv("LD_LIBRARY_PATH", environment(build)["LD_LIBRARY_PATH"])
    archive = tmp_path / "pack.tar.gz"
    monkeypatch.setattr(sys, "argv", ["pack", *models, f"--build={build}", "-o", str(archive)])
    packing.main()
    shutil.unpack_archive(archive, tmp_path)
    return tmp_path / "gpu-check"


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="a pack is for x86-64")
def test_pack_passes_until_it_is_broken(build, tmp_path, monkeypatch):
    """One test, so that pytest's workers do not each make a pack."""
    (tmp_path / "labelled.mlir").write_text(LABELLED)
    monkeypatch.setitem(packing.EXAMPLES, "labelled", tmp_path / "labelled.mlir")
    pack = make_pack(build, tmp_path, monkeypatch, "labelled", WORKLOAD)

    check_all_passes(build, pack)
    check_sanitizer_is_heeded(build, pack, tmp_path)
    check_wrong_code_fails(build, pack)


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="a pack is for x86-64")
def test_pack_checks_dropout_indices_and_inference(build, tmp_path, monkeypatch):
    """The two small workloads are added to the packed bench/ too, where the check runs."""
    small = {}
    exec(SMALL_WORKLOADS, vars(workloads) | {"NAMED": small})
    for name, make in small.items():
        monkeypatch.setitem(workloads.NAMED, name, make)
    pack = make_pack(build, tmp_path, monkeypatch, *small)
    with (pack / "bench" / "workloads.py").open("a") as file:
        file.write(SMALL_WORKLOADS)

    parts = [f"--part={part}" for part in ("oracle", "launches", "speed")]
    engines = [f"--engine={name}" for name in ("smallnn", "step", "queued-step", "cpu")]
    status, findings = check(build, pack, *parts, *engines)
    assert (status, having(findings, verdict="FAILED")) == (0, [])
    for name in small:
        assert having(findings, model=name, case="coverage", verdict="ok")
        assert having(findings, model=name, part="launches", verdict="ok")
        assert having(findings, model=name, case="step")[0]["message"].endswith("agrees")


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="a pack is for x86-64")
def test_large_pack_is_refused_and_leaves_no_archive(build, tmp_path, monkeypatch):
    monkeypatch.setattr(packing, "LIBRARIES", [])
    monkeypatch.setattr(packing, "MAX_BYTES", 1000)
    archive = tmp_path / "pack.tar.gz"
    archive.write_text("stale")
    with pytest.raises(ValueError, match="may have 1000"):
        packing.write_archive(archive, build, [], ["sm_90"])
    assert not archive.exists()


def test_trial_without_time_fails():
    findings = []
    run_trials("oracle", ["any"], 0, lambda _, finding: findings.append(finding))
    assert [(x.verdict, x.message) for x in findings] == [("FAILED", "the process ran out of time")]


def test_engine_that_fails_or_hangs_does_not_stop_the_others(build):
    errors = {}
    good = Engine("good", "smallnn")
    with (
        Worker(Engine("absent", "absent")) as absent,
        Worker(Engine("late", "smallnn"), timeout=0) as late,
        Worker(good) as last,
    ):
        workload, workers = select("tiny_mlp")[0](), [absent, late, last]
        timings = time_engines(workload, workers, Settings(build), 1, 0, errors.__setitem__)
    assert [*timings] == [good]
    assert [type(error) for error in errors.values()] == [ModuleNotFoundError, TimeoutError]


@pytest.mark.parametrize(
    ("eager", "graph", "jax", "is_met"),
    [(10, 2, 2, True), (9, 5, 5, False), (50, 1.9, 5, False), (50, 5, 1.9, False)],
)
def test_goal_needs_every_ratio(eager, graph, jax, is_met):
    times = {speed.OURS: 1, speed.EAGER: eager, speed.GRAPH: graph, speed.JAX: jax}
    assert speed.meet_goal(times, DENSE_GOAL).figures["met"] is is_met


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="a pack is for x86-64")
def test_pack_checks_an_ensembles_members(build, tmp_path, monkeypatch):
    pack = make_pack(build, tmp_path, monkeypatch, "tiny_mlp_x3")
    status, findings = check(
        build, pack, "--part=members", "--part=speed", "--engine=cpu", "--engine=smallnn"
    )
    assert (status, having(findings, verdict="FAILED")) == (0, [])
    assert having(findings, part="members", verdict="ok")
    assert having(findings, case="smallnn")[0]["message"].endswith("agrees")
