"""The emulator runs right kernels, and shows wrong ones and wrong uses of the driver."""

import signal
import subprocess
import sys
from ctypes import c_int, c_size_t, c_void_p
from pathlib import Path

import numpy as np
import pytest
from emulator.gpu import ORDERS, CudaError, Gpu, address_of, environment, under_sanitizer

SOURCE = Path(__file__).with_name("kernels.cu").read_text()
FLOATS = 4096
BYTES = c_size_t(4 * FLOATS)
CLUSTER, GRID = 1, 2


class Kernels:
    """Those of kernels.cu, and their array in device memory."""

    def __init__(self, gpu, image):
        self.gpu = gpu
        self.module = gpu.create("cuModuleLoadData", image)
        self.data = gpu.create("cuMemAlloc_v2", BYTES)

    def function(self, name):
        return self.gpu.create("cuModuleGetFunction", self.module, name.encode())

    def launch(self, name, n=0, **shape):
        self.gpu.launch(self.function(name), self.data, c_int(n), **shape)

    def read(self, stream=None):
        result = np.zeros(FLOATS, np.float32)
        self.gpu.call(
            "cuMemcpyDtoHAsync_v2", address_of(result), self.data, BYTES, c_void_p(stream)
        )
        self.gpu.synchronize(stream)
        return result

    def run(self, name, n=0, data=0, **shape):
        data = np.resize(np.float32(data), FLOATS)
        self.gpu.call("cuMemcpyHtoDAsync_v2", self.data, address_of(data), BYTES, None)
        self.launch(name, n, **shape)
        return self.read()


@pytest.fixture(scope="module")
def image(build):
    return Gpu(build).compile(SOURCE)


@pytest.fixture
def kernels(gpu, image):
    with gpu.current():
        yield Kernels(gpu, image)


def in_new_process(build, image, directory, code, env):
    (directory / "image").write_bytes(image)
    start = (
        "import sys; from pathlib import Path; from emulator.test_emulator import *\n"
        "gpu = Gpu(Path(sys.argv[1]))\n"
        "with gpu.current(): kernels = Kernels(gpu, Path(sys.argv[2]).read_bytes()); "
    )
    return subprocess.run(
        [sys.executable, "-c", start + code, build, directory / "image"],
        env=env | {"PYTHONPATH": str(Path(__file__).parents[1])},
        capture_output=True,
        text=True,
        check=False,
    )


def test_threads_and_blocks_take_turns_in_the_chosen_order(gpu, kernels):
    def tickets(order, seed=1):
        gpu.reset(order=order, seed=seed)
        return kernels.run("take_tickets", blocks=3, cooperative=True)[1:769].tolist()

    assert tickets("ascending") == tickets("descending")[::-1] == list(range(768))
    assert sorted(tickets("random")) == list(range(768))
    assert tickets("random", 2) != tickets("random") == tickets("random")


@pytest.mark.parametrize("order", ORDERS)
def test_a_block_barrier_orders_shared_memory(gpu, kernels, order):
    gpu.reset(order=order)
    result = kernels.run("broadcast", 1, blocks=2, shared=4)
    assert result[:512].tolist() == [7] * 256 + [8] * 256


@pytest.mark.parametrize("order", ORDERS)
def test_a_missing_block_barrier_reads_poison_unless_the_writer_is_first(gpu, kernels, order):
    gpu.reset(order=order)
    assert np.isnan(kernels.run("broadcast", 0, shared=4)).any() == (order != "ascending")


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize(
    ("barrier", "shape"),
    [(CLUSTER, {"cluster": 5}), (GRID, {"cluster": 5}), (GRID, {"cooperative": True})],
)
def test_a_team_barrier_orders_blocks(gpu, kernels, barrier, shape, order):
    gpu.reset(order=order)
    assert (kernels.run("broadcast_to_team", barrier, blocks=5, **shape)[4:1284] == 7).all()


def test_a_missing_team_barrier_reads_a_stale_value(gpu, kernels):
    gpu.reset(order="descending")
    assert not kernels.run("broadcast_to_team", blocks=2, cooperative=True)[260:516].any()


