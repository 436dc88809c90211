"""Variables, types, shape inference, random numbers and control flow."""

import keras
import numpy as np
import pytest
from keras import layers, ops
from keras_support import assert_same, dense_model, state_of, table, text_model, texts

import keras_tindra
import tindra

pytestmark = pytest.mark.usefixtures("device")


def test_an_operation_of_a_later_keras_is_composed_by_it_or_named(monkeypatch):
    backend = keras.src.backend.ops.numpy
    looked_up_on_import = backend.novelty
    with pytest.raises(NotImplementedError, match=r"Tindra.*keras\.ops\.novelty\b"):
        looked_up_on_import(1)
    monkeypatch.setattr(keras.src.ops.numpy, "_novelty", ops.abs, raising=False)
    assert not hasattr(backend, "novelty")


def test_listed_devices_can_be_used():
    assert keras.distribution.list_devices("cpu") == ["cpu:0"]
    with keras.device(keras.distribution.list_devices()[-1]):
        assert float(ops.sum(ops.ones(3))) == 3


def test_a_variable_is_differentiated_on_either_side_of_an_operator():
    variable, ones = keras.Variable([2.0, 3.0]), np.ones(2, "float32")

    def score():
        x = ops.array(ones)
        return ops.sum(x * variable + variable * x + ones * variable + (x @ variable) / 2)

    assert_same(tindra.jit(lambda: keras_tindra.variable_grad(score, [variable])[1][0])(), 4 * ones)


def test_numpy_functions_read_a_tensor_and_its_operators_do_not():
    x = ops.array([0.0, 1.0])
    assert np.exp(x).tolist() == pytest.approx([1, np.e])
    assert ops.is_tensor(np.ones(2, "float32") * x)
    assert ops.is_tensor(np.float32(2) * x)


def test_values_do_not_alias_numpy_arrays():
    values = np.ones(3, "float32")
    variable = keras.Variable(values)
    values[0] = 5
    variable.numpy()[1] = 5
    earlier = variable.value
    variable.assign_add(1)
    assert (earlier.tolist(), variable.numpy().tolist()) == ([1, 1, 1], [2, 2, 2])


def test_types_follow_the_64_bit_mode():
    def types():
        values = np.ones(2), np.arange(2), [1.5], [1], True
        return [ops.array(x).dtype.name for x in values]

    assert types() == ["float32", "int32", "float32", "int32", "bool"]
    keras.config.set_x64_mode("explicit_x64")
    try:
        assert types() == ["float64", "int64", "float32", "int32", "bool"]
    finally:
        keras.config.set_x64_mode("off")


def test_a_float64_model_is_as_precise_as_numpy():
    x, y = np.random.default_rng(0).normal(size=(2, 16, 3))
    keras.config.set_floatx("float64")
    keras.config.set_dtype_policy("float64")
    try:
        model = keras.Sequential([keras.Input((3,)), layers.Dense(3, use_bias=False)])
        model.compile(keras.optimizers.SGD(0.1), "mse")
        (weights,) = model.get_weights()
        (loss,) = model.fit(x, y, verbose=0).history["loss"]
    finally:
        keras.config.set_floatx("float32")
        keras.config.set_dtype_policy("float32")
    error = x @ weights - y
    assert loss == pytest.approx(np.mean(error**2), rel=1e-13)
    assert_same(model.get_weights(), [weights - 0.1 * 2 * x.T @ error / error.size], 1e-13)


def test_float32_products_are_not_rounded_to_tf32():
    product = ops.matmul(ops.full((512, 512), 1024.5), ops.eye(512))
    assert (np.asarray(product) == 1024.5).all()


@pytest.mark.parametrize("function", [ops.elu, ops.softplus, ops.logsumexp, ops.log_sigmoid])
def test_gradients_are_right_far_from_zero(function):
    gradient = ops.grad(function)(np.array([-1e4, 1e4], "float32"))
    assert gradient.tolist() == ([1, 0] if function is ops.log_sigmoid else [0, 1])


def test_cross_entropy_gradients_are_right_far_from_zero():
    logits, target = np.array([[-1e4, 1e4]], "float32"), np.array([[1, 0]], "float32")
    for loss, y in [
        (ops.binary_crossentropy, target),
        (ops.categorical_crossentropy, target),
        (ops.sparse_categorical_crossentropy, np.array([0])),
    ]:
        assert ops.grad(loss, 1)(y, logits, from_logits=True).tolist() == [[-1, 1]]


@pytest.mark.opencl
def test_an_embedding_gradient_has_the_same_bits_every_time():
    layer = layers.Embedding(3, 4)
    layer.build()
    weights = np.random.default_rng(0).normal(size=(10_000, 4)).astype("float32")

    @tindra.jit
    def gradient(ids, weights):
        return keras_tindra.variable_grad(lambda: ops.sum(layer(ids) * weights), layer.weights)[1]

    results = [np.asarray(gradient(np.ones(10_000, "int32"), weights)[0]) for _ in range(20)]
    assert len({result.tobytes() for result in results}) == 1
    assert_same(results[0][1], weights.sum(axis=0, dtype="float64"), 1e-3)


