"""Writes models and data into a folder, with what Keras makes of them. It runs on JAX."""

import json
import os
import sys
from pathlib import Path

import keras
import numpy as np
from keras import layers

os.chdir(sys.argv[1])
keras.utils.set_random_seed(1)
random = np.random.default_rng(1)


def rows(count):
    x = random.normal(size=(count, 4)).astype("float32")
    return x, (x[:, 0] + x[:, 1] > 0).astype("int64") + (x[:, 2] > 1)


def classifier(*middle):
    stack = [keras.Input((4,)), layers.Dense(8, "tanh"), *middle]
    return keras.Sequential([*stack, layers.Dense(3, "softmax", name="class")])


def train(name, model, **options):
    history = model.fit(x, y, batch_size=16, shuffle=False, verbose=0, **options).history
    model.save(f"{name}.keras")
    return history


(x, y), (x_test, y_test) = rows(64), rows(16)
np.savez("data.npz", x_train=x, y_train=y, x_test=x_test, y_test=y_test)
expected = {}

keras.Sequential([keras.Input((2, 3)), layers.Activation("linear")]).save("identity.keras")
classifier(layers.Dropout(0.2)).save("dropout.keras")
model = classifier()
model.save("uncompiled.keras")
model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
model.save("compiled.keras")
expected["predictions"] = np.asarray(model(x_test)).tolist()
expected["results"] = model.evaluate(x_test, y_test, verbose=0, return_dict=True)
expected["split"] = train("split", model, epochs=3, validation_split=0.25, class_weight={2: 4.0})

model = keras.saving.load_model("uncompiled.keras")
model.compile(keras.optimizers.SGD(2.0), "sparse_categorical_crossentropy")
stop = keras.callbacks.EarlyStopping(patience=2, restore_best_weights=True)
balanced = dict(enumerate(len(y) / (3 * np.bincount(y))))
options = {"validation_data": (x_test, y_test), "class_weight": balanced, "callbacks": [stop]}
expected["stopped"] = train("stopped", model, epochs=50, **options)

ids, extra = keras.Input((None,), dtype="int32", name="ids"), keras.Input((4,), name="extra")
pooled = layers.SimpleRNN(2)(layers.Embedding(9, 2)(ids))
joined = layers.Concatenate()([pooled, extra])
model = keras.Model([ids, extra], [layers.Dense(1, name=name)(joined) for name in "ab"])
model.save("pair.keras")
tokens = random.integers(9, size=(16, 5))
np.savez("pair.npz", ids=tokens, extra=x_test, a=x_test[:, :1], b=x_test[:, 1:2])
expected["pair"] = [np.asarray(output).tolist() for output in model([tokens, x_test])]

Path("expected.json").write_text(json.dumps(expected))
