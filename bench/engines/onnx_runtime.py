"""ONNX Runtime at its best: every input and output is bound beforehand, so a call copies none."""

import io
import time
import warnings

import numpy as np
import onnxruntime
import torch

from bench.engines import Settings, Trainer
from bench.engines.torch_eager import Training
from bench.workload import Workload


def prepare(workload: Workload, settings: Settings) -> Trainer:
    training = Training(workload, settings)
    start = time.perf_counter()
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        torch.onnx.export(
            training.model,
            training.batches[0],
            file,  # type: ignore[arg-type]
            input_names=["x"],
            output_names=["y"],
            dynamo=False,
        )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = settings.threads
    session = onnxruntime.InferenceSession(file.getvalue(), options)
    seconds = time.perf_counter() - start

    inputs = workload.batched_data["x"]
    outputs = np.empty((len(inputs), *session.get_outputs()[0].shape), np.float32)
    bindings = [session.io_binding() for _ in inputs]
    for binding, x, y in zip(bindings, inputs, outputs, strict=True):
        binding.bind_cpu_input("x", x)
        binding.bind_output("y", "cpu", 0, y.dtype, y.shape, y.ctypes.data)

    def predict() -> list[float]:
        for binding in bindings:
            session.run_with_iobinding(binding)
        return [float(outputs[..., 0].mean(dtype=float))]

    return Trainer(predict, seconds)
