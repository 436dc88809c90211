"""Activations, losses and fused recurrent layers."""

from tindra._core import (
    binary_cross_entropy,
    categorical_cross_entropy,
    elu,
    embedding,
    gelu,
    gru,
    hard_sigmoid,
    hard_silu,
    leaky_relu,
    log_sigmoid,
    log_softmax,
    lstm,
    one_hot,
    relu,
    relu6,
    selu,
    sigmoid,
    silu,
    softmax,
    softplus,
    softsign,
    sparse_categorical_cross_entropy,
    tanh,
)

# fmt: off
__all__ = [
    "binary_cross_entropy", "categorical_cross_entropy", "elu", "embedding", "gelu", "gru",
    "hard_sigmoid", "hard_silu", "leaky_relu", "log_sigmoid", "log_softmax", "lstm", "one_hot",
    "relu", "relu6", "selu", "sigmoid", "silu", "softmax", "softplus", "softsign",
    "sparse_categorical_cross_entropy", "tanh",
]
# fmt: on
