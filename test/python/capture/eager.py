"""Compares compiled functions with PyTorch's own runs of them."""

import copy
import re

import torch
from torch import nn

import smallnn
from smallnn.capture import Capturer, trees


def assert_close(actual, expected, what=""):
    """Every leaf agrees, to a share of its largest element."""
    actual, expected = trees.named_leaves(actual), trees.named_leaves(expected)
    assert [name for name, _ in actual] == [name for name, _ in expected]
    failures = []
    for (name, ours), (_, theirs) in zip(actual, expected, strict=True):
        if ours is None and theirs is None:
            continue
        try:
            scale = float(torch.as_tensor(theirs).detach().double().nan_to_num(0, 0, 0).abs().max())
            torch.testing.assert_close(
                ours, theirs, rtol=0, atol=5e-5 * max(scale, 0.1), equal_nan=True
            )
        except (AssertionError, TypeError, RuntimeError) as error:
            failures.append(f"{what} {name}: {' '.join(str(error).split())}")
    assert not failures, "\n".join(failures)


def gradients(model):
    return {name: parameter.grad for name, parameter in model.named_parameters()}


def assert_same_gradients(model, batches):
    """The model returns its loss, or a tuple that starts with it."""
    twin = copy.deepcopy(model)
    step = smallnn.compile(model, torch.optim.SGD(model.parameters()))
    for batch in batches:
        model.zero_grad()
        twin.zero_grad()
        actual, expected = step.backward(*batch), twin(*batch)
        trees.leaves(expected)[0].backward()
        assert_close(actual, expected, "result")
        assert_close(gradients(model), gradients(twin), "gradient")
        assert_close(model.state_dict(), twin.state_dict(), "state")


def assert_same_training(model, batches, between=lambda model, index: None):
    """Trains the model compiled and a copy eagerly. `between` changes each before each step."""
    twin = copy.deepcopy(model)
    ours, theirs = (torch.optim.SGD(m.parameters(), lr=0.1) for m in (model, twin))
    step = smallnn.compile(model, ours)
    for index, batch in enumerate(batches):
        between(model, index)
        between(twin, index)
        theirs.zero_grad()
        actual, expected = step(*batch), twin(*batch)
        trees.leaves(expected)[0].backward()
        theirs.step()
        assert_close(actual, expected, f"step {index}")
    assert_close(model.state_dict(), twin.state_dict(), "state")
    return twin


class Cases(nn.Module):
    """Many functions in one model, so that they compile together.

    Each takes the inputs, of which the first has passed through a weight of its own. The loss
    weighs every element of every float result differently.
    """

    def __init__(self, cases, width):
        super().__init__()
        self.cases = dict(cases)
        self.layers = nn.ModuleDict({k: v for k, v in cases.items() if isinstance(v, nn.Module)})
        self.scales = nn.ParameterDict({f"of_{name}": torch.ones(width) for name in cases})

    def forward(self, x, *rest):
        results = {}
        for name, case in self.cases.items():
            results[name] = case(x * self.scales[f"of_{name}"], *rest)
        floats = [y for y in trees.leaves(results) if y is not None and y.is_floating_point()]
        return sum((y * (y.detach() + 0.3).tanh()).sum() for y in floats), results


def texts(function, batches, optimizer=None):
    """The different texts that these calls compile."""
    capturer = Capturer(function, optimizer)
    return {capturer.capture(batch, {}).text for batch in batches}


def count_ops(text, op):
    return len(re.findall(rf"(= |^ +){op} ", text, re.MULTILINE))


def without_nan(x):
    """It is here because pytest rewrites the assertions of test modules."""
    assert not x.isnan().any()
    return 2 * x
