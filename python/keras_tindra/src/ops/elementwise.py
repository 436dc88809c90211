"""The element-wise part of `keras.ops.numpy`."""

from collections.abc import Callable
from typing import Any

import numpy as np
from keras.src.backend import config
from keras.src.backend.common import is_float_dtype

import tindra
from keras_tindra.src.tensors import binary, cast, convert_to_tensor, operands, unary, weak
from tindra import Array


def _floating(x: Array) -> Array:
    return x if is_float_dtype(x.dtype) else cast(x, config.floatx())


def _logical(function: Callable[[Array, Array], Array]) -> Callable[[Any, Any], Array]:
    return lambda x1, x2: function(cast(x1, "bool"), cast(x2, "bool"))


abs = unary(tindra.abs)
absolute = unary(tindra.abs)
arccos = unary(tindra.acos)
arccosh = unary(tindra.acosh)
arcsin = unary(tindra.asin)
arcsinh = unary(tindra.asinh)
arctan = unary(tindra.atan)
arctanh = unary(tindra.atanh)
bitwise_invert = unary(tindra.bitwise_invert)
bitwise_not = unary(tindra.bitwise_invert)
ceil = unary(lambda x: tindra.ceil(_floating(x)))
copy = unary(lambda x: tindra.reshape(x, x.shape))
cos = unary(tindra.cos)
cosh = unary(tindra.cosh)
exp = unary(tindra.exp)
expm1 = unary(tindra.expm1)
floor = unary(lambda x: tindra.floor(_floating(x)))
isfinite = unary(tindra.isfinite)
isinf = unary(tindra.isinf)
isnan = unary(tindra.isnan)
isneginf = unary(lambda x: tindra.isinf(x) & (x < 0))
isposinf = unary(lambda x: tindra.isinf(x) & (x > 0))
log = unary(tindra.log)
log10 = unary(tindra.log10)
log1p = unary(tindra.log1p)
log2 = unary(tindra.log2)
logical_not = unary(lambda x: tindra.logical_not(cast(x, "bool")))
negative = unary(tindra.negative)
reciprocal = unary(tindra.reciprocal)
sign = unary(tindra.sign)
signbit = unary(tindra.signbit)
sin = unary(tindra.sin)
sinh = unary(tindra.sinh)
sqrt = unary(tindra.sqrt)
square = unary(tindra.square)
tan = unary(tindra.tan)
tanh = unary(tindra.tanh)
trunc = unary(tindra.trunc)

add = binary(tindra.add)
arctan2 = binary(tindra.atan2)
bitwise_and = binary(tindra.bitwise_and)
bitwise_left_shift = binary(tindra.bitwise_left_shift)
bitwise_or = binary(tindra.bitwise_or)
bitwise_right_shift = binary(tindra.bitwise_right_shift)
bitwise_xor = binary(tindra.bitwise_xor)
copysign = binary(tindra.copysign)
divide = binary(tindra.divide)
equal = binary(tindra.equal)
floor_divide = binary(tindra.floor_divide)
greater = binary(tindra.greater)
greater_equal = binary(tindra.greater_equal)
left_shift = binary(tindra.bitwise_left_shift)
less = binary(tindra.less)
less_equal = binary(tindra.less_equal)
logaddexp = binary(tindra.logaddexp)
maximum = binary(tindra.maximum)
minimum = binary(tindra.minimum)
mod = binary(tindra.remainder)
multiply = binary(tindra.multiply)
not_equal = binary(tindra.not_equal)
power = binary(tindra.pow)
right_shift = binary(tindra.bitwise_right_shift)
subtract = binary(tindra.subtract)
true_divide = binary(tindra.divide)

logical_and = _logical(tindra.logical_and)
logical_or = _logical(tindra.logical_or)
logical_xor = _logical(tindra.logical_xor)


def divide_no_nan(x1: Any, x2: Any) -> Array:
    """Keras's own version would narrow float64."""
    x1, x2 = operands(x1, x2)
    if not isinstance(x2, Array):
        return tindra.divide(x1, x2) if x2 else tindra.zeros_like(_floating(x1))
    return tindra.where(x2 == 0, 0, tindra.divide(x1, tindra.where(x2 == 0, 1, _floating(x2))))


def where(condition: Any, x1: Any = None, x2: Any = None) -> Array:
    if x1 is None or x2 is None:
        raise NotImplementedError("On Tindra, keras.ops.where needs all three of its arguments")
    return tindra.where(cast(condition, "bool"), *operands(x1, x2))


def clip(x: Any, x_min: Any, x_max: Any) -> Array:
    low, high = (None if bound is None else weak(bound) for bound in (x_min, x_max))
    return tindra.clip(convert_to_tensor(x), low, high)


def round(x: Any, decimals: int = 0) -> Array:
    x = convert_to_tensor(x)
    if decimals == 0 or (decimals > 0 and not is_float_dtype(x.dtype)):
        return tindra.round(x)
    return cast(tindra.round(x * 10.0**decimals) / 10.0**decimals, x.dtype)


def isclose(
    x1: Any, x2: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Array:
    a, b = _floating(convert_to_tensor(x1)), _floating(convert_to_tensor(x2))
    close = (a == b) | (tindra.isfinite(b) & (tindra.abs(a - b) <= atol + rtol * tindra.abs(b)))
    return close | (tindra.isnan(a) & tindra.isnan(b)) if equal_nan else close


def nan_to_num(x: Any, nan: float = 0.0, posinf: Any = None, neginf: Any = None) -> Array:
    values = convert_to_tensor(x)
    if not is_float_dtype(values.dtype):
        return values
    largest = float(np.finfo(values.dtype.name).max)
    high, low = (largest if posinf is None else posinf), (-largest if neginf is None else neginf)
    bounded = tindra.where(tindra.isinf(values), cast(low, values.dtype), values)
    bounded = tindra.where(isposinf(values), high, bounded)
    return tindra.where(tindra.isnan(values), nan, bounded)
