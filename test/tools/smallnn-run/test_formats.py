"""Checkpoints that earlier releases wrote. Inputs/ has some of each format version."""

import re

import pytest
import torch
import torch.nn.functional as F
from safetensors import safe_open
from safetensors.torch import load_file


def stored_versions(smallnn_run, classifier, classifier_source):
    """A new version fails here until its file is stored."""
    smallnn_run.succeeds(classifier, "--epochs=0", "--save=latest")
    latest = int(safe_open("latest", "pt").metadata()["smallnn.version"])
    for version in range(1, latest + 1):
        paths = list(classifier_source.parent.glob(f"classifier-v{version}[.-]*safetensors"))
        versions = {safe_open(path, "pt").metadata()["smallnn.version"] for path in paths}
        assert versions == {str(version)}
        yield from paths


def test_each_version_goes_on_as_pytorch_would(smallnn_run, data, classifier, classifier_source):
    for path in stored_versions(smallnn_run, classifier, classifier_source):
        old = load_file(path)
        epochs, first = (old[f"smallnn/progress/{n}"].item() for n in ["epochs", "rows_done"])
        options = [f"--resume={path}", f"--epochs={epochs + 1}", "--batch-size=50", "--no-shuffle"]
        log = smallnn_run.succeeds(*data.arguments, *options, "--save=new")

        weights = {name: old[name].clone().requires_grad_() for name in ["out.weight", "out.bias"]}
        optimizer = torch.optim.Adam(weights.values(), lr=old["smallnn/hyperparameter/lr"].item())
        for name, weight in weights.items():
            optimizer.state[weight] = {
                "step": old["smallnn/state/step"].float(),
                "exp_avg": old[f"smallnn/state/{name}.exp_avg"],
                "exp_avg_sq": old[f"smallnn/state/{name}.exp_avg_sq"],
            }
        x, y = torch.from_numpy(data.x[first:]), torch.from_numpy(data.y[first:])
        loss = F.cross_entropy(F.linear(x, *weights.values()), y)
        loss.backward()
        optimizer.step()

        mean = (old["smallnn/progress/loss_sum"] + loss * len(x)).item() / len(data.x)
        assert float(re.search(r"loss (\S+)", log)[1]) == pytest.approx(mean, rel=1e-3)
        # The optimizer has updated the moments in place.
        expected = old | weights
        for name in ["state/step", "progress/steps", "progress/epochs"]:
            expected[f"smallnn/{name}"] += 1
        for name in ["rows_done", "loss_sum"]:
            expected[f"smallnn/progress/{name}"] *= 0
        torch.testing.assert_close(load_file("new"), expected)


def test_each_version_is_read_whole(smallnn_run, classifier, classifier_source):
    for path in stored_versions(smallnn_run, classifier, classifier_source):
        smallnn_run.succeeds(classifier, f"--resume={path}", "--epochs=0", "--save=new")
        torch.testing.assert_close(load_file("new"), load_file(path), atol=0, rtol=0)
