"""Whatever Python does around PyTorch's ops, a step gives eager's result or an error."""

import array
import contextvars
import inspect
import itertools
import math
import os
import random
import re
import time
import weakref
from collections import UserDict, namedtuple
from time import perf_counter
from types import MappingProxyType, SimpleNamespace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from eager import assert_close, assert_same_training, texts, without_nan
from torch import nn
from torch.distributions import Bernoulli, Categorical, Normal, kl_divergence

import smallnn
from smallnn.capture import Capturer


class Regressor(nn.Module):
    """One layer, and a loss that each test supplies."""

    def __init__(self, loss, **attributes):
        super().__init__()
        self.layer, self.loss = nn.Linear(3, 3), loss
        for name, value in attributes.items():
            setattr(self, name, value)

    def forward(self, *inputs):
        return self.loss(self, *inputs)


def batches(count=4):
    return [(torch.randn(4, 3), torch.randn(4, 3)) for _ in range(count)]


def test_one_tensor_as_two_arguments_and_then_two():
    x = torch.randn(4, 3)
    assert_same_training(Regressor(lambda m, x, y: F.mse_loss(m.layer(x), y)), [(x, x), *batches()])


def test_state_that_the_model_keeps():
    def loss(m, x, y):
        h, c = (x, y) if m.state is None else m.state
        h = m.layer(h).tanh() + x
        m.state = h.detach(), c * 0.5
        m.steps += 1
        m.average.mul_(0.9).add_(h.detach().mean(0), alpha=0.1)
        m.seen[1] += len(x)
        error = F.mse_loss(h + c - m.average, y) / m.steps
        m.last = error.item()
        return error

    def reset(m, index):
        m.state = None if index == 4 else m.state

    model = Regressor(loss, state=None, steps=0, last=0.0)
    model.register_buffer("average", torch.zeros(3))
    model.register_buffer("seen", torch.zeros(2, dtype=torch.int64))
    twin = assert_same_training(model, batches(6), reset)
    assert_close((model.state, model.steps, model.last), (twin.state, twin.steps, twin.last))


def annealed(m, x, y, weight):
    prediction = m.layer(x).clamp(-1 - m.beta, 1 + m.beta)
    penalty = prediction.square().mean() * np.exp(-m.options["rate"]) * min(1, m.beta)
    return F.mse_loss(prediction, y) * weight + m.beta * penalty


def anneal(m, index):
    m.beta, m.options["rate"] = 0.3 * index + 0.1, index / 2


def test_numbers_that_change():
    data = [(x, y, 1 / (index + 1)) for index, (x, y) in enumerate(batches(6))]
    assert_same_training(Regressor(annealed, beta=0.0, options={}), data, anneal)


def test_numbers_that_change_do_not_change_the_text():
    model = Regressor(annealed, beta=0.0, options={})

    def data():
        for index, (x, y) in enumerate(batches(12)):
            anneal(model, index + 4)
            yield x, y, 1 / (index + 1)

    assert len(texts(model, data())) <= 3


def test_a_number_that_only_ops_use_is_read_from_its_place():
    config = SimpleNamespace(beta=0.1, unused=0)
    capturer = Capturer(lambda x: x * (1 - config.beta))
    capturer.capture((torch.ones(3),), {})
    config.beta = 0.2
    capture = capturer.capture((torch.ones(3),), {})
    assert [scalar.source.key for scalar in capture.scalars] == ["beta"]
    assert not {"beta", "unused"} & {place.key for place, _ in capture.guards.values}
    assert type(config.beta) is float


def test_a_branch_on_a_number_is_guarded_by_its_outcome():
    config, runs = SimpleNamespace(step=0), itertools.count()

    def function(x):
        runs.__next__()
        return x * min(1.0, config.step / 20) * math.cos(config.step)

    step = smallnn.compile(function)
    for config.step in range(40):
        assert_close(
            step(torch.ones(2)), torch.ones(2) * min(1, config.step / 20) * math.cos(config.step)
        )
    assert next(runs) < 10


