"""Recurrent layers against NumPy in float64, and the masks that other engines get wrong."""

import keras
import numpy as np
import pytest
from keras import layers, ops
from keras_support import assert_same

import keras_tindra
import tindra

pytestmark = pytest.mark.usefixtures("device")
each_cell = pytest.mark.parametrize("cell", [layers.LSTM, layers.GRU])
# With use_cudnn=True, Keras raises an error rather than fall back on the generic loop.
each_path = pytest.mark.parametrize("use_cudnn", [True, False], ids=["fused", "generic"])


def normal(*shape, seed=0, dtype="float32"):
    return np.random.default_rng(seed).normal(size=shape).astype(dtype)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def lstm_step(x, state, kernel, recurrent, bias):
    i, f, c, o = np.split(x @ kernel + state[0] @ recurrent + bias, 4)
    carry = sigmoid(f) * state[1] + sigmoid(i) * np.tanh(c)
    return [sigmoid(o) * np.tanh(carry), carry]


def gru_step(x, state, kernel, recurrent, bias):
    xz, xr, xh = np.split(x @ kernel + bias[0], 3)
    hz, hr, hh = np.split(state[0] @ recurrent + bias[1], 3)
    z = sigmoid(xz + hz)
    return [z * state[0] + (1 - z) * np.tanh(xh + sigmoid(xr + hr) * hh)]


def numpy_layer(step, x, mask, initial, weights, backwards):
    """The sequence and the final states, one row and one step at a time."""
    sequences, finals = [], []
    for row in range(len(x)):
        state = [part[row] for part in initial]
        outputs = [np.zeros_like(state[0])]
        for t in reversed(range(x.shape[1])) if backwards else range(x.shape[1]):
            if mask[row, t]:
                state = step(x[row, t], state, *weights)
            outputs.append(state[0] if mask[row, t] else outputs[-1])
        sequences.append(outputs[1:])
        finals.append(state)
    return [np.array(sequences), *np.array(finals).swapaxes(0, 1)]


@each_cell
@each_path
@pytest.mark.parametrize("backwards", [False, True])
@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-4), ("float64", 1e-8)])
def test_values_and_gradients_match_numpy(cell, use_cudnn, backwards, dtype, tolerance):
    step, states = (lstm_step, 2) if cell is layers.LSTM else (gru_step, 1)
    x = normal(6, 9, 3, dtype=dtype)
    mask = np.random.default_rng(1).random((6, 9)) < np.linspace(0, 1, 6)[:, None]
    initial = [normal(6, 5, seed=2 + i, dtype=dtype) for i in range(states)]
    options = {"go_backwards": backwards, "use_cudnn": use_cudnn, "dtype": dtype}
    layer = cell(5, return_sequences=True, return_state=True, bias_initializer="normal", **options)
    layer.build(x.shape)
    weights = [w.astype("float64") for w in layer.get_weights()]

    def tindra_score():
        state = [ops.array(part, dtype) for part in initial]
        outputs = list(layer(ops.array(x, dtype), initial_state=state, mask=ops.array(mask)))
        return sum(ops.sum(ops.sin(y)) for y in outputs), outputs

    def numpy_score(weights):
        outputs = numpy_layer(step, x.astype("float64"), mask, initial, weights, backwards)
        return sum(np.sin(y).sum() for y in outputs), outputs

    (_, outputs), gradients = keras_tindra.variable_grad(tindra_score, layer.weights, has_aux=True)
    assert {y.dtype.name for y in outputs + gradients} == {dtype}
    assert_same(outputs, numpy_score(weights)[1], tolerance)
    for index, gradient in enumerate(gradients):
        direction = normal(*gradient.shape, seed=9, dtype="float64")
        ends = [
            numpy_score([w + h * direction if i == index else w for i, w in enumerate(weights)])[0]
            for h in (1e-6, -1e-6)
        ]
        slope = np.sum(np.asarray(gradient) * direction)
        assert slope == pytest.approx((ends[0] - ends[1]) / 2e-6, abs=100 * tolerance)


def embedded(layer):
    embedding = layers.Embedding(5, 3, mask_zero=True, embeddings_initializer="he_normal")
    return keras.Sequential([keras.Input((None,), dtype="int32"), embedding, layer])


def output_and_gradients(model, ids):
    def score():
        output = model(np.array(ids))
        return ops.sum(output), output

    (_, output), gradients = keras_tindra.variable_grad(score, model.weights, has_aux=True)
    return np.asarray(output), [np.asarray(gradient) for gradient in gradients]


@each_cell
@each_path
def test_an_empty_row_is_zeros_and_disturbs_nothing(cell, use_cudnn):
    model = embedded(cell(4, use_cudnn=use_cudnn))
    output, gradients = output_and_gradients(model, [[1, 2, 3], [0, 0, 0]])
    assert not output[1].any()
    assert all(np.isfinite(gradient).all() for gradient in gradients)
    assert_same((output[:1], gradients), output_and_gradients(model, [[1, 2, 3]]), 1e-6)


