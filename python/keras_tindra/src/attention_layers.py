"""Sends Keras's attention layers to `tindra.nn.attention` when they have dropout, too."""

from typing import Any

import tindra
from keras_tindra.src.random import key_of
from keras_tindra.src.tensors import cast
from keras_tindra.src.wrapping import Function, around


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
    """Keras would form every score. This drops the same weights, and forms none."""
    dropout = layer._dropout_layer
    wants_scores = any([*rest, options.get("return_attention_scores")]) or getattr(
        layer, "_return_attention_scores", False
    )
    # A subclass may read the scores, or weigh them in its own way.
    is_plain = type(layer).__module__.startswith("keras.src.") and query.ndim == 4
    along_steps = tuple(getattr(layer, "_attention_axes", (1,))) == (1,)
    if wants_scores or not (is_plain and along_steps and dropout.rate > 0):
        return compute(layer, query, key, value, attention_mask, training, *rest, **options)

    mask = None if attention_mask is None else cast(attention_mask, "bool")
    while mask is not None and mask.ndim < 4:
        mask = tindra.expand_dims(mask, -3)
    output = tindra.nn.attention(
        query,
        key,
        value,
        mask=mask,
        is_causal=options.get("use_causal_mask", False),
        dropout=dropout.rate if training else 0.0,
        seed=key_of(dropout.seed_generator) if training else None,
    )
    if mask is not None:  # With dropout, Keras gives zeros for a query that sees no key.
        sees = tindra.permute_dims(tindra.any(mask, axis=3, keepdims=True), (0, 2, 1, 3))
        output = tindra.where(sees, output, 0)
    return output, None
