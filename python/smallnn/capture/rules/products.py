"""Matrix products."""

from __future__ import annotations

from collections import Counter
from typing import Any

from smallnn.capture import build, trees
from smallnn.capture.graph import Node, cast, common_type
from smallnn.capture.rules.elementwise import add
from smallnn.capture.rules.table import RULES, refuse, translates


def _leading(count: int) -> list[Any]:
    """Labels for axes that broadcast, which align at their end."""
    return list(range(-count, 0))


@translates("matmul mm bmm mv dot vdot linalg_matmul __matmul__")
def matmul(input: Node, other: Node) -> Node:
    left = [*_leading(input.rank - 2), "m", "k"][-input.rank :]
    right = [*_leading(other.rank - 2), "k", "n"][: other.rank]
    free = [label for label in "mn" if label in left + right]
    return build.einsum(
        [input, other], [left, right], _leading(max(input.rank, other.rank) - 2) + free
    )


@translates("einsum")
def einsum(equation: str, *operands: Any) -> Node:
    refuse(not isinstance(equation, str), "the sublist format")
    factors = trees.leaves(operands)
    inputs, arrow, output = equation.replace(" ", "").replace("...", ".").partition("->")
    if not arrow:
        output = "." + "".join(
            sorted(c for c, n in Counter(inputs).items() if n == 1 and c.isalpha())
        )

    def labels(term: str, hidden: int) -> list[Any]:
        return [label for c in term for label in (_leading(hidden) if c == "." else [c])]

    terms = inputs.split(",")
    hidden = [x.rank - len(term.replace(".", "")) for x, term in zip(factors, terms, strict=True)]
    factors = [cast(x, common_type(*factors)) for x in factors]
    return build.einsum(factors, list(map(labels, terms, hidden)), labels(output, max(hidden)))


@translates("tensordot")
def tensordot(a: Node, b: Node, dims: Any = 2) -> Node:
    ours, theirs = (range(a.rank - dims, a.rank), range(dims)) if isinstance(dims, int) else dims
    shared = {j % b.rank: i % a.rank for i, j in zip(ours, theirs, strict=True)}
    left, right = list(range(a.rank)), [shared.get(j, a.rank + j) for j in range(b.rank)]
    output = [label for label in left + right if label not in shared.values()]
    return build.einsum([a, b], [left, right], output)


@translates("addmm addmv baddbmm")
def addmm(input: Node, a: Node, b: Node, *, beta: Any = 1, alpha: Any = 1) -> Node:
    product = matmul(a, b) * alpha
    return product if beta == 0 else add(product, input, alpha=beta)


@translates("linear")
def linear(input: Node, weight: Node, bias: Node | None = None) -> Node:
    if weight.rank == 2 and (bias is None or bias.shape == weight.shape[:1]):
        return build.dense(input, weight, bias)
    product = matmul(input, build.transpose(weight, range(weight.rank)[::-1]))
    return product if bias is None else product + bias


@translates("bilinear")
def bilinear(input1: Node, input2: Node, weight: Node, bias: Node | None = None) -> Node:
    product = einsum("...oj,...j->...o", einsum("...i,oij->...oj", input1, weight), input2)
    return product if bias is None else product + bias


RULES.update(
    __rmatmul__=lambda input, other: matmul(other, input),
    outer=lambda input, vec2: einsum("i,j->ij", input, vec2),
)
