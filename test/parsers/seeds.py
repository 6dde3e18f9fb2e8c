"""Adds each fuzzer's first inputs to its corpus: seeds.py LLVM_PREFIX BUILD_FOLDER."""

import itertools
import re
import subprocess
import sys
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[2]


def models(llvm: Path, build: Path) -> Iterator[bytes]:
    """Every model in the project's files, and the example of every op."""
    ops = build / "op-examples.mlir"
    subprocess.run(
        [sys.executable, ROOT / "docs/generate_ops.py", llvm, ops, "--examples"], check=True
    )
    folders = ["bench", "examples", "test"]
    for path in [ops, *(path for name in folders for path in (ROOT / name).rglob("*.mlir"))]:
        for case in path.read_bytes().split(b"// -----"):
            if b"snn.model" in case:
                yield re.sub(rb"(?m)^ *//.*\n", b"", case)


def arrays() -> Iterator[bytes]:
    dtypes = ["?", "i1", "<i2", ">i4", "i8", "u1", ">u2", "u4", "u8", "f2", "<f4", ">f8"]
    shapes = [(), (5,), (2, 6), (2, 2, 3)]
    for n, (dtype, shape) in enumerate(itertools.product(dtypes, shapes)):
        array = (np.arange(np.prod(shape)) % 2).reshape(shape).astype(dtype, order="CF"[n % 3 % 2])
        file = BytesIO()
        np.lib.format.write_array(file, array, version=(1 + n % 3, 0))
        yield file.getvalue()


def main(llvm: Path, build: Path) -> None:
    seeds = {
        "model": models(llvm, build),
        "npy": arrays(),
        "checkpoint": map(Path.read_bytes, (ROOT / "test/Inputs").glob("*.safetensors")),
        "artifact": map(Path.read_bytes, (build / "test/Inputs").glob("*.so")),
    }
    for name, inputs in seeds.items():
        corpus = build / "corpus" / name
        corpus.mkdir(parents=True, exist_ok=True)
        for n, contents in enumerate(inputs):
            (corpus / f"seed-{n}").write_bytes(contents)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