def test_modes_branches_and_hooks():
    def loss(m, x, y):
        scale = 2 if m.training else 3
        return F.mse_loss(m.layer(x) * scale, y if "positive" in m.flags else -y)

    def change(m, index):
        m.train(index != 1)
        m.flags.symmetric_difference_update({"positive"} if index == 2 else ())
        if index == 3:
            m.layer.register_forward_hook(lambda module, inputs, output: output.tanh())

    assert_same_training(Regressor(loss, flags={"positive"}), batches(5), change)


def test_tensors_outside_the_model_are_live():
    temperature, target = torch.ones((), requires_grad=True), nn.Linear(3, 3)
    offsets, prior = np.zeros(3, np.float32), Normal(torch.zeros(3), 2)

    def loss(x):
        return kl_divergence(
            Normal(target(x) * temperature + torch.from_numpy(offsets), 1), prior
        ).mean()

    step = smallnn.compile(loss, torch.optim.SGD([temperature], lr=0.1))
    for x, _ in batches(3):
        expected = loss(x)
        after = temperature - 0.1 * torch.autograd.grad(expected, temperature)[0]
        assert_close((step(x), temperature), (expected, after))
        target.load_state_dict(nn.Linear(3, 3).state_dict())
        offsets += 1
        prior.loc -= 1
        target = nn.Linear(3, 3) if offsets[0] == 2 else target


def test_values_in_other_containers_are_watched(monkeypatch):
    plain, owner, variable = {}, nn.Module(), contextvars.ContextVar("scale")
    wrapped, numbers = UserDict(), array.array("d", [0])
    views, reference = (plain.values(), MappingProxyType(plain)), weakref.ref(owner)
    holders = [
        (lambda: wrapped["a"], lambda value: wrapped.update(a=value)),
        (lambda: sum(views[0]), lambda value: plain.update(a=value)),
        (lambda: views[1]["a"], lambda value: plain.update(a=value)),
        (lambda: numbers[0], lambda value: numbers.__setitem__(0, value)),
        (lambda: reference().a, lambda value: setattr(owner, "a", value)),
        (lambda: variable.get(), variable.set),
        (lambda: float(os.environ["A"]), lambda value: monkeypatch.setenv("A", str(value))),
    ]
    for read, write in holders:
        step = smallnn.compile(lambda x, read=read: x * read())
        for value in (2.0, 3.0):
            write(value)
            assert step(torch.ones(())) == value


def test_a_forward_call_follows_a_branch_on_the_gradient_mode():
    step = smallnn.compile(lambda x: x * 2 if torch.is_grad_enabled() else x * 3)
    for is_enabled, expected in [(True, 2), (False, 3), (True, 2)]:
        with torch.set_grad_enabled(is_enabled):
            assert step(torch.ones(())) == expected


def test_batch_norm_may_average_all_batches():
    model = Regressor(
        lambda m, x, y: F.mse_loss(m.layer(m.norm(x)), y), norm=nn.BatchNorm1d(3, momentum=None)
    )
    assert_same_training(model, batches())


def test_an_argument_that_is_changed_in_place_needs_its_own_memory():
    step, x = smallnn.compile(lambda a, b: a.mul_(2) + b), torch.ones(3)
    step(x.clone(), x)
    with pytest.raises(smallnn.Error, match="memory another tensor shares"):
        step(x, x)
    assert x.eq(1).all()


def test_strides_decide_whether_a_write_reaches_an_argument():
    def function(x):
        return x.contiguous().mul_(2) + x

    for order in ([3, 6], [6, 3]):
        step = smallnn.compile(function)
        for width in order:
            ours, theirs = torch.ones(2, 2, width)[..., :3].unbind()
            assert_close((step(ours), ours), (function(theirs), theirs))


def test_arguments_and_results_of_any_form():
    row = namedtuple("Row", "features unused")

    def function(batch, *, extra):
        batch.features.mul_(2)
        scaled = torch.as_tensor(extra["array"], dtype=torch.float32) * batch.features
        return {"policy": Normal(scaled, 1.0), "total": scaled.sum().item(), "rows": len(scaled)}

    step = smallnn.compile(function)
    for _ in range(2):
        x, array = torch.randn(4, 3), np.random.default_rng().normal(size=(4, 3))
        expected = 2 * x * torch.from_numpy(array).float()
        result = step(row(x, torch.zeros(7, dtype=torch.uint8)), extra={"array": array})
        assert_close((result["policy"].mean, result["rows"]), (expected, 4))
        assert_close(x * torch.from_numpy(array).float(), expected)
        assert result["total"] == pytest.approx(float(expected.sum()), abs=1e-4)


