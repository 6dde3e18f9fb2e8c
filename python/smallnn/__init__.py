"""Compiles a PyTorch training step into one native function or one CUDA kernel."""

from smallnn.ensemble import Ensemble, Member, PerMember, compile_ensemble
from smallnn.errors import Error
from smallnn.history import History
from smallnn.ode import odeint
from smallnn.step import Step, compile

__all__ = [
    "Ensemble",
    "Error",
    "History",
    "Member",
    "PerMember",
    "Step",
    "compile",
    "compile_ensemble",
    "odeint",
]
