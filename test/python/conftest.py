import pytest
import torch

# On these sizes PyTorch's threads only wait for each other, and for other processes' cores.
torch.set_num_threads(1)


@pytest.fixture
def spy(monkeypatch):
    """Gives the list of calls of a method, from now on."""

    def watch(owner, name):
        calls, method = [], getattr(owner, name)

        def record(*args, **kwargs):
            calls.append(args)
            return method(*args, **kwargs)

        monkeypatch.setattr(owner, name, record)
        return calls

    return watch
