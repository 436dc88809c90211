"""Every recurrent layer is fused, and equals its scan run as it is written."""

import functools

import keras
import numpy as np
import pytest
from keras import layers, ops

import tindra

pytestmark = pytest.mark.usefixtures("device")


class PeepholeCell(layers.Layer):
    def __init__(self, units, **kwargs):
        super().__init__(**kwargs)
        self.units, self.state_size, self.output_size = units, [units, units], units

    def build(self, shape):
        self.dense = layers.Dense(4 * self.units, dtype=self.dtype)
        self.dense.build((None, shape[-1] + self.units))
        self.peepholes = self.add_weight((3, self.units), "random_normal")

    def call(self, x, states):
        h, c = states
        i, f, g, o = ops.split(self.dense(ops.concatenate([x, h], axis=-1)), 4, axis=-1)
        kept = ops.sigmoid(f + self.peepholes[0] * c) * c
        c = kept + ops.sigmoid(i + self.peepholes[1] * c) * ops.tanh(g)
        h = ops.sigmoid(o + self.peepholes[2] * c) * ops.tanh(c)
        return h, [h, c]


def stacked(dtype, **options):
    cells = [layers.LSTMCell(5, dtype=dtype), layers.GRUCell(3, dtype=dtype)]
    return layers.RNN(layers.StackedRNNCells(cells, dtype=dtype), dtype=dtype, **options)


def both_ways(merge_mode, **options):
    layer = layers.LSTM(4, use_cudnn=False, **options)
    return layers.Bidirectional(layer, merge_mode=merge_mode, dtype=options["dtype"])


def of(kind, **settings):
    return functools.partial(kind, 4, **settings)


LAYERS = {
    "simple": of(layers.SimpleRNN),
    "simple-relu-dropout": of(layers.SimpleRNN, activation="relu", recurrent_dropout=0.3),
    "lstm-generic": of(layers.LSTM, use_cudnn=False, go_backwards=True),
    "lstm-dropout": of(layers.LSTM, dropout=0.2, recurrent_dropout=0.3),
    "lstm-no-bias": of(layers.LSTM, use_cudnn=False, use_bias=False, activation="gelu"),
    "lstm-zeros": of(layers.LSTM, use_cudnn=False, zero_output_for_mask=True),
    "gru-dropout": of(layers.GRU, recurrent_dropout=0.3, recurrent_activation="hard_sigmoid"),
    "gru-reset-before": of(layers.GRU, reset_after=False),
    "gru-reset-before-dropout": of(layers.GRU, reset_after=False, recurrent_dropout=0.3),
    "stacked": stacked,
    "peephole": lambda **options: layers.RNN(PeepholeCell(4, dtype=options["dtype"]), **options),
    **{
        f"both-{mode}": functools.partial(both_ways, mode)
        for mode in ("concat", "sum", "mul", "ave", None)
    },
}
MASK = np.array([[1, 1, 1, 1, 1], [0, 0, 1, 1, 1], [1, 0, 1, 0, 0], [0, 0, 0, 0, 0]], dtype=bool)
X = np.random.default_rng(0).normal(size=(*MASK.shape, 3))


def results_and_gradients(layer):
    """A pure function of the inputs, so that each call has the same dropout masks."""
    weights = [v.value for v in layer.trainable_variables]
    others = [v.value for v in layer.non_trainable_variables]

    def call(x, weights):
        results, _ = layer.stateless_call(weights, others, x, mask=MASK, training=True)
        return keras.tree.flatten(results)

    def loss(both):
        return sum(ops.sum(ops.sin(y + i)) for i, y in enumerate(call(*both)))

    return lambda x: keras.tree.flatten([call(x, weights), tindra.grad(loss)((x, weights))])


@pytest.mark.parametrize("sequences", [False, True])
@pytest.mark.parametrize("name", LAYERS)
def test_it_is_fused_skips_masked_steps_and_equals_the_plain_loop(name, sequences, monkeypatch):
    layer = LAYERS[name](return_sequences=sequences, return_state=True, dtype="float64")
    layer.build(X.shape)
    f = results_and_gradients(layer)
    x = tindra.asarray(X)
    text = tindra.explain(f, x)
    assert "skipping masked ones: fused recurrence" in text
    assert "loop of" not in text
    fused = tindra.jit(f)(x)
    monkeypatch.setattr(tindra, "scan", functools.partial(tindra.scan, fuse=False))
    assert "fused recurrence" not in tindra.explain(f, x)
    for got, expected in zip(fused, tindra.jit(f)(x), strict=True):
        np.testing.assert_allclose(got, expected, rtol=1e-9, atol=1e-11)


@pytest.mark.opencl
@pytest.mark.parametrize("sequences", [False, True])
def test_both_directions_share_their_launches(device, sequences):
    if device.name == "cpu":
        pytest.skip("the CPU shares out the rows of each direction instead")
    layer = layers.Bidirectional(layers.GRU(4, return_sequences=sequences))
    layer.build(X.shape)
    text = tindra.explain(results_and_gradients(layer), tindra.asarray(X.astype("float32")))
    assert text.count("(forward_sweep") == text.count("(backward_sweep") == 1


def test_a_stateful_cell_of_ones_own_continues_from_batch_to_batch():
    x = X.astype("float32")
    whole = layers.RNN(PeepholeCell(4), return_sequences=True)
    expected = whole(x)
    layer = layers.RNN(whole.cell, return_sequences=True, stateful=True)
    model = keras.Sequential([keras.Input(batch_shape=(4, 2, 3)), layer])
    parts = [model.predict_on_batch(x[:, :2]), model.predict_on_batch(x[:, 2:4])]
    np.testing.assert_allclose(np.concatenate(parts, axis=1), expected[:, :4], atol=1e-6)
