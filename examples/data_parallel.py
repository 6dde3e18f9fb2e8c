"""Trains one model in several processes, each on its share of every batch.

python examples/data_parallel.py --processes 2                # on this machine
torchrun --nnodes ... examples/data_parallel.py --launched    # on several
"""

import argparse
import os
import tempfile
from pathlib import Path

import torch
import torch.distributed as dist
import torch.nn.functional as F
from spiral import classifier, spiral
from torch import Tensor, nn
from torch.multiprocessing.spawn import start_processes

import smallnn

ROWS, BATCH_SIZE = 20_000, 2048


def join_gradients(model: nn.Module) -> Tensor:
    """Makes each `.grad` a part of one tensor, so that a step needs only one message."""
    parameters = list(model.parameters())
    sizes = [parameter.numel() for parameter in parameters]
    joined = torch.zeros(sum(sizes))
    for parameter, part in zip(parameters, torch.split(joined, sizes), strict=True):
        parameter.grad = part.view_as(parameter)
    return joined


def train(arguments: argparse.Namespace) -> None:
    rank, processes = dist.get_rank(), dist.get_world_size()
    model = classifier(width=32)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    gradients = join_gradients(model)
    # A sum, since the shares of a batch need not be equal.
    step = smallnn.compile(
        lambda x, y: F.cross_entropy(model(x), y, reduction="sum"), optimizer, threads=1
    )

    x, y = spiral(ROWS, seed=0)
    for epoch in range(1, arguments.epochs + 1):
        loss = torch.zeros(())
        for batch in torch.split(torch.randperm(ROWS), BATCH_SIZE):
            share = batch[rank::processes]
            gradients.zero_()
            loss += step.backward(x[share], y[share])
            dist.all_reduce(gradients)
            gradients /= len(batch)
            optimizer.step()
        dist.all_reduce(loss)
        if rank == 0:
            print(f"epoch {epoch}: loss {loss / ROWS:.6f}", flush=True)
    if rank == 0 and arguments.save:
        torch.save(model.state_dict(), arguments.save)
    dist.destroy_process_group()


def train_on_loopback(rank: int, meeting_place: Path, arguments: argparse.Namespace) -> None:
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    dist.init_process_group(
        "gloo", meeting_place.as_uri(), rank=rank, world_size=arguments.processes
    )
    train(arguments)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--epochs", type=int, default=20)
    parser.add_argument("--save", type=Path, help="gets the trained state_dict")
    who = parser.add_mutually_exclusive_group()
    who.add_argument("--processes", type=int, default=2, help="how many to start here")
    who.add_argument("--launched", action="store_true", help="be one of torchrun's processes")
    arguments = parser.parse_args()

    if arguments.launched:
        dist.init_process_group("gloo")
        train(arguments)
        return
    with tempfile.TemporaryDirectory() as folder:
        start_processes(  # type: ignore[no-untyped-call]
            train_on_loopback,
            (Path(folder, "store"), arguments),
            nprocs=arguments.processes,
            start_method="fork",
        )


if __name__ == "__main__":
    main()