@pytest.mark.parametrize("order", ORDERS)
def test_shuffles_exchange_within_a_warp(gpu, kernels, order):
    gpu.reset(order=order)
    sums, picked = kernels.run("shuffle", 5)[:512].reshape(2, 8, 32)
    threads = np.arange(256).reshape(8, 32)
    assert (sums == threads.sum(1, keepdims=True)).all()
    assert (picked == threads[:, 5:6]).all()


def test_tensor_cores_multiply_rounded_factors(kernels):
    exact = np.random.default_rng(0).integers(-9, 10, (40, 8))
    # Less than half a TF32 step below each factor, which truncation would not undo.
    data = np.concatenate([exact[:24] * (1 - 2**-13), exact[24:]])
    product = kernels.run("multiply", data=data)[192:320].reshape(16, 8)
    assert (product == exact[24:] + exact[:16] @ exact[16:24]).all()


def test_denormals_are_flushed_only_in_a_launch(kernels):
    tiny = np.finfo(np.float32).tiny
    assert kernels.run("halve", data=tiny).view(np.int32)[0] == 0
    assert (tiny / np.float32(2)).view(np.int32) == 1 << 22


def test_new_memory_is_poisoned(kernels):
    assert (kernels.read().view(np.uint8) == 0xFF).all()


@pytest.mark.parametrize(
    ("name", "n", "shape", "message"),
    [
        ("diverge", 0, {}, "thread 0 of block 0 has exited; thread 1 .* block barrier on line"),
        ("diverge", 1, {}, r"deadlock.* block barrier on line \d+; .* block barrier on line"),
        ("diverge", 2, {}, "deadlock.* a warp collective"),
        ("diverge", 3, {}, "without the full mask"),
        ("diverge", 4, {}, "LAUNCH_TIMEOUT"),
        ("broadcast_to_team", GRID, {"blocks": 2}, "spin loop.* a cluster or a cooperative launch"),
        ("broadcast_to_team", CLUSTER, {"blocks": 2, "cooperative": True}, "without clusters"),
        ("write_global", FLOATS, {}, "ILLEGAL_ADDRESS.* illegal address 0x.* thread"),
        ("read_vector", 2, {}, "MISALIGNED_ADDRESS"),
        ("write_global", -1, {}, "ILLEGAL_ADDRESS"),
        ("write_shared", 4, {"shared": 16}, "ILLEGAL_ADDRESS"),
        ("write_shared", 3, {"shared": 12}, "beside shared memory"),
        ("write_shared", -1, {"shared": 16}, "beside shared memory"),
    ],
)
def test_a_wrong_kernel_fails_every_later_call(gpu, kernels, name, n, shape, message):
    if "TIMEOUT" in message:
        gpu.reset(timeout_ms=50)
    with pytest.raises(CudaError, match=message):
        kernels.run(name, n, **shape)
    with pytest.raises(CudaError, match=message):
        gpu.synchronize()
    gpu.reset()
    assert kernels.run("write_global", 1)[1] == 1


def test_a_write_into_an_allocations_padding_is_caught(gpu, kernels):
    kernels.data = gpu.create("cuMemAlloc_v2", c_size_t(4 * 255))
    gpu.reset(order="ascending")
    kernels.launch("broadcast", shared=4)
    with pytest.raises(CudaError, match="beside an allocation of 1020 bytes"):
        gpu.synchronize()


@pytest.mark.parametrize(
    ("architecture", "shape", "message"),
    [
        (90, {"shared": 48 * 1024 + 1}, "has opted in to 49152"),
        (90, {"blocks": 13, "cooperative": True}, "COOPERATIVE_LAUNCH_TOO_LARGE"),
        (90, {"blocks": 9, "cluster": 9}, "INVALID_CLUSTER_SIZE"),
        (90, {"blocks": 3, "cluster": 2}, "INVALID_CLUSTER_SIZE"),
        (80, {"blocks": 2, "cluster": 2}, "sm_80 has no clusters"),
        (90, {"blocks": 0}, "INVALID_VALUE"),
    ],
)
def test_a_launch_beyond_the_gpu_is_refused(gpu, kernels, architecture, shape, message):
    gpu.reset(architecture=architecture)
    with pytest.raises(CudaError, match=message):
        kernels.launch("halve", **shape)


