"""Writes a graph in the model language."""

from __future__ import annotations

import math
import string
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from smallnn.capture.graph import COMPARISONS, DTYPE_NAMES, Loop, Node, reachable, words
from smallnn.capture.layout import Extent, Layout
from smallnn.capture.signatures import broadcasts

_TYPED = ("input", "live", "arange", "rand", "randn", "randint")
_TAKES_NUMBERS = COMPARISONS | words(
    "add sub mul div pow minimum maximum clamp where remainder fmod floor_div trunc_div"
)


def _quoted(text: str) -> str:
    escaped = (
        chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:02X}"
        for b in text.encode(errors="replace")
    )
    return f'"{"".join(escaped)}"'


def _spelled(value: Any) -> str:
    if isinstance(value, tuple | list):
        return f"[{', '.join(map(_spelled, value))}]"
    return str(value).lower() if isinstance(value, bool) else str(value)


def _literal(value: Any) -> str:
    return _spelled(int(value) if isinstance(value, bool) else value)


def _is_number(node: Node) -> bool:
    return node.op == "constant" and not node.rank and not math.isnan(node.settings["value"])


def _takes_in_place(user: Node, x: Node) -> bool:
    """Whether a number can stand among the operands, and get its type from another."""
    if user.op == "expand" or not _is_number(x):
        return _is_number(x)
    others = user.operands[1:] if user.op == "where" else user.operands
    return user.op in _TAKES_NUMBERS and x in others and not all(map(_is_number, others))


def _uses(node: Node) -> list[Node]:
    """The values that an op's text names."""
    if node.op == "extent":
        return []
    operands = node.operands[:1] if node.op in ("trim", "prefix") else node.operands
    return [x for x in operands if not _takes_in_place(node, x)]


