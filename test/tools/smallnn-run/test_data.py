"""What smallnn-run takes as data, and what it says of the rest."""

import io
import subprocess
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def predict(smallnn_run, classifier):
    def run(x, version=None):
        with Path("x.npy").open("wb") as file:
            np.lib.format.write_array(file, x, version)
        smallnn_run.succeeds(classifier, "--input", "x=x.npy", "--predict", "logits=out.npy")
        return np.load("out.npy")

    return run


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def npz(array):
    file = io.BytesIO()
    np.savez(file, x=array)
    return file.getvalue()


def with_element(array, index, value):
    array = array.copy(order="K")
    array[index] = value
    return array


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("endian", "<>")
@pytest.mark.parametrize(
    "code", ["b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]
)
def test_every_dtype_and_order_gives_the_values_that_numpy_sees(predict, code, endian, order):
    x = np.random.default_rng(0).integers(-500, 500, size=(5000, 4))
    x = (x / 7 if code[0] == "f" else x).astype(endian + code, order=order)
    np.testing.assert_array_equal(predict(x), predict(np.ascontiguousarray(x, np.float32)))


@pytest.mark.parametrize("version", [(2, 0), (3, 0)])
def test_later_versions(predict, data, version):
    np.testing.assert_array_equal(predict(data.x, version), predict(data.x))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(50, 2, 2), (50, 1, 4), (50, 2, 1, 2)])
def test_rows_are_flattened(predict, data, shape, order):
    x = np.array(data.x.reshape(shape), order=order)
    np.testing.assert_array_equal(predict(x), predict(data.x))


def test_labels_may_be_a_column_of_whole_floats(smallnn_run, data):
    expected = smallnn_run.succeeds(*data.arguments)
    np.save("y.npy", data.y[:, None].astype(np.float32))
    assert smallnn_run.succeeds(*data.arguments) == expected


X = np.ones((50, 4), np.float32)
Y = np.zeros(50)
BAD_FILES = [
    ("x", b"", "is empty"),
    ("x", b"1,2,3,4\n5,6,7,8\n", "is not a .npy file; read CSV"),
    ("x", npz(X), "is a zip archive such as .npz"),
    ("x", npy(X)[:40], "is truncated"),
    ("x", npy(X)[:-1], "is truncated: shape [50, 4] takes 800 bytes, but 799 are there"),
    ("x", npy(X) * 2, "holds more than its array"),
    ("x", npy(X).replace(b"NUMPY\x01", b"NUMPY\x04"), "has .npy version 4"),
    ("x", npy(X).replace(b"NUMPY\x01", b"NUMPY\x02"), "its header takes"),
    ("x", npy(X).replace(b"shape", b"shope"), "has a damaged .npy header"),
    ("x", npy(X).replace(b"(50, 4)", b"(-5, 4)"), "has a damaged .npy header"),
    ("x", npy(X).replace(b"4), }" + b" " * 18, b"4" * 19 + b"), }"), "has an impossible shape"),
    ("x", npy(X.astype(object)), "holds Python objects"),
    ("x", npy(X.astype(np.complex64)), "has dtype '<c8'"),
    ("x", npy(np.zeros(50, [("a", "f4")])), "holds records with named fields"),
    ("x", npy(X.T), "has shape [4, 50], but input 'x' takes [rows, 4]"),
    ("x", npy(np.float32(1)), "has shape [], but input 'x' takes [rows, 4]"),
    ("x", npy(X[:0]), "has 0 rows"),
    ("x", npy(with_element(X, (7, 2), np.nan)), "element [7, 2] is NaN"),
    ("x", npy(with_element(np.asfortranarray(X), (7, 2), np.inf)), "element [7, 2] is infinite"),
    ("x", npy(X * np.float64([1e300])), "element [0, 0] is 1e+300, which the model's f32 cannot"),
    ("y", npy(Y[:49]), "has 49 rows, but x.npy has 50"),
    ("y", npy(np.eye(3)[[0] * 50]), "has shape [50, 3], but input 'y' takes [rows]"),
    ("y", npy(with_element(Y, 3, 0.5)), "element [3] is 0.5, which the model's i64 cannot hold"),
    ("y", npy(np.full(50, 2**63, np.uint64)), "element [0] is 9.223372036854776e+18"),
]


@pytest.mark.parametrize(("name", "contents", "cause"), BAD_FILES, ids=[c[2] for c in BAD_FILES])
def test_a_bad_file_is_named_with_its_cause(smallnn_run, data, name, contents, cause):
    Path(f"{name}.npy").write_bytes(contents)
    error = smallnn_run.fails(*data.arguments, "--epochs=1", "--save=w.safetensors")
    assert f"error: {name}.npy: {cause}" in error
    assert sorted(map(str, Path().iterdir())) == ["x.npy", "y.npy"]


@pytest.mark.parametrize("file", ["y.npy", "validation.npy"])
def test_a_bad_label_is_named_by_file_and_row(smallnn_run, data, file):
    np.save("x.npy", with_element(data.x, (37, 0), 3))
    np.save("validation.npy", data.y)
    np.save(file, with_element(data.y, 37, 3))
    validation = ["--validation", "x=x.npy", "--validation", "y=validation.npy"]
    error = smallnn_run.fails(*data.arguments, *validation, "--epochs=1", "--save=w.safetensors")
    assert f"error: {file}: " in error
    assert "found 3 in row 37" in error
    assert not Path("w.safetensors").exists()


def test_the_data_is_held_once(smallnn_run, probe):
    np.save("x.npy", np.ones(8_000_000))
    command = smallnn_run.command(probe, "--input=x=x.npy", "--epochs=100000", "--no-shuffle")
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        first_epoch = process.stdout.readline()
        status = Path(f"/proc/{process.pid}/status").read_text()
        process.kill()
    assert first_epoch
    peak_bytes = 1024 * int(status.split("VmHWM:")[1].split()[0])
    assert peak_bytes < 1.5 * Path("x.npy").stat().st_size
