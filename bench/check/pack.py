"""Packs a check of the CUDA back end, for a machine with a GPU and PyTorch but no MLIR."""

import argparse
import json
import os
import platform
import shutil
import subprocess
import sys
import tarfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.check.contents import CPUS, ROOT, WORKLOADS, Pack, Subject, environment_with_nvrtc
from bench.engines import Settings
from bench.engines.smallnn import write_source
from bench.workloads import NAMED, select

MAX_BYTES = 50_000_000
LIBRARIES = ["libsmallnn.so", "libsmallnn-jit.so", "libsmallnn-oracle.so"]
# An example's name must not hide a workload's.
EXAMPLES = {
    (path.parent.name if path.stem == "model" else path.stem) + ".mlir" * (path.stem in NAMED): path
    for path in sorted((ROOT / "examples").rglob("*.mlir"))
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev gpu-pack", description=__doc__)
    add = parser.add_argument
    add(
        "models",
        nargs="*",
        default=[*EXAMPLES, *WORKLOADS],
        metavar="MODEL",
        help="an example, or a workload of ./dev bench; +tf32 after it compiles with --tf32"
        f" (default: {', '.join([*EXAMPLES, *WORKLOADS])})",
    )
    add("--gpu-arch", action="append", metavar="sm_XX", help="may be repeated (default: sm_90)")
    add("-o", dest="output", type=Path, metavar="FILE", help="default: BUILD/gpu-check.tar.gz")
    add(
        "--build",
        type=Path,
        default=os.environ.get("SMALLNN_BUILD", "build"),
        help="the build folder (default: $SMALLNN_BUILD, or build)",
    )
    return parser.parse_args()


def add_sources(pack: Pack, build: Path, subjects: Sequence[Subject]) -> None:
    for subject in subjects:
        source = pack.source(subject)
        source.parent.mkdir(parents=True, exist_ok=True)
        if subject.model in EXAMPLES:
            shutil.copy(EXAMPLES[subject.model], source)
        elif len(makers := select(subject.model)) == 1:
            write_source(makers[0](), Settings(build.resolve()), source.parent)
        else:
            raise ValueError(f"'{subject.model}' is a group; name its workloads")


def add_code(pack: Pack, build: Path, subjects: Sequence[Subject], gpus: Sequence[str]) -> None:
    options = {}
    for subject in subjects:
        common = ["--ensemble"] * subject.is_ensemble
        for gpu in gpus:
            for_cuda = [*common, "--target=cuda", f"--gpu-arch={gpu}"]
            options[pack.code(subject, gpu)] = for_cuda + ["--tf32"] * subject.tf32
        for cpu in CPUS:
            options[pack.code(subject, cpu)] = [*common, f"--cpu={cpu}"]
    commands = [
        [build / "bin" / "smallnnc", code.with_name("model.mlir"), "-o", code, *flags]
        for code, flags in options.items()
    ]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(partial(subprocess.check_call, env=environment_with_nvrtc()), commands))


def assemble(pack: Pack, build: Path, subjects: Sequence[Subject], gpus: Sequence[str]) -> None:
    add_sources(pack, build, subjects)
    add_code(pack, build, subjects, gpus)
    (pack.root / "lib").mkdir(parents=True)
    for name in LIBRARIES:
        subprocess.check_call(["strip", build / "lib" / name, "-o", pack.root / "lib" / name])
    unwanted = shutil.ignore_patterns("__pycache__", "*.cpp", "CMakeLists.txt")
    shutil.copytree(ROOT / "bench", pack.root / "bench", ignore=unwanted)
    shutil.copy(ROOT / "docs" / "gpu-check.md", pack.root / "README.md")
    describe = ["git", "-C", str(ROOT), "describe", "--always", "--dirty"]
    # Workloads that differ only in their batch have the same code, which is checked once.
    # An ensemble's has all that the others have.
    ordered = sorted(subjects, key=lambda subject: subject.is_ensemble)
    by_code = {(pack.source(x).read_text(), x.tf32): str(x) for x in ordered}
    manifest = {
        "commit": subprocess.run(describe, capture_output=True, text=True).stdout.strip(),
        "gpus": sorted(gpus, key=lambda gpu: (len(gpu), gpu), reverse=True),
        "models": [str(subject) for subject in subjects],
        "checked": [*by_code.values()],
        "timed": [str(subject) for subject in subjects if subject.model not in EXAMPLES],
    }
    pack.manifest_path.write_text(json.dumps(manifest, indent=2) + "\n")


def write_archive(
    output: Path, build: Path, subjects: Sequence[Subject], gpus: Sequence[str]
) -> int:
    """Gives its size in bytes. A failure leaves no archive, so a stale one cannot travel."""
    output.unlink(missing_ok=True)
    if platform.machine() != "x86_64":
        raise ValueError(f"a pack is for x86-64, but this build is for {platform.machine()}")
    with TemporaryDirectory(dir=output.parent) as temporary:
        folder, draft = Path(temporary) / "gpu-check", Path(temporary) / "draft"
        assemble(Pack(folder), build, subjects, gpus)
        with tarfile.open(draft, "w:gz", compresslevel=4) as archive:
            archive.add(folder, folder.name)
        if (size := draft.stat().st_size) > MAX_BYTES:
            raise ValueError(f"the pack has {size} bytes, but may have {MAX_BYTES}; pack less")
        draft.replace(output)
    return size


def main() -> None:
    arguments = parse_arguments()
    output = arguments.output or arguments.build / "gpu-check.tar.gz"
    subjects = [Subject.parse(name) for name in dict.fromkeys(arguments.models)]
    try:
        size = write_archive(output, arguments.build, subjects, arguments.gpu_arch or ["sm_90"])
    except (OSError, ValueError, subprocess.CalledProcessError) as error:
        sys.exit(f"gpu-pack: error: {error}")
    print(f"{output}: {size / 1e6:.1f} MB. On the machine with the GPU, run")
    print(f"  tar xf {output.name} && cd gpu-check && python3 -m bench.check")


if __name__ == "__main__":
    main()
