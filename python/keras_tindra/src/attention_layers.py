"""Sends KerasHub's attention, and Keras's with dropout, to `tindra.nn.attention`."""

import sys
from typing import Any

import tindra
from keras_tindra.src.random import key_of
from keras_tindra.src.tensors import cast
from keras_tindra.src.wrapping import Function, around

_WITH_CACHE = "keras_hub.src.layers.modeling.cached_multi_head_attention"


def _is_as_keras_made_it(layer: Any) -> bool:
    """A subclass, or a part that was replaced, may read the scores or weigh them in its own way."""
    kind = type(layer)
    if kind.__module__ == _WITH_CACHE:  # It changes only where the keys and values come from.
        kind = kind.__bases__[0]
    parts = kind, layer._masked_softmax, layer._softmax.call, layer._dropout_layer.call
    return all(getattr(part, "__module__", "").startswith("keras.src.") for part in parts)


@around
def with_dropout(
    compute: Function,
    /,
    layer: Any,
    query: Any,
    key: Any,
    value: Any,
    attention_mask: Any = None,
    training: Any = None,
    *rest: Any,
    **options: Any,
) -> Any:
    """Keras would form every score, to drop some. This forms none."""
    dropout = layer._dropout_layer
    wants_scores = any([*rest, options.get("return_attention_scores")]) or getattr(
        layer, "_return_attention_scores", False
    )
    scale = getattr(layer, "_inverse_sqrt_head_dim", None) or layer._inverse_sqrt_key_dim
    is_plain = (
        query.ndim == 4
        and tuple(getattr(layer, "_attention_axes", (1,))) == (1,)
        and query.shape[0] == key.shape[0] == value.shape[0]
        and isinstance(scale, float)
        and _is_as_keras_made_it(layer)
    )
    if wants_scores or not (layer.dropout > 0 and is_plain and dropout.rate > 0):
        return compute(layer, query, key, value, attention_mask, training, *rest, **options)

    mask = None if attention_mask is None else cast(attention_mask, "float32") > 0.5
    while mask is not None and mask.ndim < 4:
        mask = tindra.expand_dims(mask, -3)
    output = tindra.nn.attention(
        query,
        key,
        value,
        mask=mask,
        scale=scale,
        is_causal=options.get("use_causal_mask", False),
        dropout=dropout.rate if training else 0.0,
        seed=key_of(dropout.seed_generator) if training else None,
    )
    if mask is not None:  # With dropout, Keras gives zeros for a query that sees no key.
        sees = tindra.permute_dims(tindra.any(mask, axis=3, keepdims=True), (0, 2, 1, 3))
        output = tindra.where(sees, output, 0)
    return output, None


def _always() -> bool:
    return True


def offer_to_keras_hub() -> None:
    """Modules take this test by name, so those that are loaded already have a copy."""
    test = "fused_attention_op_available"
    if getattr(sys.modules.get("keras_hub.src.utils.keras_utils"), test, _always) is _always:
        return
    for name, module in list(sys.modules.items()):
        if name.startswith("keras_hub.") and test in vars(module):
            setattr(module, test, _always)
