"""Each module here has a `prepare(workload, settings)` that gives a Trainer.

They are imported only in their own processes, so that no engine pays for another's threads.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Train = Callable[[], list[float]]  # runs some more epochs, and gives their mean losses


@dataclass(frozen=True)
class Settings:
    build: Path
    threads: int = 1
    cpu: str = "native"
    device: Literal["cpu", "cuda"] = "cpu"  # of the peers
    tf32: bool = False
    target: str = "cpu"  # of smallnn from Python
    cache: Path | None = None  # shared by the ways in from Python; None to time each one's compiler


@dataclass(frozen=True)
class Trainer:
    train: Train
    compile_seconds: float = 0
    explain: Callable[[], str] = str  # what target="auto" chose for the latest call


@dataclass(frozen=True)
class Engine:
    name: str
    module: str
    function: str = "prepare"
    keeps_order: bool = True  # otherwise its losses cannot match the others'
    cuts_rows: bool = False  # whether its last batch is short
    arguments: tuple[int, ...] = ()  # for the function, after the workload and the settings


TRAINERS = {
    "smallnn": Engine("smallnn", "smallnn"),
    "step": Engine("smallnn-step", "smallnn", "prepare_steps"),
    "shuffled": Engine("smallnn-shuffled", "smallnn", "prepare_shuffled", keeps_order=False),
    "jit": Engine("smallnn-jit", "smallnn", "prepare_jit"),
    "python": Engine("python-fit", "smallnn_python"),
    "python-ragged": Engine(
        "python-ragged", "smallnn_python", "prepare_ragged", keeps_order=False, cuts_rows=True
    ),
    "python-step": Engine("python-step", "smallnn_python", "prepare_steps"),
}
OURS = TRAINERS | {"c": Engine("exported-c", "smallnn_c")}
PEERS = {
    "torch": Engine("torch", "torch_eager"),
    "nhwc": Engine("nhwc", "torch_eager", arguments=(True,)),  # PyTorch with channels last
    "jax": Engine("jax", "jax_jit"),
    "onnx": Engine("onnx", "onnx_runtime"),
}
