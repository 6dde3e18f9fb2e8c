"""What scripts do to models and optimizers between compiled steps."""

import copy

import pytest
import torch
from torch import nn
from twins import Twins, assert_close, assert_unchanged, classify, network, points, snapshot

import smallnn
from smallnn.capture import Capturer
from smallnn.compiler import Compiler

BATCH = points(10)


def other_weights():
    torch.manual_seed(5)
    return network().state_dict()


def set_data(make):
    def edit(side):
        side.model[0].weight.data = make(other_weights()["0.weight"])

    return edit


def reload_optimizer(side):
    saved = copy.deepcopy(side.optimizer.state_dict())
    for state in saved["state"].values():
        state["step"] += 40
        state["exp_avg"] *= 3
    side.optimizer.load_state_dict(saved)


def move_state(side):
    state = side.optimizer.state[side.model[0].weight]
    state["exp_avg"].data = state["exp_avg"].t().contiguous().t() * 2
    state["step"].data = state["step"].clone()


def replace_layer(side):
    side.model[1] = nn.Sigmoid()


EDITS = {
    "copy into data": lambda side: side.model[0].weight.data.copy_(other_weights()["0.weight"]),
    "new data": set_data(lambda weight: weight),
    "strided data": set_data(lambda weight: weight.t().contiguous().t()),
    "shared memory": lambda side: side.model.share_memory(),
    "load_state_dict": lambda side: side.model.load_state_dict(other_weights()),
    "optimizer's load_state_dict": reload_optimizer,
    "moved state": move_state,
    "cleared state": lambda side: side.optimizer.state.clear(),
    "one count of steps": lambda side: side.optimizer.state[side.model[0].bias]["step"].add_(9),
    "settings": lambda side: side.optimizer.param_groups[0].update(lr=0.1, betas=(0.5, 0.9)),
    "tensor as lr": lambda side: side.optimizer.param_groups[0].update(lr=torch.tensor(0.1)),
    "flag": lambda side: side.optimizer.param_groups[0].update(maximize=True),
    "frozen layer": lambda side: side.model[0].requires_grad_(False),
    "replaced layer": replace_layer,
    "other class": lambda side: setattr(side.model[1], "__class__", nn.Sigmoid),
    "forward hook": lambda side: side.model[0].register_forward_hook(lambda _, __, y: 2 * y),
}


@pytest.mark.parametrize("edit", EDITS)
def test_the_next_step_sees_an_edit(edit):
    twins = Twins()
    twins.train(*BATCH)
    for side in twins:
        EDITS[edit](side)
    twins.train(*BATCH)


def test_assigned_parameters_are_read_and_no_longer_trained():
    twins = Twins()
    twins.train(*BATCH)
    for side in twins:
        side.model[0].load_state_dict(copy.deepcopy(twins.eager.model[0].state_dict()), assign=True)
        side.model[0].weight.data *= 1
    twins.train(*BATCH)


def test_a_layer_that_is_unfrozen_or_added_later_counts_its_own_steps():
    twins = Twins(make_optimizer=lambda model: torch.optim.Adam(model[2].parameters(), lr=0.01))
    for side in twins:
        side.model[2].bias.requires_grad_(False)
    twins.train(*BATCH, steps=3)
    for side in twins:
        side.model[2].bias.requires_grad_(True)
        side.optimizer.add_param_group({"params": side.model[0].parameters(), "lr": 0.003})
    twins.train(*BATCH, steps=3)


def test_adagrad_starts_a_later_group_at_its_initial_value():
    twins = Twins(
        make_optimizer=lambda m: torch.optim.Adagrad(m[0].parameters(), initial_accumulator_value=1)
    )
    twins.ours.optimizer.add_param_group({"params": twins.ours.model[2].parameters()})
    twins.eager.optimizer = torch.optim.Adagrad(
        twins.eager.model.parameters(), initial_accumulator_value=1
    )
    twins.train(*BATCH)


