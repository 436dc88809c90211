"""The `mlp` workload with each epoch as one JAX scan. Prints each later epoch's seconds a step."""

import json
import sys
import time
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp

from workloads import Dense

MLP = Dense()
TIMED_EPOCHS = 5
DECAY, EPSILON = 0.9, 1e-7  # RMSprop's, as in Keras.


def loss_of(layers: Any, key: Any, x: Any, y: Any) -> Any:
    for (kernel, bias), own_key in zip(layers[:-1], jax.random.split(key), strict=True):
        x = jax.nn.relu(x @ kernel + bias)
        is_kept = jax.random.bernoulli(own_key, 1 - MLP.dropout, x.shape)
        x = jnp.where(is_kept, x / (1 - MLP.dropout), 0)
    logits = x @ layers[-1][0] + layers[-1][1]
    chosen = jnp.take_along_axis(jax.nn.log_softmax(logits), y[:, None], axis=1)
    return -chosen.mean(), (logits.argmax(axis=1) == y).mean()


def epoch(state: Any, key: Any, x: Any, y: Any) -> Any:
    def step(state: Any, batch: Any) -> Any:
        layers, squares = state
        rows, key = batch
        logs, grads = jax.value_and_grad(loss_of, has_aux=True)(layers, key, x[rows], y[rows])
        squares = jax.tree.map(lambda s, g: DECAY * s + (1 - DECAY) * g * g, squares, grads)
        layers = jax.tree.map(
            lambda w, g, s: w - MLP.learning_rate * g * jax.lax.rsqrt(s + EPSILON),
            layers,
            grads,
            squares,
        )
        return (layers, squares), logs

    keys = jax.random.split(key, MLP.batches + 1)
    order = jax.random.permutation(keys[0], len(x)).reshape(MLP.batches, MLP.batch)
    state, (losses, accuracies) = jax.lax.scan(step, state, (order, keys[1:]))
    return state, losses.mean(), accuracies.mean()


def main(device: str) -> None:
    if device != "cpu" and jax.default_backend() != "gpu":
        sys.exit("JAX finds no GPU")
    jax.config.update("jax_default_matmul_precision", "highest")
    x, y = map(jnp.asarray, MLP.data())
    sizes = pairwise((MLP.features, MLP.units, MLP.units, MLP.classes))
    glorot = jax.nn.initializers.glorot_uniform()
    layers = [(glorot(jax.random.key(i), size), jnp.zeros(size[1])) for i, size in enumerate(sizes)]
    state = layers, jax.tree.map(jnp.zeros_like, layers)
    run = jax.jit(epoch, donate_argnums=0)
    losses, ends = [], []
    for key in list(jax.random.split(jax.random.key(len(layers)), TIMED_EPOCHS + 1)):
        state, loss, _ = run(state, key, x, y)
        losses.append(float(loss))
        ends.append(time.monotonic())
    if not losses[-1] < losses[0]:
        sys.exit(f"the losses were {losses}")
    print(json.dumps([(end - start) / MLP.batches for start, end in pairwise(ends)]))


if __name__ == "__main__":
    main(sys.argv[1])
