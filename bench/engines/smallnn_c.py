"""An exported network, with its weights inside, which native code calls once for each batch."""

import ctypes
import time
from ctypes import byref, c_char_p, c_int64, c_void_p
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from bench.abi import Descriptor
from bench.binding import SmallnnError
from bench.engines import Settings, Trainer, smallnn_python
from bench.workload import Workload


def prepare(workload: Workload, settings: Settings) -> Trainer:
    with TemporaryDirectory() as folder:
        step, training = smallnn_python.compile_step(workload, settings)
        start = time.perf_counter()
        step.export(path := Path(folder, "step.so"), *training.batches[0], cpu=settings.cpu)
        artifact = Descriptor.in_dll(ctypes.CDLL(str(path)), "smallnn_artifact")
        seconds = time.perf_counter() - start
    predict_each = ctypes.CDLL(f"{settings.build}/lib/libsmallnn-caller.so").snn_predict_each
    predict_each.argtypes = [c_void_p, c_void_p, c_void_p, c_int64, c_int64]
    predict_each.restype = c_char_p
    x = workload.data["x"]
    y = np.empty((len(x), *workload.network.cost(x.shape[1:]).output), x.dtype)

    def predict() -> list[float]:
        arrays = (x.ctypes.data, y.ctypes.data)
        if problem := predict_each(byref(artifact), *arrays, len(x), workload.batch_rows):
            raise SmallnnError(problem.decode())
        return [float(y[:, 0].mean(dtype=float))]

    return Trainer(predict, seconds)
