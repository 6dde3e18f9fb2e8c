"""PyTorch at its best on a GPU: whole epochs in one CUDA graph, which copies no batch."""

import time

import torch

from bench.engines import Settings, Trainer
from bench.engines.torch_eager import Training, configure
from bench.workload import Workload


class _Replay:
    def __init__(self, workload: Workload, settings: Settings, channels_last: bool) -> None:
        # The graph holds only the addresses of the tensors that this keeps alive.
        training = Training(workload, settings, capturable=True, channels_last=channels_last)
        self._training = training

        # A first run makes Adam's state and the plans of cuBLAS and cuDNN, which a capture needs.
        stream = torch.cuda.Stream()  # type: ignore[no-untyped-call]
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            training.run()
        torch.cuda.synchronize()
        training.reset()

        self._graph = torch.cuda.CUDAGraph()
        training.optimizer.zero_grad()
        with torch.cuda.graph(self._graph, stream=stream):
            self._losses = training.run()

    def __call__(self) -> list[float]:
        self._graph.replay()
        return self._losses.tolist()


def prepare(workload: Workload, settings: Settings, channels_last: bool = False) -> Trainer:
    configure(settings)
    start = time.perf_counter()
    return Trainer(_Replay(workload, settings, channels_last), time.perf_counter() - start)
