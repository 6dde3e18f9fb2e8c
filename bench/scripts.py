"""Training steps as their users write them, timed in PyTorch and in smallnn.

python -m bench.scripts
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from statistics import median
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.distributions import Categorical, Normal
from torch.optim import Adam, AdamW, Optimizer, RMSprop

import smallnn


@dataclass(frozen=True)
class Script:
    """`fn` returns a loss first, unless there is no optimizer."""

    fn: Callable[..., Any]
    optimizer: Optimizer | None
    batch: Callable[[], tuple[Any, ...]]
    clip_grad_norm: float | None = None

    def compile(self) -> Callable[..., Any]:
        return smallnn.compile(
            self.fn, self.optimizer, threads=1, clip_grad_norm=self.clip_grad_norm
        )

    def parameters(self) -> list[Tensor]:
        groups = self.optimizer.param_groups if self.optimizer else []
        return [parameter for group in groups for parameter in group["params"]]

    def eager_step(self, *batch: Any) -> Any:
        if self.optimizer is None:
            with torch.no_grad():
                return self.fn(*batch)
        self.optimizer.zero_grad()
        result = self.fn(*batch)
        (result[0] if isinstance(result, tuple) else result).backward()
        if self.clip_grad_norm:
            nn.utils.clip_grad_norm_(self.parameters(), self.clip_grad_norm)
        self.optimizer.step()
        return result


def mlp(*widths: int, activation: Callable[[], nn.Module] = nn.ReLU) -> nn.Sequential:
    layers = [m for a, b in pairwise(widths) for m in (nn.Linear(a, b), activation())]
    return nn.Sequential(*layers[:-1])


class Tabular(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embeddings = nn.ModuleList([nn.Embedding(count, 4) for count in (7, 12, 30)])
        self.norm = nn.BatchNorm1d(8)
        self.layers = mlp(20, 64, 32, 1)

    def forward(self, categories: Tensor, numbers: Tensor) -> Tensor:
        columns = [embed(categories[:, i]) for i, embed in enumerate(self.embeddings)]
        prediction: Tensor = self.layers(torch.cat([*columns, self.norm(numbers)], 1))
        return prediction.squeeze(-1)


def tabular() -> Script:
    model = Tabular()

    def loss(row: dict[str, Tensor]) -> Tensor:
        return F.mse_loss(model(row["categories"], row["numbers"]), row["price"])

    def batch() -> tuple[Any, ...]:
        row = {"categories": torch.randint(7, (64, 3)), "numbers": torch.randn(64, 8)}
        return (row | {"price": row["numbers"].sum(1), "id": torch.arange(64)},)

    return Script(loss, AdamW(model.parameters()), batch)


class Vae(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder, self.decoder = mlp(64, 48, 16), mlp(8, 48, 64)
        self.beta = 0.5

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        x = images.view(-1, 64)
        mean, log_variance = self.encoder(x).chunk(2, dim=1)
        std = torch.exp(0.5 * log_variance)
        decoded = torch.sigmoid(self.decoder(mean + torch.randn_like(std) * std))
        divergence = -0.5 * torch.sum(1 + log_variance - mean.pow(2) - log_variance.exp())
        error = F.binary_cross_entropy(decoded, x, reduction="sum")
        return (error + self.beta * divergence) / images.size(0), divergence


def vae() -> Script:
    model = Vae()
    return Script(model, Adam(model.parameters()), lambda: (torch.rand(64, 1, 8, 8),))


def gan(trains_generator: bool) -> Script:
    generator = mlp(8, 32, 32, 2)
    discriminator = mlp(2, 32, 32, 1, activation=lambda: nn.LeakyReLU(0.2, inplace=True))

    def judged(samples: Tensor, label: float) -> Tensor:
        labels = torch.full((samples.size(0), 1), label, device=samples.device)
        return F.binary_cross_entropy_with_logits(discriminator(samples), labels)

    def generator_loss(real: Tensor) -> Tensor:
        return judged(generator(torch.randn(real.size(0), 8)), 1.0)

    def discriminator_loss(real: Tensor) -> Tensor:
        return judged(real, 1.0) + judged(generator(torch.randn(real.size(0), 8)).detach(), 0.0)

    loss, model = (
        (generator_loss, generator) if trains_generator else (discriminator_loss, discriminator)
    )
    return Script(
        loss, Adam(model.parameters(), 2e-4, (0.5, 0.999)), lambda: (torch.randn(64, 2) + 1,)
    )


class Transitions(NamedTuple):
    state: Tensor
    action: Tensor
    reward: Tensor
    next_state: Tensor
    done: Tensor


def dqn() -> Script:
    policy, target, gamma = mlp(4, 64, 64, 2), mlp(4, 64, 64, 2), 0.99

    def loss(batch: Transitions) -> Tensor:
        q = policy(batch.state).gather(1, batch.action.unsqueeze(1)).squeeze(1)
        with torch.no_grad():
            best = target(batch.next_state).max(1).values
            best[batch.done] = 0.0
        return F.smooth_l1_loss(q, batch.reward + gamma * best)

    def batch() -> tuple[Any, ...]:
        state, action = torch.randn(64, 4), torch.randint(2, (64,))
        return (Transitions(state, action, torch.rand(64), state + 0.1, torch.rand(64) < 0.1),)

    return Script(loss, RMSprop(policy.parameters(), 1e-3), batch)


class Agent(nn.Module):
    def __init__(self, is_continuous: bool) -> None:
        super().__init__()
        self.actor = mlp(8, 64, 64, 4, activation=nn.Tanh)
        self.critic = mlp(8, 64, 64, 1, activation=nn.Tanh)
        self.log_std = nn.Parameter(torch.zeros(1, 4)) if is_continuous else None

    def forward(self, state: Tensor, action: Tensor | None = None) -> tuple[Any, ...]:
        out = self.actor(state)
        policy: Any = (
            Categorical(logits=out)
            if self.log_std is None
            else Normal(out, self.log_std.expand_as(out).exp())
        )
        action = policy.sample() if action is None else action
        log_prob, entropy = policy.log_prob(action), policy.entropy()
        if self.log_std is not None:
            log_prob, entropy = log_prob.sum(1), entropy.sum(1)
        return action, log_prob, entropy, self.critic(state).view(-1)


def ppo_update(is_continuous: bool) -> Script:
    agent, clip = Agent(is_continuous), 0.2

    def loss(
        state: Tensor, action: Tensor, old_log_prob: Tensor, advantage: Tensor, returns: Tensor
    ) -> tuple[Tensor, ...]:
        _, log_prob, entropy, value = agent(state, action)
        log_ratio = log_prob - old_log_prob
        ratio = log_ratio.exp()
        with torch.no_grad():
            divergence = ((ratio - 1) - log_ratio).mean()
            clipped = ((ratio - 1.0).abs() > clip).float().mean()
        advantage = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
        policy_loss = torch.max(
            -advantage * ratio, -advantage * torch.clamp(ratio, 1 - clip, 1 + clip)
        )
        value_loss = 0.5 * ((value - returns) ** 2).mean()
        return policy_loss.mean() - 0.01 * entropy.mean() + 0.5 * value_loss, divergence, clipped

    def batch() -> tuple[Any, ...]:
        state = torch.randn(64, 8)
        with torch.no_grad():
            action, log_prob, _, _ = agent(state)
        return state, action, log_prob + 0.2 * torch.randn(64), torch.randn(64), torch.randn(64)

    return Script(loss, Adam(agent.parameters(), 3e-4, eps=1e-5), batch, clip_grad_norm=0.5)


SCRIPTS: dict[str, Callable[[], Script]] = {
    "tabular": tabular,
    "vae": vae,
    "gan_generator": lambda: gan(trains_generator=True),
    "gan_discriminator": lambda: gan(trains_generator=False),
    "dqn": dqn,
    "ppo_discrete": lambda: ppo_update(is_continuous=False),
    "ppo_continuous": lambda: ppo_update(is_continuous=True),
    "ppo_acting": lambda: Script(Agent(is_continuous=False), None, lambda: (torch.randn(1, 8),)),
}


def microseconds(step: Callable[..., Any], batches: list[tuple[Any, ...]]) -> float:
    """The median over several passes, which leaves out the one that compiles."""
    times = []
    for _ in range(9):
        start = time.perf_counter()
        for batch in batches:
            step(*batch)
        times.append(time.perf_counter() - start)
    return median(times) / len(batches) * 1e6


def main() -> None:
    torch.set_num_threads(1)
    print(f"{'':18}{'PyTorch':>12}{'smallnn':>12}{'ratio':>8}")
    for name, make in SCRIPTS.items():
        torch.manual_seed(0)
        script = make()
        batches = [script.batch() for _ in range(50)]
        theirs, ours = (
            microseconds(step, batches) for step in (script.eager_step, script.compile())
        )
        print(f"{name:18}{theirs:9.1f} µs{ours:9.1f} µs{theirs / ours:7.1f}x")


if __name__ == "__main__":
    main()