OPTIMIZERS = {
    "sgd": lambda parameters: torch.optim.SGD(parameters, lr=0.1),
    "momentum": lambda parameters: torch.optim.SGD(parameters, 0.1, momentum=0.9, dampening=0.5),
    "adamw": lambda parameters: torch.optim.AdamW(parameters, amsgrad=True, fused=True),
    "rmsprop": lambda parameters: torch.optim.RMSprop(parameters, momentum=0.5, centered=True),
}


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_compiled_and_eager_steps_take_turns_on_one_state(name):
    twins = Twins(
        make_optimizer=lambda model: OPTIMIZERS[name](model.parameters()), clip_grad_norm=0.2
    )
    for _ in range(2):
        twins.train(*BATCH)
        for side in twins:
            twins.eager_step(*BATCH, side=side)
    twins.assert_alike()


def test_momentum_may_be_turned_off_and_on():
    twins = Twins(make_optimizer=lambda model: torch.optim.SGD(model.parameters(), 0.1, 0.9))
    for momentum in (0.9, 0.0, 0.5):
        for side in twins:
            side.optimizer.param_groups[0]["momentum"] = momentum
        twins.train(*BATCH)


@pytest.mark.filterwarnings("error")
def test_a_scheduler_neither_warns_nor_causes_a_recording(spy):
    twins = Twins()
    schedulers = [torch.optim.lr_scheduler.OneCycleLR(side.optimizer, 0.1, 10) for side in twins]
    captures = spy(Capturer, "capture")
    for _ in range(8):
        twins.train(*BATCH, steps=1)
        for scheduler in schedulers:
            scheduler.step()
    assert len(captures) == 1


def test_two_optimizers_train_their_own_parameters():
    twins = Twins(make_optimizer=lambda model: torch.optim.Adam(model[0].parameters()))
    ours, eager = (torch.optim.SGD(side.model[2].parameters(), lr=0.1) for side in twins)
    second = smallnn.compile(lambda x, y: classify(twins.ours.model, x, y), ours)
    for _ in range(3):
        twins.train(*BATCH, steps=1)
        second(*BATCH)
        eager.zero_grad()
        classify(twins.eager.model, *BATCH).backward()
        eager.step()
    twins.assert_alike()


def test_a_parameter_that_the_loss_does_not_reach_gets_no_state(spy):
    def loss(model, x, y):
        return classify(model, x + model[0].bias[:4].detach(), y) + model.spare.detach().sum()

    def with_spare():
        model = network()
        model.spare = nn.Parameter(torch.ones(2))
        return model

    twins, loads = Twins(loss, make_model=with_spare), spy(Compiler, "load")
    twins.train(*BATCH)
    twins.train(*points(7))
    assert twins.ours.model.spare not in twins.ours.optimizer.state
    assert len(loads) == 1


def test_a_target_network_and_the_modes_need_one_recording_each(spy):
    online, target = network(), nn.Sequential(network(), nn.Dropout(1.0))
    gap, x = smallnn.compile(lambda x: online(x) - target(x)), BATCH[0]
    captures = spy(Capturer, "capture")
    for seed in range(4):
        torch.manual_seed(seed)
        target[0].load_state_dict(network().state_dict(), assign=True)
        target.train(seed % 2 == 0)
        assert_close(gap(x), online(x) - target(x))
    assert len(captures) == 2


def test_an_argument_may_be_the_memory_of_a_parameter():
    twins, y = Twins(), points(8)[1]
    for _ in range(3):
        twins.step(twins.ours.model[0].weight.detach(), y)
        twins.eager_step(twins.eager.model[0].weight.detach(), y)
    twins.assert_alike()


def share_memory(side):
    side.model[2].bias.data = side.model[0].bias.data[:3]


REFUSED = {
    "hook": lambda side: side.model[0].weight.register_hook(lambda gradient: 2 * gradient),
    "step hooks": lambda side: side.optimizer.register_step_post_hook(lambda *_: None),
    "`step` of its own": lambda side: setattr(side.optimizer, "step", lambda: None),
    "parameter twice": lambda side: side.optimizer.param_groups[0]["params"].append(
        side.model[0].bias
    ),
    "share memory": share_memory,
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_cannot_be_followed_is_refused_on_the_next_step(message):
    twins = Twins()
    twins.train(*BATCH)
    REFUSED[message](twins.ours)
    before = snapshot(twins.ours)
    for _ in range(2):
        with pytest.raises(smallnn.Error, match=message):
            twins.step(*BATCH)
    assert_unchanged(twins.ours, before)
