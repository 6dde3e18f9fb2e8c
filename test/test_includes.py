"""Holds the direction of includes that docs/architecture.md describes."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
LLVM = ["llvm/", "mlir/", "lld/"]
ABI = ["smallnn/abi.h", "smallnn/launch.h"]
DRIVER = ["compiler/Driver/", "compiler/Reference/"]
# A folder, and how the includes of its files may start. The longest folder that fits decides.
ALLOWED = {
    "dialects": ["dialects/", *LLVM],
    "compiler": ["compiler/", "dialects/", *ABI, *LLVM],
    "runtime": ["runtime/", "smallnn/"],
    "runtime/include": ["smallnn/"],
    "runtime/Support": ["runtime/Support/", "smallnn/"],
    "jit": ["jit/", *DRIVER, "runtime/", "smallnn/", *LLVM],
    "jit/include": ["smallnn/"],
    "python": ["python/", "runtime/", "smallnn/"],
    "tools/smallnnc": ["tools/smallnnc/", *DRIVER, "runtime/", "smallnn/", *LLVM],
    "tools/smallnn-opt": ["compiler/", "dialects/", *LLVM],
    "tools/smallnn-run": [
        "tools/smallnn-run/",
        "compiler/Driver/Compile.h",
        "runtime/",
        "smallnn/",
    ],
}
# A back end's files, and the only others that may include them.
BACK_ENDS = {
    "compiler/Target/CPU/": "compiler/Driver/",
    "compiler/Target/CUDA/": "compiler/Driver/",
    "runtime/Cpu/": "runtime/",
    "runtime/Cuda/": ("runtime/", "jit/", "python/", "tools/"),
    "smallnn/jit.": ("jit/", "python/", "tools/"),
}
GOVERNED = (*LLVM, "smallnn/", "torch/", "ATen/", "c10/", "cuda", "nvrtc")


def may_include(source, header):
    if not header.startswith(GOVERNED) and not (ROOT / header).exists():
        return True
    if owner := next((name for name in BACK_ENDS if header.startswith(name)), None):
        home = next((name for name in BACK_ENDS if source.startswith(name)), None)
        if home != owner and (home or not source.startswith(BACK_ENDS[owner])):
            return False
    folder = max((name for name in ALLOWED if source.startswith(name + "/")), key=len)
    return header.startswith(tuple(ALLOWED[folder]))


def test_includes_point_one_way():
    includes = [
        (str(path.relative_to(ROOT)), header)
        for folder in {name.split("/")[0] for name in ALLOWED}
        for path in (ROOT / folder).rglob("*")
        if path.suffix in {".c", ".cpp", ".cuh", ".h", ".hpp", ".td"}
        for header in re.findall(r'^#?\s*include ["<](.*)[">]', path.read_text(), re.MULTILINE)
    ]
    assert ("runtime/Api.cpp", "runtime/Model.h") in includes
    # A path from the file's own folder would escape the rules.
    assert [pair for pair in includes if ".." in pair[1] or not may_include(*pair)] == []


@pytest.mark.parametrize(
    ("source", "header"),
    [
        ("dialects/Snn/Syntax.cpp", "compiler/Passes.h"),
        ("compiler/Driver/Parse.cpp", "runtime/Support/File.h"),
        ("compiler/Driver/Parse.cpp", "smallnn/smallnn.h"),
        ("compiler/Schedule/Fuse.cpp", "compiler/Target/CPU/Cpu.h"),
        ("compiler/Target/CPU/Cpu.cpp", "compiler/Target/CUDA/Gpu.h"),
        ("runtime/Cuda/Gpu.cpp", "runtime/Cpu/CpuBackend.h"),
        ("runtime/Cpu/CpuBackend.cpp", "runtime/Cuda/Gpu.h"),
        ("runtime/Api.cpp", "llvm/ADT/StringRef.h"),
        ("runtime/Api.cpp", "compiler/Driver/Compile.h"),
        ("runtime/Api.cpp", "smallnn/jit.h"),
        ("runtime/Cuda/Driver.cpp", "cuda.h"),
        ("python/native/Torch.cpp", "torch/torch.h"),
    ],
)
def test_the_rules_refuse(source, header):
    assert not may_include(source, header)
