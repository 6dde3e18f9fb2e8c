"""Trains a network to imitate a short search at the game 2048, and exports it for play.c.

A board holds each tile's base-2 logarithm, or 0. Moves are left, up, right and down.
play.c has the commands for both.
"""

import argparse
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import smallnn


def slide_left(boards: Tensor) -> Tensor:
    def close_gaps(rows: Tensor) -> Tensor:
        return rows.gather(-1, (rows == 0).argsort(stable=True))

    boards = close_gaps(boards)
    for i in range(3):
        merges = (boards[..., i] == boards[..., i + 1]) & (boards[..., i] > 0)
        boards[..., i] += merges
        boards[..., i + 1] *= ~merges
    return close_gaps(boards)


def moves(boards: Tensor) -> Tensor:
    """The four boards that can follow each, before their new tile."""
    turned = [slide_left(boards.rot90(k, (-2, -1))).rot90(-k, (-2, -1)) for k in range(4)]
    return torch.stack(turned, dim=-3)


def roughness(boards: Tensor) -> Tensor:
    """It is low where tiles are few, and fall gently from the top left corner."""
    tiles = 1.5**boards * (boards > 0)
    rises = torch.cat([tiles.diff(dim=-1), tiles.mT.diff(dim=-1)], dim=-1)
    return (rises.abs() + 2 * rises.relu()).sum((-2, -1)) + 4 * tiles.sum((-2, -1))


def add_tile(boards: Tensor) -> Tensor:
    cells = boards.flatten(1)
    places = (torch.rand(cells.shape) + (cells == 0)).argmax(1, keepdim=True)
    return cells.scatter(1, places, 1 + (torch.rand(places.shape) < 0.1)).view_as(boards)


def play(games: int) -> list[Tensor]:
    """Each position of some games, its legal moves, and the choice of a search two moves deep."""
    boards = add_tile(add_tile(torch.zeros(games, 4, 4, dtype=torch.long)))
    positions = []
    while len(boards):
        following = moves(boards)
        legal = (following != boards[:, None]).any((2, 3))
        costs = roughness(following) + roughness(moves(following)).amin(2)
        choices = torch.where(legal, costs, torch.inf).argmin(1)
        goes_on = legal.any(1)
        positions.append([x[goes_on] for x in (boards.float(), legal, choices)])
        boards = add_tile(following[goes_on, choices[goes_on]])
    return [torch.cat(column) for column in zip(*positions, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("output", type=Path, help="such as policy.so; its header goes beside it")
    parser.add_argument("--games", type=int, default=200)
    parser.add_argument("--epochs", type=int, default=4)
    arguments = parser.parse_args()

    torch.manual_seed(0)
    model = nn.Sequential(
        *(nn.Conv2d(1, 256, 2), nn.ReLU(), nn.Conv2d(256, 128, 2), nn.ReLU()),
        *(nn.Conv2d(128, 64, 2), nn.ReLU(), nn.Flatten(), nn.Linear(64, 4)),
    )

    def policy(board: Tensor) -> Tensor:
        scores: Tensor = model(board.unsqueeze(1))
        return scores

    def loss(board: Tensor, legal: Tensor, choice: Tensor) -> Tensor:
        return F.cross_entropy(policy(board).masked_fill(~legal, -torch.inf), choice)

    boards, legal, choices = play(arguments.games)
    print(f"the search lasts {len(boards) / arguments.games:.0f} moves a game")
    step = smallnn.compile(loss, torch.optim.Adam(model.parameters()))
    step.fit(boards, legal, choices, epochs=arguments.epochs, batch_size=64)
    smallnn.compile(policy).export(arguments.output, boards[:1])


if __name__ == "__main__":
    main()
