"""Trains LeNet-5 on Fashion-MNIST, which fashion_mnist.py credits.

apt install dataset-fashion-mnist
python examples/lenet5.py
"""

import argparse
from pathlib import Path

import torch
import torch.nn.functional as F
from fashion_mnist import DEBIAN_FOLDER, read_idx
from torch import Tensor, nn

import smallnn


def load(folder: Path, split: str) -> tuple[Tensor, Tensor]:
    images = torch.tensor(read_idx(folder / f"{split}-images-idx3-ubyte.gz"))
    labels = torch.tensor(read_idx(folder / f"{split}-labels-idx1-ubyte.gz"))
    return images.unsqueeze(1) / 127.5 - 1, labels.long()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--source", type=Path, default=DEBIAN_FOLDER, help="holds the .gz files")
    parser.add_argument("--epochs", type=int, default=10)
    arguments = parser.parse_args()

    torch.manual_seed(0)
    model = nn.Sequential(
        *(nn.Conv2d(1, 6, 5), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(6, 16, 5), nn.ReLU(), nn.MaxPool2d(2)),
        nn.Flatten(),
        *(nn.Linear(256, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU(), nn.Linear(84, 10)),
    )
    optimizer = torch.optim.Adam(model.parameters(), lr=3e-3)
    scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, arguments.epochs)

    step = smallnn.compile(lambda x, y: F.cross_entropy(model(x), y), optimizer)
    training = load(arguments.source, "train")
    step.fit(
        *training, epochs=arguments.epochs, batch_size=128, on_epoch=lambda _: scheduler.step()
    )

    images, labels = load(arguments.source, "t10k")
    with torch.no_grad():
        print(f"test accuracy: {(model(images).argmax(1) == labels).float().mean():.1%}")


if __name__ == "__main__":
    main()
