"""Activations, losses, convolution, attention and fused recurrent layers."""

from tindra._core import (
    attention,
    average_pool,
    binary_cross_entropy,
    categorical_cross_entropy,
    conv,
    conv_transpose,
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
    max_pool,
    moments,
    normalize,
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
    windows,
)

# fmt: off
__all__ = [
    "attention", "average_pool", "binary_cross_entropy", "categorical_cross_entropy", "conv",
    "conv_transpose", "elu", "embedding", "gelu", "gru", "hard_sigmoid", "hard_silu", "leaky_relu",
    "log_sigmoid", "log_softmax", "lstm", "max_pool", "moments", "normalize", "one_hot", "relu",
    "relu6", "selu", "sigmoid", "silu", "softmax", "softplus", "softsign",
    "sparse_categorical_cross_entropy", "tanh", "windows",
]
# fmt: on