def test_old_constructors_follow_their_arguments():
    scale = torch.ones(3)

    def function(x, y):
        return torch.FloatTensor(x) * torch.autograd.Variable(scale) + torch.from_numpy(y)

    step = smallnn.compile(function)
    for x, y in batches(3):
        scale += 1
        assert_close(step(x.numpy(), y.numpy()), function(x.numpy(), y.numpy()))


def test_an_assertion_is_checked_at_every_call():
    step = smallnn.compile(without_nan)
    assert_close(step(torch.ones(3)), torch.full((3,), 2.0))
    with pytest.raises(smallnn.Error, match=r"eager\.py:.*assertion"):
        step(torch.tensor([1, math.nan, 1]))


def test_recording_leaves_no_trace():
    def loss(m, x, y):
        m.cache = m.norm(F.dropout(m.layer(x.mul_(2))))
        m.calls += 1
        return m.cache.sum()

    with pytest.warns(FutureWarning):
        model = Regressor(
            loss, norm=nn.BatchNorm1d(3), calls=0, layer=nn.utils.weight_norm(nn.Linear(3, 3))
        )
    (x, y), weight = batches(1)[0], model.layer.weight
    before = [tensor.clone() for tensor in (x, torch.get_rng_state(), *model.buffers())]
    capture = Capturer(model, torch.optim.Adam(model.parameters())).capture((x, y), {})
    assert all(map(torch.equal, before, (x, torch.get_rng_state(), *model.buffers())))
    assert (model.calls, hasattr(model, "cache"), model.layer.weight is weight) == (0, False, True)
    assert all(parameter.grad is None for parameter in model.parameters())
    assert {place.key for place, _ in capture.rebinds} == {"cache", "calls"}


