"""Each op gives PyTorch's result and gradient."""

import math

import pytest
import torch
import torch.nn.functional as F
from eager import Cases, assert_same_gradients
from torch import distributions as dist

import smallnn

# The cases take x: f32[rows, 6], y: f32[rows, 6] and labels: i64[rows], from 0 to 5.

ARITHMETIC = {
    "operators": lambda x, y, _: (1 - x) * (2 / (y + 9)) + (-x) ** 2 + 2**x - abs(x) + (+x),
    "alpha": lambda x, y, _: torch.add(x, y, alpha=2).sub(y, alpha=0.5).addcmul(x, y, value=3),
    "addcdiv": lambda x, y, _: torch.addcdiv(x, x, y + 9, value=2).lerp(y, 0.3),
    "rounding": lambda x, y, _: (3 * x).floor() + (3 * x).ceil() + x.round() + x.frac() + x.sign(),
    "division": lambda x, y, _: (
        x % 0.7 + y // 0.7 + x.fmod(0.7) + x.div(0.7, rounding_mode="trunc")
    ),
    "logs": lambda x, y, _: x.exp().log2() + x.exp2().log10() + x.abs().log1p() + x.expm1(),
    "roots": lambda x, y, _: (x.square() + 1).sqrt().reciprocal().rsqrt() + x.hypot(y),
    "angles": lambda x, y, _: x.sin() + x.cos().asin() + x.atan2(y) + x.sinh() + x.erfc(),
    "special": lambda x, y, _: torch.special.expit(x).logit(0.2) + x.logaddexp(y) + x.sinc(),
    "clamps": lambda x, y, _: x.clamp(-0.5, 0.5) + x.clamp(min=y) + x.clamp_max(0.1) + x.max(y),
    "clamp_at_bound": lambda x, y, _: (x - x.detach()).clamp(0, 1) + F.relu6(x - x.detach()),
    "choices": lambda x, y, _: (
        torch.where(x > y, x, 0.0) + x.where(y > 0, y).masked_fill(y < -1, 2)
    ),
    "logic": lambda x, y, _: (~(x > 0) & (y <= 0) | (x == y)) ^ (x != 1),
    "not_finite": lambda x, y, _: (y.log().isnan(), (y / 0).isinf(), x + y.log().nan_to_num(3)),
    "integers": lambda x, y, n: ((n - 3) // 2, (n - 3) % 4, n.clamp(max=2) * 3, -n.abs(), n**2),
    "promotion": lambda x, y, n: (n / 2, n * 0.5, (x > 0) + n[:, None], (x > 0) * x, n.exp()),
    "scalar_promotion": lambda x, y, _: (
        x * y.double().sum(),
        y.sum() * y.double(),
        (x > 0) + (y > 0),
    ),
    "conversions": lambda x, y, n: (
        x.double().float(),
        n.type_as(x),
        (3 * x).long(),
        n.bool(),
        n.int(),
    ),
    "rectifiers": lambda x, y, _: (
        F.leaky_relu(x, 0.2) + F.elu(x) + F.selu(x) + F.celu(x, 2) + x.relu()
    ),
    "smooth": lambda x, y, _: (
        F.gelu(x, approximate="tanh") + F.silu(x) + F.mish(x) + F.softplus(x, 2)
    ),
    "hard": lambda x, y, _: (
        F.hardtanh(x) + F.hardswish(x) + F.hardsigmoid(x) + F.threshold(x, 0.1, 2)
    ),
    "shrinks": lambda x, y, _: F.softshrink(x) + F.hardshrink(x) + F.tanhshrink(x) + F.softsign(x),
    "gates": lambda x, y, _: (
        F.glu(x) + F.logsigmoid(x[:, :3]) + F.prelu(x[:, 3:], torch.tensor([0.1, 0.2, 0.3]))
    ),
    "sizes": lambda x, y, _: x / len(x) + x.size(0) * y / x.numel() + (x.shape[0] - 1),
    "made": lambda x, y, _: x + torch.ones_like(x) + x.new_full((len(x), 1), 2) + torch.eye(6)[1],
    "ranges": lambda x, y, _: (
        x * torch.arange(1, 13, 2) + torch.linspace(0, 1, 6) + torch.arange(len(x))[:, None]
    ),
    "data": lambda x, y, _: (
        x * torch.tensor(2.0) + torch.FloatTensor([1, 2, 3, 4, 5, 6]) + torch.tensor([0.5])
    ),
}

REDUCTIONS = {
    "sums": lambda x, y, _: (x.sum(), x.sum(0), x.mean(-1, keepdim=True), x.sum(axis=1), x.prod(1)),
    "extremes": lambda x, y, _: (x.max(), x.max(1), x.min(dim=0), x.amax(1), x.argmin(1)),
    "ties": lambda x, y, _: (x - x.detach()).max(1).values + 3 * (x - x.detach()).amax(1),
    "spread": lambda x, y, _: (
        x.var(1),
        x.std(),
        x.var(1, False),
        torch.std_mean(x, 1, correction=0),
    ),
    "norms": lambda x, y, _: (
        x.norm(),
        x.norm(1, 1),
        torch.linalg.vector_norm(x, math.inf, 1),
        F.normalize(x),
    ),
    "distances": lambda x, y, _: (
        F.cosine_similarity(x, y),
        F.pairwise_distance(x, y),
        torch.cdist(x, torch.eye(6)),
    ),
    "softmax": lambda x, y, _: (
        x.softmax(1),
        F.log_softmax(x, dim=-1),
        F.softmin(x, 1),
        x.logsumexp(1),
    ),
    "running": lambda x, y, _: (x.cumsum(1), x.cumprod(1), x.diff()),
    "flags": lambda x, y, _: (
        (x > 0).any(1),
        (x > -2).all(),
        (x > 0).sum(1),
        (x > 0).count_nonzero(),
    ),
    "orders": lambda x, y, _: (
        x.sort(1),
        x.topk(2),
        x.topk(1, largest=False),
        y.round().argsort(stable=True, descending=True),
    ),
    "products": lambda x, y, _: (
        x.T @ y,
        x @ y.mean(0),
        x.sum(0).dot(y.sum(0)),
        x.mean(0).outer(y.mean(0)),
    ),
    "batched": lambda x, y, _: torch.bmm(x.view(-1, 2, 3), y.view(-1, 3, 2)) @ torch.ones(1, 2, 4),
    "einsum": lambda x, y, _: (
        torch.einsum("bi,bj->bij", x, y),
        torch.einsum("...i,...i", x, y),
        torch.tensordot(x, y, ([0], [0])),
    ),
    "affine": lambda x, y, _: (
        torch.addmm(y, x, torch.eye(6), beta=2, alpha=3),
        F.bilinear(x, y, torch.ones(2, 6, 6)),
    ),
}

VIEWS = {
    "reshapes": lambda x, y, _: (
        x.view(x.size(0), 2, -1).flatten(1),
        x.unsqueeze(1).squeeze(1),
        x.unflatten(1, (3, 2)),
    ),
    "merged": lambda x, y, _: (
        x.view(-1, 2).softmax(1) * y.view(-1, 2)[:, :1] + torch.ones(1, 2)
    ).view_as(x),
    "flat": lambda x, y, _: (x.flatten() * 2, x.view(-1).mean(0, keepdim=True)),
    "orders": lambda x, y, _: (
        x.t(),
        x.view(-1, 2, 3).permute(2, 0, 1),
        x.view(-1, 2, 3).mT,
        x.movedim(0, 1),
    ),
    "slices": lambda x, y, _: (
        x[:, 1],
        x[..., -2:],
        x[:, 1::2],
        x[:, None, 2:3],
        x.narrow(1, 1, 2),
    ),
    "pieces": lambda x, y, _: (x.chunk(2, 1), x.split([1, 5], dim=1), x.view(-1, 2, 3).unbind(1)),
    "joins": lambda x, y, n: (
        torch.cat([x, n[:, None]], 1),
        torch.stack([x, y], -1),
        torch.column_stack([x, n]),
    ),
    "joined_rows": lambda x, y, _: torch.cat([x, y]).tanh(),
    "repeats": lambda x, y, _: (
        x.repeat(1, 2),
        x.repeat(2, 1),
        x.repeat_interleave(2, 1),
        x[:, None].expand(-1, 2, -1),
    ),
    "moves": lambda x, y, _: (x.flip(1), x.roll(2, -1), x.unfold(1, 3, 2)),
    "grids": lambda x, y, _: (
        torch.meshgrid(x.sum(0), y.sum(0)[:2], indexing="xy"),
        F.pixel_shuffle(x.repeat(1, 4).view(-1, 4, 2, 3), 2),
    ),
    "pads": lambda x, y, _: (F.pad(x, (1, 2), value=3), F.pad(x[:, None], (2, 1), "reflect")),
    "matrices": lambda x, y, _: (
        x.view(-1, 2, 3).triu(1),
        x.view(-1, 3, 2).diagonal(-1, 1, 2),
        x.diag_embed(),
    ),
    "gathers": lambda x, y, n: (
        x.gather(1, n[:, None]),
        x[torch.arange(len(x)), n - 3],
        x[range(len(x)), n],
    ),
    "lookups": lambda x, y, n: (
        x.sum(0)[n],
        x[:, [0, -1]],
        x.index_select(1, torch.tensor([4, 4])),
        F.one_hot(n, 6),
    ),
    "two_indices": lambda x, y, n: (
        x.sum(0).view(2, 3)[n % 2, n // 2 - 3],
        x.view(-1, 2, 3)[:, [0, 1], [2, 1]],
    ),
    "scatters": lambda x, y, n: (
        x.scatter(1, n[:, None], 2.0),
        y.scatter_add(1, n[:, None], x[:, :1]),
        x.index_fill(1, torch.tensor([1, 3]), 7),
    ),
}


def assigned(x, y, n):
    z = torch.zeros(len(x), 6)
    for i in range(3):
        z[:, i] = x[:, i] * y[:, i + 1]
    z[:, 4:] = x[:, :1]
    z[:, 1] += 1
    return z


def through_views(x, y, n):
    left, square = x[:, :3], x.view(-1, 2, 3).transpose(1, 2)
    left *= 2
    square[:, 0].add_(y[:, :2])
    return x, left, square


def seen_by_aliases(x, y, n):
    copy, alias = x.clone(), x.detach()
    x.mul_(3).clamp_(-1, 1)
    revived = (y + 0).detach().add_(x)
    return revived, copy, alias * 1, F.relu(x + y, inplace=True)


def by_index(x, y, n):
    x[torch.arange(len(x)), n] = y[:, 0]
    x[:, [1, 4]] = 2 * x[:, :2]
    x[y > 1] = 0
    x[n > 2] = y.mean(0)
    x[:, torch.arange(6) > 3] = y[:, :2]
    return x


def by_equal_indices(x, y, n):
    repeated = torch.stack([n, n, 5 - n], 1)
    scattered = y.scatter(1, repeated, x[:, :3].masked_fill(y[:, :3] > 1, -math.inf)).sigmoid()
    filled = y.index_fill(1, torch.tensor([2, 2]), x.sum())
    x[:, [1, 4, 1]] = 2 * x[:, :3]
    return x, scattered, filled


def without_gradient(x, y, n):
    with torch.no_grad():
        fixed = x * 2
        torch.add(fixed, y, out=fixed)
    return x * fixed + (3 * x).detach_() + x.data + x.detach().unsqueeze_(1)[:, 0]


WRITES = {
    f.__name__: f
    for f in (
        assigned,
        through_views,
        seen_by_aliases,
        by_index,
        by_equal_indices,
        without_gradient,
    )
}

WEIGHTS = torch.linspace(0.5, 2, 6)
LOSSES = {
    "regression": lambda x, y, _: (
        F.mse_loss(x, y),
        F.l1_loss(x, y, reduction="sum"),
        F.huber_loss(x, y, delta=0.5),
    ),
    "smooth_l1": lambda x, y, _: F.smooth_l1_loss(x, y, reduction="none", beta=0.3),
    "labels": lambda x, y, n: (
        F.cross_entropy(x, n, WEIGHTS, label_smoothing=0.1),
        F.nll_loss(x, n, ignore_index=2, reduction="sum"),
    ),
    "soft_labels": lambda x, y, _: F.cross_entropy(x, y.softmax(1), reduction="none"),
    "merged_rows": lambda x, y, _: F.cross_entropy(
        x.view(-1, 3), y.view(-1, 2, 3).argmax(2).view(-1)
    ),
    "binary": lambda x, y, _: (
        F.binary_cross_entropy(x.sigmoid(), y.sigmoid(), WEIGHTS),
        F.binary_cross_entropy_with_logits(x, y.sigmoid(), pos_weight=WEIGHTS),
    ),
    "divergence": lambda x, y, _: F.kl_div(x.log_softmax(1), y.softmax(1), reduction="batchmean"),
    "likelihoods": lambda x, y, _: (
        F.gaussian_nll_loss(x, y, x.exp(), full=True),
        F.poisson_nll_loss(x, y.abs()),
    ),
    "margins": lambda x, y, _: (
        F.soft_margin_loss(x, y.sign()),
        F.margin_ranking_loss(x, y, y.sign(), 0.2),
        F.triplet_margin_loss(x, y, -y, swap=True),
    ),
    "cosine": lambda x, y, n: F.cosine_embedding_loss(x, y, n % 2 * 2 - 1, 0.1),
    "gamma": lambda x, y, _: (
        (3 * x).lgamma(),
        dist.Beta(x.exp(), 2.0).log_prob(y.sigmoid()),
    ),
    "normal": lambda x, y, _: (
        dist.Independent(dist.Normal(x, x.exp()), 1).log_prob(y),
        dist.Normal(y, x.exp()).entropy(),
    ),
    "categorical": lambda x, y, n: (
        dist.Categorical(logits=x).log_prob(n),
        dist.Categorical(x.softmax(1)).entropy(),
    ),
    "bernoulli": lambda x, y, _: (
        dist.Bernoulli(logits=x).log_prob((y > 0).float()),
        dist.Bernoulli(x.sigmoid()).entropy(),
    ),
    "kl": lambda x, y, _: [
        dist.kl_divergence(dist.Normal(x, x.exp()), dist.Normal(0.0, 1.0)),
        dist.kl_divergence(dist.Categorical(logits=x), dist.Categorical(logits=y)),
        dist.kl_divergence(dist.Bernoulli(logits=x), dist.Bernoulli(logits=y)),
    ],
}


def slope(x, y, n):
    (first,) = torch.autograd.grad(x.sin() * y, x, torch.ones_like(x), create_graph=True)
    return torch.autograd.grad(first.square().sum(), x, create_graph=True)


# These need to know the number of rows.
ALONG_ROWS = {
    "shifts": lambda x, y, _: (x[1:] - x[:-1], x[0], x.roll(1, 0), x.flip(0), x.argmax()),
    "uneven": lambda x, y, _: (torch.cat([x, y[:2]]), x.view(6, -1), x.split(2)),
    "slope": slope,
}

TABLES = {
    "arithmetic": ARITHMETIC,
    "reductions": REDUCTIONS,
    "views": VIEWS,
    "writes": WRITES,
    "losses": LOSSES,
    "along_rows": ALONG_ROWS,
}


def batch(rows):
    return torch.randn(rows, 6), torch.randn(rows, 6), torch.randint(6, (rows,))


@pytest.mark.parametrize("table", TABLES)
def test_ops_match_eager(table):
    sizes = [5] if table == "along_rows" else [6, 70]
    assert_same_gradients(Cases(TABLES[table], 6), map(batch, sizes))


def test_narrow_integers_are_taken_and_wrap_around():
    def function(pixels, shorts, words, bytes_):
        bytes_ += 100
        return (
            (pixels.float() / 255, pixels.t() / 2, pixels + pixels, pixels - 128, pixels.sum(1)),
            (shorts * 300, words * words, words.byte(), words[:, 0].long(), pixels[words[0] % 2]),
        )

    step = smallnn.compile(function)
    for _ in range(2):
        dtypes = torch.uint8, torch.int16, torch.int32, torch.int8
        ours = [torch.randint(2**20, (5, 6)).to(dtype) for dtype in dtypes]
        theirs = [tensor.clone() for tensor in ours]
        torch.testing.assert_close((step(*ours), ours), (function(*theirs), theirs))


@pytest.mark.parametrize(("dtype", "share"), [(torch.float32, 1e-6), (torch.float64, 1e-12)])
def test_erfc_and_hypot_keep_their_digits_far_from_one(dtype, share):
    def function(x, y):
        x = x.detach().requires_grad_()
        return x.erfc().detach(), *torch.autograd.grad(x.erfc().sum(), x), y.hypot(2 * y)

    x = torch.tensor([-math.inf, -3, 0, 1.9, 2.1, 3.9, 4.1, 9, 99, math.inf], dtype=dtype)
    limits = torch.finfo(dtype)
    y = torch.tensor([0, 1, limits.tiny * 8, limits.max / 8, math.inf] * 2, dtype=dtype)
    torch.testing.assert_close(smallnn.compile(function)(x, y), function(x, y), rtol=share, atol=0)


def test_lerp_logarithms_and_lgamma_hit_their_exact_points():
    def function(x):
        ends = [(1e20 * x).lerp(x, weight) for weight in (1.0, torch.ones(()))]
        return ends, x.log10().floor(), x.log2().floor(), (-1e-20 * x).lgamma().round()

    x = torch.tensor([*(10.0**n for n in range(11)), *(2.0**n for n in range(30))])
    torch.testing.assert_close(smallnn.compile(function)(x), function(x), rtol=0, atol=0)
