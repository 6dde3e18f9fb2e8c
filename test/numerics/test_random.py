"""Initialisers, dropout and noise have the right distributions, and repeat from a seed."""

import math

import numpy as np
import pytest
import torch
from artifact import Entry
from tolerances import Tolerance
from torch.nn import init

from bench.binding import Role, Tensors

# A sound sample is further out than this many standard errors once in two million times.
SIGMAS = 5
OUT, IN = 150, 200
INITIALIZERS = {
    "uniform": init.uniform_,
    "uniform(-3, 5)": lambda w: init.uniform_(w, -3, 5),
    "normal": init.normal_,
    "normal(2, 0.5)": lambda w: init.normal_(w, 2, 0.5),
    "xavier_uniform": init.xavier_uniform_,
    "xavier_normal(3)": lambda w: init.xavier_normal_(w, 3),
    "kaiming_uniform(2)": lambda w: init.kaiming_uniform_(w, 2),
    "kaiming_normal": init.kaiming_normal_,
}


def assert_same_distribution(actual, expected):
    """The two-sample Kolmogorov-Smirnov test."""
    a, b = np.sort(actual, None), np.sort(np.asarray(expected), None)
    points = np.concatenate([a, b])
    distance = np.abs(a.searchsorted(points) / a.size - b.searchsorted(points) / b.size).max()
    assert distance < SIGMAS / 2 * math.sqrt(1 / a.size + 1 / b.size)


def assert_uncorrelated(a, b):
    assert abs(np.corrcoef(a.ravel(), b.ravel())[0, 1]) < SIGMAS / math.sqrt(a.size)


def assert_independent_elements(x):
    assert_uncorrelated(x[1:], x[:-1])
    assert_uncorrelated(x[:, 1:], x[:, :-1])


def initializers(dtype):
    lines = [
        f'%p{n} = parameter "{text}", init = {text} : {dtype}[{OUT}, {IN}]\noutput "{n}" %p{n}'
        for n, text in enumerate(INITIALIZERS)
    ]
    return f"""snn.model @initializers {{
      {" ".join(lines)}
      %list = parameter "list", init = [[1, 2, 3], [4, 5, -0.5]] : {dtype}[2, 3]
      %x = input "x" : {dtype}[rows, 9]
      %h = linear "layer" %x, features = 3000
      %noise = randn_like %h
      %sample = add %h, %noise
      output "mean" %h
      output "sample" %sample
    }}"""


@pytest.fixture(params=["f32", "f64"])
def source(request):
    torch.manual_seed(0)
    return initializers(request.param)


@pytest.mark.parametrize("text", INITIALIZERS)
def test_an_initializer_has_pytorchs_distribution(load, source, text):
    weight = load(source).get(Role.PARAMETER, text)
    assert_same_distribution(weight, INITIALIZERS[text](torch.empty(OUT, IN)))
    assert_independent_elements(weight)


def test_linear_starts_as_pytorchs_does(load, source):
    for name, expected in torch.nn.Linear(9, 3000).state_dict().items():
        assert_same_distribution(load(source).get(Role.PARAMETER, f"layer.{name}"), expected)


def test_a_list_initializes_in_c_order(load, source):
    assert load(source).get(Role.PARAMETER, "list").tolist() == [[1, 2, 3], [4, 5, -0.5]]


def test_parameters_and_seeds_draw_independently(load, source):
    first = load(source, seed=1).get(Role.PARAMETER, "uniform")
    assert (first == load(source, seed=1).get(Role.PARAMETER, "uniform")).all()
    assert_uncorrelated(first, load(source, seed=1).get(Role.PARAMETER, "uniform(-3, 5)"))
    for seed in (2, 1 + 2**32):
        assert_uncorrelated(first, load(source, seed=seed).get(Role.PARAMETER, "uniform"))


def test_noise_is_standard_normal(load, source):
    model = load(source)
    model.predict(Tensors({"x": np.zeros((70, 9), model.get(Role.PARAMETER, "list").dtype)}))
    noise = model.get(Role.OUTPUT, "sample") - model.get(Role.OUTPUT, "mean")
    assert_same_distribution(noise, torch.randn(noise.shape))
    assert_independent_elements(noise)
    assert_uncorrelated(noise[:6], noise[64:])


def test_noise_has_the_rows_of_an_input_that_nothing_reads(load):
    model = load("""snn.model @prior {
      %x = input "x" : f32[rows, 9]
      %noise = randn_like %x
      output "noise" %noise
    }""")
    model.predict(Tensors({"x": np.zeros((70, 9), np.float32)}))
    assert model.get(Role.OUTPUT, "noise").shape == (70, 9)


# With x the identity, the gradient of each weight is the factor that dropout gave one element.
ROWS, COLUMNS = 150, 67
DROPOUT = f"""snn.model @dropout {{
  %x = input "x" : f32[rows, {ROWS}]
  %w = parameter "w", init = uniform(1, 2) : f32[{ROWS}, {COLUMNS}]
  %v = parameter "v", init = uniform(1, 2) : f32[{ROWS}, {COLUMNS}]
  %a = matmul %x, %w
  %b = matmul %x, %v
  %some = dropout %a, p = 0.2
  %half = dropout %b
  %all = dropout %a, p = 0
  %none = dropout %b, p = 1
  %zeros = sub %all, %a
  %terms = concat %some, %half, %zeros, %none
  output "some" %some
  %loss = sum %terms
  sgd %loss, lr = 0.125
}}"""


def identity(rows=ROWS):
    return {"x": np.eye(rows, ROWS, dtype=np.float32)}


