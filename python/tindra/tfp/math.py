"""`tfp.math`: the helpers that log densities commonly use."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import tindra
from tindra import Array, special
from tindra.tf import nest
from tindra.tf._tape import GradientTape
from tindra.tf._tensors import axes, op, tensor
from tindra.tfp import bijectors
from tindra.tfp._refusals import missing_from
from tindra.tfp._tensors import floats

__getattr__ = missing_from("math")


@op
def value_and_gradient(
    f: Callable[..., Any],
    *args: Any,
    output_gradients: Any = None,
    use_gradient_tape: bool = False,
    auto_unpack_single_arg: bool = True,
    has_aux: bool = False,
    **kwargs: Any,
) -> tuple[Any, Any]:
    """`f` of `args` and `kwargs`, and the gradient of the sum of its results, weighted by
    `output_gradients`.

    That is None for an argument with no effect. `auto_unpack_single_arg` spreads one list as the
    arguments, `has_aux` sets a second result aside, and `use_gradient_tape` has no effect.
    """
    if not args and not kwargs:
        raise NotImplementedError("value_and_gradient: for variables, use a tf.GradientTape")
    args, kwargs = nest.map_structure(tensor, (args, kwargs))
    is_single = len(args) == 1 and not kwargs
    sources: Any = args[0] if is_single else (args, kwargs) if args and kwargs else args or kwargs
    if is_single and auto_unpack_single_arg and nest.is_nested(sources):
        args, kwargs = ((), dict(sources)) if isinstance(sources, Mapping) else (sources, {})
    with GradientTape() as tape:
        tape.watch(nest.flatten(sources))
        result = f(*args, **kwargs)
    return result, tape.gradient(result[0] if has_aux else result, sources, output_gradients)


@op
def fill_triangular(x: Any, upper: bool = False) -> Any:
    """The lower or `upper` triangle that the vector `x` fills, in the library's spiral order."""
    return bijectors.FillTriangular(upper).forward(x)


@op
def fill_triangular_inverse(x: Any, upper: bool = False) -> Any:
    """The vector that fills the lower or `upper` triangle `x`."""
    return bijectors.FillTriangular(upper).inverse(x)


@op
def softplus_inverse(x: Any) -> Any:
    """`log(exp(x) - 1)`."""
    return bijectors.Softplus().inverse(x)


@op
def lbeta(x: Any, y: Any) -> Array:
    """The log of the beta function of `x` and `y`."""
    return special.betaln(*floats(x, y))


@op
def log_add_exp(x: Any, y: Any) -> Array:
    """`log(exp(x) + exp(y))`."""
    return tindra.logaddexp(*floats(x, y))


@op
def log1mexp(x: Any) -> Array:
    """`log(1 - exp(-abs(x)))`."""
    return special.log1mexp(-abs(floats(x)[0]))


@op
def log_sub_exp(x: Any, y: Any, return_sign: bool = False) -> Any:
    """`log(abs(exp(x) - exp(y)))`, and the difference's sign if `return_sign`."""
    x, y = floats(x, y)
    magnitude = tindra.maximum(x, y) + log1mexp(tindra.where(x == y, 0, x - y))
    return (magnitude, tindra.where(x < y, -1, tindra.ones_like(x))) if return_sign else magnitude


@op
def reduce_logmeanexp(input_tensor: Any, axis: Any = None, keepdims: bool = False) -> Array:
    """The log of the mean of `exp(input_tensor)` along `axis`, which stays if `keepdims`."""
    (x,) = floats(input_tensor)
    total = special.logsumexp(x, axis=axes(axis), keepdims=keepdims)
    return total - math.log(x.size // total.size)


@op
def log_combinations(n: Any, counts: Any) -> Array:
    """The log of the number of ways to deal `n` things into groups of `counts`."""
    n, counts = floats(n, counts)
    return special.lgamma(n + 1) - special.lgamma(counts + 1).sum(-1)
