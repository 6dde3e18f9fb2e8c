"""The one exception that smallnn raises."""


class Error(Exception):
    """Something cannot be compiled or run with PyTorch's result. The message says why."""
