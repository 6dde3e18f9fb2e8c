"""A function as a model of its own, with no Python around it."""

from __future__ import annotations

import contextlib
import json
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from smallnn.abi import ROWS, TIME
from smallnn.capture import trees
from smallnn.capture.interface import Capture
from smallnn.errors import Error
from smallnn.program import Args, Kwargs, Source, exclusively

_STORED_TYPES = {torch.float32: "F32", torch.float64: "F64", torch.bool: "BOOL"}


def capture_for_any_size(source: Source, args: Args, kwargs: Kwargs) -> Capture:
    """No guard runs with an exported model, so its sizes stay open only if others give the same
    text. Otherwise they are fixed, and the runtime refuses others."""

    def capture(args: Args, kwargs: Kwargs, *, symbolic: bool) -> Capture:
        with exclusively(source):
            capturer = source.capturer(update=True)
            return capturer.capture(args, kwargs, symbolic=symbolic, literal=True)

    first = capture(args, kwargs, symbolic=True)
    with contextlib.suppress(Error):
        if capture(*_grow(first, (args, kwargs)), symbolic=True).text == first.text:
            return first
    return capture(args, kwargs, symbolic=False)


def export(source: Source, capture: Capture, path: Path, options: list[str]) -> None:
    if capture.rebinds or capture.overwrites:
        raise Error(
            f"{source.place()}the function stores tensors in Python's objects or changes its "
            "arguments, which an exported model cannot; pass such state in and return it"
        )
    with tempfile.TemporaryDirectory(prefix="smallnn-") as folder:
        weights = Path(folder, "weights.safetensors")
        _write_safetensors(weights, {live.slot: live.tensor for live in capture.live})
        source.compiler.run(capture.text, [*options, f"--weights={weights}", f"-o={path}"])


def _grow(capture: Capture, call: tuple[Args, Kwargs]) -> tuple[Args, Kwargs]:
    """The same call with more rows and time steps, by repeating those that it has."""
    shapes = {argument.leaf: argument.shape for argument in capture.arguments}
    indices = iter(range(len(trees.leaves(call))))

    def grow(leaf: Any) -> Any:
        for axis, extent in enumerate(shapes.get(next(indices), ())):
            if extent in (ROWS, TIME):
                size = leaf.shape[axis]
                picks = np.sort(np.arange(2 * size + 1) % size)  # sorted lengths stay so
                if isinstance(leaf, Tensor):
                    picked = leaf.detach().index_select(
                        axis, torch.as_tensor(picks).to(leaf.device)
                    )
                    leaf = picked.requires_grad_(leaf.requires_grad)
                else:
                    leaf = leaf.take(picks, axis)
        return leaf

    grown: tuple[Args, Kwargs] = trees.map_leaves(grow, call)
    return grown


def _write_safetensors(path: Path, tensors: Mapping[str, Tensor]) -> None:
    header, data = {}, bytearray()
    for name, tensor in tensors.items():
        stored = tensor.detach().resolve_neg().cpu()
        contents = (stored if stored.dtype in _STORED_TYPES else stored.long()).numpy().tobytes()
        header[name] = {
            "dtype": _STORED_TYPES.get(stored.dtype, "I64"),
            "shape": list(stored.shape),
            "data_offsets": [len(data), len(data) + len(contents)],
        }
        data += contents
    text = json.dumps(header).encode()
    path.write_bytes(len(text).to_bytes(8, "little") + text + data)
