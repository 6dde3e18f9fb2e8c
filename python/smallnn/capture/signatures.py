"""How the axes of each op's operands and results belong together."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from smallnn.capture.axes import Axis, Use, fix, join, regroup
from smallnn.capture.graph import Node

Axes = Sequence[Axis]


@dataclass
class Signature:
    """The axes around one op."""

    node: Node
    operands: list[Axes]
    results: list[Axes]
    loop: Axis | None
    whole: list[Axis] = field(default_factory=list)  # those that may not be merged ones
    along: list[Axis] = field(default_factory=list)  # those whose positions it combines

    @property
    def x(self) -> Axes:
        return self.operands[0]

    @property
    def y(self) -> Axes:
        return self.results[0]

    @property
    def axis(self) -> int:
        return int(self.node.settings["axis"])

    def named(self, *keys: str) -> list[Axes]:
        return [
            axes for key, axes in zip(self.node.keys, self.operands, strict=True) if key in keys
        ]

    def work_along(self, axis: Axis, use: Use = Use.NONE) -> None:
        axis.mark(use)
        self.whole.append(axis)
        self.along.append(axis)


_SIGNATURES: dict[str, Callable[[Signature], None]] = {}


def broadcasts(node: Node) -> bool:
    """Whether the op is elementwise, with operands that align at their last axis."""
    return node.op not in _SIGNATURES


def relate(op: Signature) -> None:
    _SIGNATURES.get(op.node.op, _elementwise)(op)


def _signature(names: str) -> Callable[[Callable[[Signature], None]], Callable[[Signature], None]]:
    def register(rule: Callable[[Signature], None]) -> Callable[[Signature], None]:
        _SIGNATURES.update(dict.fromkeys(names.split(), rule))
        return rule

    return register


def _align(*shapes: Axes) -> None:
    """Joins the axes of shapes that broadcast together."""
    for position in range(1, max(map(len, shapes)) + 1):
        axes = [shape[-position] for shape in shapes if len(shape) >= position]
        for axis in axes:
            join(max(axes, key=lambda other: other.size), axis)


def _without(axes: Axes, *positions: int) -> Axes:
    return [axis for position, axis in enumerate(axes) if position not in positions]


def _fix_all(shapes: Sequence[Axes]) -> None:
    for shape in shapes:
        fix(shape)


def _elementwise(op: Signature) -> None:
    _align(*op.operands, *op.results)
    if op.node.settings.get("reduction", "none") != "none":
        op.along += op.x


@_signature("input extent result")
def _free(op: Signature) -> None:
    pass


@_signature("live constant assign weight_norm")
def _static(op: Signature) -> None:
    _fix_all([*op.operands, *op.results])


@_signature("arange")
def _arange(op: Signature) -> None:
    op.whole += op.y


@_signature("grad")
def _grad(op: Signature) -> None:
    _align(op.operands[1], op.y)


@_signature("reshape")
def _reshape(op: Signature) -> None:
    regroup(op.x, op.y)


@_signature("transpose")
def _transpose(op: Signature) -> None:
    _align([op.x[axis] for axis in op.node.settings["axes"]], op.y)


@_signature("sum mean prod max min any all var std norm logsumexp")
def _reduction(op: Signature) -> None:
    _align(_without(op.x, *op.node.settings["axes"]), op.y)
    op.along += [op.x[axis] for axis in op.node.settings["axes"]]


@_signature("softmax log_softmax cumsum cumprod")
def _along_axis(op: Signature) -> None:
    _align(op.x, op.y)
    op.work_along(op.x[op.axis])


@_signature("argmax argmin categorical select")
def _drops_axis(op: Signature) -> None:
    _align(_without(op.x, op.axis), op.y)
    uses = {"select": Use.INDEXED, "categorical": Use.FIXED}
    op.work_along(op.x[op.axis], uses.get(op.node.op, Use.NONE))


@_signature("slice replace_slice concat roll")
def _cuts_axis(op: Signature) -> None:
    shapes = [*op.operands, op.y]
    _align(*(_without(shape, op.axis) for shape in shapes))
    fix(shape[op.axis] for shape in shapes)


@_signature("stack")
def _stack(op: Signature) -> None:
    _align(*op.operands, _without(op.y, op.axis))
    fix([op.y[op.axis]])


@_signature("put")
def _put(op: Signature) -> None:
    _align(op.x, op.y)
    _align(op.operands[1], _without(op.y, op.axis))
    fix([op.y[op.axis]])


@_signature("flip")
def _flip(op: Signature) -> None:
    _align(op.x, op.y)
    fix(op.x[axis] for axis in op.node.settings["axes"])


@_signature("trim prefix")
def _shortens_axis(op: Signature) -> None:
    """If it keeps its size, the layout joins the axis to what it was."""
    _align(_without(op.x, op.axis), _without(op.y, op.axis))
    if op.x[op.axis].size != op.y[op.axis].size:
        fix([op.x[op.axis]])
        op.whole.append(op.y[op.axis])


def _keeps_leading(op: Signature, count: int) -> None:
    _align(op.x[:count], op.y[:count])
    _fix_all([op.x[count:], op.y[count:], *op.operands[1:], *op.results[1:]])


@_signature("pad")
def _pad(op: Signature) -> None:
    _keeps_leading(op, len(op.x) - len(op.node.settings["widths"]) // 2)


@_signature("dense layer_norm rms_norm")
def _on_features(op: Signature) -> None:
    _keeps_leading(op, len(op.x) - op.node.settings.get("dims", 1))


@_signature("embedding one_hot")
def _adds_features(op: Signature) -> None:
    _keeps_leading(op, len(op.x))


@_signature("conv conv_transpose max_pool avg_pool adaptive_avg_pool adaptive_max_pool")
@_signature("batch_norm group_norm")
def _on_channels(op: Signature) -> None:
    _keeps_leading(op, 1)
    op.whole.append(op.x[0])
    if op.node.op == "batch_norm" and op.node.settings["training"]:
        op.along.append(op.x[0])


@_signature("gather")
def _gather(op: Signature) -> None:
    _align(op.operands[1], op.y)
    _align(_without(op.x, op.axis), _without(op.y, op.axis))
    op.work_along(op.x[op.axis])
    op.whole.append(op.y[op.axis])


@_signature("index_select")
def _index_select(op: Signature) -> None:
    _align([*op.x[: op.axis], *op.operands[1], *op.x[op.axis + 1 :]], op.y)
    op.work_along(op.x[op.axis])


@_signature("scatter scatter_add")
def _scatter(op: Signature) -> None:
    _, indices, source = op.operands
    _align(op.x, op.y)
    _align(indices, source)
    for ours, theirs in zip(_without(op.x, op.axis), _without(indices, op.axis), strict=True):
        join(ours, theirs) if ours.size == theirs.size else fix([ours, theirs])
    fix([op.x[op.axis], indices[op.axis]])


@_signature("einsum")
def _einsum(op: Signature) -> None:
    terms, output = op.node.settings["terms"], op.node.settings["output"]
    first: dict[int, Axis] = {}
    for term, shape in zip([*terms, output], [*op.operands, op.y], strict=True):
        for label, axis in zip(term, shape, strict=True):
            join(first.setdefault(label, axis), axis)
    op.along += [axis for label, axis in first.items() if label not in output]


@_signature("cross_entropy nll")
def _over_classes(op: Signature) -> None:
    target, rest = op.operands[1], _without(op.x, op.axis)
    _align(op.x if len(target) == len(op.x) else rest, target)
    _align(rest, op.y)
    _fix_all([[op.x[op.axis]], *op.operands[2:]])
    op.along += [] if op.y else rest


@_signature("attention")
def _attention(op: Signature) -> None:
    query, key, value = op.operands[:3]
    _align(*(shape[:-2] for shape in (*op.operands, op.y)))
    _align(query[-2:-1], op.y[-2:-1], *(mask[-2:-1] for mask in op.named("mask")))
    _align(key[-2:-1], value[-2:-1], *(mask[-1:] for mask in op.named("mask")))
    fix(shape[-1] for shape in (query, key, value, op.y))
    op.whole += op.y[:-1]
    query[-2].mark(Use.INDEXED)
    op.work_along(key[-2], Use.INDEXED)


@_signature("lstm gru rnn")
def _recurrent(op: Signature) -> None:
    time = int(op.node.settings["batch_first"])
    states = [*op.named("h", "c"), *op.results[1:]]
    _align(op.x[:2], op.y[:2])
    _align([op.x[1 - time]], *op.named("lengths"), *(state[1:2] for state in states))
    _fix_all([op.x[2:], op.y[2:], *op.named("weights"), *(state[::2] for state in states)])
    op.whole.append(op.x[1 - time])
    op.work_along(op.x[time], Use.SCANNED)


@_signature("lstm_cell gru_cell rnn_cell")
def _cell(op: Signature) -> None:
    shapes = [op.x, *op.named("h", "c"), *op.results]
    _align(*(shape[:1] for shape in shapes))
    _fix_all([*op.named("weights"), *(shape[1:] for shape in shapes)])
    op.whole.append(op.x[0])


@_signature("element stacked")
def _crosses_loop(op: Signature) -> None:
    sequence, part = (op.x, op.y) if op.node.op == "element" else (op.y, op.x)
    assert op.loop is not None
    _align(sequence, [op.loop, *part])
    op.work_along(op.loop, Use.SCANNED)


@_signature("time")
def _time(op: Signature) -> None:
    _align(op.x[: min(len(op.y), 1)], op.y[:1])


@_signature("odeint")
def _odeint(op: Signature) -> None:
    settings, states = op.node.settings, op.named("arguments")[1:]
    fix([*op.x, *(solution[0] for solution in op.results)])
    for state, slope, solution in zip(states, op.named("slopes"), op.results, strict=True):
        _align(state, slope, solution[1:])
        if settings["per_row"]:
            join(states[0][0], state[0])
            op.whole.append(state[0])
        if settings["per_row"] or settings["method"] == "stiff":
            fix(state[settings["per_row"] :])
