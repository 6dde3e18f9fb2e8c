"""Tries widths and learning rates on a spiral, one Ray task for each.

pip install ray
python examples/ray_sweep.py                   # on this machine's cores
python examples/ray_sweep.py --address auto    # on a running cluster
python examples/ray_sweep.py --serial          # in this process, without Ray
"""

import argparse
import itertools
import os
import site
import tempfile
from pathlib import Path

import torch
import torch.nn.functional as F
from spiral import classifier, spiral

import smallnn

WIDTHS = (8, 32)
RATES = (1e-3, 1e-2, 1e-1)


def train(width: int, rate: float, epochs: int) -> float:
    """Gives the validation loss. The trials of one width share their code through the cache."""
    model = classifier(width)
    optimizer = torch.optim.Adam(model.parameters(), lr=rate)
    # Ray gives each task one core.
    step = smallnn.compile(lambda x, y: F.cross_entropy(model(x), y), optimizer, threads=1)
    training, validation = spiral(3000, seed=0), spiral(1000, seed=1)
    history = step.fit(
        *training, epochs=epochs, batch_size=64, validation=validation, progress=False
    )
    return history.validation_loss[-1]


def keep_ray_on_loopback(home: Path) -> None:
    """Ray reads these when it is imported, and its processes inherit them."""
    # Even with its statistics off, Ray asks the clouds' metadata servers where it runs, unless the
    # home folder has a cluster's description.
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    os.environ.update(
        HOME=str(home),
        PYTHONUSERBASE=site.getuserbase(),
        RAY_USAGE_STATS_ENABLED="0",
        # On Linux too, this makes it take 127.0.0.1 and not look for the machine's outer address.
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
    )


def train_on_ray(trials: list[tuple[int, float, int]], address: str | None) -> list[float]:
    with tempfile.TemporaryDirectory() as home:
        if address is None:
            keep_ray_on_loopback(Path(home))
        import ray

        if address is None:
            # A count for TPUs spares another question to a metadata server.
            session = ray.init("local", include_dashboard=False, resources={"TPU": 0})
        else:
            session = ray.init(address, runtime_env={"working_dir": str(Path(__file__).parent)})
        with session:
            task = ray.remote(train)
            return ray.get([task.remote(*trial) for trial in trials])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--epochs", type=int, default=100)
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--address", help="of a cluster whose machines have smallnn")
    where.add_argument("--serial", action="store_true", help="train in this process")
    arguments = parser.parse_args()

    trials = list(itertools.product(WIDTHS, RATES, [arguments.epochs]))
    if arguments.serial:
        losses = list(itertools.starmap(train, trials))
    else:
        losses = train_on_ray(trials, arguments.address)
    for loss, (width, rate, _) in sorted(zip(losses, trials, strict=True)):
        print(f"width {width:2}, rate {rate:5}: validation loss {loss:.6f}")


if __name__ == "__main__":
    main()
