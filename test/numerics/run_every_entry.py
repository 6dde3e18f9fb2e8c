"""Runs a CUDA model on made-up data, without PyTorch: run_every_entry.py BUILD MODEL ROWS..."""

import sys
from pathlib import Path

import numpy as np
from artifact import Entry
from cuda_artifact import CudaArtifact
from emulator.gpu import Gpu

from bench.binding import Role


def made_up_batch(artifact, rows):
    """Values in [0, 1) suit every loss, and become the label 0."""
    random = np.random.default_rng(0)
    return {
        name: random.random((rows, *buffer.array.shape[1:]))
        for (role, name), buffer in artifact.buffers.items()
        if role == Role.INPUT
    }


if __name__ == "__main__":
    build, model, *sizes = sys.argv[1:]
    for workers in (1, 3):
        artifact = CudaArtifact(model, Gpu(Path(build)), workers=workers)
        for rows in map(int, sizes):
            for entry in {s.entry for s in artifact.schedules} - {Entry.INITIALIZE}:
                call = artifact.run(entry, made_up_batch(artifact, rows))
                assert call.steps_done == 1
                assert np.isfinite(call.loss)
