"""Small stand-ins for the models, scripts and data that pages speak of."""

from pathlib import Path

import numpy as np

SCRIPT = """
import keras
import numpy as np

x = np.random.default_rng(0).normal(size=(64, 3)).astype("float32")
model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)])
model.compile("sgd", "mse")
model.fit(x, x.sum(axis=1), verbose=0)
"""


def write_script(path="train.py", imports=""):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(imports + SCRIPT)


def classifier():
    """It takes three numbers, and is saved as model.keras."""
    import keras

    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1, "sigmoid")])
    model.compile(keras.optimizers.Adam(0.1), "binary_crossentropy", metrics=["accuracy"])
    model.save("model.keras")
    return model


def write_table(path, rows, seed):
    x = np.random.default_rng(seed).normal(size=(rows, 3))
    table = np.column_stack([np.arange(1, rows + 1), x, x @ [-2, 1, 1] > 0])
    formats = ["%d", "%.2f", "%.2f", "%.2f", "%d"]
    np.savetxt(path, table, formats, ",", header="id,price,size,rating,sold", comments="")
