"""One model twice: trained by PyTorch, and by smallnn. The tests share it, and so its code."""

import copy
from types import SimpleNamespace

import torch
import torch.nn.functional as F
from torch import nn

import smallnn


def adam(model):
    return torch.optim.Adam(model.parameters(), lr=0.01)


def network():
    return nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 3))


def classify(model, x, y):
    return F.cross_entropy(model(x), y)


def points(rows, seed=0):
    x = torch.randn(rows, 4, generator=torch.Generator().manual_seed(seed))
    return x, x[:, :3].argmax(1)


def assert_close(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-5)


def snapshot(side):
    return copy.deepcopy((side.model.state_dict(), side.optimizer.state_dict()["state"]))


def assert_unchanged(side, before):
    torch.testing.assert_close(snapshot(side), before, rtol=0, atol=0)


class Twins:
    def __init__(self, loss=classify, make_optimizer=adam, make_model=network, **options):
        torch.manual_seed(0)
        first = make_model()
        self.ours, self.eager = (
            SimpleNamespace(model=model, optimizer=make_optimizer(model))
            for model in (first, copy.deepcopy(first))
        )
        self.loss, self.clip = loss, options.get("clip_grad_norm")
        ours = self.ours
        self.step = smallnn.compile(
            lambda *args, **kwargs: loss(ours.model, *args, **kwargs), ours.optimizer, **options
        )

    def __iter__(self):
        return iter((self.ours, self.eager))

    def eager_step(self, *args, side=None, **kwargs):
        side = side or self.eager
        side.optimizer.zero_grad()
        result = self.loss(side.model, *args, **kwargs)
        (result[0] if isinstance(result, tuple) else result).backward()
        if self.clip:
            nn.utils.clip_grad_norm_(side.model.parameters(), self.clip)
        side.optimizer.step()
        return result

    def eager_epoch(self, x, y, batch_size):
        batches = zip(x.split(batch_size), y.split(batch_size), strict=True)
        return sum(self.eager_step(*batch).item() * len(batch[0]) for batch in batches) / len(x)

    def train(self, *args, steps=2, **kwargs):
        for _ in range(steps):
            assert_close(self.step(*args, **kwargs), self.eager_step(*args, **kwargs))
        self.assert_alike()

    def assert_alike(self):
        assert_close(snapshot(self.ours), snapshot(self.eager))
