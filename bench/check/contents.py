"""What a pack holds, and where."""

import json
import os
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from bench.binding import Arrays, Model, SmallnnError
from bench.workloads import ENSEMBLE_NAME, GROUPS, select

ROOT = Path(__file__).parents[2]  # of the repository, or of the pack
CPUS = ["x86-64-v4", "x86-64-v3"]  # the best first


@dataclass(frozen=True)
class Subject:
    """A model under check: an example, or a workload of the benchmark."""

    model: str
    tf32: bool = False

    @classmethod
    def parse(cls, name: str) -> "Subject":
        return cls(name.removesuffix("+tf32"), name.endswith("+tf32"))

    @property
    def is_ensemble(self) -> bool:
        return ENSEMBLE_NAME.fullmatch(self.model) is not None

    def __str__(self) -> str:
        return f"{self.model}+tf32" if self.tf32 else self.model


Goal = Mapping[str, float]  # how many times as fast as each kind of peer

DENSE_GOAL: Goal = {"eager PyTorch": 10, "CUDA graphs": 2, "JAX": 2}
# These are checked and timed. The models in examples/ are checked too.
WORKLOADS: dict[str, Goal] = {
    **dict.fromkeys([*GROUPS["dense"], "mlp100_b32", "mlp512_b32"], DENSE_GOAL),
    **dict.fromkeys(["mlp512_b1000", "mlp512_b1000+tf32"], DENSE_GOAL),
    **{name: {"CUDA graphs": 2} for name in GROUPS["sequences"] + GROUPS["images"]},
    "wide_lstm": {"CUDA graphs": 1},
    **{name: {"JAX": 2} for name in GROUPS["ensembles"]},
    # Last, since a peer that lacks torchdiffeq or Diffrax is dropped from there on.
    **{name: {"JAX": 10} for name in GROUPS["equations"] + GROUPS["trajectories"] if "ude" in name},
}


@cache
def _parameters(workload: str) -> Arrays:
    return select(workload)[0]().parameters


@dataclass(frozen=True)
class Pack:
    root: Path

    @property
    def manifest_path(self) -> Path:
        return self.root / "pack.json"

    @property
    def manifest(self) -> Any:
        return json.loads(self.manifest_path.read_text())

    def source(self, subject: Subject) -> Path:
        return self.root / "models" / subject.model / "model.mlir"

    def parameters(self, subject: Subject) -> Arrays:
        """A captured text has no initial weights, so a workload's own replace them."""
        return _parameters(subject.model) if str(subject) in self.manifest["timed"] else {}

    def code(self, subject: Subject, processor: str) -> Path:
        tf32 = subject.tf32 and processor not in CPUS
        return self.source(subject).with_name(f"{processor}{'-tf32' * tf32}.so")

    def open(self, subject: Subject, path: Path, **options: Any) -> Model:
        model = Model(self.root, path, **options)
        model.set_parameters(self.parameters(subject))
        return model

    def load(self, subject: Subject, **options: Any) -> Model:
        return self._load_first(subject, self.manifest["gpus"], **options)

    def load_for_cpu(self, subject: Subject, threads: int) -> Model:
        return self._load_first(subject, CPUS, threads=threads)

    def _load_first(self, subject: Subject, processors: Iterable[str], **options: Any) -> Model:
        """The runtime refuses code that the machine cannot run."""
        messages = []
        for processor in processors:
            try:
                return self.open(subject, self.code(subject, processor), **options)
            except SmallnnError as error:
                messages.append(str(error))
        raise SmallnnError("\n".join(messages))


def environment_with_nvrtc() -> dict[str, str]:
    """Lets a process find the NVRTC of pip or of the toolkit, if LD_LIBRARY_PATH has none."""
    found = [path for folder in sys.path for path in Path(folder).glob("nvidia/*/lib/libnvrtc.so*")]
    found += Path("/usr/local/cuda/lib64").glob("libnvrtc.so*")
    folders = [os.environ.get("LD_LIBRARY_PATH"), *(str(path.parent) for path in found[:1])]
    return os.environ | {"LD_LIBRARY_PATH": ":".join(filter(None, folders))}
