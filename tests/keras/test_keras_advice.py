"""The usual mistakes in a layer or a loss get advice in Keras's terms, and that advice works."""

import re

import keras
import numpy as np
import pytest
from keras import ops

pytestmark = pytest.mark.usefixtures("on_cpu")

X = np.linspace(-1, 2, 12, dtype="float32").reshape(4, 3)


def assigning(x):
    x[0] = 1
    return x


# Each has the function that its advice names, and whether it is right to run eagerly.
MISTAKES = {
    "if": (lambda x: x if ops.sum(x) > 0 else -x, "cond", True),
    "range": (lambda x: x * sum(range(ops.argmax(x))), "while_loop", True),
    "numpy": (lambda x: x * x.numpy(), "", True),
    "item": (lambda x: x * ops.sum(x).item(), "", True),
    "float": (lambda x: x * float(ops.sum(ops.stop_gradient(x))), "", True),
    "mask": (lambda x: x * ops.sum(x[x > 0]), "where", True),
    "nonzero": (lambda x: x * ops.sum(ops.nonzero(x)), "where", True),
    "slice": (lambda x: x * ops.sum(x[: ops.argmax(x)]), "slice", True),
    "np.tanh": (np.tanh, "", False),
    "np.sum": (lambda x: x * np.sum(x), "", False),
    "assignment": (assigning, "scatter_update", False),
}


def train(f, place, **options):
    shape = None if place == "layer" else lambda shape: shape
    own = [] if place == "loss" else [Own(f) if shape is None else keras.layers.Lambda(f, shape)]
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(3), *own])
    model.compile("sgd", (lambda y, z: ops.mean(f(z))) if place == "loss" else "mse", **options)
    return model.fit(X, X, verbose=0).history["loss"][0]


class Own(keras.Layer):
    def __init__(self, f):
        super().__init__()
        self.f = f

    def call(self, x):
        return self.f(x)


@pytest.mark.parametrize("place", ["layer", "layer with a shape", "loss"])
@pytest.mark.parametrize("name", MISTAKES)
def test_the_advice_names_keras_and_not_the_engine(name, place):
    f, function, runs_eagerly = MISTAKES[name]
    with pytest.raises((TypeError, NotImplementedError)) as caught:
        train(f, place)
    text = str(caught.value)
    assert f"`keras.ops{function and '.'}{function}" in text
    assert ("run_eagerly=True" in text) == runs_eagerly
    assert not re.search(r"(?i)tindra|\bjit\b|vmap|dynamic_", text)
    if runs_eagerly and place != "layer":
        assert np.isfinite(train(f, place, run_eagerly=True))


def test_a_gradient_that_numpy_would_cut_is_explained_in_an_eager_step():
    with pytest.raises(TypeError, match=r"would be cut.*keras\.ops\.stop_gradient"):
        train(np.tanh, "loss", run_eagerly=True)


def test_a_loop_with_no_bound_is_told_of_maximum_iterations():
    def grow(x, **bound):
        return ops.while_loop(lambda y: ops.sum(y) < 3, lambda y: y + 1, x, **bound)

    with pytest.raises(NotImplementedError, match="maximum_iterations"):
        train(grow, "loss")
    assert np.isfinite(train(lambda x: grow(x, maximum_iterations=9), "loss"))


def test_the_advice_for_a_loop_over_a_tensor_leads_to_a_model_that_trains():
    def count(x):
        return ops.argmax(ops.reshape(x, -1)) % 3 + 1

    def in_python(x):
        for _ in range(count(x)):
            x = ops.sin(x)
        return x

    def counted(x):
        return ops.fori_loop(0, count(x), lambda _, y: ops.sin(y), x)

    def limited(x):
        turn = lambda i, y: (i + 1, ops.sin(y))  # noqa: E731
        return ops.while_loop(lambda i, _: i < count(x), turn, (0, x), maximum_iterations=3)[1]

    def second_loss(f, **options):
        keras.utils.set_random_seed(0)
        model = keras.Sequential([keras.layers.Dense(3), keras.layers.Lambda(f, lambda s: s)])
        model.compile("sgd", "mse", **options)
        return model.fit(X, X, epochs=2, shuffle=False, verbose=0).history["loss"][1]

    with pytest.raises(TypeError, match=r"while_loop` with a Python int as `maximum_iterations"):
        second_loss(in_python)
    with pytest.raises(NotImplementedError, match=r"maximum_iterations.*fori_loop.*stop_gradient"):
        second_loss(counted)
    assert second_loss(limited) == pytest.approx(second_loss(in_python, run_eagerly=True))
    assert np.isfinite(second_loss(lambda x: x + ops.stop_gradient(counted(x))))


def embeddings(**sizes):
    ids = keras.Input((1,), dtype="int32")
    rows = [keras.layers.Embedding(size, 2, name=name)(ids) for name, size in sizes.items()]
    return keras.Sequential([keras.Model(ids, ops.concatenate(rows, axis=-1))])


@pytest.mark.parametrize(
    ("sizes", "index", "expected"),
    [
        ({"words": 20, "tags": 5}, 9, r"layer 'tags' received the id 9, .*`input_dim` is 5.* to 4"),
        ({"words": 5, "tags": 5}, 5, r"One of the `Embedding` layers 'tags' and 'words' received"),
        ({"words": 5}, -1, r"layer 'words' received the id -1, .*mask_zero"),
    ],
)
def test_a_bad_id_names_the_layers_that_may_have_received_it(sizes, index, expected):
    with pytest.raises(IndexError, match=expected):
        embeddings(**sizes).predict(np.array([[index]]), verbose=0)


@pytest.mark.parametrize(("units", "remedy"), [(3, "one unit for each"), (1, "binary_cross")])
def test_a_bad_label_is_explained(units, remedy):
    model = keras.Sequential([keras.layers.Dense(units, "sigmoid")])
    model.compile("sgd", "sparse_categorical_crossentropy")
    with pytest.raises(IndexError, match=rf"label 3, .* is {units}, .*{remedy}.*ignore_class"):
        model.fit(X, np.full(4, 3), verbose=0)
    model.compile("sgd", keras.losses.SparseCategoricalCrossentropy(ignore_class=3))
    assert np.isfinite(model.train_on_batch(X, np.array([0, 3, 0, 0])))


def inference_error(f, shape, **options):
    with pytest.raises(ValueError, match="Could not automatically infer") as caught:
        Own(f)(keras.Input(shape, **options))
    return str(caught.value)


def test_an_error_in_inferring_shapes_shows_none_for_an_unknown_extent():
    text = inference_error(lambda x: x @ ops.ones((4, 2)), (None, 3))
    assert "(None, None, 3)" in text
    assert not re.search(r"\b(101|127)\b", text)


@pytest.mark.parametrize("extent", [101, 127])
def test_a_real_extent_that_equals_a_stand_in_is_kept(extent):
    def wrong(x):
        return x @ ops.ones((4, 2))

    assert f"(None, {extent})" in inference_error(wrong, (extent,))
    assert f"({extent}, 3)" in inference_error(wrong, (3,), batch_size=extent)


@pytest.mark.parametrize(
    ("f", "extent"),
    [
        (lambda x: ops.reshape(x, (-1,)) + ops.ones(2), 101),  # It shows 303.
        (lambda x: x + ops.ones((127, 3)), 101),
        (lambda x: x + ops.ones((101, 3)), 127),
    ],
)
def test_a_stand_in_that_cannot_be_told_from_real_extents_is_named(f, extent):
    assert f"None was given the value {extent}." in inference_error(f, (3,))
