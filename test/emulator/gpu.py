"""The emulated driver and NVRTC, through ctypes."""

import contextlib
import ctypes
import os
import subprocess
from ctypes import POINTER, byref, c_char_p, c_int, c_int64, c_size_t, c_uint, c_void_p

ORDERS = ("ascending", "descending", "random")
DEFAULTS = {"order": "random", "architecture": 90, "multiprocessors": 6, "timeout_ms": 60_000}
BLOCK_THREADS = 256
# These follow runtime/Cuda/Driver.h.
COOPERATIVE, CLUSTER_DIMENSION = 2, 4
MAX_DYNAMIC_SHARED_BYTES = 8


class CudaError(Exception):
    """A call failed, with this name and message."""


class LaunchAttribute(ctypes.Structure):
    _fields_ = (("id", c_int64), ("value", c_uint * 16))


class LaunchConfig(ctypes.Structure):
    _fields_ = (
        ("grid", c_uint * 3),
        ("block", c_uint * 3),
        ("shared_bytes", c_uint),
        ("stream", c_void_p),
        ("attributes", POINTER(LaunchAttribute)),
        ("attribute_count", c_uint),
    )


def environment(build, **settings):
    """For a process that is to use the emulator."""
    variables = {f"SMALLNN_EMULATOR_{name.upper()}": str(x) for name, x in settings.items()}
    return os.environ | variables | {"LD_LIBRARY_PATH": str(build / "lib" / "emulator")}


def under_sanitizer(build):
    """For a process that is to load images which were compiled with `sanitize`."""
    library = f"libclang_rt.asan-{os.uname().machine}.so"
    path = subprocess.check_output(["clang-22", f"-print-file-name={library}"], text=True)
    return environment(build) | {"LD_PRELOAD": path.strip(), "ASAN_OPTIONS": "detect_leaks=0"}


class Gpu:
    """Once one exists, this process's libsmallnn finds the emulator as its driver."""

    def __init__(self, build):
        self.driver = ctypes.CDLL(build / "lib" / "emulator" / "libcuda.so.1")
        self.nvrtc = ctypes.CDLL(build / "lib" / "emulator" / "libnvrtc.so.13")
        self.driver.snn_emulator_set.restype = ctypes.c_bool
        self.call("cuInit", 0)
        self.context = self.create("cuDevicePrimaryCtxRetain", 0)

    def call(self, name, *arguments):
        if result := getattr(self.driver, name)(*arguments):
            code, text = c_char_p(), c_char_p()
            self.driver.cuGetErrorName(result, byref(code))
            self.driver.cuGetErrorString(result, byref(text))
            raise CudaError(f"{code.value.decode()}: {text.value.decode()}")

    def create(self, name, *arguments):
        """Calls a function whose first parameter receives a handle or an address."""
        handle = c_void_p()
        self.call(name, byref(handle), *arguments)
        return handle

    def reset(self, **settings):
        """Forgets any failure, and takes the defaults for what `settings` lacks."""
        self.driver.snn_emulator_recover()
        for name, value in (DEFAULTS | settings).items():
            assert self.driver.snn_emulator_set(name.upper().encode(), str(value).encode())

    def count(self, name):
        return self.driver.snn_emulator_count(name.encode())

    @contextlib.contextmanager
    def current(self):
        self.call("cuCtxPushCurrent_v2", self.context)
        try:
            yield self
        finally:
            self.call("cuCtxPopCurrent_v2", None)

    @contextlib.contextmanager
    def mapping(self, arrays):
        """Lets kernels address the arrays."""
        for array in arrays:
            self.call("cuMemHostRegister_v2", address_of(array), c_size_t(array.nbytes), 0)
        try:
            yield
        finally:
            self.driver.snn_emulator_recover()
            for array in arrays:
                self.call("cuMemHostUnregister", address_of(array))

    def compile(self, source, architecture=90):
        """Gives the image."""
        program, size = c_void_p(), c_size_t()
        self.nvrtc.nvrtcCreateProgram(byref(program), source.encode(), b"kernel.cu", 0, None, None)
        option = c_char_p(f"--gpu-architecture=sm_{architecture}".encode())
        failed = self.nvrtc.nvrtcCompileProgram(program, 1, byref(option))
        result = "ProgramLog" if failed else "CUBIN"
        getattr(self.nvrtc, f"nvrtcGet{result}Size")(program, byref(size))
        contents = ctypes.create_string_buffer(size.value)
        getattr(self.nvrtc, f"nvrtcGet{result}")(program, contents)
        self.nvrtc.nvrtcDestroyProgram(byref(program))
        if failed:
            raise CudaError(contents.value.decode())
        return contents.raw

    def allow_shared(self, function, size):
        self.call("cuFuncSetAttribute", function, MAX_DYNAMIC_SHARED_BYTES, c_int(size))

    def launch(
        self, function, *arguments, blocks=1, shared=0, cluster=0, cooperative=False, stream=None
    ):
        """Queues a kernel. Its arguments are ctypes values."""
        attributes = [LaunchAttribute(CLUSTER_DIMENSION, (cluster, 1, 1))] if cluster else []
        attributes += [LaunchAttribute(COOPERATIVE, (1,))] if cooperative else []
        table = (LaunchAttribute * len(attributes))(*attributes)
        config = LaunchConfig(
            (blocks, 1, 1), (BLOCK_THREADS, 1, 1), shared, stream, table, len(table)
        )
        pointers = (c_void_p * len(arguments))(*map(ctypes.addressof, arguments))
        self.call("cuLaunchKernelEx", byref(config), function, pointers, None)

    def synchronize(self, stream=None):
        self.call("cuStreamSynchronize", c_void_p(stream))


def address_of(array):
    return c_void_p(array.ctypes.data)
