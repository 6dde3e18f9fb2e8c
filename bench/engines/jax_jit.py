"""JAX at its best: many epochs in one compiled call, as a scan of scans, with donated state.

On the CPU, XLA's convolutions are many times slower inside a scan, so there a call is one step.
"""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from bench.engines import Settings, Train, Trainer
from bench.engines.jax_layers import Tree, apply
from bench.workload import LEARNING_RATE, Workload

State = tuple[Tree, Any, jax.Array]  # the parameters, the optimizer's state and a random key

_LOSSES = {
    "mse": optax.squared_error,
    "cross_entropy": optax.softmax_cross_entropy_with_integer_labels,
}


def _forward(workload: Workload, parameters: Tree, batch: Tree, key: jax.Array) -> jax.Array:
    x = jnp.concatenate([batch[name] for name in workload.features], axis=1)
    return apply(
        workload.network, parameters, jnp.moveaxis(x, 1, -1) if workload.convolves else x, key
    )


def _step(
    workload: Workload, state: State, batch: Tree, rate: Any = LEARNING_RATE
) -> tuple[State, jax.Array]:
    parameters, moments, key = state

    def objective(parameters: Tree) -> jax.Array:
        assert workload.loss
        return _LOSSES[workload.loss](_forward(workload, parameters, batch, key), batch["y"]).mean()

    loss, gradients = jax.value_and_grad(objective)(parameters)
    updates, moments = optax.adam(rate).update(gradients, moments)
    next_key = jax.random.fold_in(key, 0) if workload.is_random else key
    return (optax.apply_updates(parameters, updates), moments, next_key), loss


def _compile(function: Callable[..., Any], *arguments: Any) -> Any:
    return jax.jit(function, donate_argnums=0).lower(*arguments).compile()


def _first_state(parameters: Tree) -> State:
    return parameters, optax.adam(LEARNING_RATE).init(parameters), jax.random.key(0)


def _scanning(workload: Workload, state: State, data: Tree) -> Train:
    def fit(state: State, data: Tree, rate: Any = LEARNING_RATE) -> Any:
        def epoch(state: State, _: None) -> Any:
            return jax.lax.scan(partial(_step, workload, rate=rate), state, data)

        return jax.lax.scan(epoch, state, length=workload.epochs_per_call)

    def fit_members(state: State, data: Tree) -> Any:
        rates = jnp.array(workload.learning_rates, workload.precision)
        state, losses = jax.vmap(fit, (0, None, 0))(state, data, rates)
        return state, losses.mean(axis=0)

    compiled = _compile(fit_members if workload.members else fit, state, data)

    def train() -> list[float]:
        nonlocal state
        state, losses = compiled(state, data)
        return list(np.asarray(losses).mean(axis=1, dtype=float))

    return train


def _stepping(workload: Workload, state: State, batches: list[Tree]) -> Train:
    compiled = _compile(partial(_step, workload), state, batches[0])

    def train() -> list[float]:
        nonlocal state
        losses = []
        for batch in batches:
            state, loss = compiled(state, batch)
            losses.append(loss)
        return [np.mean([*map(float, losses)], dtype=float)]

    return train


def _predicting(workload: Workload, parameters: Tree, batches: list[Tree]) -> Train:
    """The weights are constants. Each result is read before the next call, as a player's is."""
    forward = partial(_forward, workload, parameters, key=jax.random.key(0))
    compiled = jax.jit(forward).lower(batches[0]).compile()
    return lambda: [np.mean([np.asarray(compiled(x)) for x in batches], (0, 1), dtype=float)[0]]


def prepare(workload: Workload, settings: Settings) -> Trainer:
    """XLA starts one thread for each core that the process is pinned to."""
    jax.config.update("jax_default_device", jax.devices(settings.device)[0])
    jax.config.update("jax_enable_x64", workload.precision == "float64")
    if settings.device == "cuda":
        # Left alone, JAX takes TF32 wherever the GPU has it.
        precision = "tensorfloat32" if settings.tf32 else "float32"
        jax.config.update("jax_default_matmul_precision", precision)
    on_device = partial(jax.tree.map, jnp.array)
    parameters = on_device(workload.parameters)
    state = _first_state(parameters)
    if workload.members:
        each = [workload.parameters_of(member) for member in range(workload.members)]
        state = jax.vmap(_first_state)(jax.tree.map(lambda *x: jnp.array(np.stack(x)), *each))
        make = partial(_scanning, workload, state, on_device(workload.batched_data))
    elif not workload.loss:
        make = partial(_predicting, workload, parameters, on_device(workload.batches))
    elif workload.convolves and settings.device == "cpu":
        make = partial(_stepping, workload, state, on_device(workload.batches))
    else:
        make = partial(_scanning, workload, state, on_device(workload.batched_data))
    start = time.perf_counter()
    return Trainer(make(), time.perf_counter() - start)
