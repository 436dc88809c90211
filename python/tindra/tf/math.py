"""`tf.math`: the element-wise functions, and those of `_reductions`."""

import functools
import operator
from typing import Any

import tindra
from tindra import Array
from tindra import special as _special  # tf.math.special is something else.
from tindra.tf._documenting import documented, name_functions
from tindra.tf._reductions import *  # noqa: F403
from tindra.tf._refusals import missing_from
from tindra.tf._tensors import axes, binary, of_input, op, pair, tensor, tensors, unary

__getattr__ = missing_from("math")

abs = documented(unary(tindra.abs), "The absolute value of `x`.")
acos = documented(unary(tindra.acos), "The inverse cosine of `x`.")
acosh = documented(unary(tindra.acosh), "The inverse hyperbolic cosine of `x`.")
angle = documented(
    of_input(lambda x: tindra.atan2(tindra.imag(x), tindra.real(x))),
    "The angle of each complex number of `input`.",
)
asin = documented(unary(tindra.asin), "The inverse sine of `x`.")
asinh = documented(unary(tindra.asinh), "The inverse hyperbolic sine of `x`.")
atan = documented(unary(tindra.atan), "The inverse tangent of `x`.")
atanh = documented(unary(tindra.atanh), "The inverse hyperbolic tangent of `x`.")
bessel_i0 = documented(unary(_special.i0), "The modified Bessel function of order 0 of `x`.")
ceil = documented(unary(tindra.ceil), "The ceiling of `x`.")
conj = documented(unary(tindra.conj), "The complex conjugate of `x`.")
cos = documented(unary(tindra.cos), "The cosine of `x`.")
cosh = documented(unary(tindra.cosh), "The hyperbolic cosine of `x`.")
digamma = documented(unary(tindra.digamma), "The digamma function of `x`.")
erf = documented(unary(tindra.erf), "The error function of `x`.")
erfc = documented(unary(tindra.erfc), "The complementary error function of `x`.")
erfcinv = documented(
    unary(lambda x: _special.ndtri(x / 2) * -(0.5**0.5)), "The inverse of erfc of `x`."
)
erfinv = documented(unary(tindra.erfinv), "The inverse error function of `x`.")
exp = documented(unary(tindra.exp), "The exponential of `x`.")
expm1 = documented(unary(tindra.expm1), "`exp(x) - 1`, precise near 0.")
floor = documented(unary(tindra.floor), "The floor of `x`.")
imag = documented(of_input(tindra.imag), "The imaginary part of `input`.")
is_finite = documented(unary(tindra.isfinite), "Whether each element of `x` is finite.")
is_inf = documented(unary(tindra.isinf), "Whether each element of `x` is infinite.")
is_nan = documented(unary(tindra.isnan), "Whether each element of `x` is NaN.")
lbeta = documented(
    unary(lambda x: tindra.sum(tindra.lgamma(x), axis=-1) - tindra.lgamma(x.sum(-1))),
    "The log of the beta function of the last axis of `x`.",
)
lgamma = documented(unary(tindra.lgamma), "The log gamma function of `x`.")
log = documented(unary(tindra.log), "The natural logarithm of `x`.")
log1p = documented(unary(tindra.log1p), "`log(1 + x)`, precise near 0.")
log_sigmoid = documented(unary(tindra.nn.log_sigmoid), "The log sigmoid of `x`.")
logical_not = documented(unary(tindra.logical_not), "The logical negation of `x`.")
ndtri = documented(unary(_special.ndtri), "The standard normal quantile of `x`.")
negative = documented(unary(tindra.negative), "The negation of `x`.")
real = documented(of_input(tindra.real), "The real part of `input`.")
reciprocal = documented(unary(tindra.reciprocal), "The reciprocal of `x`.")
reciprocal_no_nan = documented(
    unary(lambda x: tindra.divide_no_nan(1, x)), "`1 / x`, or 0 where `x` is 0."
)
round = rint = documented(unary(tindra.round), "Rounds `x`, a half to the even neighbour.")
rsqrt = documented(unary(tindra.rsqrt), "`1 / sqrt(x)`.")
sign = documented(unary(tindra.sign), "The sign of `x`.")
sin = documented(unary(tindra.sin), "The sine of `x`.")
sinh = documented(unary(tindra.sinh), "The hyperbolic sine of `x`.")
softplus = documented(unary(tindra.nn.softplus), "`log(1 + exp(x))`.")
softsign = documented(unary(tindra.nn.softsign), "`x / (1 + abs(x))`.")
sqrt = documented(unary(tindra.sqrt), "The square root of `x`.")
square = documented(unary(tindra.square), "The square of `x`.")
tan = documented(unary(tindra.tan), "The tangent of `x`.")
tanh = documented(unary(tindra.tanh), "The hyperbolic tangent of `x`.")


def _true_quotient(x: Any, y: Any) -> Array:
    """Integers of 32 bits or more are divided in float64."""
    dtype: Any = tindra.result_type(x, y)
    is_wide = dtype.is_integer and dtype.itemsize >= 4
    return tindra.divide(tindra.asarray(x, dtype=tindra.float64) if is_wide else x, y)


def _extreme(keeps_first: Any) -> Any:
    """At a tie the whole gradient goes to the first operand. A NaN in either gives NaN."""
    return binary(lambda x, y: tindra.where(keeps_first(x, y) | tindra.not_equal(x, x), x, y))


