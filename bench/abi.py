"""The structs of smallnn/abi.h, for ctypes."""

import ctypes
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_double, c_int32, c_int64, c_void_p


class Slot(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        *((name, c_int32) for name in ("role", "dtype", "entries", "rank")),
        ("shape", c_int64 * 8),
    )


class Call(ctypes.Structure):
    _fields_ = (
        *((name, c_void_p) for name in ("slots", "workspace", "order")),
        *((name, c_int64) for name in ("first", "end", "batch_rows", "data_rows", "time")),
        ("steps_done", c_int64),
        ("fault_message", c_char_p),
        ("fault_row", c_int64),
        ("fault_value", c_double),
        ("tape", c_int64),
    )


class Schedule(ctypes.Structure):
    _fields_ = (
        *((name, c_int32) for name in ("entry", "max_workers")),
        *((name, c_int64) for name in ("max_rows", "worker_rows")),
        *((name, c_double) for name in ("fixed_ns", "row_ns", "team_ns")),
        ("workspace_bytes", CFUNCTYPE(c_int64, POINTER(Call), c_int32)),
        ("run", CFUNCTYPE(None, POINTER(Call), c_int32, c_int32, c_void_p, c_void_p)),
    )


class Descriptor(ctypes.Structure):
    _fields_ = (
        *((name, c_int32) for name in ("abi_version", "isa", "slot_count", "schedule_count")),
        ("slots", POINTER(Slot)),
        ("schedules", POINTER(Schedule)),
        *((name, c_char_p) for name in ("name", "source")),
        ("cuda", c_void_p),
    )
