"""Finds, before a function runs, the Python state that it can read or change.

The walk starts at the function's closure and globals. It follows only the attributes that some
code on the way mentions, so the rest of a large object costs nothing to guard.
"""

from __future__ import annotations

import array
import builtins
import dis
import functools
import itertools
import os
import re
import sys
import types
import weakref
from collections import ChainMap, UserDict, UserList, deque
from collections.abc import Callable, ItemsView, Iterable, KeysView, ValuesView
from contextvars import ContextVar
from dataclasses import dataclass
from multiprocessing.sharedctypes import Synchronized
from typing import Any

import torch
from torch import Tensor, nn
from torch.distributions import Distribution, Transform

from smallnn.capture import trees
from smallnn.capture.interface import Missing, Place
from smallnn.capture.sites import is_library, is_torch

_ATOMS = (bool, int, float, complex, str, bytes, type(None), torch.dtype, torch.device, Tensor)
_IMPLICIT = """forward training __call__ __getattr__ __getitem__ __iter__ __len__ __enter__ __exit__
    __bool__ __contains__ __wrapped__ __post_init__ __add__ __radd__ __sub__ __rsub__ __mul__
    __rmul__ __truediv__ __matmul__ __neg__ __float__"""
_MEMBERS = ("_parameters", "_buffers", "_modules")
_HOOKS = ("forward_hooks", "forward_pre_hooks", "backward_hooks", "backward_pre_hooks")
_WRAPPERS = {
    types.MethodType: ("__self__", "__func__"),
    types.BuiltinMethodType: ("__self__",),
    functools.partial: ("func", "args", "keywords"),
    functools.cached_property: ("func",),
    property: ("fget", "fset"),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
}
# These keep values where no place can name them, so a guard reads their contents again.
_HOLDERS: dict[Any, Callable[[Any], Iterable[Any]]] = {
    (set, deque, array.array, bytearray, KeysView, ValuesView): iter,
    ItemsView: itertools.chain.from_iterable,
    types.MappingProxyType: lambda mapping: (*mapping, *mapping.values()),
    weakref.ref: lambda reference: [reference()],
    ContextVar: lambda variable: [variable.get(None)],
    Synchronized: lambda shared: [shared.value],
}
# Code that is not followed reads the attributes of these.
_READ_UNSEEN = (Distribution, Transform, UserDict, UserList, ChainMap)


@dataclass(frozen=True)
class Found:
    place: Place
    value: Any
    path: tuple[str, ...]


@dataclass(frozen=True)
class _Mentions:
    names: frozenset[str]  # of anything, also in strings
    globals: tuple[str, ...]
    imports: tuple[str, ...]


def _nested(code: types.CodeType) -> list[types.CodeType]:
    inner = (x for x in code.co_consts if isinstance(x, types.CodeType))
    return [code, *(x for child in inner for x in _nested(child))]


@functools.lru_cache(maxsize=4096)
def _mentions(code: types.CodeType) -> _Mentions:
    parts = _nested(code)
    names = (x for part in parts for x in part.co_names + part.co_consts if isinstance(x, str))
    is_own = not is_library(code.co_filename)
    steps = [step for part in parts for step in dis.get_instructions(part)] if is_own else []
    return _Mentions(
        frozenset(names),
        tuple(step.argval for step in steps if step.opname.endswith("_GLOBAL")),
        tuple(step.argval for step in steps if step.opname == "IMPORT_NAME"),
    )


def _file_of(kind: type | types.ModuleType) -> str:
    module = sys.modules.get(kind.__module__) if isinstance(kind, type) else kind
    name = getattr(module, "__name__", "")
    return getattr(module, "__file__", None) or (
        "<frozen>" if name in sys.stdlib_module_names else ""
    )


def _is_native(value: Any) -> bool:
    """Whether it is TorchScript, a compiled step, or from an extension module."""
    if re.search(r"'torch\..*(Script|Traced)|'smallnn\.", repr(type(value))):
        return True
    if isinstance(value, types.BuiltinFunctionType):
        value = sys.modules.get(value.__module__)
    file = _file_of(value if isinstance(value, type | types.ModuleType) else type(value))
    return file.endswith(".so") and not is_library(file)


def _reader_of(value: Any) -> Callable[[Any], Iterable[Any]] | None:
    return next((read for kinds, read in _HOLDERS.items() if issubclass(type(value), kinds)), None)


def _holds_state(value: Any) -> bool:
    """Whether it is a tuple or list of tensors, which may be made anew between calls."""
    if not isinstance(value, tuple | list):
        return False
    tensors = [leaf for leaf in trees.leaves(value) if isinstance(leaf, Tensor)]
    return bool(tensors) and not any(isinstance(tensor, nn.Parameter) for tensor in tensors)


