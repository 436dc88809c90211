"""A training loop of one's own, with no `fit`: `tindra.jit` compiles each step.

KERAS_BACKEND=tindra python examples/custom_loop.py
"""

import keras
import numpy as np
from keras import layers

import keras_tindra
import tindra


def main() -> None:
    keras.utils.set_random_seed(0)
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2048, 2)).astype("float32")
    y = (np.hypot(*x.T) > 1.2).astype("int32")  # Whether a point lies outside a circle.

    hidden = [layers.Dense(32, use_bias=False), layers.BatchNormalization(), layers.ReLU()]
    model = keras.Sequential([keras.Input((2,)), *hidden, layers.Dense(2)])
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    accuracy = keras.metrics.SparseCategoricalAccuracy()
    optimizer = keras.optimizers.Adam(0.01)
    optimizer.build(model.trainable_weights)

    @tindra.jit
    def train(x: tindra.Array, y: tindra.Array) -> tindra.Array:
        x, y = tindra.distributed.split((x, y))  # Under mpirun, the ranks divide the rows.

        def objective() -> tuple[tindra.Array, tindra.Array]:
            logits = model(x, training=True)
            return loss(y, logits), logits

        weights = model.trainable_weights
        (value, logits), gradients = keras_tindra.variable_grad(objective, weights, has_aux=True)
        optimizer.apply(gradients, weights)
        accuracy.update_state(y, logits)
        return tindra.asarray(value)

    for epoch in range(10):
        accuracy.reset_state()
        # The steps are only queued. The host waits when it reads a value, here once an epoch.
        losses = [train(x[rows], y[rows]) for rows in rng.permutation(len(x)).reshape(-1, 64)]
        print(
            f"epoch {epoch + 1}: loss {np.mean(losses):.4f}, {float(accuracy.result()):.1%} right"
        )
    print(f"final accuracy: {np.mean(model.predict(x, verbose=0).argmax(-1) == y):.4f}")


if __name__ == "__main__":
    main()