def next_factors(artifact, rows=ROWS):
    artifact.run(Entry.GRADIENTS, identity(rows))
    return {name: artifact.get(Role.GRADIENT, name) for name in "wv"}


@pytest.mark.parametrize(("name", "p"), [("w", 0.2), ("v", 0.5)])
def test_dropout_zeroes_its_share_and_scales_the_rest(load_artifact, name, p):
    factors = next_factors(load_artifact(DROPOUT))[name]
    Tolerance.ELEMENT.check(factors, (factors != 0) / (1 - p))
    assert abs(np.mean(factors == 0) - p) < SIGMAS * math.sqrt(p * (1 - p) / factors.size)
    assert_independent_elements(factors)
    assert_uncorrelated(factors[:64], factors[64:128])


def test_each_dropout_step_and_seed_has_its_own_mask(load_artifact):
    artifact = load_artifact(DROPOUT)
    first = next_factors(artifact)
    assert_uncorrelated(first["w"], first["v"])
    assert_uncorrelated(first["w"], next_factors(load_artifact(DROPOUT, seed=1))["w"])
    artifact.run(Entry.TRAIN, identity())
    assert_uncorrelated(first["w"], next_factors(artifact)["w"])


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize("rows", [5, ROWS])
def test_one_mask_serves_forward_and_backward_on_any_team(load_artifact, rows, workers):
    factors = next_factors(load_artifact(DROPOUT), rows)
    artifact = load_artifact(DROPOUT, workers=workers)
    before = {name: artifact.get(Role.PARAMETER, name).astype(np.float64) for name in factors}
    loss = artifact.run(Entry.TRAIN, identity(rows)).loss
    Tolerance.LONG_SUM.check(np.float32(loss), sum((before[n] * factors[n]).sum() for n in factors))
    for name in factors:
        Tolerance.ELEMENT.check(
            artifact.get(Role.PARAMETER, name), before[name] - factors[name] / 8
        )


def test_prediction_and_evaluation_drop_nothing(load_artifact):
    artifact = load_artifact(DROPOUT)
    w, v = (artifact.get(Role.PARAMETER, name).astype(np.float64) for name in "wv")
    artifact.run(Entry.PREDICT, identity())
    assert (artifact.get(Role.OUTPUT, "some") == w).all()
    loss = artifact.run(Entry.EVALUATE, identity()).loss
    Tolerance.LONG_SUM.check(np.float32(loss), w.sum() + 2 * v.sum())


SAMPLING = """snn.model @sampling {
  %x = input "x" : f32[rows, 4]
  %fine = rand : f64[rows, 4]
  %normal = randn : f32[rows, 4]
  %die = randint low = -2, high = 4 : i64[rows, 4]
  %coin = bernoulli %x
  %class = categorical %x
  %p = hyperparameter "p", value = 0.25
  %ones = full 1 : f32[rows, 4, 3]
  %channels = dropout %ones, p = %p, axes = [0, 1], training = true
  %outer = scan %plane in %ones, axis = 1 {
    %inner = scan %element in %plane, axis = 1 {
      %draw = rand : f32[rows]
      yield %draw
    }
    yield %inner
  }
  %on = constant 1 : f32[1, 1]
  %off = constant 0 : f32[1, 1]
  %series = full 1 : f32[rows, 4, 1]
  %between = rnn %series, weights = [%on, %off, %on, %off], bias = false, layers = 2,
      nonlinearity = relu, dropout = 0.5, training = true, batch_first = true
  %attended = attention %series, %series, %series, dropout = 0.5, training = true
  output "fine" %fine
  output "normal" %normal
  output "die" %die
  output "coin" %coin
  output "class" %class
  output "channels" %channels
  output "scan" %outer
  output "between" %between
  output "attended" %attended
}"""
CHANCES = [0.1, 0, 1, 0.5]
DRAWS = 5000


@pytest.fixture
def sampled(load):
    model = load(SAMPLING)
    model.predict(Tensors({"x": np.float32([CHANCES] * DRAWS)}))
    return lambda name: model.get(Role.OUTPUT, name)


def test_samples_have_pytorchs_distributions(sampled):
    torch.manual_seed(0)
    chances, ones = torch.tensor([CHANCES] * DRAWS), torch.ones(DRAWS, 4, 1)
    dropout = torch.nn.functional.dropout
    expected = {
        "fine": torch.rand(DRAWS),
        "normal": torch.randn(DRAWS),
        "die": torch.randint(-2, 4, [DRAWS]),
        "coin": chances.bernoulli(),
        "class": chances.multinomial(1),
        "channels": dropout(ones, 0.25),
        "scan": torch.rand(DRAWS),
        "between": dropout(ones),
        "attended": dropout(ones.expand(-1, 4, 4) / 4).sum(2),
    }
    for name, sample in expected.items():
        assert_same_distribution(sampled(name), sample)
    assert set(sampled("class")) == {0, 2, 3}
    assert (sampled("coin")[:, 1:3] == [0, 1]).all()
    assert (sampled("fine") * 2**24 % 1).any()


def test_channel_dropout_keeps_or_drops_a_channel_whole(sampled):
    assert not np.ptp(sampled("channels"), axis=2).any()
    assert_independent_elements(sampled("channels")[..., 0])


def test_each_iteration_of_nested_scans_draws_anew(sampled):
    correlations = np.corrcoef(sampled("scan").reshape(DRAWS, -1).T) - np.eye(12)
    assert np.abs(correlations).max() < SIGMAS / math.sqrt(DRAWS)
