"""A `train_step` of one's own: a variational autoencoder, which `fit` compiles and runs.

KERAS_BACKEND=tindra python examples/custom_train_step.py
"""

from typing import Any

import keras
import numpy as np
from keras import layers, ops

import keras_tindra


class Autoencoder(keras.Model):  # type: ignore[misc]
    def __init__(self, features: int, codes: int) -> None:
        super().__init__()
        self.encoder = keras.Sequential([layers.Dense(32, "relu"), layers.Dense(2 * codes)])
        self.decoder = keras.Sequential([layers.Dense(32, "relu"), layers.Dense(features)])
        self.seeds = keras.random.SeedGenerator(1)
        self.error = keras.metrics.Mean(name="error")
        self.divergence = keras.metrics.Mean(name="divergence")

    def call(self, x: Any) -> Any:
        mean, _ = ops.split(self.encoder(x), 2, axis=-1)
        return self.decoder(mean)

    def train_step(self, x: Any) -> dict[str, Any]:
        def objective() -> Any:
            mean, log_variance = ops.split(self.encoder(x), 2, axis=-1)
            noise = keras.random.normal(mean.shape, seed=self.seeds)
            error = ops.mean((self.decoder(mean + ops.exp(log_variance / 2) * noise) - x) ** 2)
            divergence = ops.mean(mean**2 + ops.exp(log_variance) - log_variance - 1) / 2
            # Assignments need no passing around: the compiled step makes them in place.
            self.error.update_state(error)
            self.divergence.update_state(divergence)
            return self.optimizer.scale_loss(error + 0.01 * divergence)

        _, gradients = keras_tindra.variable_grad(objective, self.trainable_weights)
        self.optimizer.apply(gradients, self.trainable_weights)
        return {"error": self.error.result(), "divergence": self.divergence.result()}


def main() -> None:
    keras.utils.set_random_seed(0)
    rng = np.random.default_rng(0)
    # Points in 16 dimensions that lie on a plane.
    x = (rng.normal(size=(2048, 2)) @ rng.normal(size=(2, 16))).astype("float32")
    model = Autoencoder(features=16, codes=2)
    model.compile(keras.optimizers.Adam(0.005))
    model.fit(x, batch_size=64, epochs=10, verbose=2)
    unexplained = np.mean((model.predict(x, verbose=0) - x) ** 2) / np.var(x)
    print(f"variance explained: {1 - unexplained:.4f}")


if __name__ == "__main__":
    main()