class Writer:
    """Writes the ops that the roots need. `entries` are those that give the outputs."""

    def __init__(
        self, roots: Sequence[Node], layout: Layout, entries: Sequence[str] | None
    ) -> None:
        self.nodes = reachable(roots, _uses)
        self._layout, self._entries = layout, entries
        self._lines: list[str] = []
        self._indent = "  "
        self._count = 0
        self._names: dict[Node, list[str]] = {}
        self._members: dict[Loop, list[Node]] = defaultdict(list)
        for node in self.nodes:
            node.loop = node.loop or next((x.loop for x in _uses(node) if x.is_in_loop), None)
            if node.loop is not None:
                self._members[node.loop].append(node)
        for node in reachable(roots, partial(self._outer_uses, set())):
            if node.loop is None:
                self._write(node)
            elif node not in self._names:
                is_solve = any(x.op == "odeint" for x in self._members[node.loop])
                (self._write_solve if is_solve else self._write_loop)(node.loop)
        self.text = "\n".join(["snn.model @step {", *self._lines, "}", ""])

    def _outer_uses(self, met: set[Loop], node: Node) -> Iterable[Node]:
        """A loop counts as one op, for which the first member that is met stands."""
        if node.loop is None:
            return _uses(node)
        if node.loop in met:
            return ()
        met.add(node.loop)
        return (
            x
            for member in self._members[node.loop]
            for x in _uses(member)
            if x.loop is not node.loop
        )

    def _new_names(self, count: int) -> list[str]:
        self._count += count
        return [f"%{number}" for number in range(self._count - count, self._count)]

    def _line(self, node: Node, text: str, results: int = 1) -> list[str]:
        names, site = self._new_names(results), node.site
        location = f" loc({_quoted(site.file)}:{site.line}:1)" if site.file else ""
        self._lines.append(
            f"{self._indent}{', '.join(names)}{' = ' if names else ''}{text}{location}"
        )
        return names

    def _name(self, node: Node) -> str:
        return self._names[node][0]

    def _type(self, node: Node, shape: Sequence[Extent] | None = None) -> str:
        shape = self._layout.shape(node) if shape is None else shape
        return DTYPE_NAMES[node.dtype] + (_spelled(shape) if shape else "")

    def _reshaped(self, user: Node, x: Node, shape: Sequence[Extent]) -> str:
        if shape == self._layout.shape(x):
            return self._name(x)
        return self._line(user, f"reshape {self._name(x)}, shape = {_spelled(shape)}")[0]

    def _write(self, node: Node) -> None:
        x = node.operands[0] if node.operands else node
        if node.op == "result":
            names = [self._names[x][node.settings["index"]]]
        elif node.op in ("trim", "prefix"):
            names = self._names[x] if node.shape == x.shape else self._write_prefix(node)
        elif node.op == "reshape":
            names = [self._reshaped(node, x, self._layout.shape(node))]
        elif node.op == "extent":
            names = self._write_extent(node)
        elif node.op == "constant" and not node.rank and not _is_number(node):
            (zero,) = self._line(node, f"constant 0 : {self._type(node)}")
            names = self._line(node, f"div {zero}, {zero}")
        elif node.op == "constant":
            names = self._line(
                node, f"constant {_literal(node.settings['value'])} : {self._type(node)}"
            )
        elif node.op == "expand" and not x.rank:
            value = _literal(x.settings["value"]) if _is_number(x) else self._name(x)
            names = self._line(node, f"full {value} : {self._type(node)}")
        else:
            is_effect = node.op in ("output", "assign", "check") or "parameters" in node.settings
            names = self._line(node, self._op(node), 0 if is_effect else len(node.parts) or 1)
        self._names[node] = names

    def _write_prefix(self, node: Node) -> list[str]:
        (length,) = self._layout.groups(node)[node.settings["axis"]]
        x, axis = self._name(node.operands[0]), self._settings(node)["axis"]
        if isinstance(length, int):
            return self._line(node, f"slice {x}, axis = {axis}, end = {length}")
        (positions,) = self._line(node, f"arange : i64[{length}]")
        return self._line(node, f"index_select {x}, {positions}, axis = {axis}")

    def _write_extent(self, node: Node) -> list[str]:
        names: list[str] = []
        for extent in self._layout.groups(node.operands[0])[node.settings["axis"]]:
            names += self._line(
                node,
                f"extent of = {extent}" if isinstance(extent, str) else f"constant {extent} : i64",
            )
            if len(names) == 2:
                names = self._line(node, f"mul {names[0]}, {names[1]}")
        return names

    def _op(self, node: Node) -> str:
        op, settings = node.op, self._settings(node)
        if op == "live":
            op = "parameter" if settings.pop("is_parameter") else "buffer"
            if not settings.pop("is_trained") and op == "parameter":
                settings["frozen"] = True
        items: list[str] = []
        named: dict[str, list[str]] = defaultdict(list)
        for key, x in zip(node.keys, node.operands, strict=True):
            (items if key is None else named[key]).append(self._operand(node, x))
        settings |= {key: names if key == "weights" else names[0] for key, names in named.items()}
        name = settings.pop("name", None)
        head = op if name is None else f"{op} {_quoted(name)}"
        rest = ", ".join(
            [*items, *(f"{key} = {_spelled(value)}" for key, value in settings.items())]
        )
        separator = "" if not rest else ", " if name is not None and not items else " "
        return head + separator + rest + (f" : {self._type(node)}" if node.op in _TYPED else "")

    def _operand(self, user: Node, x: Node) -> str:
        if _takes_in_place(user, x):
            return _literal(x.settings["value"])
        if not broadcasts(user) or not 0 < x.rank <= user.rank:
            return self._name(x)
        # An axis that broadcasts to a merged one needs a 1 for each of its factors.
        pairs = zip(
            self._layout.groups(x), self._layout.groups(user)[user.rank - x.rank :], strict=True
        )
        return self._reshaped(
            user, x, [e for own, wide in pairs for e in (own * len(wide) if own == [1] else own)]
        )

    def _settings(self, node: Node) -> dict[str, Any]:
        """The settings, with the axes of the text for those of PyTorch."""
        settings = dict(node.settings)
        groups = self._layout.groups(node.operands[0]) if node.operands else []
        starts = [sum(map(len, groups[:axis])) for axis in range(len(groups) + 1)]
        if node.op == "select" and isinstance(groups[settings["axis"]][0], str):
            size = node.operands[0].shape[settings["axis"]]
            settings["index"] -= size if settings["index"] * 2 >= size else 0
        if settings.get("axis", -1) >= 0:
            settings["axis"] = starts[settings["axis"]]
        if "axes" in settings:
            settings["axes"] = [
                a for axis in settings["axes"] for a in range(starts[axis], starts[axis + 1])
            ]
        if "parameters" in settings:
            settings["parameters"] = [*map(_quoted, settings["parameters"])]
        if node.op == "cast":
            settings = {"dtype": DTYPE_NAMES[node.dtype]}
        elif node.op == "expand":
            settings["shape"] = self._layout.shape(node)
        elif node.op == "einsum":
            settings = {"name": self._equation(node)}
        elif node.op == "output" and self._entries:
            settings["entries"] = self._entries
        return settings

    def _equation(self, node: Node) -> str:
        letters: dict[tuple[int, int], str] = {}

        def term(labels: Sequence[int], x: Node) -> str:
            pairs = zip(labels, self._layout.groups(x), strict=True)
            keys = [(label, factor) for label, group in pairs for factor in range(len(group))]
            return "".join(
                letters.setdefault(key, string.ascii_letters[len(letters)]) for key in keys
            )

        inputs = ",".join(map(term, node.settings["terms"], node.operands))
        return f"{inputs}->{term(node.settings['output'], node)}"

    def _write_loop(self, loop: Loop) -> None:
        members = self._members[loop]
        elements, carries, stacked = (
            [x for x in members if x.op == op] for op in ("element", "carry", "stacked")
        )
        first = members[-1]
        arguments = []
        for x in elements + carries:
            self._names[x] = self._new_names(1)
            arguments.append(
                f"{self._name(x)} {'in' if x.op == 'element' else '='} {self._name(x.operands[0])}"
            )
        if not elements:
            (count,) = self._line(first, f"arange : i64[{self._layout.length(loop)}]")
            arguments.insert(0, f"{self._new_names(1)[0]} in {count}")
        names = self._new_names(len(carries) + len(stacked))
        head = f"scan {', '.join(arguments)}{', reverse = true' * loop.reverse}"
        yielded = [x.operands[1] for x in carries] + [x.operands[0] for x in stacked]
        self._write_region(first, names, head, yielded)
        result_of = dict(zip(carries + stacked, names, strict=True))
        for x in members:
            if not x.is_in_loop:
                self._names[x] = [result_of[x if x.op == "stacked" else x.operands[0]]]

    def _write_solve(self, loop: Loop) -> None:
        solve = next(x for x in self._members[loop] if x.op == "odeint")
        time, *states = solve.named("arguments")
        self._names |= {x: self._new_names(1) for x in (time, *states)}
        items = [f"{self._name(time)} in {self._name(solve.operands[0])}"]
        items += [f"{self._name(y)} = {self._name(y.operands[0])}" for y in states]
        items += [f"{key} = {_spelled(value)}" for key, value in solve.settings.items()]
        items += [
            f"{key} = {self._name(x)}"
            for key, x in zip(solve.keys, solve.operands, strict=True)
            if key not in (None, "arguments", "slopes")
        ]
        names = self._names[solve] = self._new_names(len(states))
        self._write_region(solve, names, f"odeint {', '.join(items)}", solve.named("slopes"))

    def _write_region(
        self, member: Node, names: Sequence[str], head: str, yielded: Sequence[Node]
    ) -> None:
        """Writes the op that holds a member's loop, with these results."""
        loop = member.loop
        assert loop is not None
        self._lines.append(f"  {', '.join(names)}{' = ' if names else ''}{head} {{")

        def inner_uses(node: Node) -> list[Node]:
            return [] if node in self._names else [x for x in _uses(node) if x.loop is loop]

        self._indent = "    "
        for node in reachable([x for x in self._members[loop] if x.is_in_loop], inner_uses):
            if node not in self._names:
                self._write(node)
        self._lines.append(f"    yield {', '.join(map(self._name, yielded))}")
        self._indent = "  "
        self._line(member, "}", results=0)
