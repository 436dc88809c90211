"""The functions of `tensorflow.keras.backend` keep their old parameters and meanings."""

import inspect

import keras
import numpy as np
import pytest
from keras.src.legacy import backend as original

from tindra.tf._keras_backend import FUNCTIONS

X = np.array([[1, -2, 3], [-4, 5, 0.5]], dtype="float32")

CASES = [
    ("arange", (3,), [0, 1, 2]),
    ("argmax", (X,), [2, 1]),
    ("argmin", (X,), [1, 0]),
    ("batch_flatten", (X.reshape(2, 1, 3),), X),
    ("cast_to_floatx", ([1, 2],), [1, 2]),
    ("clip", (X, None, 1), np.minimum(X, 1)),
    ("clip", (X, 2, 1), np.full_like(X, 2)),
    ("concatenate", ([X, X],), np.hstack([X, X])),
    ("constant", (2, None, (1, 2)), [[2, 2]]),
    ("constant", ([1, 2], None, (2, 1)), [[1], [2]]),
    ("cumsum", (X,), X.cumsum(0)),
    ("dot", (np.stack([X, -X]), X.T), np.stack([X, -X]) @ X.T),
    ("expand_dims", (X,), X[..., None]),
    ("flatten", (X,), X.ravel()),
    ("gather", (X, np.array([1, 1])), X[[1, 1]]),
    ("l2_normalize", (X,), X / np.linalg.norm(X)),
    ("l2_normalize", (0 * X, 1), 0 * X),
    ("mean", (X > 0,), 4 / 6),
    ("one_hot", (np.array([1]), 2), [[0, 1]]),
    ("ones", ((2,),), [1, 1]),
    ("permute_dimensions", (X, (1, 0)), X.T),
    ("pow", (X, 2), X * X),
    ("relu", (X, 0.5, 4.0), np.clip(X, X / 2, 4)),
    ("repeat", (X, 4), np.stack([X] * 4, axis=1)),
    ("repeat_elements", (X, 2, 1), X.repeat(2, 1)),
    ("reverse", (X, 1), X[:, ::-1]),
    ("sqrt", (X,), np.sqrt(X.clip(0))),
    ("switch", (np.array([0, 1]), X, lambda: -X), X * [[-1], [1]]),
    ("tile", (X, (1, 2)), np.hstack([X, X])),
]


@pytest.mark.parametrize(("name", "arguments", "expected"), CASES, ids=[case[0] for case in CASES])
def test_values(on_cpu, name, arguments, expected):
    found = FUNCTIONS["eval"](FUNCTIONS[name](*arguments))
    assert found.shape == np.shape(expected)
    np.testing.assert_allclose(found, expected, 1e-6)


def test_parameters_are_those_of_the_originals():
    def parameters(function):
        return [(p.name, p.default) for p in inspect.signature(function).parameters.values()]

    for name, function in FUNCTIONS.items():
        expected = parameters(getattr(original, name))
        assert parameters(function)[: len(expected)] == expected, name


def test_a_learning_rate_is_set_and_read(on_cpu):
    rate = keras.optimizers.SGD().learning_rate
    FUNCTIONS["set_value"](rate, 0.25)
    assert FUNCTIONS["get_value"](rate) == 0.25
    assert (FUNCTIONS["dtype"](rate), FUNCTIONS["ndim"](rate)) == ("float32", 0)