@each_cell
@each_path
@pytest.mark.parametrize("ids", [[0, 0, 1, 2], [1, 2, 0, 0], [1, 0, 2, 0]], ids=str)
def test_padding_anywhere_changes_nothing(cell, use_cudnn, ids):
    model = embedded(cell(4, use_cudnn=use_cudnn))
    assert_same(output_and_gradients(model, [ids]), output_and_gradients(model, [[1, 2]]), 1e-6)


@each_cell
def test_a_masked_step_repeats_unless_zeros_are_asked_for(cell):
    ids = np.array([[1, 2, 3, 0]])
    repeating = np.asarray(embedded(cell(4, return_sequences=True))(ids))
    assert repeating[0, 2].all()
    assert_same(repeating[0, 3], repeating[0, 2])
    by_hand = cell(4, return_sequences=True, zero_output_for_mask=True)
    for layer in (by_hand, layers.Bidirectional(cell(4, return_sequences=True))):
        zeroed = np.asarray(embedded(layer)(ids))
        assert zeroed[0, :3].all()
        assert not zeroed[0, 3].any()


@each_cell
@each_path
def test_a_mask_of_the_wrong_length_is_refused(cell, use_cudnn):
    with pytest.raises(ValueError, match=r"mask.*\(4, 5\)"):
        cell(3, use_cudnn=use_cudnn)(normal(4, 6, 4), mask=ops.ones((4, 5), "bool"))


def test_a_failed_trace_leaves_no_dropout_mask_behind():
    layer, x = layers.LSTM(3, dropout=0.5), normal(4, 6, 4)
    layer.build(x.shape)
    train = tindra.jit(lambda x, mask: layer(x, mask=mask, training=True))
    with pytest.raises(ValueError, match="mask"):
        train(x, np.ones((4, 5), bool))
    assert np.isfinite(train(x, np.ones((4, 6), bool))).all()


@pytest.mark.parametrize(
    "activation",
    ["relu", "gelu", "selu", "hard_sigmoid", "linear", lambda x: ops.tanh(x) / ops.sqrt(2.0)],
)
def test_any_elementwise_activation_is_fused(activation):
    x = normal(2, 5, 3)
    fused, generic = (layers.LSTM(4, activation, use_cudnn=choice) for choice in (True, False))
    expected = generic(x)
    fused.build(x.shape)
    fused.set_weights(generic.get_weights())
    assert_same(fused(x), expected, 1e-5)


def test_gru_returns_its_sequence_and_one_state():
    outputs = layers.GRU(16, return_sequences=True, return_state=True)(normal(4, 10, 8))
    assert [y.shape for y in outputs] == [(4, 10, 16), (4, 16)]


@each_cell
@pytest.mark.parametrize("kind", ["dropout", "recurrent_dropout"])
def test_dropout_acts_only_in_training(cell, kind):
    x, plain, dropping = normal(4, 6, 3), cell(4), cell(4, **{kind: 0.5})
    expected = np.asarray(plain(x))
    dropping.build(x.shape)
    dropping.set_weights(plain.get_weights())
    assert_same(dropping(x, training=False), expected, 1e-6)
    train = tindra.jit(lambda x: dropping(x, training=True))
    first, second = np.asarray(train(x)), np.asarray(train(x))
    assert abs(first - expected).max() > 1e-3
    assert abs(first - second).max() > 1e-3


@each_cell
def test_a_stateful_layer_continues_from_batch_to_batch(cell):
    x = normal(2, 8, 3)
    layer = cell(4, stateful=True)
    model = keras.Sequential([keras.Input(batch_shape=(2, None, 3)), layer])
    whole = model.predict_on_batch(x)
    layer.reset_states()
    model.predict_on_batch(x[:, :4])
    assert_same(model.predict_on_batch(x[:, 4:]), whole, 1e-6)


@pytest.mark.parametrize("policy", ["float32", "mixed_bfloat16"])
@pytest.mark.parametrize("both_ways", [False, True])
def test_padding_changes_nothing_after_an_initial_state(both_ways, policy):
    layer = keras.layers.GRU(3, dtype=policy)
    layer = keras.layers.Bidirectional(layer, dtype=policy) if both_ways else layer
    ids, state = keras.Input((None,), dtype="int32"), keras.Input((3,))
    steps = keras.layers.Embedding(5, 2, mask_zero=True)(ids)
    model = keras.Model([ids, state], layer(steps, initial_state=[state] * (1 + both_ways)))
    short, padded = (
        ops.cast(model([np.array([row]), np.ones((1, 3), "float32")]), "float32")
        for row in ([1, 2], [0, 1, 2, 0, 0])
    )
    np.testing.assert_allclose(padded, short, atol=1e-6 if policy == "float32" else 0.01)
