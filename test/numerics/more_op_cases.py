"""More groups for test_ops.py: rounding, trigonometry, views, indexing and reductions."""

import numpy as np
import torch
import torch.nn.functional as F
from op_cases import (
    BINARY,
    CLASS_WEIGHTS,
    DISCRETE,
    EXACT,
    INF,
    KINKS,
    LONG_SUM,
    LOSS_INPUTS,
    LOSS_SAMPLES,
    NOT_FINITE,
    TAIL,
    UNARY,
    Case,
    Group,
    exact,
    loss_sample,
    one_operand,
    reduced,
    signed,
    slope,
    summing,
    two_operands,
)
from tolerances import Tolerance

RANDOM = np.random.default_rng(1)


def clamp_passing_bounds(a, low, high):
    """PyTorch 2.10's `clamp`."""
    return torch.where((a >= low) & (a <= high), a, a.detach().clamp(low, high))


ROUNDING = Group(
    "rounding",
    UNARY.inputs,
    {**UNARY.samples, "kinks": one_operand([*KINKS, *signed(1.5, 2.5)])},
    [
        *(exact(f"{op} %a", getattr(torch, op)) for op in ("floor", "ceil", "round", "trunc")),
        exact("sign %a", torch.sign),
        exact("clamp %a, -1, 2, bound_slope = 1", lambda a: clamp_passing_bounds(a, -1, 2)),
        exact("clamp %a, -1, 2, bound_slope = 0", lambda a: a.clamp(-1, 2)),
        Case("log_sigmoid %a", F.logsigmoid),
        # PyTorch's own has a slope of 1/6 rounded to f32, in f64 too.
        Case("hardsigmoid %a", lambda a: (a + 3).clamp(0, 6) / 6),
    ],
)


def sinc(a):
    """PyTorch's slope cancels near 0, so there this takes the mean of `cos(pi a t)` over `t`."""
    times, weights = map(torch.tensor, np.polynomial.legendre.leggauss(12))
    mean = (torch.pi * a[..., None].double() * times).cos() @ weights / 2
    return torch.where(a.abs() < 1, mean.to(a.dtype), a.where(a.abs() >= 1, 1).sinc())


CURVES = Group(
    "curves",
    UNARY.inputs,
    {
        # Nearer to 1, PyTorch's own slopes cancel in `1 - a * a`.
        "inside": {"a": RANDOM.uniform(-0.9, 0.9, (70, 19))},
        "outside": {"a": RANDOM.uniform(1.1, 6, (70, 19)) * RANDOM.choice([-1, 1], (70, 19))},
        "near zero": one_operand(signed(0.0, 1e-30, 1e-10, 1e-4, 0.5)),
        "far": one_operand(signed(2.0, 3, 9, 40, 87)),
    },
    [
        *(
            Case(f"{op} %a", getattr(torch, op), gradient=TAIL)
            for op in ("tan", "atan", "asin", "acos", "sinh", "cosh", "asinh", "atanh")
        ),
        Case("abs %a; add %_, 1.25; acosh %_", lambda a: (a.abs() + 1.25).acosh()),
        Case("sinc %a", sinc, TAIL, TAIL),
        Case("mish %a", F.mish, TAIL, Tolerance.STEEP_TAIL),
        Case("hardswish %a", F.hardswish, gradient=TAIL),
    ],
)

QUOTIENTS = Group(
    "quotients",
    BINARY.inputs,
    {
        "ordinary": BINARY.samples["ordinary"],
        "ties": two_operands(signed(0.5, 1, 3, 1e4)),
        # Some quotients round up to an integer: 1 / 0.1 is 10, though 0.1 fits only 9 times.
        "nearly whole": two_operands(signed(0.1, 0.3, 1, 3)),
    },
    [
        Case("remainder %a, %b", torch.remainder, EXACT),
        Case("fmod %a, %b", torch.fmod, EXACT),
        exact("floor_div %a, %b", lambda a, b: a.div(b, rounding_mode="floor")),
        exact("trunc_div %a, %b", lambda a, b: a.div(b, rounding_mode="trunc")),
        Case("atan2 %a, %b", torch.atan2, gradient=TAIL),
        Case("logaddexp %a, %b", torch.logaddexp, TAIL, TAIL),
        Case("xlogy %a, %b", torch.xlogy),
    ],
)


def values_only(text, meaning):
    return Case(f"{text}; stop_gradient %_", lambda *x: meaning(*x).detach())


