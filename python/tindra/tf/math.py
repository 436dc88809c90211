"""`tf.math`: the element-wise functions, and those of `_reductions`."""

import functools
import operator
from typing import Any

import tindra
from tindra import Array
from tindra import special as _special  # tf.math.special is something else.
from tindra.tf._reductions import *  # noqa: F403
from tindra.tf._refusals import missing_from
from tindra.tf._tensors import axes, binary, of_input, op, pair, tensor, tensors, unary

__getattr__ = missing_from("math")

abs = unary(tindra.abs)
acos = unary(tindra.acos)
acosh = unary(tindra.acosh)
angle = of_input(lambda x: tindra.atan2(tindra.imag(x), tindra.real(x)))
asin = unary(tindra.asin)
asinh = unary(tindra.asinh)
atan = unary(tindra.atan)
atanh = unary(tindra.atanh)
bessel_i0 = unary(_special.i0)
ceil = unary(tindra.ceil)
conj = unary(tindra.conj)
cos = unary(tindra.cos)
cosh = unary(tindra.cosh)
digamma = unary(tindra.digamma)
erf = unary(tindra.erf)
erfc = unary(tindra.erfc)
erfcinv = unary(lambda x: _special.ndtri(x / 2) * -(0.5**0.5))
erfinv = unary(tindra.erfinv)
exp = unary(tindra.exp)
expm1 = unary(tindra.expm1)
floor = unary(tindra.floor)
imag = of_input(tindra.imag)
is_finite = unary(tindra.isfinite)
is_inf = unary(tindra.isinf)
is_nan = unary(tindra.isnan)
lbeta = unary(lambda x: tindra.sum(tindra.lgamma(x), axis=-1) - tindra.lgamma(x.sum(-1)))
lgamma = unary(tindra.lgamma)
log = unary(tindra.log)
log1p = unary(tindra.log1p)
log_sigmoid = unary(tindra.nn.log_sigmoid)
logical_not = unary(tindra.logical_not)
ndtri = unary(_special.ndtri)
negative = unary(tindra.negative)
real = of_input(tindra.real)
reciprocal = unary(tindra.reciprocal)
reciprocal_no_nan = unary(lambda x: tindra.divide_no_nan(1, x))
rint = round = unary(tindra.round)
rsqrt = unary(tindra.rsqrt)
sign = unary(tindra.sign)
sin = unary(tindra.sin)
sinh = unary(tindra.sinh)
softplus = unary(tindra.nn.softplus)
softsign = unary(tindra.nn.softsign)
sqrt = unary(tindra.sqrt)
square = unary(tindra.square)
tan = unary(tindra.tan)
tanh = unary(tindra.tanh)


def _true_quotient(x: Any, y: Any) -> Array:
    """Integers of 32 bits or more are divided in float64."""
    dtype: Any = tindra.result_type(x, y)
    is_wide = dtype.is_integer and dtype.itemsize >= 4
    return tindra.divide(tindra.asarray(x, dtype=tindra.float64) if is_wide else x, y)


def _extreme(keeps_first: Any) -> Any:
    """At a tie the whole gradient goes to the first operand. A NaN in either gives NaN."""
    return binary(lambda x, y: tindra.where(keeps_first(x, y) | tindra.not_equal(x, x), x, y))


add = binary(operator.add)
divide = realdiv = truediv = binary(_true_quotient)
divide_no_nan = binary(tindra.divide_no_nan)
equal = binary(operator.eq)
floordiv = binary(tindra.floor_divide)
floormod = mod = binary(tindra.remainder)
greater = binary(tindra.greater)
greater_equal = binary(tindra.greater_equal)
less = binary(tindra.less)
less_equal = binary(tindra.less_equal)
logical_and = binary(tindra.logical_and)
logical_or = binary(tindra.logical_or)
logical_xor = binary(tindra.logical_xor)
maximum = _extreme(tindra.greater_equal)
minimum = _extreme(tindra.less_equal)
multiply = binary(tindra.multiply)
multiply_no_nan = binary(lambda x, y: tindra.where(tindra.equal(y, 0), 0, x) * y)
nextafter = binary(tindra.nextafter)
not_equal = binary(operator.ne)
pow = binary(tindra.pow)
squared_difference = binary(lambda x, y: tindra.square(x - y))
subtract = binary(tindra.subtract)
truncatediv = binary(lambda x, y: (x - tindra.fmod(x, y)) // y)
truncatemod = binary(tindra.fmod)
xdivy = binary(lambda x, y: x / tindra.where(tindra.equal(x, 0) & tindra.equal(y, 0), 1, y))
xlog1py = binary(_special.xlog1py)
xlogy = binary(_special.xlogy)


@op
def atan2(y: Any, x: Any) -> Array:
    return tindra.atan2(*pair(y, x))


@op
def scalar_mul(scalar: Any, x: Any) -> Any:
    return multiply(scalar, tensor(x))


@op
def add_n(inputs: Any) -> Any:
    return functools.reduce(tindra.add, tensors(inputs))


accumulate_n = add_n


@op
def igamma(a: Any, x: Any) -> Array:
    return _special.gammainc(*pair(a, x))


@op
def igammac(a: Any, x: Any) -> Array:
    return _special.gammaincc(*pair(a, x))


@op
def polygamma(a: Any, x: Any) -> Array:
    return _special.polygamma(int(a), tensor(x))


@op
def polyval(coeffs: Any, x: Any) -> Array:
    x = tensor(x)
    return functools.reduce(lambda total, c: add(total * x, c), coeffs, tindra.zeros_like(x))


def _noting_logits(activation: str, y: Array, logits: Array) -> Array:
    """In TensorFlow's graphs, Keras's cross-entropies go back to these, and so never clip."""
    if y._is_traced:
        vars(y)[f"_{activation}_logits"] = logits
    return y


@op
def sigmoid(x: Any) -> Array:
    return _noting_logits("sigmoid", tindra.nn.sigmoid(logits := tensor(x)), logits)


@op
def softmax(logits: Any, axis: Any = None) -> Array:
    x, axis = tensor(logits), -1 if axis is None else int(axis)
    y = tindra.nn.softmax(x, axis=axis)
    return _noting_logits("softmax", y, x) if axis in (-1, x.ndim - 1) else y


@op
def log_softmax(logits: Any, axis: Any = None) -> Array:
    return tindra.nn.log_softmax(tensor(logits), axis=-1 if axis is None else int(axis))


@op
def l2_normalize(x: Any, axis: Any = None, epsilon: float = 1e-12) -> Array:
    values: Array = tensor(x)
    squares = tindra.sum(tindra.square(values), axis=axes(axis), keepdims=True)
    return values * tindra.rsqrt(tindra.maximum(squares, epsilon))
