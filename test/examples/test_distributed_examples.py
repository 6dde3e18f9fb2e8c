"""Each example runs in a network of its own, which has nothing but loopback."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F

EXAMPLES = Path(__file__).parents[2] / "examples"
ISOLATED = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && "$@"', "sh"]


@pytest.fixture
def run_isolated(build, monkeypatch):
    """Gives what an example prints."""
    trial = subprocess.run([*ISOLATED, "true"], capture_output=True, text=True, check=False)
    if trial.returncode:
        pytest.skip(f"no network namespace: {trial.stderr.strip()}")
    monkeypatch.setenv("PYTHONPATH", str(build / "python"))
    return lambda name, *arguments: subprocess.check_output(
        [*ISOLATED, sys.executable, EXAMPLES / name, *arguments], text=True, timeout=600
    )


def test_a_sweep_on_ray_equals_that_in_one_process(run_example, run_isolated):
    alone = run_example("ray_sweep.py", "--epochs=5", "--serial")
    on_ray = run_isolated("ray_sweep.py", "--epochs=5")
    assert re.findall(r"width .*", on_ray) == alone.splitlines()
    losses = [*map(float, re.findall(r"loss (.*)", alone))]
    assert len(set(losses)) == 6
    assert min(losses) < 0.3


def test_three_processes_train_as_eager_does_in_one(run_isolated, tmp_path, monkeypatch):
    saved = tmp_path / "model.pt"
    printed = run_isolated("data_parallel.py", "--processes=3", "--epochs=2", f"--save={saved}")

    monkeypatch.syspath_prepend(EXAMPLES)
    from data_parallel import BATCH_SIZE, ROWS, classifier, spiral

    model, (x, y), losses = classifier(width=32), spiral(ROWS, seed=0), [0, 0]
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for epoch in range(2):
        for batch in torch.randperm(ROWS).split(BATCH_SIZE):
            optimizer.zero_grad()
            loss = F.cross_entropy(model(x[batch]), y[batch])
            loss.backward()
            optimizer.step()
            losses[epoch] += loss.item() * len(batch) / ROWS
    assert [*map(float, re.findall(r"loss (.*)", printed))] == pytest.approx(losses, abs=1e-5)
    torch.testing.assert_close(torch.load(saved), model.state_dict(), rtol=1e-4, atol=1e-5)
