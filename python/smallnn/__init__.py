"""Compiles a PyTorch training step into one native function or one CUDA kernel."""

from smallnn.errors import Error
from smallnn.history import History
from smallnn.ode import odeint
from smallnn.step import Step, compile

__all__ = ["Error", "History", "Step", "compile", "odeint"]
