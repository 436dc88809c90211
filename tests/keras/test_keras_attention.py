"""Attention layers with dropout, against Keras's own formula, which a subclass still gets."""

import keras
import numpy as np
import pytest

import tindra
from keras_tindra.src.random import key_of

RANDOM = np.random.default_rng(0)
MASK = (RANDOM.random((2, 20, 23)) < 0.6) & (np.arange(20) != 3)[:, None]  # Query 3 sees no key.
LAYERS = {
    "heads": (keras.layers.MultiHeadAttention, {"num_heads": 4, "key_dim": 8, "value_dim": 16}),
    "groups": (
        keras.layers.GroupQueryAttention,
        {"head_dim": 8, "num_query_heads": 4, "num_key_value_heads": 2},
    ),
}


def drop_as_attention_does(dropout):
    """Has a Dropout layer use the mask that attention draws from the same seed."""

    def call(weights, training=False):
        if not training:
            return weights
        batch, heads, queries, keys = weights.shape
        identity = tindra.broadcast_to(tindra.eye(keys)[:, None], (batch, keys, 1, keys))
        blank = tindra.zeros((batch, queries, heads, 1)), tindra.zeros((batch, keys, 1, 1))
        seed = key_of(dropout.seed_generator)
        kept = tindra.nn.attention(*blank, identity, dropout=dropout.rate, seed=seed) > 0
        return weights * tindra.permute_dims(kept, (0, 2, 1, 3)) / (1 - dropout.rate)

    dropout.call = call


def pair(name):
    kind, options = LAYERS[name]
    layers = [each(dropout=0.3, seed=1, **options) for each in (kind, type("Own", (kind,), {}))]
    x, y = (RANDOM.normal(size=(2, steps, 6)).astype("float32") for steps in (20, 23))
    for layer in layers:
        layer(x, y)
        layer.set_weights(layers[0].get_weights())
    return layers, tindra.asarray(x), tindra.asarray(y)


@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.parametrize(
    "options",
    [
        {"training": True},
        {"training": True, "use_causal_mask": True},
        {"training": True, "attention_mask": MASK, "use_causal_mask": True},
        {"attention_mask": MASK},
    ],
)
def test_weights_are_dropped_with_no_scores_formed(on_cpu, name, options):
    layers, x, y = pair(name)
    drop_as_attention_does(layers[1]._dropout_layer)
    ours, theirs = (
        tindra.jit(
            tindra.value_and_grad(
                lambda x, y, layer=layer: tindra.sum(layer(x, y, **options) ** 2), argnums=(0, 1)
            )
        )
        for layer in layers
    )
    assert "attention_grad" in ours.explain(x, y)
    assert "attention_grad" not in theirs.explain(x, y)
    for _ in range(2):
        got, expected = (keras.tree.flatten(f(x, y)) for f in (ours, theirs))
        for a, b in zip(got, expected, strict=True):
            np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("name", LAYERS)
def test_scores_are_still_given_when_asked_for(on_cpu, name):
    (layer, _), x, y = pair(name)
    output, scores = layer(x, y, return_attention_scores=True)
    np.testing.assert_allclose(np.sum(scores.numpy(), -1), np.ones((2, 4, 20)), rtol=1e-5)
    np.testing.assert_allclose(output, layer(x, y), atol=1e-5)


def always_dropping(layer):
    call = layer._dropout_layer.call
    layer._dropout_layer.call = lambda x, training=False: call(x, training=True)


def without_dropout(layer):
    setattr(layer, "_dropout" if hasattr(layer, "_dropout") else "dropout", 0.0)


def unscaled(layer):
    layer._dropout_layer.rate = 1e-9  # So that the two layers' different draws do not matter.
    layer._inverse_sqrt_key_dim = layer._inverse_sqrt_head_dim = 1.0


@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.parametrize("change", [always_dropping, without_dropout, unscaled])
def test_changes_to_a_layer_are_obeyed(on_cpu, name, change):
    layers, x, y = pair(name)
    for layer in layers:
        change(layer)
    for training in (False, True):
        got, expected = (layer(x, y, training=training) for layer in layers)
        np.testing.assert_allclose(got, expected, atol=1e-5)


@pytest.mark.parametrize("name", LAYERS)
def test_one_query_for_a_whole_batch_and_a_mask_of_fractions(on_cpu, name):
    layers, x, y = pair(name)
    for queries in (x[:1], x):
        got, expected = (layer(queries, y, attention_mask=0.7 * MASK + 0.2) for layer in layers)
        np.testing.assert_allclose(got, expected, atol=1e-5)
