"""Fixtures that compile each model text once."""

import functools
import subprocess

import pytest
import torch

from bench.binding import Model

torch.set_num_threads(1)


@pytest.fixture(scope="session")
def compiled(build, tmp_path_factory):
    """Gives the shared object of a model's text."""

    @functools.cache
    def compile_text(text):
        source = tmp_path_factory.mktemp("model") / "model.mlir"
        source.write_text(text)
        path = source.with_suffix(".so")
        command = [build / "bin" / "smallnnc", source, "-o", path]
        return path, subprocess.run(command, capture_output=True, text=True, timeout=120)

    def shared_object(text):
        path, result = compile_text(text)
        assert result.returncode == 0, result.stderr
        return path

    return shared_object


@pytest.fixture(scope="session")
def load(build, compiled):
    """Gives a new Model of a text."""
    return lambda text, seed=0, threads=1: Model(build, compiled(text), seed=seed, threads=threads)
