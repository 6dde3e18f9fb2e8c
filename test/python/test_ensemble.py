import _thread
import copy
import math
import threading

import pytest
import torch
from emulator.gpu import environment
from torch import nn
from torch.utils.data import DataLoader, TensorDataset
from twins import Twins, assert_close, classify, network, points, snapshot

import smallnn
from smallnn import PerMember
from smallnn.compiler import Compiler

X, Y = points(22)


def members_of(count, make=network):
    torch.manual_seed(0)
    models = [make() for _ in range(count)]
    return models, [torch.optim.Adam(m.parameters(), 0.01 + i / 1000) for i, m in enumerate(models)]


def eager_twin(model, optimizer, loss=classify):
    twins = Twins(loss)
    twins.eager.model, twins.eager.optimizer = copy.deepcopy((model, optimizer))
    return twins


@pytest.fixture(params=["cpu", "cuda"])
def target(request, build, monkeypatch):
    if request.param == "cuda":
        request.getfixturevalue("gpu")
        monkeypatch.setenv("LD_LIBRARY_PATH", environment(build)["LD_LIBRARY_PATH"])
    return request.param


def test_members_match_eager_on_their_own_data_and_one_that_fails_stops_alone(target):
    count = 18 if target == "cpu" else 4
    models, optimizers = members_of(count)
    twins = [eager_twin(*each) for each in zip(models, optimizers, strict=True)]
    labels = [Y.roll(member) for member in range(count)]
    labels[1] = torch.where(torch.arange(22) == 9, 7, Y)
    ensemble = smallnn.compile_ensemble(classify, models, optimizers, target=target, threads=1)
    with pytest.warns(UserWarning, match=f"1 of {count} members failed; member 1: step 2 of"):
        members = ensemble.fit(
            X, PerMember(labels), epochs=2, batch_size=8, shuffle=False, progress=False
        )

    assert "found 7 in row 9" in str(members[1].error)
    twins[1].eager_step(X[:8], Y[:8])
    for member, twin, y in zip(members, twins, labels, strict=True):
        expected = [] if member.error else [twin.eager_epoch(X, y, 8) for _ in range(2)]
        assert_close(member.history.loss, expected)
        assert_close(snapshot(member), snapshot(twin.eager))


def test_a_member_shuffles_and_drops_out_as_it_would_alone_with_its_seed(spy):
    models, optimizers = members_of(16, lambda: nn.Sequential(nn.Dropout(0.3), network()))
    model, optimizer = copy.deepcopy((models[5], optimizers[5]))
    loads = spy(Compiler, "load")
    ensemble = smallnn.compile_ensemble(classify, models, optimizers, seeds=range(100, 116))
    state = torch.get_rng_state()
    member = ensemble.fit(X, Y, epochs=3, batch_size=4)[5]
    assert len(loads) == 1
    assert torch.equal(torch.get_rng_state(), state)

    torch.manual_seed(105)
    alone = smallnn.compile(lambda x, y: classify(model, x, y), optimizer)
    assert_close(member.history.loss, alone.fit(X, Y, epochs=3, batch_size=4, progress=False).loss)
    assert_close(member.model.state_dict(), model.state_dict())


def test_python_numbers_that_differ_do_not_compile_for_each_member(spy):
    def loss(model, x, y, weight):
        return weight * classify(model, x * model.scale, y)

    models, optimizers = members_of(8)
    for index, model in enumerate(models):
        model.scale = 1.5 + index
    twin = eager_twin(models[4], optimizers[4], lambda *args: loss(*args, 4.5))
    loads = spy(Compiler, "load")
    weights = PerMember(0.5 + index for index in range(8))
    members = smallnn.compile_ensemble(loss, models, optimizers).fit(
        X, Y, weights, epochs=1, batch_size=11, shuffle=False, progress=False
    )
    assert len(loads) <= 3
    assert_close(members[4].history.loss, [twin.eager_epoch(X, Y, 11)])


@pytest.mark.parametrize("in_batches", [False, True])
def test_validation_and_a_callback_follow_each_epoch(in_batches):
    models, optimizers = members_of(2)
    twin = eager_twin(models[1], optimizers[1])

    def on_epoch(members):
        members[1].optimizer.param_groups[0]["lr"] /= 2
        return members[1].history.epochs < 2

    data = [DataLoader(TensorDataset(X, Y), batch_size=8)] if in_batches else [X, Y]
    members = smallnn.compile_ensemble(classify, models, optimizers).fit(
        *data,
        epochs=9,
        batch_size=8,
        shuffle=False,
        validation=(X, PerMember([Y, Y.flip(0)])),
        on_epoch=on_epoch,
        progress=False,
    )
    for _ in range(2):
        twin.eager_epoch(X, Y, 8)
        twin.eager.optimizer.param_groups[0]["lr"] /= 2
    expected = classify(twin.eager.model, X, Y.flip(0)).item()
    assert_close(members[1].history.validation_loss[1:], [expected])


def test_ctrl_c_leaves_every_member_whole():
    ensemble = smallnn.compile_ensemble(classify, *members_of(3))
    ensemble.fit(X, Y, epochs=1, batch_size=11, progress=False)
    threading.Timer(0.3, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        ensemble.fit(X, Y, epochs=10**12, batch_size=11, progress=False)
    for member in ensemble.members:
        steps = {int(state["step"]) for state in member.optimizer.state.values()}
        assert {count // 2 for count in steps} == {member.history.epochs + 1}
        assert all(map(math.isfinite, member.history.loss))


def test_members_may_share_only_what_training_leaves_alone():
    frozen, norm = nn.Linear(4, 4).requires_grad_(False), nn.BatchNorm1d(4, affine=False)
    fit = {"epochs": 1, "batch_size": 11, "progress": False}
    ensemble = smallnn.compile_ensemble(lambda m, x, y: classify(m, frozen(x), y), *members_of(2))
    assert [member.history.epochs for member in ensemble.fit(X, Y, **fit)] == [1, 1]

    ensemble = smallnn.compile_ensemble(lambda m, x, y: classify(m, norm(x), y), *members_of(2))
    with pytest.raises(smallnn.Error, match="members 0 and 1 share a tensor"):
        ensemble.fit(X, Y, **fit)
    assert not ensemble.members[0].optimizer.state
    assert norm.num_batches_tracked == 0


def test_mistakes_are_named():
    models, optimizers = members_of(2)
    with pytest.raises(smallnn.Error, match="2 models, 1 optimizers"):
        smallnn.compile_ensemble(classify, models, optimizers[:1])
    with pytest.raises(smallnn.Error, match="optimizers 0 and 1 have a parameter in common"):
        smallnn.compile_ensemble(classify, models, optimizers[:1] * 2)
    ensemble = smallnn.compile_ensemble(classify, models, optimizers)
    with pytest.raises(smallnn.Error, match="3 values for 2 members"):
        ensemble.fit(X, PerMember([Y] * 3), epochs=1, batch_size=8)
    with pytest.raises(smallnn.Error, match=r"2 of 2 members failed; .* found 9"):
        ensemble.fit(X, torch.where(torch.arange(22) == 9, 9, Y), epochs=1, batch_size=8)
    with pytest.raises(smallnn.Error, match=r"member 0: .*test_ensemble.py"):
        smallnn.compile_ensemble(lambda m, x: x.sum(), models, optimizers).fit(
            X, epochs=1, batch_size=8
        )
