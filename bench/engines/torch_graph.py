"""PyTorch at its best on a GPU: whole epochs in one CUDA graph, which copies no batch."""

import time

import torch

from bench.engines import Settings, Trainer
from bench.engines.torch_eager import Training
from bench.workloads import Workload


class _Replay:
    def __init__(self, workload: Workload, settings: Settings) -> None:
        # The graph holds only the addresses of the tensors that this keeps alive.
        self._training = training = Training(workload, settings, capturable=True)

        # A first run makes Adam's state and cuBLAS's workspace, which a capture must find in place.
        stream = torch.cuda.Stream()  # type: ignore[no-untyped-call]
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            training.run()
        torch.cuda.synchronize()
        for name, parameter in training.parameters.items():
            parameter.detach().copy_(torch.tensor(workload.parameters[name]))
            for state in training.optimizer.state[parameter].values():
                state.zero_()

        self._graph = torch.cuda.CUDAGraph()
        training.optimizer.zero_grad()
        with torch.cuda.graph(self._graph, stream=stream):
            self._losses = training.run()

    def __call__(self) -> list[float]:
        self._graph.replay()
        return self._losses.tolist()


def prepare(workload: Workload, settings: Settings) -> Trainer:
    start = time.perf_counter()
    return Trainer(_Replay(workload, settings), time.perf_counter() - start)