EDGES = Group(
    "edges",
    BINARY.inputs,
    {"zeros and infinities": two_operands([*NOT_FINITE, *signed(0.0, 0.1, 1, 1e30)])},
    [
        *(
            values_only(f"{op} %a", getattr(torch, op))
            for op in ("atan", "asin", "acos", "sinh", "cosh", "asinh", "acosh", "atanh")
        ),
        *(
            values_only(f"{op} %a, %b", getattr(torch, op))
            for op in ("atan2", "logaddexp", "xlogy")
        ),
        Case("fmod %a, %b", torch.fmod),
        Case("remainder %a, %b", torch.remainder),
        Case("floor_div %a, %b", lambda a, b: a.div(b, rounding_mode="floor")),
        Case("trunc_div %a, %b", lambda a, b: a.div(b, rounding_mode="trunc")),
    ],
)

INTEGERS = Group(
    "integers",
    {name: DISCRETE.inputs[name] for name in "ijpq"},
    {
        name: {
            **{key: sample[key] for key in "ipq"},
            "j": RANDOM.choice([-7, -1, 2, 2**33 + 1], sample["j"].shape),
        }
        for name, sample in DISCRETE.samples.items()
    },
    [
        *(exact(f"{op} %i", getattr(torch, op)) for op in ("neg", "abs", "sign", "square")),
        *(
            exact(f"{op} %i, %j", getattr(torch, op))
            for op in ("minimum", "maximum", "remainder", "fmod")
        ),
        exact("floor_div %i, %j", torch.floor_divide),
        exact("trunc_div %i, %j", lambda i, j: i.div(j, rounding_mode="trunc")),
        exact("clamp %i, -1, 2", lambda i: i.clamp(-1, 2)),
        exact("pow %j, 3", lambda j: j**3),
        exact("ne %p, %q", torch.logical_xor),
        exact("sum %i, axes = 1", lambda i: i.sum(1)),
        exact("max %i, axes = 0", lambda i: i.amax(0)),
        exact("min %j, axes = 1", lambda j: j.amin(1)),
        exact("argmax %i", lambda i: i.argmax(-1)),
        exact("cumsum %i", lambda i: i.cumsum(-1)),
        exact("sum %p", torch.sum),
        exact("any %p, axes = 0", lambda p: p.any(0)),
        exact("all %p, axes = 0, keepdims = true", lambda p: p.all(0, True)),
        exact("select %i, axis = 0, index = -1", lambda i: i[-1]),
        exact("select %p, axis = 0, index = 1", lambda p: p[1]),
    ],
)


def samples(inputs, bounds=None, change=lambda x: x):
    """For few rows and for several tiles. `bounds` gives each i64 input's range."""

    def draw(name, element, shape, rows):
        size = [{"rows": rows, "time": 5}.get(n, n) for n in shape]
        if element == "float":
            return change(RANDOM.normal(size=size))
        return (
            RANDOM.integers(*bounds[name], size) if element == "i64" else RANDOM.random(size) < 0.7
        )

    return {
        f"{rows} rows": {name: draw(name, *kind, rows) for name, kind in inputs.items()}
        for rows in (3, 150)
    }


def floats(**shapes):
    return {name: ("float", shape) for name, shape in shapes.items()}


def assigning(index):
    def assign(x, new):
        result = x.clone()
        result[index] = new
        return result

    return assign


VIEWED = floats(x=["rows", 17], z=["rows", 3], cube=["rows", 4, 5], series=["rows", "time", 3])
VIEWS = Group(
    "views",
    VIEWED,
    samples(VIEWED),
    [
        exact("slice %x, start = 1, step = 3", lambda x: x[:, 1::3]),
        exact("slice %cube, axis = 1, step = 9", lambda x: x[:, ::9]),
        exact("replace_slice %x, %z, start = 2, end = 5", assigning(np.s_[:, 2:5])),
        exact("replace_slice %x, %z, start = 3, step = 5", assigning(np.s_[:, 3::5])),
        exact("replace_slice %cube, 2, axis = 1, end = 1", lambda x: assigning(np.s_[:, :1])(x, 2)),
        exact("select %cube, axis = 1, index = -2", lambda x: x[:, -2]),
        *(
            exact(f"select %series, axis = 1, index = {t}", lambda x, t=t: x[:, t])
            for t in (0, -1, 2, -3)
        ),
        exact("flip %cube, axes = [1, 2]", lambda x: x.flip(1, 2)),
        exact("roll %x, shift = -20", lambda x: x.roll(-20, -1)),
        summing("expand %z, shape = [2, -1, 3]", lambda z: z.expand(2, -1, 3)),
        summing("tile %cube, repeats = [2, 3]", lambda x: x.tile(2, 3)),
        exact("pad %x, widths = [2, -1], value = 3", lambda x: F.pad(x, (2, -1), value=3)),
        *(
            summing(
                f"pad %cube, widths = {widths}, mode = {mode}",
                lambda x, widths=widths, mode=mode: F.pad(x, widths, mode),
            )
            for mode in ("reflect", "replicate", "circular")
            for widths in ([3, 1, 0, 2], [-1, 2])
        ),
    ],
)

