"""Ensembles from the command line."""

import re
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

TRAINING = ["--epochs=3", "--batch-size=4"]


def assert_same_checkpoint(path, other):
    expected = load_file(other)
    for name, array in load_file(path).items():
        np.testing.assert_allclose(array, expected[name], atol=1e-5, err_msg=name)


def test_each_member_is_the_run_with_its_seed_settings_and_files(smallnn_run, data):
    rates = [0.01 * (1 + member) for member in range(12)]
    for member in range(12):
        np.save(f"y{member}.npy", np.roll(data.y, member))
    model = [*data.arguments[:3], *TRAINING]
    log = smallnn_run.succeeds(
        *model,
        *["--members=12", "--seed=5", "--input=y=y{}.npy", f"--set=lr={','.join(map(str, rates))}"],
        *["--save=w{}.safetensors", "--predict=logits=out{}.npy"],
        *["--validation=x=x.npy", "--validation=y=y.npy"],
    )
    assert len(re.findall(r"epoch \d/3 .* best loss \S+  median loss \S+", log)) == 3
    for member in (0, 11):
        alone = smallnn_run.succeeds(
            *model,
            *[f"--seed={5 + member}", f"--input=y=y{member}.npy", f"--set=lr={rates[member]}"],
            *["--save=alone.safetensors", "--predict=logits=alone.npy"],
        )
        assert_same_checkpoint(f"w{member}.safetensors", "alone.safetensors")
        np.testing.assert_allclose(np.load(f"out{member}.npy"), np.load("alone.npy"), atol=1e-4)
        line = rf"member {member}  seed {5 + member}  lr \S+  loss (\S+)  validation loss"
        last = re.findall(r"loss (\S+)", alone)[-1]
        assert float(re.search(line, log)[1]) == pytest.approx(float(last), rel=1e-3)


def test_members_resume_from_their_checkpoints(smallnn_run, data):
    members = [*data.arguments, "--members=3"]
    smallnn_run.succeeds(*members, "--epochs=3", "--save=whole{}")
    smallnn_run.succeeds(*members, "--epochs=1", "--save=parts{}")
    smallnn_run.succeeds(*members, "--epochs=3", "--resume=parts{}", "--save=parts{}")
    assert Path("parts2").read_bytes() == Path("whole2").read_bytes()


def test_members_that_fail_are_named_and_the_others_are_saved(smallnn_run, data):
    for member in range(4):
        np.save(f"y{member}.npy", np.where(np.arange(50) == 7, 9 * (member == 1), data.y))
    message = smallnn_run.fails(
        *data.arguments[:3],
        *TRAINING,
        *["--members=4", "--input=y=y{}.npy", "--set=lr=0.1,0.1,1e38,0.1", "--save=w{}"],
    )
    assert re.search(r"member 1: y1.npy: .* found 9 in row 7", message)
    assert re.search(r"member 2: the loss is (NaN|infinite)", message)
    assert "2 of 4 members failed" in message
    assert sorted(path.name for path in Path().glob("w*")) == ["w0", "w3"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--members=2", "--save=w"], "needs {} in 'w'"),
        (["--members=2", "--set=lr=1,2,3"], "'lr' has 3 values"),
        (["--set=lr=1,2"], "'lr' has 2 values"),
        (["--members=2", "--set=lr=1,"], "'' is not a number"),
        (["--members=65536"], "must be at most 65535"),
    ],
)
def test_mistakes_in_the_options(smallnn_run, data, options, message):
    assert message in smallnn_run.fails(*data.arguments, *TRAINING, *options, status=2)


def test_no_member_may_overwrite_what_another_reads(smallnn_run, data):
    Path("1").write_bytes(Path("y.npy").read_bytes())
    message = smallnn_run.fails(
        *data.arguments[:3], *TRAINING, "--input=y=1", "--members=2", "--save={}"
    )
    assert "1: --save would overwrite the file of --input" in message
