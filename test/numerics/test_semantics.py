"""Cases that are easy to get wrong, beyond those of single ops."""

import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from artifact import Entry
from networks import Twin
from tolerances import Tolerance

from bench.binding import Role, SmallnnError, Tensors

SATURATION = """snn.model @saturation {
  %x = input "x" : f32[rows, 19]
  %tanh = tanh %x
  %sigmoid = sigmoid %x
  %tanh_slope = grad %tanh, %x
  %sigmoid_slope = grad %sigmoid, %x
  output "tanh" %tanh
  output "sigmoid" %sigmoid
  output "tanh slope" %tanh_slope
  output "sigmoid slope" %sigmoid_slope
}"""


@pytest.mark.parametrize("rows", [1, 70])
@pytest.mark.parametrize(("op", "x"), [("tanh", 1e10), ("sigmoid", 89)])
def test_a_saturated_activation_is_one_with_no_gradient(load, op, x, rows):
    model = load(SATURATION)
    model.predict(Tensors({"x": np.full((rows, 19), x, np.float32)}))
    assert (model.get(Role.OUTPUT, op) == 1).all()
    assert (model.get(Role.OUTPUT, f"{op} slope") == 0).all()


MASKED = """snn.model @masked {
  %x = input "x" : f32[rows, 3]
  %y = input "y" : i64[rows]
  %bias = parameter "bias", init = zeros : f32[3]
  %logits = add %x, %bias
  %loss = cross_entropy %logits, %y, ignore_index = -100
  sgd %loss
}"""


@pytest.mark.parametrize("rows", [1, 70])
def test_a_logit_of_minus_infinity_leaves_loss_and_gradient_finite(load, rows):
    model = load(MASKED)
    batch = Tensors({"x": np.float32([[-math.inf, 0, 0]] * rows), "y": np.full(rows, 1)})
    Tolerance.SUM.check(np.float32(model.gradients(batch)), math.log(2))
    Tolerance.SUM.check(model.get(Role.GRADIENT, "bias"), [0, -0.5, 0.5])
    Tolerance.SUM.check(np.float32(model.step(batch)), math.log(2))
    Tolerance.SUM.check(model.get(Role.PARAMETER, "bias"), [0, 5e-4, -5e-4])


def test_with_every_label_ignored_the_loss_is_nan_and_the_gradient_zero(load):
    model = load(MASKED)
    batch = Tensors({"x": np.ones((20, 3), np.float32), "y": np.full(20, -100)})
    assert math.isnan(model.gradients(batch))
    assert not model.get(Role.GRADIENT, "bias").any()


BINARY = """snn.model @binary {
  %x = input "x" : f32[rows]
  %y = input "y" : f32[rows]
  %bias = parameter "bias", init = 0 : f32
  %logit = add %x, %bias
  %p = sigmoid %logit
  %loss = bce %p, %y
  sgd %loss
}"""


def test_bce_of_a_sigmoid_clamps_its_log(load):
    assert load(BINARY).evaluate(Tensors({"x": np.float32([200]), "y": np.float32([0])})) == 100


@pytest.mark.parametrize("target", [-0.5, 1.5, math.nan])
def test_bce_refuses_a_target_that_is_no_probability(load, target):
    model = load(BINARY)
    with pytest.raises(SmallnnError, match="target is outside 0 to 1"):
        model.step(Tensors({"x": np.float32([0, 0]), "y": np.float32([1, target])}))
    assert model.get(Role.PARAMETER, "bias") == 0


PARAMETERS = """snn.model @parameters {
  %x = input "x" : f64[rows, 17]
  %shared = parameter "shared", init = xavier_uniform : f64[17, 17]
  %frozen = parameter "frozen", init = normal, frozen = true : f64[17]
  %unreached = parameter "unreached", init = ones : f64[17]
  %stopped = parameter "stopped", init = ones : f64[17]
  %flat = parameter "flat", init = -1 : f64[17]
  %scale = hyperparameter "scale", value = 2
  output "unreached" %unreached

  %h = dense %x, %shared, %frozen
  %a = tanh %h
  %again = dense %a, %shared
  %back = matmul %again, %shared
  %zero = relu %flat
  %one = stop_gradient %stopped
  %offset = add %zero, %one
  %y = add %back, %offset
  %error = mse %y, %x
  %squares = square %shared
  %size = mean %squares
  %penalty = mul %size, %scale
  %loss = add %error, %penalty
  adamw %loss, lr = 0.01, eps = 1e-3, weight_decay = 0.5
}"""


