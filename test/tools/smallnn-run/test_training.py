"""Training, checkpoints and predictions from the command line."""

import os
import pty
import re
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from safetensors.torch import load_file, save_file

VALIDATION = ["--validation", "x=x.npy", "--validation", "y=y.npy"]


def torch_classifier():
    torch.manual_seed(0)
    return torch.nn.ModuleDict({"out": torch.nn.Linear(4, 3)})


def test_training_from_pytorch_weights_matches_pytorch(smallnn_run, data):
    model = torch_classifier()
    save_file(model.state_dict(), "start.safetensors")
    log = smallnn_run.succeeds(
        *data.arguments,
        *VALIDATION,
        *["--weights=start.safetensors", "--epochs=3", "--batch-size=16", "--no-shuffle"],
        *["--set", "lr=0.1", "--save=w.safetensors", "--predict", "logits=logits.npy"],
    )

    x, y = torch.from_numpy(data.x), torch.from_numpy(data.y)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.1)
    lines = re.findall(r"epoch \d/3 .* loss (\S+)  validation loss (\S+)  accuracy (\S+)%", log)
    assert len(lines) == 3
    for line in lines:
        total = 0
        for rows, labels in zip(x.split(16), y.split(16), strict=True):
            optimizer.zero_grad()
            loss = F.cross_entropy(model.out(rows), labels)
            loss.backward()
            optimizer.step()
            total += loss.item() * len(rows)
        logits = model.out(x).detach()
        accuracy = 100 * (logits.argmax(1) == y).double().mean().item()
        expected = [total / len(x), F.cross_entropy(logits, y).item(), accuracy]
        assert [float(number) for number in line] == pytest.approx(expected, rel=1e-3)

    np.testing.assert_allclose(np.load("logits.npy"), logits, atol=1e-4)
    restored = torch_classifier()
    assert restored.load_state_dict(load_file("w.safetensors"), strict=False).missing_keys == []
    torch.testing.assert_close(restored.state_dict(), model.state_dict(), atol=1e-4, rtol=0)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_weights_of_any_float_type_load(smallnn_run, classifier, dtype):
    weights = torch_classifier().to(dtype).state_dict()
    weights["out.bias"][0] = -3e-6  # subnormal in float16
    save_file(weights, "start.safetensors")
    smallnn_run.succeeds(classifier, "--weights=start.safetensors", "--epochs=0", "--save=w")
    for name, values in weights.items():
        assert torch.equal(load_file("w")[name], values.float())


