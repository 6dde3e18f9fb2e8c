"""target="cuda" on the emulator, which PyTorch cannot use: the tensors stay on the host."""

import pytest
from emulator.gpu import environment
from twins import Twins, assert_close, classify, points

import smallnn


@pytest.fixture
def twins(gpu, build, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", environment(build)["LD_LIBRARY_PATH"])
    return Twins(target="cuda")


def test_steps_fits_and_faults_match_eager(twins):
    x, y = points(20)
    twins.train(x, y)
    for side in twins:
        side.model[0].weight.data.mul_(0.5)
        side.optimizer.param_groups[0]["lr"] = 0.05
    with pytest.raises(smallnn.Error, match="found 7 in row"):
        twins.step(x, y * 0 + 7)
    history = twins.step.fit(
        x, y, epochs=2, batch_size=8, shuffle=False, validation=(x, y), progress=False
    )
    assert_close(history.loss, [twins.eager_epoch(x, y, 8) for _ in range(2)])
    assert_close(history.validation_loss[1], classify(twins.eager.model, x, y).item())
    twins.assert_alike()
