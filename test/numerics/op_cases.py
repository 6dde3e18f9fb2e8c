"""Uses of each op, beside their meaning in PyTorch. The cases of a group share one model."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from tolerances import Tolerance

EXACT, ELEMENT, TAIL, SUM = Tolerance.EXACT, Tolerance.ELEMENT, Tolerance.TAIL, Tolerance.SUM
LONG_SUM = Tolerance.LONG_SUM
INF, NAN = math.inf, math.nan


@dataclass(frozen=True)
class Case:
    """`meaning` takes the inputs that `text` names. In `text`, `;` follows a step named `%_`."""

    text: str
    meaning: Callable
    value: Tolerance = ELEMENT
    gradient: Tolerance = ELEMENT


@dataclass(frozen=True, eq=False)
class Group:
    """`inputs` maps a name to its element (`float` for either width) and its shape."""

    name: str
    inputs: dict
    samples: dict
    cases: list


def summing(text, meaning):
    return Case(text, meaning, SUM, SUM)


def exact(text, meaning):
    return Case(text, meaning, EXACT, EXACT)


def in_columns(values, columns=19):
    """Repeats values to fill rows, so that each meets both whole vectors and their tails."""
    return np.resize(values, (len(values), columns))


def signed(*magnitudes):
    return [*magnitudes, *(-x for x in magnitudes)]


RANDOM = np.random.default_rng(0)
# The exp of 88.5 is just finite in f32. That of -88.5 is a denormal, which models flush to zero.
TAILS = [88.5, *signed(1e-30, 1e-10, 1e-4, 9, 17, 20, 21, 40, 87, 89, 104, 700, 711, 1e4, 1e10)]
KINKS = signed(0.0, 0.5, 1, 2, 3)
NOT_FINITE = [INF, -INF, NAN]


def one_operand(values):
    return {"a": in_columns(values)}


def two_operands(values):
    a, b = zip(*itertools.product(values, values), strict=True)
    return {"a": in_columns(a), "b": in_columns(b)}


UNARY = Group(
    "unary",
    {"a": ("float", ["rows", 19])},
    {
        "ordinary": {"a": RANDOM.normal(0, 2, (150, 19))},
        "kinks": one_operand(KINKS),
        "tails": one_operand(TAILS),
        "not finite": one_operand(NOT_FINITE),
    },
    [
        exact("relu %a", F.relu),
        Case("leaky_relu %a", F.leaky_relu),
        Case("leaky_relu %a, negative_slope = -2", lambda a: F.leaky_relu(a, -2)),
        Case("elu %a", F.elu, gradient=TAIL),
        Case("elu %a, alpha = 0.3", lambda a: F.elu(a, 0.3), gradient=TAIL),
        Case("gelu %a", F.gelu, TAIL, TAIL),
        Case(
            "gelu %a, approximate = tanh",
            lambda a: F.gelu(a, approximate="tanh"),
            TAIL,
            Tolerance.STEEP_TAIL,
        ),
        Case("silu %a", F.silu, gradient=TAIL),
        Case("tanh %a", torch.tanh, gradient=TAIL),
        Case("sigmoid %a", torch.sigmoid, gradient=TAIL),
        Case("softplus %a", F.softplus),
        Case("softplus %a, beta = 2, threshold = 4", lambda a: F.softplus(a, 2, 4)),
        exact("neg %a", torch.neg),
        exact("abs %a", torch.abs),
        Case("square %a", torch.square),
        Case("sqrt %a", torch.sqrt),
        Case("rsqrt %a", torch.rsqrt),
        Case("exp %a", torch.exp),
        Case("expm1 %a", torch.expm1, gradient=TAIL),
        Case("log %a", torch.log),
        Case("log1p %a", torch.log1p),
        Case("sin %a", torch.sin),
        Case("cos %a", torch.cos),
        Case("erf %a", torch.erf, gradient=TAIL),
        Case("div %a, 3", lambda a: a / 3),
        Case("div 3, %a", lambda a: 3 / a),
        *(Case(f"pow %a, {n}", lambda a, n=n: a**n) for n in (0, 1, 2, 3, -2, 0.5, 1.5)),
        Case("pow 2, %a", lambda a: 2**a),
        exact("clamp %a, -1, 2", lambda a: a.clamp(-1, 2)),
        exact("clamp %a, 2, -1", lambda a: a.clamp(2, -1)),
        exact("clamp %a, -1, inf", lambda a: a.clamp(-1, INF)),
        exact("cast %a, dtype = f32", lambda a: a.float()),
        exact("cast %a, dtype = f64", lambda a: a.double()),
        exact("cast %a, dtype = bool", lambda a: a.bool()),
        exact("stop_gradient %a", lambda a: a.detach()),
    ],
)

COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")

BINARY = Group(
    "binary",
    {"a": ("float", ["rows", 19]), "b": ("float", ["rows", 19])},
    {
        "ordinary": {name: RANDOM.normal(0, 2, (70, 19)) for name in "ab"},
        "kinks": two_operands(KINKS),
        "tails": two_operands(signed(1e-10, 0.5, 20, 104, 1e10)),
        "not finite": two_operands([*NOT_FINITE, 0, 2, -0.5]),
    },
    [
        exact("add %a, %b", torch.add),
        exact("sub %a, %b", torch.sub),
        exact("mul %a, %b", torch.mul),
        Case("div %a, %b", torch.div),
        Case("pow %a, %b", torch.pow),
        exact("minimum %a, %b", torch.minimum),
        exact("maximum %a, %b", torch.maximum),
        exact("clamp %a, %b, 2", lambda a, b: a.maximum(b).minimum(a.new_tensor(2))),
        *(exact(f"{op} %a, %b", getattr(torch, op)) for op in COMPARISONS),
        exact("gt %a, 0; where %_, %a, %b", lambda a, b: torch.where(a > 0, a, b)),
        Case("mse %a, %b, reduction = none", lambda a, b: F.mse_loss(a, b, reduction="none")),
        exact("l1 %a, %b, reduction = none", lambda a, b: F.l1_loss(a, b, reduction="none")),
        Case("huber %a, %b, reduction = none", lambda a, b: F.huber_loss(a, b, "none")),
    ],
)

DISCRETE = Group(
    "discrete",
    {
        "a": ("float", ["rows", 19]),
        "i": ("i64", ["rows", 19]),
        "j": ("i64", ["rows", 19]),
        "p": ("bool", ["rows", 19]),
        "q": ("bool", [19]),
    },
    {
        f"{rows} rows": {
            "a": RANDOM.normal(0, 3, (rows, 19)),
            "i": RANDOM.choice([-(2**40), -1, 0, 3, 2**53 + 1], (rows, 19)),
            "j": RANDOM.choice([-1, 0, 3, 2**53], (rows, 19)),
            "p": RANDOM.random((rows, 19)) < 0.5,
            "q": RANDOM.random(19) < 0.5,
        }
        for rows in (3, 70)
    },
    [
        *(exact(f"{op} %i, %j", getattr(torch, op)) for op in ("add", "sub", *COMPARISONS)),
        exact("mul %i, -3", lambda i: i * -3),
        exact("logical_and %p, %q", torch.logical_and),
        exact("logical_or %p, %q", torch.logical_or),
        exact("logical_not %p", torch.logical_not),
        exact("where %p, %i, %j", torch.where),
        exact("where %q, %a, -inf", lambda q, a: torch.where(q, a, -INF)),
        exact("cast %a, dtype = i64", lambda a: a.long()),
        exact("cast %i, dtype = f32", lambda i: i.float()),
        exact("cast %i, dtype = f64", lambda i: i.double()),
        exact("cast %i, dtype = bool", lambda i: i.bool()),
        exact("cast %p, dtype = f32", lambda p: p.float()),
        exact("cast %p, dtype = i64", lambda p: p.long()),
    ],
)


def normal_samples(inputs, time=4):
    """One sample for few rows and one for several tiles."""
    return {
        f"{rows} rows": {
            name: RANDOM.normal(size=[{"rows": rows, "time": time}.get(n, n) for n in shape])
            for name, (_, shape) in inputs.items()
        }
        for rows in (3, 150)
    }


def slope(y, x):
    return torch.autograd.grad(y.sum(), x, create_graph=True)[0]


TENSORS = {
    name: ("float", shape)
    for name, shape in {
        "x": ["rows", 17],
        "z": ["rows", 3],
        "column": ["rows", 1],
        "cube": ["rows", 3, 5],
        "other": ["rows", 5, 2],
        "series": ["time", "rows", 3],
        "w": [5, 17],
        "u": [5, 3],
        "bias": [5],
        "v": [17],
        "scalar": [],
    }.items()
}

SHAPES = Group(
    "shapes",
    TENSORS,
    normal_samples(TENSORS),
    [
        exact("concat %x, %z, %column", lambda *parts: torch.cat(parts, -1)),
        exact("concat %cube, %cube, axis = 1", lambda cube: torch.cat([cube, cube], 1)),
        exact("slice %x, start = 1, end = -1", lambda x: x[:, 1:-1]),
        exact("slice %x, start = -1", lambda x: x[:, -1:]),
        exact("slice %cube, axis = 1, end = 2", lambda cube: cube[:, :2]),
        exact("reshape %cube, shape = [rows, -1]", lambda cube: cube.flatten(1)),
        exact("reshape %cube, shape = [rows, 5, 3]", lambda cube: cube.reshape(-1, 5, 3)),
        exact("reshape %column, shape = [rows]", lambda column: column[:, 0]),
        exact("transpose %x", lambda x: x.T),
        exact("transpose %cube, axes = [2, 0, 1]", lambda cube: cube.permute(2, 0, 1)),
        exact("transpose %cube; reshape %_, shape = [rows, 15]", lambda cube: cube.mT.flatten(1)),
        exact("transpose %series, axes = [1, 0, 2]", lambda series: series.transpose(0, 1)),
        summing("mul %x, %v", torch.mul),
        summing("sub %column, %v", torch.sub),
        Case("div %x, %scalar", torch.div, SUM, LONG_SUM),
        summing("add %series, %z", torch.add),
        summing("constant [1, -2, 0.5]; mul %z, %_", lambda z: z * z.new_tensor([1, -2, 0.5])),
    ],
)

PRODUCTS = Group(
    "products",
    TENSORS,
    normal_samples(TENSORS),
    [
        summing("dense %x, %w", F.linear),
        summing("dense %x, %w, %bias", F.linear),
        summing("dense %series, %u, %bias", F.linear),
        summing("dense %v, %w", F.linear),
        summing("matmul %x, %v", torch.matmul),
        summing("matmul %bias, %w", torch.matmul),
        summing("matmul %v, %v", lambda v: v @ v),
        summing("matmul %cube, %w", torch.matmul),
        summing("matmul %u, %cube", torch.matmul),
        summing("matmul %cube, %other", torch.matmul),
        summing("transpose %x; matmul %_, %z", lambda x, z: x.T @ z),
        summing("tanh %x; grad %_, %x", lambda x: slope(x.tanh(), x)),
        summing("gelu %x; grad %_, %x", lambda x: slope(F.gelu(x), x)),
        summing("softplus %x; grad %_, %x", lambda x: slope(F.softplus(x), x)),
        summing(
            "dense %x, %w; silu %_; grad %_, %x", lambda x, w: slope(F.silu(F.linear(x, w)), x)
        ),
    ],
)

PAIRS = Group(
    "pairs of rows",
    TENSORS,
    normal_samples(TENSORS),
    [
        summing("dense %x, %x; abs %_; sum %_, axes = 0", lambda x: (x @ x.T).abs().sum(0)),
        Case(
            "sum %z, axes = 1; mse %column, %_",
            lambda z, column: (column - z.sum(1)).square().mean(),
            LONG_SUM,
            SUM,
        ),
    ],
)

REDUCED = {name: TENSORS[name] for name in ("x", "cube", "series")}
ORDINARY = normal_samples(REDUCED)
REDUCTIONS = Group(
    "reductions",
    REDUCED,
    {
        # Offset, so that no total is much smaller than its terms.
        **{name: {k: x + 1 for k, x in sample.items()} for name, sample in ORDINARY.items()},
        "ties": {k: np.round(x) + 1 for k, x in ORDINARY["150 rows"].items()},
        "far below zero": {k: x * 100 - 1e4 for k, x in ORDINARY["3 rows"].items()},
        **{
            f"some {odd}": {k: np.where(x > 1.5, odd, x) for k, x in ORDINARY["150 rows"].items()}
            for odd in NOT_FINITE
        },
    },
    [
        *(
            case
            for op, f in {
                "sum": torch.sum,
                "mean": torch.mean,
                "max": torch.amax,
                "min": torch.amin,
            }.items()
            for case in (
                summing(f"{op} %x", f),
                summing(f"{op} %x, axes = -1", lambda x, f=f: f(x, -1)),
                summing(
                    f"{op} %cube, axes = [0, 2], keepdims = true", lambda x, f=f: f(x, (0, 2), True)
                ),
                summing(f"{op} %series, axes = 0", lambda x, f=f: f(x, 0)),
            )
        ),
        Case("softmax %x", lambda x: x.softmax(-1), SUM, TAIL),
        Case("softmax %cube, axis = 1", lambda x: x.softmax(1), SUM, TAIL),
        Case("softmax %x, axis = 0", lambda x: x.softmax(0), SUM, TAIL),
        summing("log_softmax %x", lambda x: x.log_softmax(-1)),
        summing("log_softmax %series, axis = 0", lambda x: x.log_softmax(0)),
    ],
)


def loss_sample(rows, scale=1):
    return {
        "x": RANDOM.normal(0, scale, (rows, 5)),
        "y": RANDOM.normal(size=(rows, 5)),
        "p": RANDOM.uniform(0.01, 0.99, (rows, 5)),
        "soft": RANDOM.dirichlet(np.ones(5), rows),
        "labels": np.resize([0, 2, 4, 1, 3, 3, 2], rows),
        "cube": RANDOM.normal(0, scale, (rows, 3, 5)),
        "grid": RANDOM.integers(0, 3, (rows, 5)),
    }


LOSS_INPUTS = {
    **{name: ("float", ["rows", 5]) for name in ("x", "y", "p", "soft")},
    "labels": ("i64", ["rows"]),
    "cube": ("float", ["rows", 3, 5]),
    "grid": ("i64", ["rows", 5]),
}
LOSS_SAMPLES = {
    "3 rows": loss_sample(3),
    "150 rows": loss_sample(150),
    "huge logits": loss_sample(20, scale=1e3),
}
REDUCTION_NAMES = ("mean", "sum", "none")
CLASS_WEIGHTS = [1, 0.5, 2, 0, 3]


def reduced(text, function, **options):
    return [
        summing(f"{text}, reduction = {r}", lambda *x, r=r: function(*x, reduction=r, **options))
        for r in REDUCTION_NAMES
    ]


def cross_entropy(target, weighted=False, **options):
    def function(x, target, **options):
        return F.cross_entropy(
            x, target, x.new_tensor(CLASS_WEIGHTS) if weighted else None, **options
        )

    parts = ["%x", target, *[str(CLASS_WEIGHTS)] * weighted]
    parts += [f"{key} = {value}" for key, value in options.items()]
    return reduced("cross_entropy " + ", ".join(parts), function, **options)


LOSSES = Group(
    "losses",
    LOSS_INPUTS,
    {
        **LOSS_SAMPLES,
        "certain": {
            **loss_sample(4),
            "p": np.resize([0.0, 1.0], (4, 5)),
            "soft": np.resize([0.0, 1.0, 0.25], (4, 5)),
        },
    },
    [
        *reduced("mse %x, %y", F.mse_loss),
        *reduced("l1 %x, %y", F.l1_loss),
        *reduced("huber %x, %y, delta = 0.5", F.huber_loss, delta=0.5),
        *reduced("bce %p, %soft", F.binary_cross_entropy),
        *reduced("bce_with_logits %x, %soft", F.binary_cross_entropy_with_logits),
        summing("bce %p, 1", lambda p: F.binary_cross_entropy(p, torch.ones_like(p))),
        summing(
            "bce_with_logits %x, 0",
            lambda x: F.binary_cross_entropy_with_logits(x, torch.zeros_like(x)),
        ),
    ],
)

CROSS_ENTROPIES = Group(
    "cross-entropies",
    LOSS_INPUTS,
    {
        **LOSS_SAMPLES,
        "every label ignored": {**loss_sample(4), "labels": np.full(4, 2)},
    },
    [
        *cross_entropy("%labels"),
        *cross_entropy("%labels", weighted=True),
        *cross_entropy("%labels", ignore_index=2),
        *cross_entropy("%labels", label_smoothing=0.1),
        *cross_entropy("%labels", weighted=True, ignore_index=2, label_smoothing=0.2),
        *cross_entropy("%soft"),
        *cross_entropy("%soft", weighted=True, label_smoothing=0.2),
        summing("cross_entropy %cube, %grid", F.cross_entropy),
        summing(
            "transpose %cube; cross_entropy %_, %grid, axis = -1",
            F.cross_entropy,
        ),
    ],
)

GROUPS = [UNARY, BINARY, DISCRETE, SHAPES, PRODUCTS, PAIRS, REDUCTIONS, LOSSES, CROSS_ENTROPIES]
