"""Gradients, and ways to change how they are computed."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from keras.src import tree
from keras.src.backend.common import get_keras_mask, set_keras_mask
from keras.src.backend.common.backend_utils import standardize_argnums

import tindra
from keras_tindra.src.tensors import cast, convert_to_tensor, nested_tensors
from tindra import Array


def stop_gradient(variable: Any) -> Any:
    return tree.map_structure(lambda x: tindra.stop_gradient(convert_to_tensor(x)), variable)


def grad(f: Callable[..., Any], argnums: Any = 0) -> Callable[..., Any]:
    def total(*args: Any, **kwargs: Any) -> Array:
        return tindra.sum(convert_to_tensor(f(*args, **kwargs)))

    def gradient(*args: Any, **kwargs: Any) -> Any:
        positions = standardize_argnums(argnums, len(args))
        arguments = [nested_tensors(x) if i in positions else x for i, x in enumerate(args)]
        gradients = tindra.grad(total, positions)(*arguments, **kwargs)
        return gradients[0] if isinstance(argnums, int) else gradients

    return gradient


def _apply_rule(rule: Callable[..., Any], args: Any, upstream: Any) -> Any:
    """Calls a gradient function that was written for JAX, for TensorFlow or for PyTorch."""
    signature = inspect.signature(rule)
    try:
        signature.bind(upstream)
    except TypeError:
        named = signature.parameters.get("upstream")
        if named is not None and named.kind is named.KEYWORD_ONLY:
            return rule(*args, upstream=upstream)
        return rule(*tree.flatten(upstream))
    return rule(upstream)


def custom_gradient(f: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(f)
    def with_rule(*args: Any, **kwargs: Any) -> Any:
        leaves = tree.flatten(args)
        places = [i for i, x in enumerate(leaves) if hasattr(x, "dtype") and hasattr(x, "shape")]

        def forward(arrays: list[Array]) -> tuple[Any, Any]:
            traced = dict(enumerate(leaves)) | dict(zip(places, arrays, strict=True))
            arguments = tree.pack_sequence_as(args, list(traced.values()))
            result = f(*arguments, **kwargs)
            if not (isinstance(result, (tuple, list)) and len(result) == 2 and callable(result[1])):
                raise TypeError(
                    f"custom_gradient: the function returned {type(result).__name__}, "
                    "expected a pair of its output and a gradient function"
                )
            return nested_tensors(result[0]), (result[1], arguments, arrays)

        def backward(residuals: Any, upstream: Any) -> tuple[list[Array | None]]:
            rule, arguments, arrays = residuals
            gradients = tree.flatten(_apply_rule(rule, arguments, upstream))
            if len(gradients) == len(leaves):
                gradients = [gradients[i] for i in places]
            if len(gradients) != len(arrays):
                raise ValueError(
                    f"custom_gradient: the gradient function returned {len(gradients)} values, "
                    f"expected one for each of {len(leaves)} arguments"
                )
            pairs = zip(gradients, arrays, strict=True)
            return ([None if g is None else cast(g, x.dtype) for g, x in pairs],)

        function = tindra.custom_vjp(lambda arrays: forward(arrays)[0])
        function.defvjp(forward, backward)
        return function([convert_to_tensor(leaves[i]) for i in places])

    return with_rule


def remat(f: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(f, updated=())
    def recomputed(*args: Any, **kwargs: Any) -> Any:
        result: Any = None

        def arrays_of_result(*_: Array) -> list[Array]:
            nonlocal result
            result = f(*args, **kwargs)
            return [x for x in tree.flatten(result) if isinstance(x, Array)]

        inputs = [x for x in tree.flatten((args, kwargs)) if isinstance(x, Array)]
        outputs = iter(tindra.remat(arrays_of_result)(*inputs))

        def replaced(x: Any) -> Any:
            if not isinstance(x, Array):
                return x
            output = next(outputs)
            if (mask := get_keras_mask(x)) is not None:
                set_keras_mask(output, mask)
            return output

        return tree.pack_sequence_as(result, [replaced(x) for x in tree.flatten(result)])

    return recomputed