INDEXED = {
    **floats(x=["rows", 7], z=["rows", 3], series=["rows", "time", 3], table=[40, 5], w=[7, 2]),
    "i": ("i64", ["rows", 3]),
    "k": ("i64", ["rows", 1]),
    "t": ("i64", ["rows", 1, 3]),
    "words": ("i64", ["rows", "time"]),
    "back": ("i64", [4]),
}
BOUNDS = {"i": (0, 7), "k": (0, 7), "t": (0, 5), "words": (0, 40), "back": (-5, 5)}
INDEXING = Group(
    "indexing",
    INDEXED,
    samples(INDEXED, BOUNDS),
    [
        summing("gather %x, %i", lambda x, i: x.gather(1, i)),
        exact("gather %series, %t, axis = 1", lambda x, t: x.gather(1, t)),
        summing("gather %w, %k, axis = 0", lambda w, k: w.gather(0, k)),
        summing("index_select %w, %i", lambda w, i: w[i]),
        summing("index_select %table, %words", lambda table, words: table[words]),
        summing("transpose %table; index_select %_, %i, axis = 1", lambda w, i: w.T[:, i]),
        summing("index_select %series, %back, axis = 1, wrap = true", lambda x, i: x[:, i]),
        exact("scatter %x, %k, %z", lambda x, k, z: x.scatter(1, k, z[:, :1])),
        exact("scatter %x, %i, -2", lambda x, i: x.scatter(1, i, -2)),
        summing("scatter_add %x, %i, %z", lambda x, i, z: x.scatter_add(1, i, z)),
        summing("scatter_add %w, %k, %z, axis = 0", lambda w, k, z: w.scatter_add(0, k, z[:, :1])),
        exact("one_hot %i, classes = 7", lambda i: F.one_hot(i, 7)),
        summing("embedding %words, weight = %table", F.embedding),
        summing("embedding %i, weight = %w, padding_idx = -2", lambda i, w: F.embedding(i, w, -2)),
    ],
)

SPREAD = floats(x=["rows", 7], cube=["rows", 3, 5], series=["rows", "time", 3])
STATISTICS = Group(
    "statistics",
    SPREAD,
    {
        **samples(SPREAD),
        "ties and zeros": samples(SPREAD, change=lambda x: np.round(x / 2))["150 rows"],
    },
    [
        summing("prod %cube, axes = [1, 2]", lambda x: x.flatten(1).prod(1)),
        summing("cumprod %x", lambda x: x.cumprod(-1)),
        summing("cumsum %series, axis = 1", lambda x: x.cumsum(1)),
        summing("cumsum %x, axis = 0", lambda x: x.cumsum(0)),
        summing("var %series, axes = 1", lambda x: x.var(1)),
        Case("var %x, axes = 0, correction = 0", lambda x: x.var(0, False), LONG_SUM, LONG_SUM),
        summing("std %x, axes = 1, keepdims = true", lambda x: x.std(1, keepdim=True)),
        *(
            summing(f"norm %x, axes = 1, p = {p}", lambda x, p=p: torch.linalg.vector_norm(x, p, 1))
            for p in (0, 1, 2, 3, INF, -INF)
        ),
        summing("logsumexp %cube, axes = [1, 2]", lambda x: x.logsumexp((1, 2))),
        exact("max %x, axes = 1, ties = first", lambda x: x.max(1).values),
        exact("min %series, axes = 1, ties = first", lambda x: x.min(1).values),
        exact("argmax %x", lambda x: x.argmax(-1)),
        exact("argmin %series, axis = 1, keepdims = true", lambda x: x.argmin(1, True)),
        exact("argmax %x, axis = 0", lambda x: x.argmax(0)),
    ],
)

