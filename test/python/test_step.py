"""Calls of a compiled function: their arguments, results and errors."""

import collections
import copy
import dataclasses
import gc
import multiprocessing
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn
from twins import Twins, assert_close, assert_unchanged, classify, network, points, snapshot

import smallnn
from smallnn import program, selfcheck
from smallnn.capture import Capturer
from smallnn.compiler import Compiler


def test_200_batch_sizes_share_their_code_and_are_recorded_once(spy):
    twins, loads = Twins(), spy(Compiler, "load")
    for rows in range(1, 201):
        assert_close(twins.step(*points(rows)), twins.eager_step(*points(rows)))
    assert len(loads) <= 3
    captures = spy(Capturer, "capture")
    for rows in (2, 200, 77):
        twins.train(*points(rows))
    assert not captures


def test_results_keep_their_structure_and_belong_to_the_caller():
    def loss(model, x, y):
        logits = model(x)
        return F.cross_entropy(logits, y), {"logits": logits, "hits": logits.argmax(1) == y}

    twins = Twins(loss)
    first, expected = twins.step(*points(9)), twins.eager_step(*points(9))
    twins.train(*points(9, seed=1))
    assert_close(first, expected)
    assert first[0].shape == ()
    assert not first[0].requires_grad


Row = collections.namedtuple("Row", "x y unused")


@dataclasses.dataclass
class Record:
    x: object
    y: object
    unused: object


@pytest.mark.parametrize("pack", [Row, Record, dict, collections.OrderedDict])
def test_fields_may_be_nested_unused_strided_or_numpy(pack):
    def loss(model, row):
        fields = row if isinstance(row, dict) else {"x": row.x, "y": row.y}
        return classify(model, fields["x"], fields["y"])

    twins, (x, y) = Twins(loss), points(12)
    backwards = x.flip(0).numpy()[::-1]
    backwards.flags.writeable = False
    for given in (x.t().contiguous().t(), x.repeat(1, 2)[:, 4:], x.numpy(), backwards):
        row = pack(x=given, y=y.numpy(), unused=np.array(["a", "b"]))
        assert_close(twins.step(row), twins.eager_step(pack(x=x, y=y, unused=None)))
    twins.assert_alike()


def test_tensors_that_pytorch_negates_lazily_keep_their_sign(tmp_path):
    twins, (x, y) = Twins(), points(6)
    twins.train(x, y)
    twins.train(torch._neg_view(x), y)
    for side in twins:
        side.model[0].weight.data = torch._neg_view(side.model[0].weight.data)
    twins.train(x, y)
    twins.step.export(tmp_path / "step.so", x, y)
    imaginary = torch.tensor([1 + 2j]).conj().imag
    assert smallnn.compile(torch.clone)(imaginary).item() == -2


def test_keywords_and_python_values_are_part_of_the_call(spy):
    def loss(model, x, y, scale=1.0, mask=None):
        return scale * classify(model, x if mask is None else x * mask, y)

    twins, (x, y) = Twins(loss), points(6)
    twins.train(x, y=y)
    twins.train(x, y, mask=torch.rand(4))
    for scale in (0.5, 0.25):
        twins.train(x, y, scale, None)
    captures = spy(Capturer, "capture")
    twins.train(x, y, -3.0, None)
    assert not captures


def test_forward_only_reads_live_weights_from_many_threads():
    model, x = network(), points(5)[0]
    predict = smallnn.compile(model)
    assert_close(predict(x), model(x))
    model[0].weight.data.mul_(2)
    batches = [points(5, seed)[0] for seed in range(200)]
    with ThreadPoolExecutor(4) as threads:
        assert_close(list(threads.map(predict, batches)), [model(batch) for batch in batches])


def test_threads_that_share_a_step_lose_none_of_its_count():
    twins, batch = Twins(), points(3000)
    twins.step(*batch)
    with ThreadPoolExecutor(3) as threads:
        list(threads.map(lambda _: twins.step(*batch), range(60)))
    assert {int(state["step"]) for state in twins.ours.optimizer.state.values()} == {61}


def test_backward_accumulates_and_serves_lbfgs():
    twins = Twins(make_optimizer=lambda model: torch.optim.LBFGS(model.parameters(), max_iter=3))
    x, y = points(30)
    before = snapshot(twins.ours)
    for _ in range(2):
        assert_close(twins.step.backward(x, y), loss := classify(twins.eager.model, x, y))
        loss.backward()
    assert_close(*([p.grad for p in side.model.parameters()] for side in twins))
    assert_unchanged(twins.ours, before)

    def closure():
        twins.ours.optimizer.zero_grad()
        return twins.step.backward(x, y)

    twins.ours.optimizer.step(closure)
    assert classify(twins.ours.model, x, y) < loss / 2
    with pytest.raises(smallnn.Error, match="LBFGS"):
        twins.step(x, y)


def test_random_draws_follow_the_seed_of_torch():
    draw, ones = smallnn.compile(nn.Dropout(0.5)), torch.ones(40, 4)
    runs = []
    for seed in (1, 1, 2):
        torch.manual_seed(seed)
        runs.append(torch.stack([draw(ones), draw(ones)]))
    assert runs[0].equal(runs[1])
    assert not runs[0].equal(runs[2])
    assert not runs[0][0].equal(runs[0][1])


def test_the_seed_alone_decides_the_masks_of_a_training_step():
    twins = Twins(
        make_optimizer=lambda model: torch.optim.SGD(model.parameters(), lr=0),
        make_model=lambda: nn.Sequential(network(), nn.Dropout(0.5)),
    )
    losses = []
    for seed in (1, 1, 2):
        torch.manual_seed(seed)
        losses.append(twins.step(*points(40)).item())
    assert losses[0] == losses[1] != losses[2]


