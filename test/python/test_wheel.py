"""The install component that a wheel is made of."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_the_package_is_complete_and_runs_the_example_of_the_readme(build, tmp_path):
    run("cmake", "--install", build, "--component", "python", "--prefix", tmp_path / "first")
    site = (tmp_path / "first").rename(tmp_path / "site")
    package = site / "smallnn"
    assert not [path for path in site.rglob("*") if path.is_symlink()]
    for name in ("py.typed", "_native.pyi", "include/smallnn/smallnn.h"):
        assert (package / name).is_file()
    libraries = run("ldd", *package.glob("_native.*.so"), package / "bin" / "smallnnc")
    assert f"=> {package}/lib/libsmallnn.so" in libraries
    assert not re.search(r"=> \S*(LLVM|MLIR|libtorch|libc10)", libraries)

    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    launcher = ROOT / "python" / "smallnnc"
    assert run(sys.executable, "-P", launcher, "--version", **options) == f"smallnnc {version}\n"
    example = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.S)[1]
    check = f"assert history.loss[-1] < history.loss[0] / 2 and {str(site)!r} in smallnn.__file__"
    run(sys.executable, "-c", example + check, **options)
