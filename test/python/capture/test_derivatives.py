"""`torch.autograd.grad` inside a loss."""

import pytest
import torch
from eager import Cases, assert_same_gradients, assert_same_training
from torch import nn
from torch.autograd import grad

import smallnn


def derivative(y, x, weight=None):
    return grad(y, x, torch.ones_like(y) if weight is None else weight, create_graph=True)[0]


def fourth_order(x, _):
    y = (x * x.roll(1, 1)).tanh()
    for _ in range(4):
        y = derivative(y, x)
    return y


def laplacian(x, _):
    slope = derivative(x.softmax(1)[:, 0], x)
    return sum(derivative(slope[:, i], x)[:, i] for i in range(x.shape[1]))


def forward_mode(x, v):
    """The derivative of a pullback by its weight."""
    y = x.sin().cumsum(1)
    weight = torch.zeros_like(y, requires_grad=True)
    return derivative(derivative(y, x, weight), weight, v)


def hessian_times_gradient(x, _):
    slope = derivative(x.sin().prod(1), x)
    return derivative(slope, x, slope)


def several(x, y):
    y = y.clone().requires_grad_()
    return grad([(x * y).sum(), x.exp() + y], [x, y], [None, x], create_graph=True)


def twins(x, y):
    a, b = y.detach().requires_grad_(), y.detach().requires_grad_()
    return derivative(a * b.sin() * x, a)


def unused(x, y):
    y = y.clone().requires_grad_()
    found = grad(x.square().sum(), [x, y], create_graph=True, allow_unused=True)
    return found, grad(x.square().sum(), y, create_graph=True, materialize_grads=True)


CASES = {
    "fourth_order": fourth_order,
    "laplacian": laplacian,
    "forward_mode": forward_mode,
    "hessian_times_gradient": hessian_times_gradient,
    "several": several,
    "twins": twins,
    "unused": unused,
    "weighted_by_itself": lambda x, _: derivative(y := x.tanh(), x, y),
    "of_a_hidden_value": lambda x, _: derivative((h := x.sin()).square() * x, h),
    "without_a_graph": lambda x, _: x * grad(x.pow(3).sum(), x)[0],
}


def test_derivatives_match_eager():
    batches = [(torch.randn(rows, 3), torch.randn(rows, 3)) for rows in (5, 70)]
    assert_same_gradients(Cases(CASES, 3), batches)


class Critic(nn.Module):
    """Penalises its gradient by its input, as WGAN-GP does, and by its own weights."""

    def __init__(self):
        super().__init__()
        self.net = nn.Sequential(
            nn.Linear(3, 8), nn.LayerNorm(8), nn.LeakyReLU(0.2), nn.Linear(8, 1)
        )

    def forward(self, real, fake, share):
        mixed = (share * real + (1 - share) * fake).requires_grad_()
        penalty = (derivative(self.net(mixed), mixed).norm(2, dim=1) - 1).square().mean()
        distance = self.net(fake).mean() - self.net(real).mean()
        slopes = grad(distance, list(self.parameters()), create_graph=True)
        return distance + penalty + 0.1 * sum(x.square().sum() for x in slopes)


def test_gradient_penalties_train_as_in_eager():
    batches = [(torch.randn(9, 3), torch.randn(9, 3), torch.rand(9, 1)) for _ in range(20)]
    assert_same_training(Critic(), batches)


def test_a_weight_that_depends_on_the_input_cannot_pass_a_draw():
    def function(x):
        x = x.clone().requires_grad_()
        return derivative(nn.functional.dropout(x), x, x)

    with pytest.raises(smallnn.Error, match="depends on the input, through dropout"):
        smallnn.compile(function)(torch.ones(4, 3))
