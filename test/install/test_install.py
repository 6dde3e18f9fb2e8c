import re
import subprocess
from pathlib import Path


def run(*command):
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_a_project_builds_against_an_installed_tree_that_has_moved(build, classifier, tmp_path):
    run("cmake", "--install", build, "--prefix", tmp_path / "first")
    prefix = (tmp_path / "first").rename(tmp_path / "moved")

    cache = (build / "CMakeCache.txt").read_text()
    inherited = re.findall(r"^CMAKE_(?:GENERATOR|C_COMPILER|CXX_COMPILER):.*", cache, re.MULTILINE)
    user = tmp_path / "user"
    run(
        *["cmake", "-S", Path(__file__).parent / "Inputs", "-B", user],
        *[f"-DCMAKE_PREFIX_PATH={prefix}", f"-DMODEL={classifier}"],
        *[f"-D{setting}" for setting in inherited],
    )
    run("cmake", "--build", user)
    run(user / "from-c", classifier)
    run(user / "from-cpp")
    assert "model classifier" in (user / "description.txt").read_text()

    libraries = run("ldd", user / "from-c", prefix / "bin" / "smallnn-run")
    assert libraries.count(f"=> {prefix}") == 2
    assert "LLVM" not in libraries

    (tmp_path / "bad.mlir").write_text("nonsense")
    command = [prefix / "bin" / "smallnn-run", tmp_path / "bad.mlir"]
    assert b"does not compile" in subprocess.run(command, capture_output=True, check=False).stderr