add = documented(binary(operator.add), "`x + y`.")
divide = realdiv = truediv = documented(
    binary(_true_quotient), "`x / y`. Integers of 32 bits or more give float64."
)
divide_no_nan = documented(binary(tindra.divide_no_nan), "`x / y`, or 0 where `y` is 0.")
equal = documented(binary(operator.eq), "`x == y`.")
floordiv = documented(binary(tindra.floor_divide), "`x / y`, rounded down.")
floormod = mod = documented(binary(tindra.remainder), "`x % y`, with the sign of `y`.")
greater = documented(binary(tindra.greater), "`x > y`.")
greater_equal = documented(binary(tindra.greater_equal), "`x >= y`.")
less = documented(binary(tindra.less), "`x < y`.")
less_equal = documented(binary(tindra.less_equal), "`x <= y`.")
logical_and = documented(binary(tindra.logical_and), "Whether both `x` and `y` are true.")
logical_or = documented(binary(tindra.logical_or), "Whether `x` or `y` is true.")
logical_xor = documented(binary(tindra.logical_xor), "Whether just one of `x` and `y` is true.")
maximum = documented(_extreme(tindra.greater_equal), "The larger of `x` and `y`.")
minimum = documented(_extreme(tindra.less_equal), "The smaller of `x` and `y`.")
multiply = documented(binary(tindra.multiply), "`x * y`.")
multiply_no_nan = documented(
    binary(lambda x, y: tindra.where(tindra.equal(y, 0), 0, x) * y), "`x * y`, or 0 where `y` is 0."
)
nextafter = documented(binary(tindra.nextafter), "The float next to `x`, towards `y`.")
not_equal = documented(binary(operator.ne), "`x != y`.")
pow = documented(binary(tindra.pow), "`x ** y`.")
squared_difference = documented(binary(lambda x, y: tindra.square(x - y)), "`(x - y) ** 2`.")
subtract = documented(binary(tindra.subtract), "`x - y`.")
truncatediv = documented(
    binary(lambda x, y: (x - tindra.fmod(x, y)) // y), "`x / y`, rounded towards 0."
)
truncatemod = documented(binary(tindra.fmod), "The remainder of `x / y`, with the sign of `x`.")
xdivy = documented(
    binary(lambda x, y: x / tindra.where(tindra.equal(x, 0) & tindra.equal(y, 0), 1, y)),
    "`x / y`, or 0 where `x` is 0.",
)
xlog1py = documented(binary(_special.xlog1py), "`x * log1p(y)`, or 0 where `x` is 0.")
xlogy = documented(binary(_special.xlogy), "`x * log(y)`, or 0 where `x` is 0.")


@op
def atan2(y: Any, x: Any) -> Array:
    """The angle of the point `(x, y)`."""
    return tindra.atan2(*pair(y, x))


@op
def scalar_mul(scalar: Any, x: Any) -> Any:
    """`scalar * x`."""
    return multiply(scalar, tensor(x))


@op
def add_n(inputs: Any) -> Any:
    """The sum of the tensors in `inputs`."""
    return functools.reduce(tindra.add, tensors(inputs))


accumulate_n = add_n


@op
def igamma(a: Any, x: Any) -> Array:
    """The regularised lower incomplete gamma function of `a` and `x`."""
    return _special.gammainc(*pair(a, x))


@op
def igammac(a: Any, x: Any) -> Array:
    """`1 - igamma(a, x)`."""
    return _special.gammaincc(*pair(a, x))


@op
def polygamma(a: Any, x: Any) -> Array:
    """Derivative number `a`, a known scalar, of `digamma` at `x`."""
    return _special.polygamma(int(a), tensor(x))


@op
def polyval(coeffs: Any, x: Any) -> Array:
    """The polynomial with `coeffs`, the highest first, at `x`."""
    x = tensor(x)
    return functools.reduce(lambda total, c: add(total * x, c), coeffs, tindra.zeros_like(x))


def _noting_logits(activation: str, y: Array, logits: Array) -> Array:
    """In TensorFlow's graphs, Keras's cross-entropies go back to these, and so never clip."""
    if y._is_traced:
        vars(y)[f"_{activation}_logits"] = logits
    return y


@op
def sigmoid(x: Any) -> Array:
    """The logistic function of `x`."""
    return _noting_logits("sigmoid", tindra.nn.sigmoid(logits := tensor(x)), logits)


@op
def softmax(logits: Any, axis: Any = None) -> Array:
    """The softmax of `logits` along `axis`, by default the last."""
    x, axis = tensor(logits), -1 if axis is None else int(axis)
    y = tindra.nn.softmax(x, axis=axis)
    return _noting_logits("softmax", y, x) if axis in (-1, x.ndim - 1) else y


@op
def log_softmax(logits: Any, axis: Any = None) -> Array:
    """The log of the softmax of `logits` along `axis`, by default the last."""
    return tindra.nn.log_softmax(tensor(logits), axis=-1 if axis is None else int(axis))


@op
def l2_normalize(x: Any, axis: Any = None, epsilon: float = 1e-12) -> Array:
    """Scales `x` to a length of 1 along `axis`. A squared length counts as at least `epsilon`."""
    values: Array = tensor(x)
    squares = tindra.sum(tindra.square(values), axis=axes(axis), keepdims=True)
    return values * tindra.rsqrt(tindra.maximum(squares, epsilon))


name_functions(globals())
