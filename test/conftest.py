"""Fixtures that find the build, which is in $SMALLNN_BUILD or else in build/."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from emulator.gpu import Gpu

ROOT = Path(__file__).parent.parent
BUILD = Path(os.environ.get("SMALLNN_BUILD", ROOT / "build")).resolve()
sys.path.insert(0, str(BUILD / "python"))
# A shell has its background jobs ignore SIGINT, and the tests of Ctrl-C would then never end.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption(
        "--all-orders",
        action="store_true",
        help="run each numerical test on the CUDA emulator in every thread order, not in one",
    )


class Tool:
    """Runs a program of the build, in the test's own directory."""

    def __init__(self, path):
        self.path = path

    def command(self, *arguments):
        return [str(part) for part in (self.path, *arguments)]

    def run(self, *arguments, **options):
        return subprocess.run(
            self.command(*arguments),
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
            **options,
        )

    def succeeds(self, *arguments, **options):
        """Returns the standard output."""
        result = self.run(*arguments, **options)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def fails(self, *arguments, status=1, **options):
        """Returns the standard error."""
        result = self.run(*arguments, **options)
        assert result.returncode == status, result.stdout + result.stderr
        return result.stderr


@pytest.fixture(scope="session")
def build():
    return BUILD


@pytest.fixture(scope="session", autouse=True)
def _cache_of_its_own(tmp_path_factory):
    os.environ["SMALLNN_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def tool(build, tmp_path, monkeypatch):
    """Gives a Tool by its name, and moves the test into an empty directory."""
    monkeypatch.chdir(tmp_path)
    return lambda name: Tool(build / "bin" / name)


@pytest.fixture
def smallnn_run(tool):
    return tool("smallnn-run")


@pytest.fixture(scope="session")
def classifier_source():
    return ROOT / "test" / "Inputs" / "classifier.mlir"


@pytest.fixture(scope="session")
def classifier(build):
    """The compiled classifier: x is f32[rows, 4], y is i64[rows], and there are three classes."""
    return build / "test" / "Inputs" / "classifier.so"


@pytest.fixture(scope="session")
def probe(build):
    """The artifact of Inputs/probe.c."""
    return build / "test" / "Inputs" / "probe.so"


@pytest.fixture
def gpu(build):
    """The emulated GPU, with its default settings before the test and after."""
    gpu = Gpu(build)
    gpu.reset()
    yield gpu
    gpu.reset()