ATTENDED = {
    **floats(q=["rows", 2, 3, 4], k=["rows", 2, 5, 4], v=["rows", 1, 5, 6], bias=[3, 5]),
    **floats(series=["rows", "time", 4], m=[4, 4], g=[4, 1]),
    "mask": ("bool", ["rows", 1, 3, 5]),
}
ATTENDED_SAMPLES = samples(ATTENDED)
ATTENDED_SAMPLES["3 rows"]["mask"][1, 0, 2] = False
attend = F.scaled_dot_product_attention


def einsum(equation, operands):
    return summing(f'einsum "{equation}" {operands}', lambda *x: torch.einsum(equation, *x))


ATTENTION = Group(
    "attention",
    ATTENDED,
    ATTENDED_SAMPLES,
    [
        summing("attention %q, %k, %v, mask = %mask", attend),
        summing(
            "attention %q, %k, %v, mask = %bias, scale = 0.3", lambda *x: attend(*x, scale=0.3)
        ),
        summing("attention %q, %k, %v, causal = true", lambda *x: attend(*x, is_causal=True)),
        summing(
            "attention %series, %series, %series, causal = true",
            lambda x: attend(x, x, x, is_causal=True),
        ),
        einsum("...qe,...ke->...kq", "%q, %k"),
        einsum("bhke,bhkv,ef->fbv", "%k, %v, %m"),
        einsum("ii->i", "%m"),
        einsum("btj,ji", "%series, %m"),
        summing("weight_norm %m, %g", torch._weight_norm),
        Case(
            "layer_norm %series; tanh %_; grad %_, %series",
            lambda x: slope(F.layer_norm(x, [4]).tanh(), x),
            LONG_SUM,
            LONG_SUM,
        ),
    ],
)


def weighted_nll(x, labels, **options):
    return F.nll_loss(x, labels, x.new_tensor(CLASS_WEIGHTS), ignore_index=2, **options)


MORE_LOSSES = Group(
    "more losses",
    LOSS_INPUTS,
    {**LOSS_SAMPLES, "every label ignored": {**loss_sample(4), "labels": np.full(4, 2)}},
    [
        summing("nll %cube, %grid", F.nll_loss),
        *reduced(f"nll %x, %labels, {CLASS_WEIGHTS}, ignore_index = 2", weighted_nll),
        summing("smooth_l1 %x, %y, beta = 0.5", lambda *x: F.smooth_l1_loss(*x, beta=0.5)),
        summing("smooth_l1 %x, %y, beta = 0", lambda *x: F.smooth_l1_loss(*x, beta=0)),
        summing(
            "kl_div %x, %soft, reduction = batchmean",
            lambda *x: F.kl_div(*x, reduction="batchmean"),
        ),
        summing(
            "kl_div %x, %y, log_target = true, reduction = none",
            lambda *x: F.kl_div(*x, reduction="none", log_target=True),
        ),
        summing(
            f"bce %p, %soft, weight = {CLASS_WEIGHTS}",
            lambda p, t: F.binary_cross_entropy(p, t, p.new_tensor(CLASS_WEIGHTS)),
        ),
        summing(
            f"bce_with_logits %x, %soft, weight = 2, pos_weight = {CLASS_WEIGHTS}",
            lambda x, t: F.binary_cross_entropy_with_logits(
                x, t, x.new_tensor(2), pos_weight=x.new_tensor(CLASS_WEIGHTS)
            ),
        ),
    ],
)


def masked_images(share):
    """With many ties, and this share of -inf."""
    x = RANDOM.integers(0, 3, (5, 2, 6, 7)).astype(float)
    return {"x": np.where(RANDOM.random(x.shape) < share, -INF, x)}


def max_pool(kernel, stride, padding, dilation):
    sizes = f"kernel = {kernel}, stride = {stride}, padding = {padding}, dilation = {dilation}"
    return exact(
        f"max_pool %x, {sizes}", lambda x: F.max_pool2d(x, kernel, stride, padding, dilation)
    )


POOLS = Group(
    "padded pools",
    {"x": ("float", ["rows", 2, 6, 7])},
    {f"{share} masked": masked_images(share) for share in (0, 0.8, 1)},
    [max_pool(3, 2, 1, 1), max_pool([4, 2], 1, [2, 1], [2, 3]), max_pool([6, 1], 1, [3, 0], 2)],
)

GROUPS = [
    ROUNDING,
    CURVES,
    QUOTIENTS,
    EDGES,
    INTEGERS,
    VIEWS,
    INDEXING,
    STATISTICS,
    ATTENTION,
    MORE_LOSSES,
    POOLS,
]
