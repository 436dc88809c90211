"""PyTensor's scalar operations, which apply to arrays element by element."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

import tindra as td
from tindra import special
from tindra.pymc._graph import call, folded, missing, name_in, translates
from tindra.pymc._values import array, is_constant, known


def _chained(binary: Callable[[Any, Any], td.Array]) -> Callable[..., td.Array]:
    return lambda *operands: functools.reduce(binary, operands)


def _round_away(x: td.Array) -> td.Array:
    return td.where(td.abs(x - td.trunc(x)) == 0.5, td.trunc(x) + td.sign(x), td.round(x))


# Their operands are first given the type of the result.
# fmt: off
ARITHMETIC: dict[str, Callable[..., td.Array]] = {
    "Add": _chained(td.add), "Mul": _chained(td.multiply), "Sub": td.subtract,
    "TrueDiv": td.divide, "IntDiv": td.floor_divide, "Mod": td.remainder, "Pow": td.pow,
    "Maximum": _chained(td.maximum), "Minimum": _chained(td.minimum),
    "Clip": lambda x, low, high: td.where(x < low, low, td.where(x > high, high, x)),
    "AND": _chained(td.bitwise_and), "OR": _chained(td.bitwise_or),
    "XOR": _chained(td.bitwise_xor), "Invert": td.bitwise_invert,
    "Identity": lambda x: x, "Cast": lambda x: x, "Conj": td.conj,
    "Neg": td.negative, "Sign": td.sign, "Reciprocal": td.reciprocal, "Sqr": td.square,
    "Sqrt": td.sqrt, "Ceil": td.ceil, "Floor": td.floor, "Trunc": td.trunc,
    "RoundHalfToEven": td.round, "RoundHalfAwayFromZero": _round_away,
    "Exp": td.exp, "Exp2": lambda x: td.pow(2.0, x), "Expm1": td.expm1,
    "Log": td.log, "Log2": td.log2, "Log10": td.log10, "Log1p": td.log1p,
    "Sin": td.sin, "Cos": td.cos, "Tan": td.tan,
    "ArcSin": td.asin, "ArcCos": td.acos, "ArcTan": td.atan, "ArcTan2": td.atan2,
    "Sinh": td.sinh, "Cosh": td.cosh, "Tanh": td.tanh,
    "ArcSinh": td.asinh, "ArcCosh": td.acosh, "ArcTanh": td.atanh,
    "Sigmoid": special.expit, "Softplus": td.nn.softplus, "Log1mexp": special.log1mexp,
    "Erf": td.erf, "Erfc": td.erfc, "Erfcx": special.erfcx, "Erfinv": td.erfinv,
    "Erfcinv": lambda x: special.ndtri(x / 2) * -math.sqrt(0.5),
    "Gamma": special.gamma, "GammaLn": special.lgamma, "Psi": special.digamma,
    "TriGamma": lambda x: special.polygamma(1, x), "PolyGamma": special.polygamma,
    "GammaInc": special.gammainc, "GammaIncC": special.gammaincc, "BetaInc": special.betainc,
    "I0": special.i0, "I1": special.i1, "I0e": special.i0e, "I1e": special.i1e,
    "Ive": special.ive, "Kve": special.kve,
    "Complex": lambda real, imaginary: real + 1j * imaginary,
}
# Their operands are given a common type, which is not that of the result.
_MEASURES: dict[str, Callable[..., td.Array]] = {
    "LT": td.less, "LE": td.less_equal, "GT": td.greater, "GE": td.greater_equal,
    "EQ": td.equal, "NEQ": td.not_equal, "IsNan": td.isnan, "IsInf": td.isinf,
    "Abs": td.abs, "Real": td.real, "Imag": td.imag,
}
# fmt: on


def choice(condition: Any, if_true: Any, if_false: Any, dtype: Any) -> td.Array:
    """`where`, which keeps only one side if the data decide so."""
    if is_constant(condition) and (np.all(condition) or not np.any(condition)):
        shape = np.broadcast_shapes(*map(np.shape, (condition, if_true, if_false)))
        return td.broadcast_to(array(if_true if np.all(condition) else if_false, dtype), shape)
    return td.where(array(condition, "bool"), array(if_true, dtype), array(if_false, dtype))


def _scalar_loop(op: Any, node: Any, steps: Any, *inputs: Any) -> list[Any]:
    count = len(node.outputs) - op.is_while
    shape = np.broadcast_shapes(*map(np.shape, (steps, *inputs)))
    types = [variable.type.dtype for variable in node.outputs]
    limit = int(known(steps, "the number of steps of a ScalarLoop").max(initial=0))

    def is_running(state: tuple[td.Array, list[td.Array]]) -> td.Array:
        number, carry = state
        is_within = number < array(steps, "int32")
        return is_within & ~carry[-1] if op.is_while else is_within

    def step(state: tuple[td.Array, list[td.Array]]) -> tuple[td.Array, list[td.Array]]:
        number, carry = state
        results = zip(call(op, [*carry[:count], *inputs[count:]]), carry, types, strict=True)
        running = is_running(state)
        return number + 1, [choice(running, new, old, dtype) for new, old, dtype in results]

    first = zip([*inputs[:count], *[False] * op.is_while], types, strict=True)
    start = td.zeros((), dtype="int32"), [td.broadcast_to(array(*each), shape) for each in first]
    return list(td.while_loop(lambda state: td.any(is_running(state)), step, start, limit)[1])


def _is_settled(outcome: bool, inputs: tuple[Any, ...]) -> bool:
    return any(is_constant(each) and np.all(each == outcome) for each in inputs)


_STRUCTURAL = dict.fromkeys(["Composite", "ScalarLoop", "Second", "Switch"])


def _on_device(op: Any, node: Any, inputs: tuple[Any, ...]) -> Any:
    dtype = node.outputs[0].type.dtype
    shape = np.broadcast_shapes(*map(np.shape, inputs))
    match name_in(ARITHMETIC | _MEASURES | _STRUCTURAL, op):
        case None:
            raise missing(op)
        case "Composite":
            return [td.broadcast_to(array(each), shape) for each in call(op, inputs)]
        case "ScalarLoop":
            return _scalar_loop(op, node, *inputs)
        case "Second" if is_constant(inputs[1]):
            return np.broadcast_to(inputs[1], shape).astype(dtype)
        case "Second":
            return td.broadcast_to(inputs[1], shape)
        case "Switch":
            condition, if_true, if_false = inputs
            return choice(condition, if_true, if_false, dtype)
        case "AND" | "OR" as name if dtype == "bool" and _is_settled(name == "OR", inputs):
            return np.full(shape, name == "OR")
        case str(name) if name in _MEASURES:
            common = np.result_type(*(variable.type.dtype for variable in node.inputs))
            return _MEASURES[name](*(array(each, common) for each in inputs))
        case str(name):
            return ARITHMETIC[name](*(array(each, dtype) for each in inputs))


@translates("Elemwise", folds=False)
def _elemwise(node: Any, *inputs: Any) -> Any:
    if not all(map(is_constant, inputs)):
        return _on_device(node.op.scalar_op, node, inputs)
    # PyTensor would loop in Python over a sum or a product of more than two.
    ufunc = {"Add": np.add, "Mul": np.multiply}.get(type(node.op.scalar_op).__name__)
    if ufunc is None:
        return folded(node, inputs)
    with np.errstate(all="ignore"):
        operands = (np.asarray(each, node.outputs[0].type.dtype) for each in inputs)
        return np.asarray(functools.reduce(ufunc, operands))


@translates("ScalarOp", folds=False)
def _scalar(node: Any, *inputs: Any) -> Any:
    # Inside a Composite, the values of scalars are whole arrays.
    if all(is_constant(each) and np.ndim(each) == 0 for each in inputs):
        return folded(node, inputs)
    return _on_device(node.op, node, inputs)