def test_a_compiled_function_is_refused_inside_another():
    inner, x = smallnn.compile(network()), points(5)[0]
    inner(x)
    with pytest.raises(smallnn.Error, match="from another compiled function"):
        smallnn.compile(lambda x: 2 * inner(x))(x)


def test_a_step_that_draws_nothing_leaves_the_generator_alone():
    twins, batch = Twins(), points(6)
    before = torch.get_rng_state()
    twins.step(*batch)
    assert torch.get_rng_state().equal(before)


def test_an_argument_that_would_pass_a_gradient_to_a_parameter_is_refused_on_any_call():
    twins, (x, y) = Twins(), points(6)
    twins.step(nn.Linear(4, 4)(x), y)
    with pytest.raises(smallnn.Error, match="detach"):
        twins.step(twins.ours.model[0](x)[:, :4], y)


def test_a_gradient_is_not_dropped_at_a_forward_call():
    predict, hidden = smallnn.compile(network()), nn.Linear(4, 4)(points(5)[0])
    with pytest.raises(smallnn.Error, match="no gradient flows"):
        (predict(hidden).sum() + hidden.sum()).backward()
    with torch.no_grad():
        assert not predict(hidden).requires_grad


def test_compiles_and_recordings_that_pile_up_are_reported_once(monkeypatch):
    monkeypatch.setattr(program, "_MANY_COMPILATIONS", 2)
    monkeypatch.setattr(program, "_MANY_RECORDINGS", 2)
    step = smallnn.compile(lambda x, name: x[:, 1:] * 2)
    with pytest.warns(UserWarning, match="keeps changing") as caught:
        [step(torch.ones(2, min(3 + index, 5)), str(index)) for index in range(8)]
    assert ["pad batches" in str(warning.message) for warning in caught] == [True, False]


def test_a_graph_from_before_a_step_is_refused_by_autograd():
    twins = Twins()
    twins.step(*points(6))
    stale = classify(twins.ours.model, *points(6))
    twins.step(*points(6))
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        stale.backward()


@pytest.mark.parametrize("steps_before", [0, 1])
def test_bad_input_is_an_error_that_changes_nothing(steps_before):
    twins, (x, y) = Twins(), points(6)
    twins.train(x, y, steps=steps_before)
    before = snapshot(twins.ours)
    for batch in [
        (x, y + 3),
        (x.double(), y),
        (x[:, :3], y),
        (x[:0], y[:0]),
        (x, y[:5]),
        (x.to("meta"), y),
        (x.to_sparse(), y),
    ]:
        with pytest.raises(smallnn.Error, match=r"twins\.py:\d+"):
            twins.step(*batch)
        assert_unchanged(twins.ours, before)
    with torch.autocast("cpu"), pytest.raises(smallnn.Error, match="autocast"):
        twins.step(x, y)
    twins.train(x, y)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "tpu"}, "`target` must be"),
        ({"threads": 0}, "`threads` must be"),
        ({"clip_grad_norm": 1.0}, "needs an optimizer"),
        ({"optimizer": torch.optim.Adam}, "`optimizer` must be"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(smallnn.Error, match=message):
        smallnn.compile(network(), **options)


def test_code_that_disagrees_with_eager_is_refused_each_time(monkeypatch):
    load = Compiler.load
    monkeypatch.setattr(
        Compiler, "load", lambda self, text, *rest: load(self, text.replace("tanh", "sin"), *rest)
    )
    twins = Twins()
    before = snapshot(twins.ours)
    for _ in range(2):
        with pytest.raises(smallnn.Error, match="compiled code and PyTorch disagree"):
            twins.step(*points(6))
    assert_unchanged(twins.ours, before)


def test_rounding_at_a_kink_is_no_disagreement(spy):
    torch.manual_seed(0)
    model, x = network(), points(64)[0]
    optimizer = torch.optim.SGD(model.parameters(), lr=0)
    before, second_opinions = copy.deepcopy(model.state_dict()), spy(selfcheck, "nudged")
    step = smallnn.compile(lambda x, y: F.l1_loss(model(x), y), optimizer)
    assert step(x, model(x).detach()) < 1e-6
    assert second_opinions
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)


class Agent:
    def __init__(self):
        self.model = network()
        self.act = smallnn.compile(self.policy)

    def policy(self, x):
        return self.model(x)


def test_a_copy_follows_its_own_model_and_a_cycle_is_collected():
    agent, x = Agent(), points(5)[0]
    agent.act(x)
    other = copy.deepcopy(agent)
    other.model[2].bias.data += 1
    assert_close(other.act(x), agent.act(x) + 1)
    assert_close(pickle.loads(pickle.dumps(agent.act))(x), agent.act(x))
    model = weakref.ref(agent.model)
    del agent
    gc.collect()
    assert model() is None


@pytest.mark.filterwarnings("ignore:.*fork")
def test_the_child_of_a_fork_goes_on_training():
    twins, batch = Twins(threads=2), points(20_000)
    twins.step.fit(*batch, epochs=3, batch_size=20_000, progress=False)
    context = multiprocessing.get_context("fork")
    results = context.SimpleQueue()

    def train():
        return twins.step.fit(*batch, epochs=3, batch_size=20_000, shuffle=False, progress=False)

    child = context.Process(target=lambda: results.put(train().loss))
    child.start()
    child.join(60)
    assert child.exitcode == 0
    assert results.get() == train().loss
