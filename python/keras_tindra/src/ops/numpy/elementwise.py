"""Functions of each element."""

import math
from collections.abc import Callable
from typing import Any

import tindra
from keras_tindra.src.ops.numpy.arguments import counted, rounded_once, widened
from keras_tindra.src.tensors import (
    binary,
    cast,
    convert_to_tensor,
    floating,
    operands,
    promoted,
    unary,
    weak,
)
from tindra import Array

_Binary = Callable[[Any, Any], Array]


def _real(function: Callable[[Array], Array]) -> Callable[[Any], Array]:
    return lambda x: function(floating(x))


def _of_reals(function: _Binary) -> _Binary:
    return lambda x1, x2: function(*operands(x1, x2, real=True))


def _comparison(function: _Binary) -> _Binary:
    """The engine's own promotion, which does not wrap a uint32 beside an int32."""
    return lambda x1, x2: function(weak(x1), weak(x2))


def _logical(function: _Binary) -> _Binary:
    return lambda x1, x2: function(cast(x1, "bool"), cast(x2, "bool"))


def _bitwise(function: _Binary) -> _Binary:
    return lambda x, y: function(*operands(x, y))


abs = absolute = unary(tindra.abs)
bitwise_invert = bitwise_not = unary(tindra.bitwise_invert)
conj = conjugate = copy = real = unary(lambda x: tindra.reshape(x, x.shape))
imag = unary(tindra.zeros_like)
isfinite = unary(tindra.isfinite)
isinf = unary(tindra.isinf)
isnan = unary(tindra.isnan)
isneginf = unary(lambda x: tindra.isinf(x) & (x < 0))
isposinf = unary(lambda x: tindra.isinf(x) & (x > 0))
isreal = unary(lambda x: tindra.ones_like(x, dtype=tindra.bool))
logical_not = unary(tindra.logical_not)
negative = unary(tindra.negative)
sign = unary(tindra.sign)
signbit = unary(tindra.signbit)
square = unary(lambda x: tindra.square(counted(x)))
trunc = unary(tindra.trunc)

angle = _real(lambda x: tindra.atan2(0, tindra.stop_gradient(x)))
arccos = _real(tindra.acos)
arccosh = _real(tindra.acosh)
arcsin = _real(tindra.asin)
arcsinh = _real(tindra.asinh)
arctan = _real(tindra.atan)
arctanh = _real(tindra.atanh)
cbrt = unary(lambda x: rounded_once(tindra.cbrt, x))
ceil = _real(tindra.ceil)
cos = _real(tindra.cos)
cosh = _real(tindra.cosh)
deg2rad = _real(lambda x: x * (math.pi / 180))
exp = _real(tindra.exp)
exp2 = _real(tindra.exp2)
expm1 = _real(tindra.expm1)
fabs = _real(tindra.abs)
floor = _real(tindra.floor)
i0 = _real(tindra.special.i0)
log = _real(tindra.log)
log10 = _real(tindra.log10)
log1p = _real(tindra.log1p)
log2 = _real(tindra.log2)
rad2deg = _real(lambda x: x * (180 / math.pi))
reciprocal = _real(tindra.reciprocal)
sin = _real(tindra.sin)
sinc = unary(lambda x: rounded_once(tindra.sinc, x))
sinh = _real(tindra.sinh)
sqrt = _real(tindra.sqrt)
tan = _real(tindra.tan)
tanh = _real(tindra.tanh)

add = binary(tindra.add)
floor_divide = binary(tindra.floor_divide)
fmax = binary(tindra.fmax)
fmin = binary(tindra.fmin)
fmod = binary(tindra.fmod)
gcd = binary(tindra.gcd)
lcm = binary(tindra.lcm)
maximum = binary(tindra.maximum)
minimum = binary(tindra.minimum)
mod = binary(tindra.remainder)
multiply = binary(tindra.multiply)
power = binary(tindra.pow)
subtract = binary(tindra.subtract)

arctan2 = _of_reals(tindra.atan2)
copysign = _of_reals(tindra.copysign)
divide = true_divide = _of_reals(tindra.divide)
divide_no_nan = _of_reals(tindra.divide_no_nan)
float_power = _of_reals(tindra.pow)
heaviside = _of_reals(tindra.heaviside)
hypot = _of_reals(tindra.hypot)
logaddexp = _of_reals(tindra.logaddexp)
logaddexp2 = _of_reals(tindra.logaddexp2)
nextafter = _of_reals(tindra.nextafter)

equal = _comparison(tindra.equal)
greater = _comparison(tindra.greater)
greater_equal = _comparison(tindra.greater_equal)
less = _comparison(tindra.less)
less_equal = _comparison(tindra.less_equal)
not_equal = _comparison(tindra.not_equal)

logical_and = _logical(tindra.logical_and)
logical_or = _logical(tindra.logical_or)
logical_xor = _logical(tindra.logical_xor)

bitwise_and = _bitwise(tindra.bitwise_and)
bitwise_left_shift = left_shift = _bitwise(tindra.bitwise_left_shift)
bitwise_or = _bitwise(tindra.bitwise_or)
bitwise_right_shift = right_shift = _bitwise(tindra.bitwise_right_shift)
bitwise_xor = _bitwise(tindra.bitwise_xor)


def ldexp(x1: Any, x2: Any) -> Array:
    return tindra.ldexp(floating(x1), counted(convert_to_tensor(x2)))


def where(condition: Any, x1: Any = None, x2: Any = None) -> Any:
    if x1 is None and x2 is None:
        return tindra.nonzero(convert_to_tensor(condition))
    return tindra.where(cast(condition, "bool"), *operands(x1, x2))


def clip(x: Any, x_min: Any, x_max: Any) -> Array:
    values = counted(convert_to_tensor(x))
    raised = values if x_min is None else maximum(values, x_min)
    return raised if x_max is None else minimum(raised, x_max)


def round(x: Any, decimals: int = 0) -> Array:
    return convert_to_tensor(x).round(decimals)


def isclose(
    x1: Any, x2: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Array:
    a, b = map(widened, promoted(x1, x2))
    return tindra.isclose(a, b, rtol=weak(rtol), atol=weak(atol), equal_nan=equal_nan)


def allclose(
    x1: Any, x2: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Array:
    return tindra.all(isclose(x1, x2, rtol, atol, equal_nan))


def nan_to_num(x: Any, nan: float = 0.0, posinf: Any = None, neginf: Any = None) -> Array:
    high, low = (None if end is None else weak(end) for end in (posinf, neginf))
    return tindra.nan_to_num(convert_to_tensor(x), nan=weak(nan), posinf=high, neginf=low)


def view(x: Any, dtype: Any = None) -> Array:
    values = convert_to_tensor(x)
    return values if dtype is None else tindra.bitcast(values, dtype)
