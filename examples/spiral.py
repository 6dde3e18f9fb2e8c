"""The data and the model of ray_sweep.py and data_parallel.py."""

import torch
from torch import Tensor, nn

ARMS = 3


def spiral(rows: int, seed: int) -> tuple[Tensor, Tensor]:
    """Points in the plane, and which arm each lies on."""
    generator = torch.Generator().manual_seed(seed)
    arms = torch.randint(ARMS, (rows,), generator=generator)
    radii = torch.rand(rows, generator=generator)
    angles = 2 * torch.pi * (arms / ARMS + radii) + 0.3 * torch.randn(rows, generator=generator)
    return 3 * radii[:, None] * torch.stack([angles.cos(), angles.sin()], 1), arms


def classifier(width: int) -> nn.Module:
    """It seeds PyTorch, so every process starts from the same weights and shuffles alike."""
    torch.manual_seed(0)
    return nn.Sequential(
        nn.Linear(2, width), nn.Tanh(), nn.Linear(width, width), nn.Tanh(), nn.Linear(width, ARMS)
    )
