"""Launches a compiled model's kernels through smallnn/launch.h, on the emulator."""

import ctypes
import weakref
from ctypes import POINTER, c_char_p, c_double, c_int32, c_int64, c_uint64, c_void_p

import numpy as np
from artifact import Artifact, Fenced

from bench.binding import Role

DEVICE_ALIGNMENT = 16
NO_FAULT = -1


class CudaSchedule(ctypes.Structure):
    _fields_ = (
        ("kernel", c_char_p),
        *((name, c_int32) for name in ("shared_bytes", "has_checks")),
        *((name, c_double) for name in ("serial_ns", "cluster_ns")),
    )


class CudaCode(ctypes.Structure):
    _fields_ = (
        ("cubin", c_void_p),
        *((name, c_int64) for name in ("cubin_bytes", "architecture")),
        ("schedules", POINTER(CudaSchedule)),
        ("messages", POINTER(c_char_p)),
    )


class Launch(ctypes.Structure):
    _fields_ = (
        *((name, c_void_p) for name in ("state", "result", "workspace", "order")),
        ("shuffle_key", c_uint64),
        *((name, c_int64) for name in ("first", "end", "batch_rows", "data_rows", "time")),
        *((name, c_int32) for name in ("schedule", "is_cluster")),
        ("tape", c_int64),
    )


class LaunchResult(ctypes.Structure):
    _fields_ = (
        *((name, c_int64) for name in ("steps_done", "fault", "fault_row")),
        ("fault_value", c_double),
    )


def unload(gpu, module):
    gpu.driver.snn_emulator_recover()
    with gpu.current():
        gpu.call("cuModuleUnload", module)


class CudaArtifact(Artifact):
    """A worker is a block. Several are a cluster if `clustered`, and else a cooperative grid.

    An `image` runs in place of the model's own cubin.
    """

    WORKSPACE_ALIGNMENT = DEVICE_ALIGNMENT

    def __init__(self, path, gpu, *, clustered=False, image=None, **options):
        self.gpu = gpu
        self.clustered = clustered
        self.code = CudaCode.from_address(self.describe(path).cuda)
        with gpu.current():
            self.module = gpu.create("cuModuleLoadData", image or c_void_p(self.code.cubin))
        weakref.finalize(self, unload, gpu, self.module)
        self.team_state = Fenced([2], np.uint64)
        self.team_state.array[:] = 0
        super().__init__(path, **options)

    def _alignment(self, role):
        return 1 if role in (Role.INPUT, Role.OUTPUT) else DEVICE_ALIGNMENT

    def _execute(self, schedule, call, workers, fences):
        index = self.schedules.index(schedule)
        cuda = self.code.schedules[index]
        written = Fenced([4], np.int64)
        launch = Launch(
            self.team_state.array.ctypes.data,
            written.array.ctypes.data,
            *(call.workspace, call.order, 0),
            *(call.first, call.end, call.batch_rows, call.data_rows, call.time),
            schedule=index,
            is_cluster=self.clustered and workers > 1,
        )
        slots = (c_void_p * len(self.slots)).from_address(call.slots)
        arrays = [fence.array for fence in (*fences, self.team_state, written)]
        with self.gpu.current() as gpu, gpu.mapping(arrays):
            function = gpu.create("cuModuleGetFunction", self.module, cuda.kernel)
            gpu.allow_shared(function, cuda.shared_bytes)
            gpu.launch(
                *(function, launch, slots),
                blocks=workers,
                shared=cuda.shared_bytes,
                cluster=workers if launch.is_cluster else 0,
                cooperative=workers > 1 and not launch.is_cluster,
            )
            gpu.synchronize()

        result = LaunchResult.from_buffer(written.array)
        call.steps_done = result.steps_done
        assert result.fault >= NO_FAULT
        if result.fault != NO_FAULT:
            call.fault_message = self.code.messages[result.fault]
            call.fault_row, call.fault_value = result.fault_row, result.fault_value
            self.team_state.array[:] = 0
