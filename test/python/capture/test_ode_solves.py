"""torchdiffeq's solvers inside a compiled function, and smallnn.odeint inside and outside one."""

import copy
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import torchdiffeq
from eager import assert_close, assert_same_gradients, assert_same_training, count_ops, texts
from torch import nn
from torchdiffeq import odeint, odeint_adjoint

import smallnn

TIGHT = {"rtol": 1e-7, "atol": 1e-8}


@pytest.fixture(autouse=True)
def _in_float64():
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


class Kinetics(nn.Module):
    """Known equations with a trainable constant, a forcing in time and a network."""

    def __init__(self):
        super().__init__()
        self.log_rate = nn.Parameter(torch.tensor(-0.5))
        self.net = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))

    def forward(self, t, y):
        du = torch.empty_like(y)
        du[:, 0] = -self.log_rate.exp() * y[:, 0] * y[:, 1]
        du[:, 1] = y[:, 0] - y[:, 1]
        du[:, 2:] = self.net(y) + torch.sin(3 * t)
        return du


class Fit(nn.Module):
    def __init__(self, solve):
        super().__init__()
        self.solve, self.rhs, self.encoder = solve, Kinetics(), nn.Linear(3, 3)
        self.register_buffer("times", torch.tensor([0.0, 0.2, 0.5, 0.6, 1.0]))

    def forward(self, x):
        solutions = self.solve(self, x)
        leaves = torch.utils._pytree.tree_leaves(solutions)
        return sum(y.sin().mean() for y in leaves), solutions


def batches(*sizes):
    return [(torch.rand(rows, 3),) for rows in sizes]


def oscillator(model, x):
    """Unbatched, from a trainable start, and backwards in time."""

    def slope(t, y):
        position, speed = y
        return torch.stack([speed, -model.rhs.log_rate.exp() * position + t * x.mean()])

    return torchdiffeq.odeint(slope, model.encoder.bias[:2], -model.times, method="midpoint")


def with_context(model, x):
    """A tuple of states, a value from outside for each row, and trainable times."""
    context = model.encoder(x)

    def slope(t, states):
        y, _ = states
        return context * y.cos(), y.square().sum(1)

    times = model.times * model.rhs.log_rate.exp()
    return odeint(slope, (x, x.new_zeros(len(x))), times, method="euler")


def hamiltonian(model, x):
    def slope(t, y):
        with torch.enable_grad():
            energy = model.rhs.net(y.requires_grad_(True)).sum()
            return torch.autograd.grad(energy, y, create_graph=True)[0].roll(1, 1)

    return odeint(slope, x, model.times, method="midpoint")


def chained(model, x):
    """Each solve starts from the last, and a derivative is taken through both."""
    y = x = x.clone().requires_grad_()
    for _ in range(2):
        y = odeint(lambda t, y: model.encoder(y).tanh(), y, model.times[:3], method="euler")[-1]
    return y, torch.autograd.grad(y.sum(), x, create_graph=True)


def without_gradient(model, x):
    with torch.no_grad():
        y = odeint(model.rhs, x, model.times, method="euler")
    return model.encoder(y)


def in_small_steps(model, x):
    return odeint(model.rhs, x, model.times, method="midpoint", options={"step_size": 0.07})


def test_fixed_steps_match_torchdiffeq():
    cases = [oscillator, with_context, hamiltonian, chained, without_gradient, in_small_steps]
    model = Fit(lambda model, x: {case.__name__: case(model, x) for case in cases})
    assert_same_gradients(model, batches(5, 70, 1))


@pytest.mark.parametrize(
    ("solve", "options"), [(odeint, {"method": "rk4"}), (odeint, TIGHT), (odeint_adjoint, TIGHT)]
)
def test_training_matches_torchdiffeq(solve, options):
    model = Fit(lambda model, x: solve(model.rhs, model.encoder(x), model.times, **options))
    assert_same_training(model, batches(*[4] * (3 if solve is odeint_adjoint else 20)))


