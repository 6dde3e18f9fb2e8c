"""Recovers the 7 unknown terms of an 11-species chemical model from noisy trajectories.

The known part is a ring of reactions. A network stands for the rest, and is trained through the
solver. It never sees the true terms; they only make the data and score the result.

    pip install matplotlib
    python examples/hidden_terms.py    # writes hidden_terms.png
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import matplotlib.pyplot as plt
import torch
import torch.nn.functional as F
from torch import Tensor, nn

import smallnn

SPECIES, TERMS = 11, 7
RATES = torch.linspace(0.3, 1.0, SPECIES)
TIMES = torch.linspace(0, 2, 21)
NOISE = 0.02


def true_terms(y: Tensor) -> Tensor:
    terms = [
        -y[:, 0] * y[:, 4],  # mass action
        y[:, 8] / (0.5 + y[:, 8]),  # Michaelis-Menten
        y[:, 5] ** 2 / (0.5 + y[:, 5] ** 2),  # Hill activation
        1 / (1 + 4 * y[:, 9] ** 2),  # repression
        -0.6 * y[:, 4] ** 2,  # dimerisation
        y[:, 1] * y[:, 10] - 0.5 * y[:, 5],  # reversible binding
        0.5 * y[:, 6] * (y[:, 2] - y[:, 7]),  # catalysis
    ]
    return torch.stack(terms, dim=1)


def simulate(terms: Callable[[Tensor], Tensor], y0: Tensor) -> Tensor:
    """Gives a trajectory for each row of `y0`, of shape [rows, times, species]."""

    def kinetics(t: Tensor, y: Tensor) -> Tensor:
        flux = RATES * y
        return flux.roll(1, dims=1) - flux + F.pad(terms(y), (0, SPECIES - TERMS))

    return smallnn.odeint(kinetics, y0, TIMES, method="tsit5", rtol=1e-4, atol=1e-5).transpose(0, 1)


def plot(path: Path, measured: Tensor, fitted: Tensor, true: Tensor, learned: Tensor) -> None:
    figure, axes = plt.subplots(2, 4, figsize=(14, 7), layout="constrained")
    fit, *panels = axes.flat
    for species in range(SPECIES):
        (line,) = fit.plot(TIMES, fitted[:, species])
        fit.plot(TIMES, measured[:, species], ".", color=line.get_color())
    fit.set(title="An unseen experiment", xlabel="time", ylabel="concentration")
    for term, panel in enumerate(panels):
        panel.plot(true[:, term], learned[:, term], ".", markersize=2)
        panel.axline((0, 0), slope=1, color="black", linewidth=0.5)
        panel.set(title=f"Term {term + 1}", xlabel="true", ylabel="learned")
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description="Recovers the hidden terms of a chemical model.")
    parser.add_argument("--epochs", type=int, default=300)
    parser.add_argument("--plot", type=Path, default=Path("hidden_terms.png"))
    arguments = parser.parse_args()

    torch.manual_seed(0)
    starts, unseen = (1.5 * torch.rand(count, SPECIES) for count in (512, 64))
    clean, unseen_clean = simulate(true_terms, starts), simulate(true_terms, unseen)
    measured, unseen_measured = (y + NOISE * torch.randn_like(y) for y in (clean, unseen_clean))

    network = nn.Sequential(nn.Linear(SPECIES, 48), nn.Tanh(), nn.Linear(48, TERMS))
    optimizer = torch.optim.Adam(network.parameters(), lr=2e-2)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, arguments.epochs)
    step = smallnn.compile(lambda y0, ys: F.mse_loss(simulate(network, y0), ys), optimizer)
    history = step.fit(
        starts, measured, epochs=arguments.epochs, batch_size=16, on_epoch=lambda _: schedule.step()
    )

    with torch.no_grad():
        states = unseen_clean.flatten(0, 1)
        true, learned = true_terms(states), network(states)
        plot(arguments.plot, unseen_measured[0], simulate(network, unseen)[0], true, learned)
    scores = 1 - (learned - true).square().mean(0) / true.var(0)
    print(f"RMS misfit {history.loss[-1] ** 0.5:.4f}, at a noise of {NOISE}")
    print("R² of each term on unseen experiments:", *(f"{score:.3f}" for score in scores))
    if not scores.min() > 0.95:
        raise SystemExit("a term was not recovered")


if __name__ == "__main__":
    main()
