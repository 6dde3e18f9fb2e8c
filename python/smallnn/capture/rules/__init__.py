"""Translations of PyTorch's functions, one module for each family."""

from smallnn.capture.rules import (  # noqa: F401
    attention,
    creation,
    derivatives,
    elementwise,
    images,
    indexing,
    layers,
    losses,
    products,
    recurrent,
    reductions,
    views,
)
