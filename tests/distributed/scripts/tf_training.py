"""A TensorFlow program with a strategy. Each rank writes the weights that it reaches."""

import sys

import numpy as np
import tensorflow as tf

import tindra

tf.keras.utils.set_random_seed(0)
rng = np.random.default_rng(0)
data = rng.normal(size=(21, 3)).astype("float32"), rng.normal(size=(21, 1)).astype("float32")
rows = tf.data.Dataset.from_tensor_slices(data).shuffle(21).batch(8)


class Regression(tf.keras.Model):
    def __init__(self):
        super().__init__()
        self.dense = tf.keras.layers.Dense(1)

    def train_step(self, data):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean((self.dense(data[0]) - data[1]) ** 2)
        self.optimizer.apply(tape.gradient(loss, self.dense.weights), self.dense.weights)
        return {"loss": loss}


strategy = tf.distribute.MirroredStrategy()
with strategy.scope():
    model = Regression()
    model.compile("adam")
model.fit(rows, epochs=2, verbose=0)
model.fit(rows.map(lambda x, y: (2 * x, y)), verbose=0)
step = tf.function(lambda batch: strategy.run(model.train_step, (batch,)))
for batch in strategy.experimental_distribute_dataset(rows):
    step(batch)
assert tindra.distributed.size() == int(sys.argv[1])
path = tf.train.Checkpoint(dense=model.dense).save("state")
np.save(f"kernel-{tindra.distributed.rank()}", model.dense.kernel)
np.testing.assert_array_equal(tf.train.load_variable(path, "dense/_kernel"), model.dense.kernel)
