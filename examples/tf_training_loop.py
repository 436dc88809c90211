"""A TensorFlow program with a training loop of its own, which learns to tell three spirals apart.

python -m tindra examples/tf_training_loop.py
"""

import itertools
from typing import Any

import numpy as np
import tensorflow as tf

ARMS = 3


def spirals(count: int, seed: int) -> Any:
    rng = np.random.default_rng(seed)
    arms, radii = rng.integers(0, ARMS, count), rng.uniform(0.1, 1, count)
    angles = 2 * np.pi * arms / ARMS + 4 * radii + rng.normal(0, 0.15, count)
    points = radii[:, None] * np.stack([np.cos(angles), np.sin(angles)], axis=1)
    return tf.data.Dataset.from_tensor_slices((points.astype("float32"), arms))


class Network(tf.Module):  # type: ignore[misc]
    def __init__(self, widths: list[int]) -> None:
        super().__init__()
        rng = np.random.default_rng(0)
        self.kernels = [
            tf.Variable(rng.normal(0, (2 / inputs) ** 0.5, (inputs, units)), dtype=tf.float32)
            for inputs, units in itertools.pairwise(widths)
        ]
        self.biases = [tf.Variable(tf.zeros([units])) for units in widths[1:]]

    def __call__(self, x: Any) -> Any:
        for kernel, bias in zip(self.kernels, self.biases, strict=True):
            logits = tf.matmul(x, kernel) + bias
            x = tf.nn.relu(logits)
        return logits


def main() -> None:
    network = Network([2, 64, 64, ARMS])

    @tf.function  # type: ignore[untyped-decorator]
    def train(points: Any, arms: Any) -> Any:
        with tf.GradientTape() as tape:
            losses = tf.nn.sparse_softmax_cross_entropy_with_logits(arms, network(points))
            loss = tf.reduce_mean(losses)
        weights = network.trainable_variables
        gradients, _ = tf.clip_by_global_norm(tape.gradient(loss, weights), 1.0)
        for weight, gradient in zip(weights, gradients, strict=True):
            weight.assign_sub(0.3 * gradient)
        return loss

    batches = spirals(2048, seed=0).shuffle(2048).batch(64)
    for epoch in range(10):
        loss = tf.reduce_mean([train(points, arms) for points, arms in batches])
        print(f"epoch {epoch + 1}: loss {loss.numpy():.4f}")
    points, arms = next(iter(spirals(1000, seed=1).batch(1000)))
    is_right = tf.equal(tf.argmax(network(points), axis=1), arms)
    print(f"held-out accuracy: {tf.reduce_mean(tf.cast(is_right, tf.float32)).numpy():.4f}")


if __name__ == "__main__":
    main()