@pytest.mark.parametrize(("architecture", "kib"), [(80, 163), (90, 227)])
def test_shared_memory_has_a_limit_and_lowers_occupancy(gpu, kernels, architecture, kib):
    gpu.reset(architecture=architecture)
    function, size = kernels.function("write_shared"), kib * 1024
    with pytest.raises(CudaError, match="INVALID_VALUE"):
        gpu.allow_shared(function, size + 1)
    gpu.allow_shared(function, size)
    kernels.run("write_shared", size // 4 - 1, blocks=6, shared=size, cooperative=True)
    with pytest.raises(CudaError, match="7 blocks, but 6 can be resident"):
        kernels.launch("write_shared", blocks=7, shared=size, cooperative=True)


def test_an_image_for_another_gpu_is_refused(gpu, image):
    gpu.reset(architecture=80)
    with gpu.current():
        with pytest.raises(CudaError, match="NO_BINARY_FOR_GPU"):
            Kernels(gpu, image)
        with pytest.raises(CudaError, match="INVALID_IMAGE"):
            Kernels(gpu, SOURCE.encode())


def test_a_call_needs_a_current_context(gpu):
    with pytest.raises(CudaError, match="INVALID_CONTEXT"):
        gpu.create("cuMemAlloc_v2", BYTES)


def test_a_compile_error_is_in_the_log(gpu):
    with pytest.raises(CudaError, match=r"kernel.cu:2:.*undeclared identifier 'printf'"):
        gpu.compile('__device__ void f() {\n printf(""); }')


def test_a_kernel_reaches_host_memory_only_if_it_is_mapped_and_only_when_awaited(gpu, kernels):
    array = np.zeros(1, np.float32)
    kernels.data = address_of(array)
    with pytest.raises(CudaError, match="not mapped"):
        kernels.launch("write_global")
    with gpu.mapping([array]):
        launches = gpu.count("cuLaunchKernelEx")
        kernels.launch("write_global")
        assert (array[0], gpu.count("cuLaunchKernelEx")) == (0, launches + 1)
        gpu.synchronize()
        assert array[0] == 1


def test_a_stream_waits_for_another_only_through_an_event(gpu, kernels):
    stream, event = 0x1000, gpu.create("cuEventCreate", 0)
    kernels.launch("write_global", 0)
    gpu.call("cuEventRecord", event, None)
    kernels.launch("write_global", 1)
    assert np.isnan(kernels.read(stream)[0])
    gpu.call("cuStreamWaitEvent", c_void_p(stream), event, 0)
    assert np.isnan(kernels.read(stream)[:2]).tolist() == [False, True]
    gpu.synchronize()


def test_a_copy_must_lie_in_one_allocation(gpu, kernels):
    with pytest.raises(CudaError, match="no allocation holds"):
        gpu.call("cuMemsetD8Async", kernels.data, 0, c_size_t(BYTES.value + 1), None)


def test_host_code_cannot_read_device_memory(build, image, tmp_path):
    code = "kernels.run('halve'); c_int.from_address(kernels.data.value).value"
    result = in_new_process(build, image, tmp_path, code, environment(build))
    assert result.returncode == -signal.SIGSEGV


@pytest.mark.parametrize(
    ("name", "right", "wrong", "message"),
    [("read_double", 2, 1, "MISALIGNED_ADDRESS"), ("write_local", 3, 4, "stack-buffer-overflow")],
)
def test_the_sanitizer_catches_more(gpu, build, monkeypatch, tmp_path, name, right, wrong, message):
    monkeypatch.setenv("SMALLNN_EMULATOR_SANITIZE", "1")
    code = f"kernels.run({name!r}, {right}); print(flush=True); kernels.run({name!r}, {wrong})"
    result = in_new_process(build, gpu.compile(SOURCE), tmp_path, code, under_sanitizer(build))
    assert result.stdout == "\n"
    assert message in result.stderr
