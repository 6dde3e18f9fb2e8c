"""Sets of axes that must have one size, and the factors of axes that a reshape merges."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from enum import Flag, auto


class Use(Flag):
    """What some op does along an axis."""

    NONE = 0
    FIXED = auto()  # it needs the size when it is compiled
    SCANNED = auto()
    INDEXED = auto()  # it picks or relates positions, which rows should not be


class Axis:
    """A member of a union-find structure. A merged axis stands for its factors."""

    __slots__ = ("_factors", "_parent", "size", "use")

    def __init__(self, size: int, use: Use = Use.NONE) -> None:
        self.size, self.use = size, use
        self._parent: Axis | None = None
        self._factors: tuple[Axis, Axis] | None = None

    def atoms(self) -> list[Axis]:
        """The representatives of its factors, from the slowest to the fastest."""
        root = self
        while root._parent is not None:
            root = root._parent
        if root is not self:
            self._parent = root
        if root._factors is None:
            return [root] if root.size != 1 else []
        return [atom for factor in root._factors for atom in factor.atoms()]

    def mark(self, use: Use) -> None:
        for atom in self.atoms():
            atom.use |= use


def fix(axes: Iterable[Axis]) -> None:
    for axis in axes:
        axis.mark(Use.FIXED)


def join(a: Axis, b: Axis) -> None:
    """Says that two axes have one size, unless one is broadcast."""
    if a.size == b.size:
        regroup([a], [b])
    elif 1 not in (a.size, b.size):
        fix([a, b])


def regroup(first: Sequence[Axis], second: Sequence[Axis]) -> None:
    """Says that two shapes hold the same elements in the same order."""
    ours, theirs = list(first), list(second)
    while ours := _atoms(ours):
        theirs = _atoms(theirs)
        a, b = ours[0], theirs[0]
        if a.size == b.size:
            if a is not b:
                a.use |= b.use
                b._parent = a
            del ours[0], theirs[0]
        elif a.size and b.size and max(a.size, b.size) % min(a.size, b.size) == 0:
            small, large = sorted((a, b), key=lambda axis: axis.size)
            large._factors = Axis(small.size, large.use), Axis(large.size // small.size, large.use)
        else:
            _fix_up_to_common_boundary(ours, theirs)


def _atoms(axes: Sequence[Axis]) -> list[Axis]:
    return [atom for axis in axes for atom in axis.atoms()]


def _fix_up_to_common_boundary(ours: list[Axis], theirs: list[Axis]) -> None:
    sides, sizes = (ours, theirs), [1, 1]
    while sizes[0] == 1 or sizes[0] != sizes[1]:
        side = sizes[1] < sizes[0]
        axis = sides[side].pop(0)
        axis.use |= Use.FIXED
        sizes[side] *= axis.size
