"""Picking elements by position or by condition, and mapping a function over them."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from keras.src.backend.common.backend_utils import vectorize_impl

import tindra
from keras_tindra.src.layer import in_embedding
from keras_tindra.src.ops.numpy.arguments import along, require_rank
from keras_tindra.src.ops.totals import totalled
from keras_tindra.src.tensors import cast, convert_to_tensor, ints, promoted
from tindra import Array


def take(x: Any, indices: Any, axis: int | None = None) -> Array:
    if axis == 0 and in_embedding.get():
        return tindra.nn.embedding(convert_to_tensor(x), convert_to_tensor(indices))
    x, axis = along(x, axis)
    return tindra.take(x, convert_to_tensor(indices), axis=axis)


def take_along_axis(x: Any, indices: Any, axis: int | None = None) -> Array:
    x, chosen = along(x, axis)
    return tindra.take_along_axis(x, along(indices, axis)[0], axis=chosen)


def diagonal(x: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    return require_rank("diagonal", x, 2).diagonal(offset, axis1, axis2)


def diag(x: Any, k: int = 0) -> Array:
    return tindra.diag(convert_to_tensor(x), k)


def diagflat(x: Any, k: int = 0) -> Array:
    return diag(along(x, None)[0], k)


def trace(x: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    add_up = functools.partial(tindra.sum, axis=-1)
    return totalled("trace", add_up, diagonal(x, offset, axis1, axis2))


def select(condlist: Sequence[Any], choicelist: Sequence[Any], default: Any = 0) -> Array:
    if len(condlist) != len(choicelist):
        raise ValueError(
            f"select: received {len(choicelist)} choices, expected one for each of "
            f"{len(condlist)} conditions"
        )
    result, *choices = promoted(default, *choicelist)
    for condition, choice in reversed(list(zip(condlist, choices, strict=True))):
        result = tindra.where(cast(condition, "bool"), choice, result)
    return result


def nonzero(x: Any) -> tuple[Array, ...]:
    return tindra.nonzero(convert_to_tensor(x))


def unravel_index(indices: Any, shape: Any) -> tuple[Array, ...]:
    """As on JAX, a negative index counts from the end, and one out of range is clipped."""
    given, extents = convert_to_tensor(indices), ints(shape)
    count = math.prod(extents)
    flat = tindra.clip(cast(given, "int64"), -count, count - 1)
    return tuple(cast(each, given.dtype) for each in tindra.unravel_index(flat, extents))


def vectorize(
    pyfunc: Callable[..., Any], *, excluded: Any = None, signature: str | None = None
) -> Callable[..., Any]:
    # Keras's helper broadcasts by the signature, but ignores `excluded`.
    fixed = set(excluded or ())

    @functools.wraps(pyfunc)
    def vectorized(*args: Any, **kwargs: Any) -> Any:
        given = dict(enumerate(args)) | kwargs
        mapped = [key for key, value in given.items() if key not in fixed and value is not None]

        def on_one(*elements: Array) -> Any:
            values = given | dict(zip(mapped, elements, strict=True))
            return pyfunc(*(values[i] for i in range(len(args))), **{k: values[k] for k in kwargs})

        on_all = vectorize_impl(on_one, tindra.vmap, signature=signature)
        return on_all(*(convert_to_tensor(given[key]) for key in mapped))

    return vectorized