def test_draws_have_their_distributions():
    def draw(x):
        probabilities = torch.tensor([0.2, 0.3, 0.5]).expand(len(x), 3)
        return [
            Normal(x + 1, 2.0).sample(),
            Normal(x + 1, 2.0).rsample(),
            torch.empty_like(x).uniform_(-1, 3),
            torch.randint(2, 5, (len(x),)),
            Bernoulli(x + 0.3).sample(),
            Categorical(probabilities).sample(),
            F.gumbel_softmax(probabilities.log(), hard=True)[:, 1],
            F.dropout(x + 1, 0.2),
            sum(F.dropout(x + 1, 0.2) for _ in range(10)),
            F.dropout1d(x.view(-1, 2, 5) + 1, 0.2).sum(2),
        ]

    step, x = smallnn.compile(draw), torch.zeros(20_000)
    first = step(x)
    for ours, again, theirs in zip(first, step(x), draw(x), strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        assert not torch.equal(ours, again)
        moments = [torch.stack(torch.std_mean(values.float())) for values in (ours, theirs)]
        torch.testing.assert_close(*moments, rtol=0, atol=0.1 * float(moments[1][0]))


def test_a_distribution_checks_its_arguments_at_every_call():
    step = smallnn.compile(lambda scale: Normal(0.0, scale).entropy())
    step(torch.ones(4))
    with pytest.raises(smallnn.Error, match="`scale` of a Normal"):
        step(torch.tensor([1.0, 1.0, -1.0, 1.0]))


class Reversed(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return x.view_as(x)

    @staticmethod
    def backward(context, gradient):
        return -gradient


GENERATOR = np.random.default_rng(0)

REFUSED = [
    ("branch on a tensor's value", lambda m, x: x if x.sum() > 0 else -x),
    ("look at a tensor's value", lambda m, x: x * math.erf(x.sum().item())),
    ("look at a tensor's value", lambda m, x: x * float(x.sum())),
    ("look at a tensor's value", lambda m, x: torch.from_numpy(x.detach().numpy())),
    ("__getitem__: a boolean mask", lambda m, x: x[x > 0]),
    ("bound is a tensor", lambda m, x: x[:, : x.argmax(1).max() + 1]),
    ("arange: a shape that depends", lambda m, x: x.sum() * torch.arange(x.argmax() + 1)),
    ("nonzero: its result's shape", lambda m, x: x.nonzero()),
    ("linalg_svdvals: this op is not", lambda m, x: torch.linalg.svdvals(x)),
    ("autograd.Function Reversed", lambda m, x: Reversed.apply(x) * 2),
    ("register_hook: a gradient hook", lambda m, x: x.register_hook(print) and x),
    ("Python's random numbers", lambda m, x: x * random.random()),
    ("NumPy's random numbers", lambda m, x: x * np.random.rand()),
    ("NumPy's random numbers", lambda m, x: x + torch.tensor(GENERATOR.normal(size=3))),
    ("NumPy's random numbers", lambda m, x: x * np.random.default_rng().random()),
    ("cannot read the clock", lambda m, x: x * time.time()),
    ("perf_counter: a compiled step", lambda m, x: torch.rand_like(x) * perf_counter()),
    ("astype: NumPy arguments arrive as tensors", lambda m, x: x.astype(np.float32)),
    ("uint8 indices", lambda m, x: x[(x[:, 0] > 0).byte()]),
    ("default generator", lambda m, x: x + torch.randn(3, generator=torch.Generator())),
    ("look at a tensor's value", lambda m, x: x * torch.Tensor([x.sum()])),
    ("cannot set the seed", lambda m, x: torch.manual_seed(0) and x),
    ("torch.func's transforms", lambda m, x: torch.vmap(torch.sin)(x)),
    ("the length of `log`", lambda m, x: m.log.append(x) or x),
    ("`batches`", lambda m, x: x + next(m.batches)),
    (
        "changes the parameter `layer.weight`",
        lambda m, x: x + m.layer.weight.data.clamp_(0, 1).sum(),
    ),
    ("behind autograd's back", lambda m, x: x.detach().mul_(2) + x),
    ("`stale` was computed from the optimizer's", lambda m, x: x + m.stale),
    ("torch.float16 is not supported", lambda m, x: x.half()),
    ("matmul: .*shapes cannot be multiplied", lambda m, x: x @ x),
    ("Expected parameter scale", lambda m, x: Normal(x, -1.0).mean),
]


@pytest.mark.parametrize(("message", "function"), REFUSED)
def test_what_cannot_be_compiled_names_its_line(message, function):
    model = Regressor(lambda m, x: m.function(m, m.layer(x)).sum(), function=function, log=[])
    model.stale, model.batches = model.layer.bias * 2, iter(torch.ones(9, 3))
    before = {name: tensor.clone() for name, tensor in model.state_dict().items()}
    states = random.getstate(), GENERATOR.bit_generator.state
    step = smallnn.compile(model, torch.optim.SGD(model.parameters()))
    place = re.escape(f"{__file__}:{inspect.getsourcelines(function)[1]}: ")
    with pytest.raises(smallnn.Error, match=f"(?s){place}.*{message}"):
        step(torch.randn(4, 3))
    assert all(map(torch.equal, before.values(), model.state_dict().values()))
    assert (random.getstate(), GENERATOR.bit_generator.state, model.log) == (*states, [])


def test_gradient_hooks_are_refused():
    model = Regressor(lambda m, x: m.layer(x).sum())
    model.layer.weight.register_hook(lambda gradient: 2 * gradient)
    with pytest.raises(smallnn.Error, match=r"`layer\.weight` has a gradient hook"):
        smallnn.compile(model, torch.optim.SGD(model.parameters()))(torch.randn(4, 3))


@pytest.mark.parametrize(
    ("message", "loss"),
    [
        (r"one float .* shape \[4, 3\]", lambda m, x: m.layer(x)),
        ("none of the optimizer's parameters", lambda m, x: m.layer(x).sum().detach()),
    ],
)
def test_a_loss_is_one_number_that_depends_on_parameters(message, loss):
    model = Regressor(loss)
    with pytest.raises(smallnn.Error, match=message):
        smallnn.compile(model, torch.optim.SGD(model.parameters()))(torch.randn(4, 3))
