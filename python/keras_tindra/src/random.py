"""`keras.random`. The state of a Keras seed generator serves as the Philox key."""

from typing import Any

from keras.src.backend.common import standardize_dtype
from keras.src.random import seed_generator

import tindra
from keras_tindra.src.missing import missing_from
from keras_tindra.src.tensors import cast, convert_to_tensor, ints, weak
from tindra import Array

__getattr__ = missing_from("keras.random")

# Keras looks for these in its backend.
SeedGenerator = seed_generator.SeedGenerator
draw_seed = seed_generator.draw_seed
make_default_seed = seed_generator.make_default_seed


def seed_dtype() -> str:
    return "uint32"


def _key(seed: Any) -> Array:
    return seed if isinstance(seed, Array) else convert_to_tensor(draw_seed(seed))


def normal(
    shape: Any, mean: Any = 0.0, stddev: Any = 1.0, dtype: Any = None, seed: Any = None
) -> Array:
    noise = tindra.random.normal(_key(seed), ints(shape), dtype=standardize_dtype(dtype))
    return noise * cast(stddev, dtype) + cast(mean, dtype)


def truncated_normal(
    shape: Any, mean: Any = 0.0, stddev: Any = 1.0, dtype: Any = None, seed: Any = None
) -> Array:
    noise = tindra.random.truncated_normal(_key(seed), ints(shape), dtype=standardize_dtype(dtype))
    return noise * cast(stddev, dtype) + cast(mean, dtype)


def uniform(
    shape: Any, minval: Any = 0.0, maxval: Any = 1.0, dtype: Any = None, seed: Any = None
) -> Array:
    low, high = cast(minval, dtype), cast(maxval, dtype)
    return tindra.random.uniform(_key(seed), ints(shape), minval=low, maxval=high, dtype=low.dtype)


def randint(shape: Any, minval: Any, maxval: Any, dtype: Any = "int32", seed: Any = None) -> Array:
    low, high, dtype = weak(minval), weak(maxval), standardize_dtype(dtype)
    return tindra.random.randint(_key(seed), ints(shape), minval=low, maxval=high, dtype=dtype)


def categorical(logits: Any, num_samples: int, dtype: Any = "int32", seed: Any = None) -> Array:
    scores = convert_to_tensor(logits)
    shape = scores.shape[0], num_samples
    return cast(tindra.random.categorical(_key(seed), scores[:, None, :], shape), dtype)


def dropout(inputs: Any, rate: Any, noise_shape: Any = None, seed: Any = None) -> Array:
    x = convert_to_tensor(inputs)
    if noise_shape is not None:
        extents = x.shape[x.ndim - len(noise_shape) :]
        noise_shape = ints(m if n is None else n for n, m in zip(noise_shape, extents, strict=True))
    return tindra.random.dropout(_key(seed), x, weak(rate), noise_shape=noise_shape)
