"""What the native module asks of Python, off its fast paths."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

DTYPES = (torch.float32, torch.float64, torch.int64, torch.bool)
"""In the order of the ABI."""

VALUE_TYPES = (int, float, complex, str, bytes, range, np.generic, torch.device, torch.Size)
"""Those of which an equal object is as good as the same one."""


def from_numpy(array: NDArray[Any]) -> Tensor | None:
    """Gives None for elements that PyTorch has no type for."""
    if not (array.flags.carray and array.dtype.isnative):
        array = np.array(array, dtype=array.dtype.newbyteorder("="), order="C")
    try:
        return torch.from_numpy(array)
    except TypeError:
        return None


def plain_copy(tensor: Tensor, dtype: int) -> Tensor:
    return tensor.detach().to(DTYPES[dtype], copy=True, memory_format=torch.contiguous_format)


with torch.inference_mode(False):
    _seed = torch.empty((), dtype=torch.int64, device="cpu")


def draw_seed() -> Tensor:
    return _seed.random_()


def current_stream(gpu: int) -> int:
    return torch._C._cuda_getCurrentRawStream(gpu)


@torch.inference_mode(False)
def with_hooks() -> Tensor:
    """A tensor on which the native module can check where it finds hooks."""
    tensor = torch.empty((), device="cpu", requires_grad=True)
    tensor.register_hook(id)  # type: ignore[no-untyped-call]
    tensor.register_post_accumulate_grad_hook(id)  # type: ignore[no-untyped-call]
    return tensor