def test_unknown_extents_stay_unknown_and_nothing_runs(device):
    class Pairs(layers.Layer):
        def call(self, x):
            return {"pairs": ops.concatenate([x, x], axis=-1), "best": ops.argmax(x, axis=1)}

    before = device.statistics().programs_compiled
    outputs = Pairs()(keras.Input((None, 3)))
    assert (outputs["pairs"].shape, outputs["pairs"].dtype) == ((None, None, 6), "float32")
    assert (outputs["best"].shape, outputs["best"].dtype) == ((None, 3), "int32")
    assert device.statistics().programs_compiled == before


@pytest.mark.opencl
def test_keras_device_chooses_where_a_model_trains(device):
    before = device.statistics().programs_compiled
    with keras.device("cpu:0"):
        assert ops.ones(2).device == tindra.Device("cpu")
        dense_model().fit(*table(), verbose=0)
    assert (device.statistics().programs_compiled > before) == (device == tindra.Device("cpu"))


@pytest.mark.parametrize(
    ("name", "deviation"),
    [
        ("glorot_uniform", (2 / 500) ** 0.5),
        ("he_normal", (2 / 200) ** 0.5),
        ("lecun_uniform", (1 / 200) ** 0.5),
        ("random_normal", 0.05),
        ("truncated_normal", 0.05 * 0.8796),
        ("orthogonal", (1 / 300) ** 0.5),
    ],
)
def test_initializers_have_the_right_spread(name, deviation):
    values = np.asarray(keras.initializers.get(name)((200, 300)))
    assert values.std() == pytest.approx(deviation, rel=0.02)
    assert abs(values.mean()) < 0.02 * deviation
    if name == "orthogonal":
        assert_same(values @ values.T, np.eye(200), 1e-5)


def test_dropout_keeps_the_mean_and_shares_its_noise():
    layer = layers.Dropout(0.25, noise_shape=(None, 1, None))
    values = np.asarray(layer(np.ones((100, 3, 100), "float32"), training=True))
    assert np.unique(values).tolist() == pytest.approx([0, 4 / 3])
    assert values.mean() == pytest.approx(1, abs=0.03)
    assert_same(values[:, 0], values[:, 2])


def test_discrete_draws_have_the_right_frequencies():
    shares = np.array([[0.1, 0.2, 0.7], [0.5, 0.4, 0.1]], "float32")
    draws = np.asarray(keras.random.categorical(np.log(shares), 5000))
    assert_same(np.array([np.bincount(row) / 5000 for row in draws]), shares, 0.03)
    dice = np.asarray(keras.random.randint((6000,), 1, 7))
    assert_same(np.bincount(dice) / 6000, np.array([0] + [1 / 6] * 6), 0.02)


def test_loops_and_branches_compile():
    @tindra.jit
    def doubled_past(limit):
        x = ops.while_loop(lambda x: x < limit, lambda x: 2 * x, 1, maximum_iterations=5)
        return ops.switch(x // 8, [lambda: -x, lambda: x, lambda: x + 100])

    assert [int(doubled_past(ops.array(n))) for n in (3, 7, 1000)] == [-4, 8, 132]


def test_a_stateless_update_takes_only_one_branch():
    variable = keras.Variable([0.0])
    optimizer = keras.optimizers.SGD(1.0, gradient_accumulation_steps=2)
    optimizer.build([variable])
    update = tindra.jit(optimizer.stateless_apply)
    weights, state, seen = [variable.value], [v.value for v in optimizer.variables], []
    for gradient in (1.0, 3.0, 5.0, 7.0):
        weights, state = update(state, [ops.array([gradient])], weights)
        seen += weights[0].tolist()
    assert seen == [0, -2, -2, -8]


@pytest.mark.opencl
@pytest.mark.parametrize("kind", ["dense", "text"])
def test_devices_train_as_the_cpu_does(device, kind):
    def train():
        model, data = (
            (dense_model(0.3), table(48)) if kind == "dense" else (text_model(), texts(16))
        )
        return model.fit(*data, batch_size=8, epochs=3, verbose=0).history, state_of(model)

    if device == tindra.Device("cpu"):
        pytest.skip("the CPU is the reference")
    with keras.device("cpu"):
        expected = train()
    assert_same(train(), expected, 1e-4)


def test_numpy_operands_do_not_widen_floats_and_int8_products_do_not_wrap(device):
    assert (keras.ops.ones(4) + np.linspace(0, 1, 4)).dtype == "float32"
    hundreds = np.full((2, 2), 100, "int8")
    assert keras.ops.matmul(hundreds, hundreds).tolist() == [[20000] * 2] * 2