def test_a_solve_is_one_op_for_any_batch():
    model = Fit(lambda model, x: smallnn.odeint(model.rhs, x, model.times))
    (text,) = texts(model, batches(4, 9, 1))
    assert (count_ops(text, "odeint"), count_ops(text, "dense")) == (1, 2)


def test_a_loop_beside_a_solve_is_still_rolled():
    def solve(model, x):
        for _ in range(10):
            x = model.encoder(x).tanh()
        return odeint(model.rhs, x, model.times)

    (text,) = texts(Fit(solve), batches(4))
    assert count_ops(text, "scan") == 1


def test_torchdiffeq_is_left_as_it_was():
    before = [(f.__code__, f.__kwdefaults__) for f in (odeint, odeint_adjoint)]
    texts(Fit(in_small_steps), batches(2))
    assert [(f.__code__, f.__kwdefaults__) for f in (odeint, odeint_adjoint)] == before


def test_a_distribution_is_validated_on_the_solution_and_not_on_the_start():
    def likelihood(y0):
        y = smallnn.odeint(lambda t, y: 1 - y, y0, torch.arange(2.0))[-1]
        return torch.distributions.Normal(y, y).log_prob(y)

    (text,) = texts(likelihood, [(torch.zeros(2, 3),)])
    assert "`scale` of a Normal breaks its constraint" in text


def test_a_changing_tolerance_needs_no_new_code():
    def solve(x, rtol):
        return odeint(lambda t, y: -y, x, torch.arange(2.0), rtol=rtol)

    assert len(texts(solve, [(torch.ones(2, 3), rtol) for rtol in (1e-3, 1e-4, 1e-5, 1e-6)])) == 2


def test_torchdiffeq_may_be_imported_while_recording():
    script = """if True:
        import torch, smallnn
        def solve(y):
            from torchdiffeq import odeint
            return odeint(lambda t, y: -y, y, torch.arange(2.0))
        assert "odeint" in smallnn.compile(solve).mlir(torch.ones(2, 3))"""
    folder = Path(smallnn.__file__).parent.parent
    subprocess.run([sys.executable, "-c", script], cwd=folder, check=True)


@pytest.mark.parametrize("method", ["tsit5", "stiff"])
def test_own_solvers_match_torchdiffeq_compiled_and_eagerly(method):
    def solve(model, x):
        return smallnn.odeint(model.rhs, model.encoder(x), model.times, method=method, **TIGHT)

    def results(model, run):
        return run(x), [parameter.grad for parameter in model.parameters()]

    def eagerly(model):
        def run(x):
            (result := model(x))[0].backward()
            return result

        return results(model, run)

    (x,), model = batches(5)[0], Fit(solve)
    twin, reference = copy.deepcopy(model), copy.deepcopy(model)
    reference.solve = lambda model, x: odeint(model.rhs, model.encoder(x), model.times, **TIGHT)
    expected = eagerly(reference)
    step = smallnn.compile(model, torch.optim.SGD(model.parameters()))
    assert_close(results(model, step.backward), expected, "compiled")
    assert_close(eagerly(twin), expected, "eager")


def test_a_row_does_not_depend_on_the_others():
    def solve(y0):
        return smallnn.odeint(lambda t, y: t - y * y, y0, torch.arange(3.0), rtol=1e-3)

    y0 = torch.tensor([[1.0], [100.0], [2.0]])
    torch.testing.assert_close(solve(y0)[:, :1], solve(y0[:1]), rtol=1e-12, atol=0)


def test_an_eager_gradient_is_that_of_the_solve_as_it_ran():
    """A falling ball, whose gravity is computed outside and then replaced."""
    root, times = (
        torch.tensor(3.0, requires_grad=True),
        torch.tensor([0.0, 2.0], requires_grad=True),
    )
    gravity = root * root

    def fall(t, state):
        return state[1], -gravity

    height, _ = smallnn.odeint(fall, (torch.tensor(5.0), torch.tensor(0.0)), times, method="stiff")
    gravity = torch.tensor(0.0)
    height[-1].backward()
    assert_close((height.detach(), root.grad), (torch.tensor([5.0, -13.0]), torch.tensor(-12.0)))
    assert_close(times.grad, torch.tensor([18.0, -18.0]))


