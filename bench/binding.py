"""The part of libsmallnn's C API that the benchmark and the tests use, through ctypes."""

import copy
import ctypes
import math
import weakref
from collections.abc import Callable, Mapping, Sequence
from ctypes import (
    POINTER,
    byref,
    c_bool,
    c_char,
    c_char_p,
    c_double,
    c_int32,
    c_int64,
    c_size_t,
    c_uint64,
    c_void_p,
)
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from bench.abi import Descriptor
from bench.constants import ROWS as ROWS
from bench.constants import TIME as TIME
from bench.constants import Entry as Entry
from bench.constants import Role as Role

Arrays = Mapping[str, NDArray[Any]]

# These follow the headers in smallnn/: abi.h, smallnn.h, auto.h, ensemble.h and jit.h.
DTYPES = [np.dtype(name) for name in ("float32", "float64", "int64", "bool")]
TARGETS = ["cpu", "cuda"]
PLACES = ["alone", "lane", "block"]


@runtime_checkable
class OnDevice(Protocol):
    """An array in a GPU's memory, such as a tensor of torch or CuPy."""

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]: ...


@dataclass(frozen=True)
class DeviceView:
    """An array in C order at an address in a GPU's memory, which something else owns."""

    address: int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]

    @classmethod
    def of(cls, array: OnDevice) -> "DeviceView":
        fields = array.__cuda_array_interface__
        view = cls(fields["data"][0], np.dtype(fields["typestr"]), tuple(fields["shape"]))
        for axis, stride in enumerate(fields.get("strides") or ()):
            dense = math.prod(view.shape[axis + 1 :]) * view.dtype.itemsize
            if view.shape[axis] > 1 and stride != dense:
                raise ValueError("an array on the device must be contiguous")
        return view

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        data = (self.address, False)
        return {"version": 2, "data": data, "typestr": self.dtype.str, "shape": self.shape}


@dataclass(frozen=True)
class Slot:
    name: str
    role: Role
    dtype: np.dtype[Any]
    shape: tuple[int, ...]  # sizes, ROWS and TIME


@dataclass(frozen=True)
class Schedule:
    entry: Entry
    max_rows: int
    max_workers: int


@dataclass(frozen=True)
class Description:
    source: str
    slots: list[Slot]
    schedules: list[Schedule]

    @property
    def entries(self) -> set[Entry]:
        return {schedule.entry for schedule in self.schedules}

    @property
    def main_entry(self) -> Entry:
        return Entry.TRAIN if Entry.TRAIN in self.entries else Entry.PREDICT

    def slots_of(self, *roles: Role) -> list[Slot]:
        return [slot for slot in self.slots if slot.role in roles]


class _Error(ctypes.Structure):
    _fields_ = (("message", c_char * 1024), ("row", c_int64), ("value", c_double))


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("data", c_void_p),
        ("dtype", c_int32),
        ("rank", c_int32),
        ("shape", c_int64 * 8),
    )


class _ModelOptions(ctypes.Structure):
    _fields_ = (("seed", c_uint64), ("threads", c_int32), ("blocks", c_int32), ("stream", c_void_p))


class _CompileOptions(ctypes.Structure):
    _fields_ = (
        ("file_name", c_char_p),
        ("cpu", c_char_p),
        ("target", c_int32),
        ("gpu_architecture", c_int32),
        ("tf32", c_bool),
        ("ensemble", c_bool),
        ("model", _ModelOptions),
    )


_CompileForGpu = ctypes.CFUNCTYPE(c_int32, c_void_p, POINTER(c_char_p), POINTER(c_size_t), c_void_p)


class _AutoHooks(ctypes.Structure):
    _fields_ = (("compile_for_gpu", _CompileForGpu), ("others", c_void_p * 4))


class _FitOptions(ctypes.Structure):
    _fields_ = (
        ("epochs", c_int64),
        ("batch_rows", c_int64),
        ("shuffle", c_bool),
        ("epoch_losses", POINTER(c_double)),
        ("on_progress", c_void_p),
        ("context", c_void_p),
    )


class _Member(ctypes.Structure):
    _fields_ = (
        ("model", c_void_p),
        ("inputs", c_void_p),
        ("input_count", c_size_t),
        ("epoch_losses", c_void_p),
        ("place", c_int32),
        ("status", c_int32),
        ("error", _Error),
    )


class _EnsembleOptions(ctypes.Structure):
    _fields_ = (
        ("epochs", c_int64),
        ("batch_rows", c_int64),
        ("shuffle", c_bool),
        ("threads", c_int32),
        ("on_progress", c_void_p),
        ("context", c_void_p),
    )