def test_resuming_gives_the_same_file_as_not_stopping(smallnn_run, data):
    common = [*data.arguments, "--batch-size=8"]
    smallnn_run.succeeds(*common, "--seed=3", "--set=lr=0.2", "--epochs=5", "--save=straight")
    smallnn_run.succeeds(*common, "--seed=3", "--set=lr=0.2", "--epochs=2", "--save=w")
    log = smallnn_run.succeeds(*common, "--resume=w", "--epochs=5", "--save=w")
    assert re.findall(r"epoch (\d)/5", log) == ["3", "4", "5"]
    assert Path("w").read_bytes() == Path("straight").read_bytes()
    assert "nothing to train" in smallnn_run.succeeds(*common, "--resume=w", "--epochs=5")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_in_mid_epoch_and_ends_the_process(smallnn_run, probe, stop):
    np.save("x.npy", np.arange(20000))
    common = [probe, "--input=x=x.npy", "--batch-size=1", "--epochs=1"]
    terminal, its_end = pty.openpty()
    with subprocess.Popen(
        smallnn_run.command(*common, "--set=delay_us=50", "--save=w"),
        stderr=its_end,
        # A shell's background jobs inherit an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        os.close(its_end)
        bar = os.read(terminal, 1000).decode()
        process.send_signal(stop)
    os.close(terminal)
    assert re.search(r"epoch 1/1  \[#*\.+\] +\d+%  loss", bar)
    assert process.returncode == -stop
    assert 0 < load_file("w")["smallnn/progress/rows_done"] < 20000

    smallnn_run.succeeds(*common, "--resume=w", "--set=delay_us=0", "--save=w")
    smallnn_run.succeeds(*common, "--save=straight")
    assert Path("w").read_bytes() == Path("straight").read_bytes()


def test_a_killed_run_leaves_a_recent_epoch(smallnn_run, probe):
    np.save("x.npy", np.arange(4))
    arguments = ["--input=x=x.npy", "--epochs=600", "--set=delay_us=100000", "--save=w"]
    with subprocess.Popen(
        smallnn_run.command(probe, *arguments), stdout=subprocess.PIPE
    ) as process:
        while process.stdout.readline() and not Path("w").exists():
            pass
        process.kill()
    assert 0 < load_file("w")["smallnn/progress/epochs"] < 600


def test_divergence_is_an_error_that_spares_the_checkpoint(smallnn_run, data):
    smallnn_run.succeeds(*data.arguments, "--epochs=1", "--save=w")
    good = Path("w").read_bytes()
    error = smallnn_run.fails(
        *data.arguments, "--resume=w", "--save=w", "--epochs=9", "--batch-size=5", "--set=lr=1e39"
    )
    assert re.search(r"the loss is (NaN|infinite) in epoch 2, which is not saved", error)
    assert Path("w").read_bytes() == good


def test_data_alone_is_evaluated(smallnn_run, data):
    assert re.fullmatch(r"loss \S+  accuracy \S+%\n", smallnn_run.succeeds(*data.arguments))


def test_a_model_alone_is_described(smallnn_run, classifier):
    lines = [" ".join(line.split()) for line in smallnn_run.succeeds(classifier).splitlines()]
    assert lines[0] == "model classifier: 15 parameters"
    assert {"input x f32[rows, 4]", "output logits f32[rows, 3]"} < set(lines)
    assert {"parameter out.bias f32[3]", "hyperparameter lr 0.05"} < set(lines)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--save=missing/w", "missing/w: cannot write: No such file or directory"),
        ("--save=.", ".: is a directory, not a file"),
        ("--save=./x.npy", "./x.npy: --save would overwrite the file of --input"),
        ("--predict=logits=missing/out", "missing/out: cannot write"),
        ("--predict=logits=link", "link: --predict would overwrite the file of --input"),
        ("--save=w --predict=logits=w", "w: --predict would overwrite the file of --save"),
        ("--predict=score=out", "--predict: the model has no output 'score'; it has 'logits'"),
        ("--input=z=x.npy", "--input: the model has no input 'z'; it has 'x', 'y'"),
        ("--validation=x=x.npy", "input 'y' is missing; give --validation y=FILE.npy"),
        ("--set=lr=-1", "--set: hyperparameter 'lr' must be at least 0, but is -1"),
        ("--resume=w", "w: cannot open: No such file or directory"),
        ("--weights=x.npy", "x.npy: is not a safetensors file"),
    ],
)
def test_mistakes_are_found_before_training(smallnn_run, data, arguments, message):
    Path("link").symlink_to("y.npy")
    result = smallnn_run.run(*data.arguments, "--epochs=1", *arguments.split())
    assert (result.returncode, result.stdout) == (1, "")
    assert message in result.stderr
    assert sorted(map(str, Path().iterdir())) == ["link", "x.npy", "y.npy"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--batch-size=0", "--batch-size: must be at least 1, but is 0"),
        ("--epochs=1.5", "--epochs: '1.5' is not a whole number"),
        ("--seed=-1", "--seed: '-1' is not a whole number from 0 up"),
        ("--threads=99999999999", "--threads: 99999999999 is out of range"),
        ("--input x.npy", "--input: takes NAME=FILE, but got 'x.npy'"),
        ("--input x=a --input x=b", "--input: 'x' is given twice"),
        ("--set lr=fast", "--set: 'fast' is not a number"),
        ("--save w", "--save requires --epochs"),
        ("--resume w --seed 1", "excludes"),
    ],
)
def test_bad_options(smallnn_run, classifier, arguments, message):
    assert message in smallnn_run.fails(classifier, *arguments.split(), status=2)
