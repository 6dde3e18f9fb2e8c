"""target="auto". Where the choice matters, a record dictates it, so no test depends on times."""

import re

import pytest
import torch
from emulator.gpu import environment
from torch import nn
from twins import Twins, assert_close, assert_unchanged, classify, points, snapshot

import smallnn
from smallnn import auto, cache
from smallnn.compiler import Compiler

# Enough to have the GPU tried against one thread.
MANY_ROWS = 2000


@pytest.fixture(autouse=True)
def _emulated_gpu_and_no_memory(gpu, build, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", environment(build)["LD_LIBRARY_PATH"])
    monkeypatch.setattr(auto, "_records", {})


def choices(step, *args):
    return step.report(*args).partition('Chosen by target="auto":\n')[2]


def test_measuring_changes_no_state():
    def noisy():
        return nn.Sequential(nn.Linear(4, 3), nn.BatchNorm1d(3), nn.Dropout())

    twins, (x, y) = Twins(make_model=noisy, target="auto", threads=1), points(MANY_ROWS)
    for _ in range(2):
        before, random = snapshot(twins.ours), torch.get_rng_state()
        text = choices(twins.step, x, y)
        assert re.search(r"CUDA: [\d.]+ .?s a step", text)
        assert_unchanged(twins.ours, before)
        assert torch.equal(torch.get_rng_state(), random)
        twins.step(x, y)
        x, y = points(2 * MANY_ROWS)
    assert {state["step"].item() for state in twins.ours.optimizer.state.values()} == {2}
    assert twins.ours.model[1].num_batches_tracked == 2


def test_steps_and_fits_on_different_devices_match_eager(monkeypatch):
    def recall(_, key):
        return b"1\nfor steps\n" if " steps=1 " in key else b"0\nfor fits\n"

    monkeypatch.setattr(auto.Hooks, "recall", recall)
    twins, (x, y) = Twins(target="auto"), points(20)
    for _ in range(2):
        twins.train(x, y)
        history = twins.step.fit(x, y, epochs=2, batch_size=8, shuffle=False, progress=False)
        assert_close(history.loss, [twins.eager_epoch(x, y, 8) for _ in range(2)])
    twins.assert_alike()
    [code] = twins.step._main.codes()
    assert [on_gpu for on_gpu, _ in code.choices] == [True, False]
    assert re.fullmatch("for steps\n.*\nfor fits\n.*\n", choices(twins.step, x, y))


def test_a_choice_is_kept_in_the_process_and_on_disk_unless_damaged(spy, monkeypatch):
    remember = auto.Hooks.remember
    # On a busy machine, nothing would be lasting.
    monkeypatch.setattr(auto.Hooks, "remember", lambda *args: remember(*args[:3], True))
    measurements, (x, y) = spy(auto.Hooks, "remember"), points(MANY_ROWS)

    def count_measurements():
        Twins(target="auto", threads=1).train(x, y, steps=1)
        return len(measurements)

    assert [count_measurements(), count_measurements()] == [1, 1]
    [key] = auto._records
    auto._records.clear()
    assert count_measurements() == 1
    entry = cache._open_folder() / key
    entry.write_bytes(entry.read_bytes()[:-1])
    assert count_measurements() == 2
    entry.unlink()
    assert count_measurements() == 2


def test_a_choice_that_is_not_lasting_stays_off_the_disk():
    hooks = auto.Hooks("code", bytes)
    hooks.remember("call", b"1\n", False)
    assert hooks.recall("call") == b"1\n"
    auto._records.clear()
    assert hooks.recall("call") is None


def test_ctrl_c_in_nvrtc_ends_the_call_and_its_absence_is_explained(monkeypatch):
    make_image, problem = Compiler._make_image, KeyboardInterrupt()

    def make_cpu_image(compiler, *args):
        if compiler.target == "cuda":
            raise problem
        return make_image(compiler, *args)

    monkeypatch.setattr(Compiler, "_make_image", make_cpu_image)
    twins, (x, y) = Twins(target="auto", threads=1), points(MANY_ROWS)
    before = snapshot(twins.ours)
    with pytest.raises(KeyboardInterrupt):
        twins.step(x, y)
    assert_unchanged(twins.ours, before)

    problem = smallnn.Error("needs NVRTC")
    assert_close(twins.step(x, y), classify(twins.eager.model, x, y).detach())
    text = choices(twins.step, x, y)
    assert text.startswith("train, batch size 2000, 1 step a call: CPU, 1 thread\n")
    assert "CUDA: skipped: needs NVRTC" in text
    assert "threads" not in text
