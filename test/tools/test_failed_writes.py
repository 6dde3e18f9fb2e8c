"""A tool that runs out of room, or is killed, while it writes leaves the earlier files whole."""

import resource
import signal
from pathlib import Path

import numpy as np
import pytest


def with_room_for(size, *, killed=False):
    """At `size` bytes of any file, a write fails as on a full disk, or else ends the process."""

    def limit():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL if killed else signal.SIG_IGN)

    return {"preexec_fn": limit}


def files(pattern="*"):
    return {path.name: path.read_bytes() for path in Path().glob(pattern)}


@pytest.mark.parametrize("killed", [False, True])
def test_smallnnc(tool, classifier_source, tmp_path_factory, killed):
    compiler = tool("smallnnc")
    outputs = [["-o", "step.so"], ["--emit=asm", "-o", "step.s"]]
    for output in outputs:
        compiler.succeeds(classifier_source, "--entries=initialize", *output)
    before = files()
    # The linker's own files meet the limit before the library does.
    room = with_room_for(1000, killed=killed) | {
        "env": {"TMPDIR": str(tmp_path_factory.mktemp("l"))}
    }
    for output in outputs:
        result = compiler.run(classifier_source, "--entries=predict", *output, **room)
        assert result.returncode == (-signal.SIGXFSZ if killed else 1)
        assert killed or "File too large" in result.stderr
        assert files("[!.]*" if killed else "*") == before


def test_smallnn_run(smallnn_run, probe):
    np.save("x.npy", np.arange(4))
    arguments = [probe, "--input=x=x.npy", "--save=w"]
    smallnn_run.succeeds(*arguments, "--epochs=1")
    before = files()
    assert probe.stat().st_size < len(before["w"])
    room = with_room_for(len(before["w"]) - 1)
    error = smallnn_run.fails(*arguments, "--resume=w", "--epochs=2", **room)
    assert "w: cannot write: File too large" in error
    assert files() == before
