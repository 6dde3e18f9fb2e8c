"""Twenty steps give torch.optim's losses, parameters and state, on each schedule."""

import pytest
from networks import NARROW, OPTIMIZERS, WIDE, Mlp

from bench.binding import Tensors

STEPS = 20
DEFAULTS = [(name, {}) for name in OPTIMIZERS]
OPTIONS = [
    ("sgd", {"lr": 0.05, "momentum": 0.9, "dampening": 0.3, "weight_decay": 0.1}),
    ("sgd", {"lr": 0.05, "momentum": 0.8, "nesterov": True, "clip_norm": 0.5}),
    ("adam", {"beta1": 0.5, "beta2": 0.7, "eps": 1e-3, "amsgrad": True, "weight_decay": 0.1}),
    ("adamw", {"eps": 1e-3, "weight_decay": 0.5, "clip_norm": 0.5, "clip_value": 0.003}),
    (
        "rmsprop",
        {
            "lr": 1e-3,
            "alpha": 0.9,
            "eps": 1e-3,
            "momentum": 0.5,
            "centered": True,
            "weight_decay": 0.1,
            "clip_value": 0.01,
        },
    ),
]
# With the default eps, a gradient that is zero but for rounding still moves its weight by lr. Among
# the wide network's weights some always are, so it runs with a larger one.
NETWORKS = [
    *(Mlp(NARROW, *choice, dtype) for choice in DEFAULTS for dtype in ("f32", "f64")),
    *(Mlp(NARROW, *choice, "f64") for choice in OPTIONS),
    *(Mlp(WIDE, *choice, "f32") for choice in OPTIONS),
    Mlp(WIDE, *OPTIONS[3], "f64"),
]


def describe(network):
    width = "wide" if network.widths == WIDE else "narrow"
    return "-".join([width, network.dtype, network.optimizer, *network.settings])


def train(model, twin, batches):
    twin.check_losses([model.step(Tensors(x)) for x in batches], [twin.step(x) for x in batches])
    twin.check_parameters_and_state()


@pytest.mark.parametrize("rows", [5, 100, "many"])
@pytest.mark.parametrize("network", NETWORKS, ids=describe)
def test_training_follows_pytorch(load, count_rows, network, rows):
    model, rows = load(network.source), count_rows(network.source, rows)
    train(model, network.twin(model), [network.batch(rows, seed) for seed in range(STEPS)])


@pytest.mark.parametrize("network", [Mlp(NARROW, *x, "f64") for x in OPTIONS], ids=describe)
def test_a_changed_hyperparameter_is_used_at_once(load, network):
    model = load(network.source)
    twin = network.twin(model)
    numbers = {name: x for name, x in ({"lr": 0.01} | network.settings).items() if x is not True}
    for seed, (name, value) in enumerate(numbers.items()):
        train(model, twin, [network.batch(20, seed)])
        model.set_hyperparameter(name, value / 2)
        twin.set_hyperparameter(name, value / 2)
    train(model, twin, [network.batch(20)])


def test_adam_with_betas_of_zero_follows_pytorch(load):
    network = Mlp(NARROW, *OPTIONS[2], "f64")
    model = load(network.source)
    twin = network.twin(model)
    for name in ("beta1", "beta2"):
        model.set_hyperparameter(name, 0.0)
        twin.set_hyperparameter(name, 0.0)
    train(model, twin, [network.batch(20, seed) for seed in range(3)])
