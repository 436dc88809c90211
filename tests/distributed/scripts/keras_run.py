"""Usage: keras_run.py [kill | raise | differ | data | stop]. Rank 1 may err in a run with files."""

import os
import signal
import sys

import keras
import numpy as np

from tindra import distributed

FAULT = sys.argv[1] if sys.argv[1:] and distributed.rank() == 1 else None


class Saboteur(keras.callbacks.Callback):
    def on_train_batch_end(self, batch, logs=None):
        if int(self.model.optimizer.iterations) != 2 * 4 + 2:
            return
        if FAULT == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        if FAULT == "raise":
            raise RuntimeError("a fault of the user's own")
        self.model.stop_training = FAULT == "stop"


data = np.random.default_rng(int(FAULT == "data")).normal(size=(32, 4))
# The ranks start from different weights, and rank 0's count.
keras.utils.set_random_seed(distributed.rank())
hidden = keras.layers.Dense(6 if FAULT == "differ" else 5, "tanh")
model = keras.Sequential([keras.Input((3,)), hidden, keras.layers.Dense(1)])
model.compile("adam", "mse")
callbacks = [
    Saboteur(),
    keras.callbacks.BackupAndRestore("backup"),
    keras.callbacks.CSVLogger("log.csv", append=True),
    keras.callbacks.ModelCheckpoint("checkpoints/{epoch}.weights.h5", save_weights_only=True),
]
try:
    model.fit(data[:, :3], data[:, 3], 8, epochs=4, shuffle=False, verbose=2, callbacks=callbacks)
finally:
    model.save("last.keras")
print("steps", int(model.optimizer.iterations))
print("weights", np.concatenate([w.ravel() for w in model.get_weights()]).tolist())
