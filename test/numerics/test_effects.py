"""Buffers, outputs of training, checks and parameter groups."""

import numpy as np
import pytest
import torch
from networks import in_f64
from tolerances import Tolerance

from bench.binding import Role, SmallnnError, Tensors

TRACKING = """snn.model @tracking {
  %x = input "x" : f32[rows, 3]
  %w = parameter "w", init = ones : f32[3]
  %this = buffer "this", init = [1, 2, 3] : f32[3]
  %that = buffer "that" : f32[3]
  %seen = buffer "seen" : i64
  %negative = buffer "negative" : bool[3]

  %y = mul %x, %this
  %z = mul %y, %w
  %loss = mean %z
  sgd %loss, lr = 0

  assign %this, %that, entries = [train]
  assign %that, %this, entries = [train]
  %rows = extent of = rows
  %count = add %seen, %rows
  assign %seen, %count
  %below = lt %x, 0
  %any = any %below, axes = 0
  assign %negative, %any
  %small = lt %x, 100
  check "x is too large" %small, %x
  %place = arange : i64[rows]
  output "place" %place
  output "y" %y, entries = [train, evaluate]
  output "loss" %loss, entries = [train]
}"""


def buffers(model):
    return [model.get(Role.PARAMETER, x).tolist() for x in ("this", "that", "seen", "negative")]


@pytest.mark.parametrize("rows", [2, 150])
def test_a_step_sees_the_old_buffers_and_commits_the_new(load, rows):
    model, x = load(TRACKING, threads=2), np.float32([[1, -1, 2]] * rows)
    loss = model.step(Tensors({"x": x}))
    assert buffers(model) == [[0, 0, 0], [1, 2, 3], rows, [False, True, False]]
    assert model.get(Role.OUTPUT, "y").tolist() == [[1, -2, 6]] * rows
    assert model.get(Role.OUTPUT, "loss") == np.float32(loss)

    model.predict(Tensors({"x": -x}))
    assert buffers(model) == [[0, 0, 0], [1, 2, 3], 2 * rows, [True, False, True]]
    assert model.get(Role.OUTPUT, "place").tolist() == list(range(rows))


def test_each_step_of_a_long_call_sees_the_buffers_of_the_one_before(load):
    model = load(TRACKING)
    data = Tensors({"x": np.ones((12, 3), np.float32)})
    assert model.fit(data, epochs=1, batch_rows=4, shuffle=False) == pytest.approx([4 / 3])
    assert buffers(model)[:3] == [[0, 0, 0], [1, 2, 3], 12]


def test_a_failed_check_gives_its_message_and_assigns_nothing(load):
    model, x = load(TRACKING), np.ones((150, 3), np.float32)
    before, x[140, 1] = buffers(model), 256
    for call in (model.step, model.predict):
        with pytest.raises(SmallnnError, match=r"x is too large.*(140.*256|256.*140)"):
            call(Tensors({"x": x}))
    assert buffers(model) == before


GUARDED = """snn.model @guarded {
  %words = input "words" : i64[rows, time]
  %lengths = input "lengths" : i64[rows]
  %picks = input "picks" : i64[rows, 1]
  %divisors = input "divisors" : i64[rows]
  %noise = input "noise" : f32[rows, time, 1]

  %table = parameter "table", init = normal : f32[20, 3]
  %vectors = embedding %words, weight = %table, padding_idx = 0
  %noisy = add %vectors, %noise
  %all, %last = gru "gru" %noisy, features = 3, batch_first = true, bidirectional = true,
      lengths = %lengths
  %second = select %all, axis = 1, index = 1
  %normal = batch_norm "norm" %second
  %picked = gather %normal, %picks
  %shares = floor_div 6, %divisors
  output "shares" %shares, entries = [train]
  %loss = mse %picked, 1
  adam %loss
}"""


def guarded_batch(rows=4, time=3):
    random = np.random.default_rng(0)
    return {
        "words": np.resize([0, 1, 2, 2, 1], (rows, time)),
        "lengths": np.full(rows, min(time, 2)),
        "picks": random.integers(0, 6, (rows, 1)),
        "divisors": np.full(rows, 2),
        "noise": random.normal(size=(rows, time, 1)).astype(np.float32),
    }


def with_one(name, value):
    batch = guarded_batch()
    batch[name][2] = value
    return batch


