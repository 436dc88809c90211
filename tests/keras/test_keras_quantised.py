"""Keras's quantised layers, whose weights the CPU reads as they are stored."""

import keras
import numpy as np
import pytest
from keras import layers
from keras.quantizers import Int4QuantizationConfig, Int8QuantizationConfig

import tindra

RNG = np.random.default_rng(0)
CONFIGS = {
    "int8": Int8QuantizationConfig,
    "int8 weights only": lambda: Int8QuantizationConfig(activation_quantizer=None),
    "int4": Int4QuantizationConfig,
    "int4 by channel": lambda: Int4QuantizationConfig(block_size=None),
}
LAYERS = {
    "dense": lambda: layers.Dense(48),
    "einsum": lambda: layers.EinsumDense("ab,bcd->acd", (4, 12)),
    "tied": lambda: layers.ReversibleEmbedding(48, 256),
    "untied": lambda: layers.ReversibleEmbedding(48, 256, tie_weights=False),
}


@pytest.mark.parametrize("config", CONFIGS)
@pytest.mark.parametrize("kind", LAYERS)
def test_a_product_decodes_no_matrix_and_is_near_the_float_one(on_cpu, kind, config):
    keras.utils.set_random_seed(0)
    layer, x = LAYERS[kind](), RNG.normal(size=(2, 256)).astype("float32")
    options = {"reverse": True} if kind.endswith("tied") else {}
    layer.build(x.shape)
    matrix = layer.weights[-1 if kind == "untied" else 0].numpy()
    expected = x @ (matrix.T if kind == "tied" else matrix.reshape(256, 48))
    layer.quantize(config=CONFIGS[config]())
    f = tindra.jit(lambda x: layer(x, **options))
    error = np.linalg.norm(f(x).numpy().reshape(2, 48) - expected) / np.linalg.norm(expected)
    assert error < (0.02 if "int8" in config else 0.2)
    kernels = f.explain(x).split("Kernels")[1].split("Memory")[0].splitlines()
    (product,) = [line for line in kernels if "matmul" in line]
    stored = ["(256, 48)", "(48, 256)"] if "int8" in config else ["(256, 24)", "128"]
    assert "@ packed int8" in product
    assert any(shape in product for shape in stored)
    assert not any(size in line for line in kernels for size in ["12288", "6144"])