def train_parameters(model, rows, scale=2):
    frozen = torch.tensor(model.get(Role.PARAMETER, "frozen"))

    def loss(p, x):
        w = p["shared"]
        y = F.linear(F.linear(x, w, frozen).tanh(), w) @ w + p["flat"].relu() + 1
        return F.mse_loss(y, x) + scale * w.square().mean()

    settings = {"lr": 0.01, "eps": 1e-3, "weight_decay": 0.5}
    twin = Twin(model, ["shared", "flat"], loss, "adamw", settings)
    batch = {"x": np.random.default_rng(0).normal(size=(rows, 17))}
    for _ in range(5):
        twin.check_losses(model.step(Tensors(batch)), twin.step(batch))
    twin.check_parameters_and_state()


@pytest.mark.parametrize("rows", [1, 5, 150, 1100])
def test_a_shared_weight_sums_its_gradients_and_is_updated_once(load, rows):
    train_parameters(load(PARAMETERS), rows)


def test_a_declared_hyperparameter_changes_the_loss_at_once(load):
    model = load(PARAMETERS)
    model.set_hyperparameter("scale", 30)
    train_parameters(model, 5, scale=30)


def test_the_next_step_uses_weights_that_were_set(load):
    model = load(PARAMETERS)
    model.gradients(Tensors({"x": np.ones((150, 17))}))
    model.set_parameters({"shared": np.eye(17), "frozen": np.ones(17)})
    train_parameters(model, 150)


@pytest.mark.parametrize("name", ["frozen", "unreached", "stopped"])
def test_a_parameter_with_no_gradient_is_skipped_whole(load, name):
    model = load(PARAMETERS)
    before = model.get(Role.PARAMETER, name)
    train_parameters(model, 5)
    assert (model.get(Role.PARAMETER, name) == before).all()
    with pytest.raises(SmallnnError, match=name):
        model.get(Role.STATE, f"{name}.exp_avg")


def test_a_parameter_with_a_zero_gradient_still_decays(load):
    model = load(PARAMETERS)
    train_parameters(model, 5)
    Tolerance.ELEMENT.check(model.get(Role.PARAMETER, "flat"), np.full(17, -(0.995**5)))


ACROSS_ROWS = """snn.model @across_rows {
  %x = input "x" : f64[rows, 9]
  %y = input "y" : i64[rows]
  %h = linear "hidden" %x, features = 33, bias = false
  %mean = mean %h, axes = 0
  %centred = sub %h, %mean
  %a = tanh %centred
  %logits = linear "out" %a, features = 3
  %slope = grad %logits, %x
  %steepness = mse %slope, 0
  %error = cross_entropy %logits, %y, [1, 2, 0.5], ignore_index = 1
  %loss = add %error, %steepness
  sgd %loss, lr = 0.1
}"""


def across_rows(p, x, y):
    h = F.linear(x.requires_grad_(), p["hidden.weight"])
    logits = F.linear((h - h.mean(0)).tanh(), p["out.weight"], p["out.bias"])
    (slope,) = torch.autograd.grad(logits.sum(), x, create_graph=True)
    error = F.cross_entropy(logits, y, x.new_tensor([1, 2, 0.5]), ignore_index=1)
    return error + slope.square().mean()


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize("rows", [5, 64, 200, 1100])
def test_a_loss_that_mixes_rows_and_holds_a_derivative_trains(load_artifact, rows, workers):
    artifact = load_artifact(ACROSS_ROWS, workers=workers)
    names = ["hidden.weight", "out.weight", "out.bias"]
    twin = Twin(artifact, names, across_rows, "sgd", {"lr": 0.1})
    batch = {"x": np.random.default_rng(0).normal(size=(rows, 9)), "y": np.arange(rows) % 3}
    for _ in range(3):
        twin.check_losses(artifact.run(Entry.TRAIN, batch).loss, twin.step(batch))
    twin.check_parameters_and_state()