class RunInfo(ctypes.Structure):
    _fields_ = (
        ("schedule", c_int32),
        ("workers", c_int32),
        ("clustered", c_bool),
        ("launches", c_int64),
    )


class SmallnnError(Exception):
    """A call failed, with this message."""


class Tensors:
    """Named arrays in the form that the API takes, converted once so that a call costs little."""

    def __init__(self, arrays: Mapping[str, NDArray[Any] | OnDevice]) -> None:
        self._owners = [
            array if isinstance(array, OnDevice) else np.asarray(array, order="C")
            for array in arrays.values()
        ]
        self.count = c_size_t(len(arrays))
        self.table = (_Tensor * len(arrays))()
        for i, (name, array) in enumerate(zip(arrays, self._owners, strict=True)):
            view = DeviceView.of(array) if isinstance(array, OnDevice) else array
            address = view.address if isinstance(view, DeviceView) else view.ctypes.data
            dtype = DTYPES.index(view.dtype)
            self.table[i] = _Tensor(name.encode(), address, dtype, len(view.shape), view.shape)


def read_tensor(function: Callable[[Any], object]) -> NDArray[Any]:
    """Copies the array in the host's memory that `function` gives an snn_tensor of."""
    view = _Tensor()
    function(byref(view))
    array = np.empty(view.shape[: view.rank], DTYPES[view.dtype])
    ctypes.memmove(array.ctypes.data, view.data, array.nbytes)
    return array


