"""Runs smallnnc. As a child process it keeps LLVM out of Python's, and Ctrl-C stops it."""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import itertools
import os
import subprocess
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from smallnn import _native, auto, cache
from smallnn.abi import Entry
from smallnn.errors import Error

SMALLNNC = Path(__file__).parent / "bin" / "smallnnc"

# The lines of /proc/cpuinfo that decide which code is generated, on x86-64 and on AArch64.
_CPU_FIELDS = (
    "vendor_id",
    "cpu family",
    "model",
    "flags",
    "CPU implementer",
    "CPU part",
    "Features",
)
# The ELF headers, with the build's identifier.
_HEADER_BYTES = 4096


@dataclass(frozen=True)
class Compiler:
    target: str  # "auto" compiles for the CPU, unless the tensors are on a GPU
    threads: int  # 0 for every core
    ensemble: bool = False

    def load(self, text: str, entries: Iterable[Entry], gpu: int | None) -> _native.Code:
        """Compiles some of a model's entries, unless the cache has them."""
        with _on(gpu):
            image = self.resolved(on_gpu=gpu is not None)._make_image(text, entries)
            return _native.Code(image, self.threads)

    def make_auto(self, code: _native.Code, text: str, entries: Sequence[Entry]) -> None:
        """Lets code that `load` gave for tensors on the host choose its device and threads."""
        make_gpu_image = functools.partial(self.resolved(on_gpu=True)._make_image, text, entries)
        code.make_auto(auto.Hooks(cache.key_of([*_identify_tools(), text]), make_gpu_image))

    def resolved(self, *, on_gpu: bool) -> Compiler:
        """With a device in place of "auto"."""
        return replace(self, target="cuda" if on_gpu else "cpu") if self.target == "auto" else self

    def _make_image(self, text: str, entries: Iterable[Entry]) -> bytes:
        options = ["--entries=" + ",".join(entry.name.lower() for entry in entries)]
        options += ["--ensemble"] * self.ensemble
        if self.target == "cuda":
            options.append(f"--gpu-arch=sm_{_native.gpu_architecture()}")
        key = cache.key_of([*_identify_tools(), self._library_path(), options, text])
        if (image := cache.load(key)) is None:
            with tempfile.TemporaryDirectory(prefix="smallnn-") as folder:
                path = Path(folder, "step.so")
                self.run(text, [*options, "-o", str(path)])
                image = path.read_bytes()
            cache.store(key, image)
        return image

    def run(self, text: str, options: Sequence[str]) -> str:
        """Returns what smallnnc prints."""
        path = self._library_path()
        done = subprocess.run(
            [SMALLNNC, "-", f"--target={self.resolved(on_gpu=False).target}", *options],
            input=text,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            env=os.environ | {"LD_LIBRARY_PATH": path} if path else None,
            check=False,
        )
        if done.returncode < 0:
            raise Error(f"smallnnc was ended by signal {-done.returncode}\n{done.stderr}".strip())
        if done.returncode:
            raise Error(done.stderr.strip())
        return done.stdout

    def _library_path(self) -> str:
        """Where to look for NVRTC: the user's folders, and then the one that came with PyTorch."""
        if self.target != "cuda":
            return ""
        packages = importlib.util.find_spec("nvidia")
        name = "cuda_nvrtc" if (torch.version.cuda or "").startswith("12.") else "cu13"
        roots = packages.submodule_search_locations if packages else None
        folders = [os.environ.get("LD_LIBRARY_PATH"), *(f"{r}/{name}/lib" for r in roots or ())]
        return ":".join(filter(None, folders))


def _on(gpu: int | None) -> contextlib.AbstractContextManager[object]:
    return contextlib.nullcontext() if gpu is None else torch.cuda.device(gpu)


@functools.cache
def _identify_tools() -> tuple[object, ...]:
    """All that the code depends on besides its text and options."""
    with Path("/proc/cpuinfo").open() as file:
        first_core = list(itertools.takewhile(str.strip, file))
    cpu = [line for line in first_core if line.partition(":")[0].strip() in _CPU_FIELDS]
    status = SMALLNNC.stat()
    with SMALLNNC.open("rb") as compiler:
        header = compiler.read(_HEADER_BYTES)
    return cpu, header, status.st_size, status.st_mtime_ns, torch.version.cuda
