from types import SimpleNamespace

import numpy as np
import pytest


@pytest.fixture
def data(smallnn_run, classifier):
    """Writes x.npy and y.npy. `arguments` names the classifier and both files."""
    x = np.random.default_rng(0).normal(size=(50, 4)).astype(np.float32)
    y = x[:, :3].argmax(axis=1)
    np.save("x.npy", x)
    np.save("y.npy", y)
    arguments = [classifier, "--input", "x=x.npy", "--input", "y=y.npy"]
    return SimpleNamespace(x=x, y=y, arguments=arguments)
