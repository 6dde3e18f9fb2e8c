"""Where in the user's code an op was called."""

from __future__ import annotations

import sys
import sysconfig
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from types import FrameType
from typing import Any

import torch

from smallnn.errors import Error

_TORCH = f"{Path(torch.__file__).parent}/"
_TORCHDIFFEQ = ("/torchdiffeq/_impl/", "/torchdiffeq/__init__.py")
_CAPTURE = f"{Path(__file__).parent}/"
_SMALLNN = f"{Path(__file__).parent.parent}/"
_STANDARD = sysconfig.get_path("stdlib")


class UnsupportedError(Exception):
    """Why an op cannot be compiled. The recorder adds which op, and where."""


@dataclass(frozen=True)
class Site:
    op: str = ""
    file: str | None = None  # None if only library code is on the stack
    line: int = 0
    stack: int = 0  # equal for the calls that one place in a loop makes

    @property
    def prefix(self) -> str:
        """The file and line, to begin a message. Without its own, those of the user's call."""
        place = (self.file, self.line) if self.file else user_line(sys._getframe())
        return f"{place[0]}:{place[1]}: " if place else ""

    def error(self, reason: str) -> Error:
        return Error(f"{self.prefix}{self.op}: {reason}" if self.op else self.prefix + reason)


def first_line_of(function: Any) -> Site:
    """For errors about the whole of a function or module."""
    if isinstance(function, partial):
        return first_line_of(function.func)
    code = getattr(getattr(function, "forward", function), "__code__", None)
    if code is None or is_library(code.co_filename):
        return Site()
    return Site("", code.co_filename, code.co_firstlineno)


def is_torch(file: str) -> bool:
    return file.startswith(_TORCH) or any(part in file for part in _TORCHDIFFEQ)


def _is_installed(file: str) -> bool:
    return "-packages/" in file


@cache
def is_library(file: str) -> bool:
    if is_torch(file) or file.startswith((_SMALLNN, "<frozen")) or "/site-packages/numpy/" in file:
        return True
    return file.startswith(_STANDARD) and not _is_installed(file)


def user_line(frame: FrameType | None) -> tuple[str, int] | None:
    while frame and is_library(frame.f_code.co_filename):
        frame = frame.f_back
    return (frame.f_code.co_filename, frame.f_lineno) if frame else None


def locate(op: str, root: FrameType | None) -> Site:
    """The site of the current call, from the frames below `root`."""
    frame: FrameType | None = sys._getframe(1)
    file, line, stack = None, 0, 0
    while frame and frame is not root:
        code = frame.f_code
        stack = hash((stack, id(code), frame.f_lasti))
        # A line of an installed package will do only if the user has none.
        if (file is None or _is_installed(file)) and not is_library(code.co_filename):
            file, line = code.co_filename, frame.f_lineno
        frame = frame.f_back
    return Site(op, file, line, stack)


def caller() -> FrameType:
    """The frame that called the current op, past PyTorch's dispatch."""
    frame = sys._getframe(1)
    dispatch = (_CAPTURE, f"{_TORCH}overrides.py", f"{_TORCH}_tensor.py")
    while frame.f_back and frame.f_code.co_filename.startswith(dispatch):
        frame = frame.f_back
    return frame


def is_called_from(*paths: str) -> bool:
    """Whether the current op's caller is under one of these paths within PyTorch."""
    return caller().f_code.co_filename.startswith(tuple(_TORCH + path for path in paths))