@pytest.mark.parametrize(
    ("batch", "message"),
    [
        (with_one("words", 20), "embedding index is outside 0 to 19.*20"),
        (with_one("words", -1), "embedding index is outside 0 to 19.*-1"),
        (with_one("words", 2**32), "embedding index is outside 0 to 19"),
        (with_one("lengths", 0), "length is outside 1 to time"),
        (with_one("lengths", 4), "length is outside 1 to time.*4"),
        (with_one("picks", 6), "index is outside 0 to 5.*6"),
        (with_one("divisors", 0), "an integer is divided by zero"),
        (guarded_batch(time=1), "index is outside -time to time - 1"),
        (guarded_batch(rows=1), "batch norm needs more than one value for each channel"),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_bad_data_is_named_and_changes_nothing(load, batch, message):
    model = load(GUARDED)
    slots = model.describe().slots_of(Role.PARAMETER, Role.STATE)
    before = [model.get(slot.role, slot.name).tobytes() for slot in slots]
    with pytest.raises(SmallnnError, match=message):
        model.step(Tensors(batch))
    assert [model.get(slot.role, slot.name).tobytes() for slot in slots] == before


@pytest.mark.parametrize("rows", [4, 150])
def test_padding_reaches_no_gradient(load, rows):
    model, batch = load(GUARDED), guarded_batch(rows)
    names = [slot.name for slot in model.describe().slots_of(Role.GRADIENT)]
    loss = model.gradients(Tensors(batch))
    expected = [model.get(Role.GRADIENT, name) for name in names]
    assert model.get(Role.GRADIENT, "table").any(axis=1).tolist() == [0, 1, 1] + [0] * 17

    batch["noise"][:, 2] = np.nan
    assert model.gradients(Tensors(batch)) == loss
    for name, gradient in zip(names, expected, strict=True):
        Tolerance.EXACT.check(model.get(Role.GRADIENT, name), gradient, name)


GROUPS = {
    "sgd": (torch.optim.SGD, {"lr": 0.1, "momentum": 0.9, "dampening": 0.5, "maximize": True}),
    "adam": (torch.optim.Adam, {"lr": 0.02, "weight_decay": 0.1}),
    "adagrad": (torch.optim.Adagrad, {"lr_decay": 0.1, "weight_decay": 0.1}),
    "adadelta": (torch.optim.Adadelta, {"rho": 0.8, "weight_decay": 0.1}),
    "adamax": (torch.optim.Adamax, {"eps": 1e-3, "maximize": True, "weight_decay": 0.1}),
    "radam": (torch.optim.RAdam, {"lr": 0.02, "weight_decay": 0.1}),
}
CLIP_NORM = 0.1


def grouped():
    """A chain of layers, each named as its optimizer, after one that none trains."""
    lines = ['%x = input "x" : f64[rows, 3]', '%h0 = linear "left" %x, features = 3, bias = false']
    for n, name in enumerate(GROUPS):
        lines += [f'%z{n} = linear "{name}" %h{n}, features = 3', f"%h{n + 1} = add %z{n}, %x"]
    lines += [f"%loss = mse %h{n + 1}, 1"]
    for name, (_, options) in GROUPS.items():
        settings = "".join(f", {key} = {str(x).lower()}" for key, x in options.items())
        lines += [f'{name} "{name}" %loss, parameters = ["{name}"]{settings}']
    return "snn.model @groups {\n" + "\n".join(lines) + f", clip_norm = {CLIP_NORM}\n}}\n"


def test_groups_keep_their_own_settings_and_counts_under_one_norm(load):
    model = load(grouped())
    names = [slot.name for slot in model.describe().slots_of(Role.GRADIENT)]
    p = {name: in_f64(model.get(Role.PARAMETER, name)).requires_grad_() for name in names}
    left = in_f64(model.get(Role.PARAMETER, "left.weight"))
    optimizers = {
        name: kind([p[f"{name}.weight"], p[f"{name}.bias"]], **options)
        for name, (kind, options) in GROUPS.items()
    }
    for step, x in enumerate(in_f64(np.random.default_rng(0).normal(size=(20, 5, 3)))):
        if step == 10:
            model.set_hyperparameter("adam.lr", 0.5)
            optimizers["adam"].param_groups[0]["lr"] = 0.5
        h = x @ left.T
        for name, optimizer in optimizers.items():
            optimizer.zero_grad()
            h = h @ p[f"{name}.weight"].T + p[f"{name}.bias"] + x
        (h - 1).square().mean().backward()
        assert torch.nn.utils.clip_grad_norm_(p.values(), CLIP_NORM) > CLIP_NORM
        for optimizer in optimizers.values():
            optimizer.step()
        model.step(Tensors({"x": x.numpy()}))

    Tolerance.EXACT.check(model.get(Role.PARAMETER, "left.weight"), left)
    for name, parameter in p.items():
        group = name.split(".")[0]
        Tolerance.TRAINING.check(model.get(Role.PARAMETER, name), parameter.detach(), name)
        for key, state in optimizers[group].state[parameter].items():
            slot = f"{group if key == 'step' else name}.{key}"
            Tolerance.TRAINING.check(model.get(Role.STATE, slot), state, slot)
