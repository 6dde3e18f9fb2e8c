"""Solves Burgers' equation with a physics-informed network, and compares with the exact solution.

    u_t + u u_x = nu u_xx,   u(0, x) = -sin(pi x),   u(t, -1) = u(t, 1) = 0

The network sees no solution, only the equation's residual. Adam runs first, then L-BFGS.
"""

import argparse
import math

import numpy as np
import torch
from torch import Tensor, nn

import smallnn

VISCOSITY = 0.01 / math.pi
WIDTH = 32
POINTS, BATCH = 16384, 512


def derivative(u: Tensor, x: Tensor) -> Tensor:
    return torch.autograd.grad(u, x, torch.ones_like(u), create_graph=True)[0]


class Burgers(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        hidden = [m for n in (2, WIDTH, WIDTH, WIDTH) for m in (nn.Linear(n, WIDTH), nn.Tanh())]
        self.net = nn.Sequential(*hidden, nn.Linear(WIDTH, 1))
        for layer in self.net:
            if isinstance(layer, nn.Linear):
                nn.init.xavier_normal_(layer.weight)

    def forward(self, t: Tensor, x: Tensor) -> Tensor:
        """It meets the initial and boundary conditions, whatever the network does."""
        free: Tensor = self.net(torch.cat([2 * t - 1, 2 * x], 1))
        return t * (1 - x * x) * free - torch.sin(math.pi * x)

    def loss(self, t: Tensor, x: Tensor) -> Tensor:
        t, x = t.detach().requires_grad_(), x.detach().requires_grad_()
        u: Tensor = self(t, x)
        u_x = derivative(u, x)
        residual = derivative(u, t) + u * u_x - VISCOSITY * derivative(u_x, x)
        return residual.square().mean()


def collocation_points(count: int) -> tuple[Tensor, Tensor]:
    """They lie more densely near x = 0, where a shock forms."""
    t, s = torch.rand(2, count, 1)
    s = 2 * s - 1
    return t, s * (0.2 + 0.8 * s * s)


def exact(t: Tensor, x: Tensor) -> Tensor:
    """The Cole-Hopf integral, by Gauss-Hermite quadrature."""
    nodes, weights = map(torch.from_numpy, np.polynomial.hermite.hermgauss(200))
    angle = math.pi * (x.double() - (4 * VISCOSITY * t.double()).sqrt() * nodes)
    shares = (weights.log() - angle.cos() / (2 * math.pi * VISCOSITY)).softmax(1)
    return -(shares * angle.sin()).sum(1, keepdim=True).float()


def relative_error(model: Burgers) -> float:
    t, x = torch.cartesian_prod(torch.linspace(0, 1, 101), torch.linspace(-1, 1, 256)).chunk(2, 1)
    with torch.no_grad():
        return float(torch.dist(model(t, x), reference := exact(t, x)) / reference.norm())


def main() -> None:
    parser = argparse.ArgumentParser(description="Solves Burgers' equation.")
    parser.add_argument("--epochs", type=int, default=300, help="of Adam")
    parser.add_argument("--iterations", type=int, default=500, help="of L-BFGS")
    parser.add_argument("--tolerance", type=float, default=0.01, help="of the relative L2 error")
    arguments = parser.parse_args()

    torch.manual_seed(0)
    model, points = Burgers(), collocation_points(POINTS)

    adam = torch.optim.Adam(model.parameters(), lr=1e-2)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(adam, arguments.epochs)
    step = smallnn.compile(model.loss, adam, clip_grad_norm=1.0)
    step.fit(*points, epochs=arguments.epochs, batch_size=BATCH, on_epoch=lambda _: schedule.step())
    print(f"relative L2 error after Adam:   {relative_error(model):.2e}")

    lbfgs = torch.optim.LBFGS(
        model.parameters(), max_iter=arguments.iterations, line_search_fn="strong_wolfe"
    )
    gradients = smallnn.compile(model.loss, lbfgs)

    def closure() -> Tensor:
        lbfgs.zero_grad()
        loss: Tensor = gradients.backward(*points)
        return loss

    lbfgs.step(closure)  # type: ignore[no-untyped-call]
    error = relative_error(model)
    print(f"relative L2 error after L-BFGS: {error:.2e}")
    if not error < arguments.tolerance:
        raise SystemExit(f"that is above {arguments.tolerance}")


if __name__ == "__main__":
    main()
