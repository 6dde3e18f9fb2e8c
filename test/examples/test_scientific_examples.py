"""Each example checks its own result."""

import runpy
import sys
from pathlib import Path

import torch

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(name, monkeypatch, *arguments):
    torch.set_num_threads(1)
    monkeypatch.setattr(sys, "argv", [name, *arguments])
    runpy.run_path(str(EXAMPLES / name), run_name="__main__")


def test_hidden_terms_are_recovered_and_plotted(monkeypatch, tmp_path):
    plot = tmp_path / "fit.png"
    run("hidden_terms.py", monkeypatch, f"--plot={plot}")
    assert plot.read_bytes().startswith(b"\x89PNG")


def test_burgers_equation_is_solved(monkeypatch, capsys):
    run("burgers.py", monkeypatch, "--epochs=150", "--iterations=50", "--tolerance=0.1")
    assert "after L-BFGS" in capsys.readouterr().out
