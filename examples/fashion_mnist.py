"""Converts Fashion-MNIST to train_x.npy, train_y.npy, test_x.npy and test_y.npy.

Fashion-MNIST is by Han Xiao, Kashif Rasul and Roland Vollgraf, copyright 2017 Zalando SE, under
the MIT licence: https://github.com/zalandoresearch/fashion-mnist
"""

import argparse
import gzip
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

# Where Debian's dataset-fashion-mnist puts it.
DEBIAN_FOLDER = Path("/usr/share/datasets/fashion-mnist")


def read_idx(path: Path) -> NDArray[np.uint8]:
    """An IDX file has its rank in the fourth byte, then big-endian extents, then the values."""
    if not path.exists():
        raise SystemExit(f"{path} is missing; apt install dataset-fashion-mnist, or pass --source")
    contents = gzip.decompress(path.read_bytes())
    shape = np.frombuffer(contents, ">u4", count=contents[3], offset=4)
    return np.frombuffer(contents, np.uint8, offset=4 + shape.nbytes).reshape(shape)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the folder to write to")
    parser.add_argument("--source", type=Path, default=DEBIAN_FOLDER, help="holds the .gz files")
    arguments = parser.parse_args()

    arguments.output.mkdir(parents=True, exist_ok=True)
    for split, stem in (("train", "train"), ("test", "t10k")):
        images = read_idx(arguments.source / f"{stem}-images-idx3-ubyte.gz")
        labels = read_idx(arguments.source / f"{stem}-labels-idx1-ubyte.gz")
        pixels = images.reshape(len(images), -1)
        np.save(arguments.output / f"{split}_x.npy", pixels.astype(np.float32))
        np.save(arguments.output / f"{split}_y.npy", labels.astype(np.int64))


if __name__ == "__main__":
    main()
