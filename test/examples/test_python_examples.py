"""Each example runs on a little data of the test's own."""

import gzip
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


def write_idx(path, array):
    header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
    path.write_bytes(gzip.compress(header + array.astype(np.uint8).tobytes()))


@pytest.mark.parametrize("options", [[], ["--eager"]])
def test_text_classifier_learns_a_word_for_each_category(run_example, tmp_path, options):
    for category in ("computers", "politics", "science", "songs-poems", "startrek"):
        sayings = (f"{'well, ' * (i % 3)}{category}!\n%\n" for i in range(20))
        (tmp_path / category).write_text("".join(sayings))
    printed = run_example("fortunes.py", "--source", tmp_path, *options)
    assert "validation accuracy: 100.0%" in printed


def test_lenet5_tells_dark_from_bright(run_example, tmp_path):
    labels = np.arange(512) % 2
    images = np.random.default_rng(0).integers(0, 128, (512, 28, 28)) + 128 * labels[:, None, None]
    for split in ("train", "t10k"):
        write_idx(tmp_path / f"{split}-images-idx3-ubyte.gz", images)
        write_idx(tmp_path / f"{split}-labels-idx1-ubyte.gz", labels)
    assert "test accuracy: 100.0%" in run_example("lenet5.py", "--source", tmp_path)


def test_c_program_plays_2048_better_than_chance(run_example, tmp_path):
    library, program = tmp_path / "policy.so", tmp_path / "play"
    run_example("play_2048/train.py", library, "--games=8", "--epochs=2")
    source = EXAMPLES / "play_2048" / "play.c"
    flags = ["-std=c11", "-Wall", "-Wextra", "-Wpedantic", "-Werror", f"-I{tmp_path}"]
    subprocess.run(["clang-22", *flags, source, library, "-o", program], check=True)
    printed = subprocess.check_output([program], text=True)
    chance, policy = map(int, re.findall(r"lasts (\d+) moves", printed))
    assert 100 < chance < 140 < policy
