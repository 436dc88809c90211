"""`keras.random`. The state of a Keras seed generator serves as the Philox key."""

import math
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import Any

from keras.src.backend.common import is_float_dtype, standardize_dtype
from keras.src.random import seed_generator

import tindra
from keras_tindra.src.tensors import cast, convert_to_tensor, ints, is_scalar, weak
from keras_tindra.src.wrapping import holding
from tindra import Array

# Keras looks for these in its backend.
SeedGenerator = seed_generator.SeedGenerator
draw_seed = seed_generator.draw_seed
make_default_seed = seed_generator.make_default_seed


def seed_dtype() -> str:
    return "uint32"


_instance: ContextVar[Array | None] = ContextVar("instance", default=None)


def instance(number: Array, count: int) -> AbstractContextManager[None]:
    """Inside it, seed generators give the draws of one of `count` instances that share them."""
    outer = _instance.get()
    return holding(_instance, number if outer is None else outer * count + number)


def key_of(seed: Any) -> Array:
    if isinstance(seed, Array):
        return seed
    key, number = convert_to_tensor(draw_seed(seed)), _instance.get()
    if number is None or isinstance(seed, int):
        return key
    # A large odd step keeps these keys apart from those of generators with nearby seeds.
    return tindra.stack([key[0] + (number + 1) * 0x61C88647, key[1]])


def _drawing_dtype(operation: str, dtype: Any) -> str:
    """16-bit draws are made in float32 and rounded once."""
    if not is_float_dtype(dtype):
        raise ValueError(f"{operation}: received dtype={dtype}, expected a floating-point type")
    return "float64" if standardize_dtype(dtype) == "float64" else "float32"


def normal(
    shape: Any, mean: Any = 0.0, stddev: Any = 1.0, dtype: Any = None, seed: Any = None
) -> Array:
    wide = _drawing_dtype("normal", dtype)
    noise = tindra.random.normal(key_of(seed), ints(shape), dtype=wide)
    return cast(noise * cast(stddev, wide) + cast(mean, wide), dtype)


def truncated_normal(
    shape: Any, mean: Any = 0.0, stddev: Any = 1.0, dtype: Any = None, seed: Any = None
) -> Array:
    wide = _drawing_dtype("truncated_normal", dtype)
    noise = tindra.random.truncated_normal(key_of(seed), ints(shape), dtype=wide)
    return cast(noise * cast(stddev, wide) + cast(mean, wide), dtype)


def uniform(
    shape: Any, minval: Any = 0.0, maxval: Any = 1.0, dtype: Any = None, seed: Any = None
) -> Array:
    low, high = cast(minval, dtype), cast(maxval, dtype)
    return tindra.random.uniform(
        key_of(seed), ints(shape), minval=low, maxval=high, dtype=low.dtype
    )


def randint(shape: Any, minval: Any, maxval: Any, dtype: Any = "int32", seed: Any = None) -> Array:
    low, high = (int(x) if is_scalar(x) else cast(x, "int64") for x in (minval, maxval))
    if isinstance(low, int) and isinstance(high, int) and low == high:
        high += 1  # As on JAX, and as for bounds that are tensors, every draw is then `minval`.
    dtype = standardize_dtype(dtype)
    return tindra.random.randint(key_of(seed), ints(shape), minval=low, maxval=high, dtype=dtype)


def categorical(logits: Any, num_samples: int, dtype: Any = "int32", seed: Any = None) -> Array:
    scores = convert_to_tensor(logits)
    shape = scores.shape[0], num_samples
    return cast(tindra.random.categorical(key_of(seed), scores[:, None, :], shape), dtype)


def dropout(inputs: Any, rate: Any, noise_shape: Any = None, seed: Any = None) -> Array:
    x = convert_to_tensor(inputs)
    if is_scalar(rate) and rate == 0:
        return x
    if noise_shape is not None:
        extents = x.shape[x.ndim - len(noise_shape) :]
        noise_shape = ints(m if n is None else n for n, m in zip(noise_shape, extents, strict=True))
    return tindra.random.dropout(key_of(seed), x, weak(rate), noise_shape=noise_shape)


def shuffle(x: Any, axis: int = 0, seed: Any = None) -> Array:
    """As on JAX, each line along `axis` gets an order of its own."""
    values = convert_to_tensor(x)
    # With 62 bits a tie, which would favour the given order, all but never happens.
    ranks = tindra.random.randint(key_of(seed), values.shape, maxval=1 << 62, dtype="int64")
    return tindra.take_along_axis(values, tindra.argsort(ranks, axis=axis), axis=axis, mode="drop")


def _parameters(operation: str, shape: Any, dtype: Any, *values: Any) -> list[Array]:
    """A distribution's parameters in the shape of the draws, and with at least 32 bits."""
    parameters = [cast(x, _drawing_dtype(operation, dtype)) for x in values]
    return [tindra.broadcast_to(x, ints(shape)) for x in parameters]


def gamma(shape: Any, alpha: Any, dtype: Any = None, seed: Any = None) -> Array:
    family = tindra.distributions.Gamma(*_parameters("gamma", shape, dtype, alpha))
    return cast(family.sample(key_of(seed)), dtype)


def beta(shape: Any, alpha: Any, beta: Any, dtype: Any = None, seed: Any = None) -> Array:
    family = tindra.distributions.Beta(*_parameters("beta", shape, dtype, alpha, beta))
    return cast(family.sample(key_of(seed)), dtype)


def binomial(
    shape: Any, counts: Any, probabilities: Any, dtype: Any = None, seed: Any = None
) -> Array:
    trials, chances = _parameters("binomial", shape, dtype, counts, probabilities)
    draws = tindra.distributions.Binomial(tindra.floor(trials), chances).sample(key_of(seed))
    return tindra.where(draws < 0, math.nan, cast(draws, dtype))