class Reach:
    """The places that a function can reach, and what they held before it ran."""

    def __init__(self, roots: Iterable[Any]) -> None:
        self.found: dict[Any, Found] = {}
        self.containers: list[tuple[Any, tuple[str, ...]]] = []  # the dicts and lists
        self.stored: list[Found] = []  # globals, cells and attributes outside those
        self.objects: dict[int, tuple[Any, tuple[str, ...]]] = {}
        # How to read the contents of each, and what they were.
        self.holders: list[tuple[Callable[[], Iterable[Any]], tuple[Any, ...]]] = []
        self.names = set(_IMPLICIT.split())
        self.user_names: set[str] = set()
        self._instances: list[tuple[Any, tuple[str, ...]]] = []
        self._queue: deque[tuple[Any, tuple[str, ...]]] = deque((root, ()) for root in roots)
        self._queue += [(getattr(nn.modules.module, f"_global_{name}"), ()) for name in _HOOKS]
        while self._queue:
            while self._queue:
                self._visit(*self._queue.popleft())
            for instance, path in self._instances:
                self._follow_names(instance, path)

    def modules(self) -> list[nn.Module]:
        return [value for value, _ in self.objects.values() if isinstance(value, nn.Module)]

    def has_native_code(self) -> bool:
        """Whether the function can call code that computes tensors unseen."""
        return any(_is_native(value) for value, _ in self.objects.values())

    def may_draw_numbers(self) -> bool:
        """Whether the function can get at Python's or NumPy's global generator."""
        modules = (x.__name__ for x, _ in self.objects.values() if isinstance(x, types.ModuleType))
        names = (*self.user_names, *modules)
        return any("random" in name.split(".") for name in names) or self.has_native_code()

    def _enqueue(self, value: Any, path: tuple[str, ...]) -> None:
        if not isinstance(value, _ATOMS) and id(value) not in self.objects:
            self._queue.append((value, path))

    def _watch(self, place: Place, path: tuple[str, ...], is_alone: bool = False) -> None:
        if place.identity in self.found:
            return
        value = place.get()
        found = self.found[place.identity] = Found(place, value, path)
        if is_alone:
            self.stored.append(found)
        if _holds_state(value):
            self.found[place.identity] = Found(Place(place, len(value)), Missing, path)
            if isinstance(value, list):
                self.containers.append((value, path))
            for index in range(len(value)):
                self._watch(Place(place, index), (*path, str(index)))
        else:
            self._enqueue(value, path)

    def _visit(self, value: Any, path: tuple[str, ...]) -> None:
        if id(value) in self.objects or isinstance(value, _ATOMS):
            return
        self.objects[id(value)] = value, path
        if isinstance(value, dict | list | tuple) and not is_library(_file_of(type(value))):
            self._visit_instance(value, path)
        if isinstance(value, dict | list):
            self.containers.append((value, path))
            for key in value if isinstance(value, dict) else range(len(value)):
                self._watch(Place(value, key), (*path, str(key)))
        elif isinstance(value, tuple | frozenset):
            for index, item in enumerate(value):
                self._enqueue(item, (*path, str(index)))
        elif read := _reader_of(value):
            self.holders.append((functools.partial(read, value), contents := tuple(read(value))))
            self._enqueue(contents, path)
        elif value is os.environ:
            self._enqueue(vars(value)["_data"], path)
        elif type(value) in _WRAPPERS:
            for name in _WRAPPERS[type(value)]:
                self._enqueue(getattr(value, name), path)
        elif isinstance(value, types.FunctionType):
            self._visit_function(value)
        elif isinstance(value, type | types.ModuleType):
            if not is_library(_file_of(value)):
                self._instances.append((value, path))
                self._enqueue(vars(value).get("__init__"), path)
        else:
            self._visit_instance(value, path)

    def _visit_function(self, function: types.FunctionType) -> None:
        code = function.__code__
        mentions = _mentions(code)
        if is_torch(code.co_filename) or not is_library(code.co_filename):
            self.names |= mentions.names
        cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
        if is_library(code.co_filename):
            # It may be a decorator's wrapper, around code of the user's.
            for _, cell in cells:
                self._enqueue(Place(cell, None).get(), ())
            return
        self.user_names |= mentions.names
        if not mentions.names.isdisjoint(("environ", "getenv")):
            self._enqueue(os.environ, ("environ",))
        for name in mentions.imports:
            self._enqueue(sys.modules.get(name), (name,))
        for name, cell in cells:
            self._watch(Place(cell, None), (name,), is_alone=True)
        for name in mentions.globals:
            if name in function.__globals__ or not hasattr(builtins, name):
                self._watch(Place(function.__globals__, name), (name,), is_alone=True)
        for defaults in (function.__defaults__, function.__kwdefaults__, vars(function) or None):
            self._enqueue(defaults, ())

    def _visit_instance(self, value: Any, path: tuple[str, ...]) -> None:
        if type(value).__module__.partition(".")[0] in ("smallnn", "logging"):
            return
        self._instances.append((value, path))
        if isinstance(getattr(value, "__dict__", None), dict):
            self.containers.append((vars(value), path))
        if isinstance(value, nn.Module):
            for name in (*_MEMBERS, *(f"_{hooks}" for hooks in _HOOKS)):
                self._enqueue(vars(value).get(name), path)

    def _follow_names(self, value: Any, path: tuple[str, ...]) -> None:
        is_class = isinstance(value, type)
        attributes = {} if is_class else getattr(value, "__dict__", {})
        is_module = isinstance(value, types.ModuleType)
        by_any_name = isinstance(value, _READ_UNSEEN) or not (
            is_module or self.user_names.isdisjoint(("getattr", "vars", "__dict__"))
        )
        for name in list(attributes):
            if name in self.names or (by_any_name and not name.startswith("_")):
                self._watch(Place(attributes, name), (*path, name), is_alone=is_module)
        for kind in (value if is_class else type(value)).__mro__:
            is_own = not is_library(_file_of(kind))
            if kind is not nn.Module and (is_own or is_torch(_file_of(kind))):
                for name in sorted(self.names.intersection(vars(kind))):
                    self._follow_member(value, kind, name, (*path, name), is_own)

    def _follow_member(
        self, value: Any, kind: type, name: str, path: tuple[str, ...], is_own: bool
    ) -> None:
        member = vars(kind)[name]
        if isinstance(member, types.MemberDescriptorType) and value is not kind:
            self._watch(Place(value, name), path, is_alone=True)
        elif is_own and isinstance(member, types.FunctionType):
            self._watch(Place(kind, name), path, is_alone=True)
        elif hasattr(type(member), "__get__"):
            self._enqueue(member, path)
        elif is_own and not name.startswith("__"):
            self._watch(Place(kind, name), path, is_alone=True)
