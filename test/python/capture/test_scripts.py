"""The scripts of bench/scripts.py train as they do in PyTorch."""

from dataclasses import replace

import pytest
import torch
from eager import assert_close
from torch.distributions import Categorical

from bench.scripts import SCRIPTS

SAMPLING = ["vae", "gan_generator", "gan_discriminator"]


def twins(name):
    def make():
        torch.manual_seed(0)
        return SCRIPTS[name]()

    return make(), make()


def with_given_noise(script):
    """Makes the script's normal draws an argument, so that both sides get the same."""
    randn, randn_like = torch.randn, torch.randn_like

    def fn(noise, *batch):
        torch.randn = torch.randn_like = lambda *_: noise
        try:
            return script.fn(*batch)
        finally:
            torch.randn, torch.randn_like = randn, randn_like

    return replace(script, fn=fn, batch=lambda: (randn(64, 8), *script.batch()))


@pytest.mark.parametrize("name", [name for name in SCRIPTS if name != "ppo_acting"])
def test_loss_gradients_and_twenty_steps(name):
    ours, theirs = (with_given_noise(x) if name in SAMPLING else x for x in twins(name))
    step, batches = ours.compile(), [theirs.batch() for _ in range(20)]
    loss = step.backward(*batches[0])
    expected = theirs.fn(*batches[0])
    (expected[0] if isinstance(expected, tuple) else expected).backward()
    assert_close(loss, expected)
    assert_close(*([p.grad for p in script.parameters()] for script in (ours, theirs)))
    for batch in batches:
        assert_close(step(*batch), theirs.eager_step(*batch))
    assert_close(ours.parameters(), theirs.parameters())


def test_sampling_trains_alike_in_distribution():
    ours, theirs = twins("vae")
    step, batches = ours.compile(), [theirs.batch() for _ in range(20)]
    losses = torch.tensor([(step(*b)[0].item(), theirs.eager_step(*b)[0].item()) for b in batches])
    assert not torch.equal(*losses.T)
    torch.testing.assert_close(*losses.mean(0), rtol=2e-3, atol=0)


def test_acting_draws_from_the_policy():
    script, _ = twins("ppo_acting")
    act, (state,) = script.compile(), script.batch()
    state *= 20
    results = [act(state) for _ in range(4000)]
    assert_close(results[0], script.eager_step(state, results[0][0]))
    frequencies = torch.cat([result[0] for result in results]).bincount(minlength=4) / len(results)
    expected = Categorical(logits=script.fn.actor(state)).probs[0]
    torch.testing.assert_close(frequencies, expected, rtol=0, atol=0.04)