class Model:
    """An snn_model: loaded if `path` is a shared object, compiled by the JIT if it is .mlir."""

    def __init__(
        self,
        build: Path,
        path: Path,
        *,
        seed: int = 0,
        threads: int = 0,
        cpu: str = "native",
        target: Literal["cpu", "cuda"] = "cpu",
        gpu_architecture: int = 0,
        tf32: bool = False,
        ensemble: bool = False,
        blocks: int = 0,
        stream: int = 0,
    ) -> None:
        self._runtime = ctypes.CDLL(f"{build}/lib/libsmallnn.so")
        self.path = path
        self._error = _Error()
        self._handle = c_void_p()
        options = _ModelOptions(seed, threads, blocks, stream)
        if path.suffix == ".mlir":
            jit = ctypes.CDLL(f"{build}/lib/libsmallnn-jit.so")
            text = path.read_bytes()
            how = _CompileOptions(
                bytes(path),
                cpu.encode(),
                TARGETS.index(target),
                gpu_architecture,
                tf32,
                ensemble,
                options,
            )
            self._call(
                jit.snn_model_compile,
                text,
                c_size_t(len(text)),
                byref(how),
                byref(self._handle),
                None,
            )
        else:
            self._call(
                self._runtime.snn_model_load, bytes(path), byref(options), byref(self._handle)
            )
        weakref.finalize(self, self._runtime.snn_model_destroy, self._handle)

    def _call(self, function: Any, *arguments: object) -> None:
        if function(*arguments, byref(self._error)):
            raise SmallnnError(self._error.message.decode(errors="replace"))

    def spawn(self, *, seed: int = 0) -> "Model":
        other = copy.copy(self)
        other._handle = c_void_p()
        options = _ModelOptions(seed)
        self._call(
            self._runtime.snn_model_spawn, self._handle, byref(options), byref(other._handle)
        )
        weakref.finalize(other, self._runtime.snn_model_destroy, other._handle)
        return other

    def describe(self) -> Description:
        self._runtime.snn_model_describe.restype = POINTER(Descriptor)
        artifact = self._runtime.snn_model_describe(self._handle).contents
        return Description(
            artifact.source.decode(),
            [
                Slot(x.name.decode(), Role(x.role), DTYPES[x.dtype], tuple(x.shape[: x.rank]))
                for x in artifact.slots[: artifact.slot_count]
            ],
            [
                Schedule(Entry(x.entry), x.max_rows, x.max_workers)
                for x in artifact.schedules[: artifact.schedule_count]
            ],
        )

    def make_auto(self, for_gpu: Path) -> None:
        """Lets a model for the CPU choose its threads, or this code for CUDA."""
        image = for_gpu.read_bytes()

        def give_image(_context: int, data: Any, size: Any, _error: int) -> int:
            data[0], size[0] = image, len(image)
            return 0

        self._hooks = _AutoHooks(_CompileForGpu(give_image))
        self._call(self._runtime.snn_model_make_auto, self._handle, byref(self._hooks))

    def upload(self, arrays: Arrays) -> dict[str, DeviceView]:
        """Gives copies on a CUDA model's device, which last until the next upload."""
        tensors = Tensors(arrays)
        self._call(self._runtime.snn_model_upload, self._handle, tensors.table, tensors.count)
        return {
            name: DeviceView(tensor.data, array.dtype, array.shape)
            for (name, array), tensor in zip(arrays.items(), tensors.table, strict=True)
        }

    def set_parameters(self, parameters: Mapping[str, NDArray[Any] | OnDevice]) -> None:
        tensors = Tensors(parameters)
        for tensor in tensors.table:
            self._call(self._runtime.snn_model_set, self._handle, Role.PARAMETER, byref(tensor))

    def step(self, batch: Tensors) -> float:
        """Trains on one batch, and gives its loss before the update."""
        loss = c_double()
        self._call(
            self._runtime.snn_model_step, self._handle, batch.table, batch.count, byref(loss)
        )
        return loss.value

    def queue_step(self, batch: Tensors) -> None:
        """Trains on one batch without asking for its loss, so that CUDA need not wait."""
        self._call(self._runtime.snn_model_step, self._handle, batch.table, batch.count, None)

    def fit(self, data: Tensors, *, epochs: int, batch_rows: int, shuffle: bool) -> list[float]:
        """Trains, and gives each epoch's mean loss."""
        losses = (c_double * epochs)()
        options = _FitOptions(epochs, batch_rows, shuffle, losses)
        self._call(
            self._runtime.snn_model_fit, self._handle, data.table, data.count, byref(options)
        )
        return losses[:]

    def gradients(self, batch: Tensors) -> float:
        """Computes one batch's gradients, for `get`, and gives its loss."""
        loss = c_double()
        self._call(
            self._runtime.snn_model_gradients, self._handle, batch.table, batch.count, byref(loss)
        )
        return loss.value

    def evaluate(self, data: Tensors, *, batch_rows: int = 0) -> float:
        loss = c_double()
        rows = c_int64(batch_rows)
        self._call(
            self._runtime.snn_model_evaluate,
            self._handle,
            data.table,
            data.count,
            rows,
            byref(loss),
        )
        return loss.value

    def predict(self, data: Tensors, *, batch_rows: int = 0) -> None:
        """Computes the outputs, for `get`."""
        rows = c_int64(batch_rows)
        self._call(self._runtime.snn_model_predict, self._handle, data.table, data.count, rows)

    def get(self, role: Role, name: str) -> NDArray[Any]:
        """Gives a copy."""
        function = self._runtime.snn_model_get
        return read_tensor(partial(self._call, function, self._handle, role, name.encode()))

    def get_on_device(self, role: Role, name: str) -> DeviceView:
        view = _Tensor()
        self._call(
            self._runtime.snn_model_get_on_device, self._handle, role, name.encode(), byref(view)
        )
        return DeviceView(view.data, DTYPES[view.dtype], tuple(view.shape[: view.rank]))

    def run_info(self) -> RunInfo:
        """Says how the latest call ran."""
        self._runtime.snn_model_run_info.restype = RunInfo
        info: RunInfo = self._runtime.snn_model_run_info(self._handle)
        return info

    def set_hyperparameter(self, name: str, value: float) -> None:
        self._call(
            self._runtime.snn_model_set_hyperparameter, self._handle, name.encode(), c_double(value)
        )


class Ensemble:
    """Models, each with its data, in the form that snn_ensemble_fit takes."""

    def __init__(self, models: Sequence[Model], data: Sequence[Tensors], threads: int = 0) -> None:
        self._models, self._data, self._threads = models, data, threads
        self._members = (_Member * len(models))()
        for member, model, own in zip(self._members, models, data, strict=True):
            member.model, member.input_count = model._handle, own.count
            member.inputs = ctypes.addressof(own.table)

    def fit(self, *, epochs: int, batch_rows: int, shuffle: bool) -> NDArray[np.float64]:
        """Trains, and gives each member's losses."""
        losses = np.zeros((len(self._models), epochs))
        for index, member in enumerate(self._members):
            member.epoch_losses = losses.ctypes.data + index * losses.strides[0]
        options = _EnsembleOptions(epochs, batch_rows, shuffle, self._threads)
        first, count = self._models[0], c_size_t(len(self._models))
        first._call(first._runtime.snn_ensemble_fit, self._members, count, byref(options))
        return losses

    @property
    def places(self) -> set[str]:
        """Of the latest fit."""
        return {PLACES[member.place] for member in self._members}
