"""JAX at its best: many epochs in one compiled call, as a scan of scans, with donated state."""

import time
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from bench.engines import Settings, Trainer
from bench.layers import Activation, Layer, Linear
from bench.workloads import LEARNING_RATE, Workload

Tree = dict[str, jax.Array]
State = tuple[Tree, Any]  # the parameters and the optimizer's state

_LOSSES = {
    "mse": optax.squared_error,
    "cross_entropy": optax.softmax_cross_entropy_with_integer_labels,
}


def _apply(layer: Layer, parameters: Tree, value: jax.Array) -> jax.Array:
    match layer:
        case Linear(name):
            return value @ parameters[f"{name}.weight"].T + parameters[f"{name}.bias"]
        case Activation(function):
            return getattr(jax.nn, function)(value)
    raise NotImplementedError(layer)


def prepare(workload: Workload, settings: Settings) -> Trainer:
    """XLA starts one thread for each core that the process is pinned to."""
    jax.config.update("jax_default_device", jax.devices(settings.device)[0])
    if settings.device == "cuda":
        # Left alone, JAX takes TF32 wherever the GPU has it.
        precision = "tensorfloat32" if settings.tf32 else "float32"
        jax.config.update("jax_default_matmul_precision", precision)
    optimizer = optax.adam(LEARNING_RATE)

    def objective(parameters: Tree, batch: Tree) -> jax.Array:
        value = jnp.concatenate([batch[name] for name in workload.features], axis=1)
        for layer in workload.layers:
            value = _apply(layer, parameters, value)
        return _LOSSES[workload.loss](value, batch["y"]).mean()

    def step(state: State, batch: Tree) -> tuple[State, jax.Array]:
        parameters, moments = state
        loss, gradients = jax.value_and_grad(objective)(parameters, batch)
        updates, moments = optimizer.update(gradients, moments)
        return (optax.apply_updates(parameters, updates), moments), loss

    def fit(state: State, data: Tree) -> Any:
        def epoch(state: State, _: None) -> Any:
            return jax.lax.scan(step, state, data)

        return jax.lax.scan(epoch, state, length=workload.epochs_per_call)

    parameters, data = jax.tree.map(jnp.array, (workload.parameters, workload.batched_data))
    state = (parameters, optimizer.init(parameters))
    start = time.perf_counter()
    compiled = jax.jit(fit, donate_argnums=0).lower(state, data).compile()
    compile_seconds = time.perf_counter() - start

    def train() -> list[float]:
        nonlocal state
        state, losses = compiled(state, data)
        return list(np.asarray(losses).mean(axis=1, dtype=float))

    return Trainer(train, compile_seconds)
