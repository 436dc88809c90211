"""Padding changes no result: each is compared with that of the same rows, cut to their lengths."""

import keras
import numpy as np
import pytest
from keras import layers, metrics, ops
from keras_support import assert_same

import tindra

pytestmark = [pytest.mark.usefixtures("device"), pytest.mark.filterwarnings("error:.*mask")]
SHORT, PADDED = np.array([[1, 2, 3]]), np.array([[0, 1, 2, 0, 3, 0, 0]])

MIDDLES = {
    "lstm": lambda: layers.LSTM(3, return_sequences=True),
    "gru": lambda: layers.GRU(3, return_sequences=True),
    "simple": lambda: layers.SimpleRNN(3, return_sequences=True),
    "cell": lambda: layers.RNN(layers.LSTMCell(3), return_sequences=True),
    "bidirectional": lambda: layers.Bidirectional(layers.GRU(3, return_sequences=True)),
    "distributed": lambda: layers.TimeDistributed(layers.Dense(3, bias_initializer="ones")),
}


@pytest.mark.parametrize("name", MIDDLES)
def test_the_mask_reaches_the_next_layer(name, tmp_path):
    embedding = layers.Embedding(5, 4, mask_zero=True)
    model = keras.Sequential([keras.Input((None,)), embedding, MIDDLES[name](), layers.LSTM(2)])
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert_same(loaded.predict_on_batch(PADDED), model.predict_on_batch(SHORT), 1e-6)


@pytest.mark.parametrize("stateful", [False, True])
def test_a_layer_that_returns_its_states_masks_only_its_sequences(stateful):
    cell = layers.LSTM(2, return_sequences=True, return_state=True, stateful=stateful)
    embedded = layers.Embedding(5, 4, mask_zero=True)(PADDED)
    results = layers.Bidirectional(cell, merge_mode=None)(embedded)
    masks = [getattr(each, "_keras_mask", None) for each in results]
    assert [mask.tolist() for mask in masks[:2]] == [(PADDED != 0).tolist()] * 2
    assert masks[2:] == [None] * 4


def test_a_compiled_branch_keeps_the_mask_of_its_result():
    embedding = layers.Embedding(5, 4, mask_zero=True)
    embedding.build()

    @tindra.jit
    def mask_of(is_plain):
        x = embedding(PADDED)
        return ops.cond(is_plain, lambda: x * 2, lambda: x)._keras_mask

    assert mask_of(ops.array(False)).tolist() == (PADDED != 0).tolist()
    assert mask_of(ops.array(True)).tolist() == [[True] * 7]


def test_the_loss_and_the_metrics_skip_masked_steps():
    stack = [layers.Embedding(5, 4, mask_zero=True), MIDDLES["gru"](), layers.Dense(1, "sigmoid")]
    model = keras.Sequential([keras.Input((None,)), *stack])
    scores = [
        "accuracy",
        metrics.AUC(),
        metrics.Precision(0.1),
        metrics.Recall(0.1),
        metrics.FalsePositives(0.1),
        metrics.BinaryIoU(threshold=0.1),
        metrics.RootMeanSquaredError(),
    ]
    model.compile("sgd", "binary_crossentropy", metrics=scores)
    expected = model.test_on_batch(SHORT, SHORT[..., None] % 2, return_dict=True)
    assert_same(
        model.test_on_batch(PADDED, PADDED[..., None] % 2, return_dict=True), expected, 1e-6
    )
