"""What a recurrent model costs besides a step's time. Run it with smallnn importable."""

import argparse
import multiprocessing
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence

import smallnn
from bench import networks, workloads
from bench.engines import Settings
from bench.engines.torch_eager import Training, configure
from bench.engines.torch_layers import CellLoop, translate
from bench.layers import Sequential
from smallnn.compiler import Compiler


def _megabytes(field: str) -> float:
    """VmRSS is this process's resident size, and VmHWM its peak."""
    status = Path("/proc/self/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) * 1024 / 1e6


def _last_hidden(lstm: nn.Module, x: Tensor, lengths: Tensor) -> Tensor:
    packed = pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False)
    hidden: Tensor = lstm(packed)[1][0]
    return hidden[-1]


def epochs() -> None:
    """Each of 30 epochs' processor time and memory, on 80,000 packed sentences."""
    layers = networks.text_classifier(workloads.VOCABULARY, workloads.TOPICS)
    model: Any = translate(Sequential(layers))
    embedding, dropout, recurrent, linear = model
    data = workloads.sentences(np.random.default_rng(0), 80_000)

    def loss(words: Tensor, lengths: Tensor, labels: Tensor) -> Tensor:
        hidden = _last_hidden(recurrent.lstm, dropout(embedding(words)), lengths)
        return F.cross_entropy(linear(hidden), labels)

    step = smallnn.compile(loss, torch.optim.Adam(model.parameters()), threads=1)
    arguments = data["x"], np.count_nonzero(data["x"], axis=1), data["y"]
    for epoch in range(1, 31):
        start = time.process_time()
        (mean,) = step.fit(*arguments, epochs=1, batch_size=256, progress=False).loss
        cost = f"{time.process_time() - start:.2f} s, {_megabytes('VmRSS'):.1f} MB"
        print(f"epoch {epoch}: {cost}, loss {mean:.3g}", flush=True)


def lengths() -> None:
    """How often 200 batches of different lengths compile."""
    lstm, loop = nn.LSTM(4, 16, batch_first=True), CellLoop(nn.LSTMCell(4, 16))
    losses: dict[str, tuple[nn.Module, Callable[[Tensor, Tensor], Tensor]]] = {
        "nn.LSTM": (lstm, lambda x, _: lstm(x)[0][:, -1].square().mean()),
        "packed input": (lstm, lambda x, n: _last_hidden(lstm, x, n).square().mean()),
        "a Python loop": (loop, lambda x, _: loop(x).square().mean()),
    }
    for name, (model, loss) in losses.items():
        step = smallnn.compile(loss, torch.optim.Adam(model.parameters()), threads=1)
        start = time.process_time()
        with patch.object(Compiler, "run", autospec=True, side_effect=Compiler.run) as run:
            for length in (1 + torch.randperm(200)).tolist():
                step(torch.randn(8, length, 4), torch.randint(1, length + 1, (8,)))
        seconds = time.process_time() - start
        print(f"{name}: compiled {run.call_count} times; {seconds:.1f} s besides", flush=True)


def _peak(engine: str) -> None:
    configure(Settings(Path()))
    training = Training(workloads.select("text_lstm_b1024")[0](), Settings(Path()))
    before = _megabytes("VmRSS")
    compiled = smallnn.compile(training.loss, training.optimizer, threads=1)
    step = training.step if engine == "PyTorch" else compiled
    # smallnn's first step also records the function, by running it in PyTorch.
    for which, batch in zip(("first", "second"), training.batches, strict=True):
        Path("/proc/self/clear_refs").write_text("5")  # It resets the peak.
        step(*batch)
        peak = _megabytes("VmHWM")
        growth = f"{peak - before:.0f} MB over the imports, model and data"
        print(f"{engine}'s {which} step: a peak of {peak:.0f} MB, {growth}")


def memory() -> None:
    """The peak resident size of a process that trains text_lstm_b1024, without the compiler's."""
    for engine in ("PyTorch", "smallnn"):
        process = multiprocessing.get_context("spawn").Process(target=_peak, args=[engine])
        process.start()
        process.join()


def main() -> None:
    studies = {study.__name__: study for study in (epochs, lengths, memory)}
    parser = argparse.ArgumentParser(prog="python -m bench.sequences", description=__doc__)
    choices = parser.add_subparsers(dest="study", required=True)
    for name, study in studies.items():
        choices.add_parser(name, help=study.__doc__)
    os.environ["SMALLNN_CACHE_DIR"] = ""
    torch.manual_seed(0)
    torch.set_num_threads(1)
    studies[parser.parse_args().study]()


if __name__ == "__main__":
    main()