def test_an_eager_solve_may_detach_all_that_has_a_gradient():
    rate = torch.ones((), requires_grad=True)
    y = smallnn.odeint(
        lambda t, y: rate.detach(), torch.zeros(1), torch.arange(2.0), method="euler"
    )
    y.sum().backward()
    assert (y.tolist(), rate.grad) == ([[0], [1]], None)


def test_an_eager_solve_names_its_line_and_the_shape_of_its_time():
    with pytest.raises(smallnn.Error, match=r"test_ode_solves.py:\d+.* the times must"):
        smallnn.odeint(lambda t, y: y, torch.ones(1), torch.zeros(2), method="euler")
    with pytest.raises(smallnn.Error, match=r"`t` is \[3, 1\]"):
        smallnn.odeint(lambda t, y: torch.stack([t, y[:, 0]]), torch.ones(3, 2), torch.arange(2.0))


def counting(model, x):
    def slope(t, y):
        model.nfe = getattr(model, "nfe", 0) + 1
        return y

    return odeint(slope, x, model.times)


def with_slope(slope, solve=odeint, **options):
    return lambda model, x: solve(
        lambda t, y: slope(model, y), model.encoder(x), model.times, **options
    )


def with_options(**options):
    return with_slope(lambda model, y: -y, **options)


REFUSED = {
    "the method 'dopri8' is not supported": with_options(method="dopri8"),
    "the method 'stiff' is not supported": with_options(method="stiff"),
    "the option `interp`": with_options(method="rk4", options={"interp": "cubic"}),
    "the option `jump_t`": with_options(options={"jump_t": torch.ones(1)}),
    "`rtol` must be one number": with_options(rtol=torch.ones(3)),
    "events and callbacks": with_options(event_fn=lambda t, y: y.sum()),
    "changes `model.nfe`": counting,
    "changes its argument": with_slope(lambda model, y: y.clamp_(min=0)),
    "an outer tensor in place": with_slope(lambda model, y: y * model.times.add_(1).sum()),
    "random numbers, in dropout": with_slope(lambda model, y: nn.functional.dropout(y)),
    r"the shape \[4, 2\] for a state": with_slope(lambda model, y: y[:, :2]),
    "one tensor for each state": with_slope(lambda model, y: (y, y)),
    "a solve within": with_slope(lambda model, y: odeint(model.rhs, y, model.times)[-1]),
    "not in `adjoint_params`": with_slope(
        lambda model, y: model.encoder(y), odeint_adjoint, adjoint_params=()
    ),
    "mixes the rows": with_slope(lambda model, y: y - y.mean(0), smallnn.odeint),
    "mixes the rows on": with_slope(lambda model, y: y.roll(1, 0), smallnn.odeint),
    "`t` must be": lambda model, x: smallnn.odeint(model.rhs, x, [0.0, 1.0]),
    "`y0` must be": lambda model, x: smallnn.odeint(model.rhs, x.long(), model.times),
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_cannot_be_compiled_is_refused_at_its_line(message):
    model = Fit(REFUSED[message])
    before = copy.deepcopy(model.state_dict())
    with pytest.raises(smallnn.Error, match=rf"test_ode_solves.py:\d+: odeint: .*{message}"):
        smallnn.compile(model, torch.optim.SGD(model.parameters()))(torch.rand(4, 3))
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)
    assert not hasattr(model, "nfe")


def test_a_solution_that_blows_up_leaves_the_weights_untouched():
    rate = nn.Parameter(torch.tensor(1.0))
    optimizer = torch.optim.Adam([rate])
    step = smallnn.compile(
        lambda y0: smallnn.odeint(lambda t, y: rate * y * y, y0, torch.arange(2.0)).sum(), optimizer
    )
    with pytest.raises(smallnn.Error, match="row 1"):
        step(torch.tensor([[0.5], [2.0], [0.1]]))
    assert rate.item() == 1
    assert not optimizer.state
    assert_close(step(torch.tensor([[0.5]])), torch.tensor(1.5))
