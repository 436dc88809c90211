"""Every public operation, with a reference and the arguments to try it on.

The operation and its reference get the same arguments. A float64 array stands for each float type
in turn, and is differentiated unless it is too wild for finite differences.
"""

import colorsys
import operator
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy import inf, nan

import references as ref

INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]

rng = np.random.default_rng(0)


@dataclass
class Case:
    args: tuple
    kwargs: dict
    smooth: bool = True


@dataclass
class Operation:
    family: str
    reference: Callable
    cases: tuple[Case, ...]


def case(*args, **kwargs):
    return Case(args, kwargs)


def edge(*args, **kwargs):
    """A case for values only."""
    return Case(args, kwargs, smooth=False)


def real(*shape, low=-2.0, high=2.0):
    return rng.uniform(low, high, shape)


def ids(*values, dtype="int32"):
    return np.array(values, dtype)


def extremes(dtype):
    """As many values as WILD has, so that a device can fuse the cases of different types."""
    if dtype == "bool":
        return np.resize([False, True, True], N)
    info = np.iinfo(dtype)
    small = [0, 1, 2, 3, 7, 100] + ([-1, -2, -7] if info.min else [5, 8, 64])
    return np.resize(np.array([info.min, info.max, info.max - 1, *small], dtype), N)


def pairs(values):
    return np.repeat(values, len(values)), np.tile(values, len(values))


SIZES = [0.0, 1e-20, 1e-4, 0.5, 0.999, 1.0, 1.5, 2.5, 7.0, 80.0, 1e4, 1e15, inf]
WILD = np.array([nan, *SIZES, *(-size for size in SIZES)])
N = len(WILD)
LOGITS = np.resize([-1e4, -80, -20, -3, -1e-4, 0, 1e-4, 3, 6, 20, 80, 1e4], N).astype(float)
CUBE, EMPTY = real(3, 4, 5), real(3, 0, 2)
COUNTS = rng.integers(-9, 10, (3, 4, 5)).astype("int8")
FLAGS = rng.random((3, 4, 5)) < 0.7
HOLES = np.array([[1, nan, 3, nan], [-inf, -inf, -inf, -inf], [2, inf, 2, 0], [5, 1, 5, 1]])
KEY = ids(1234, 0xDEADBEEF, dtype="uint32")

TABLE = {}


def family(name):
    def add(operation, reference, *cases):
        assert operation not in TABLE
        TABLE[operation] = Operation(name, reference or getattr(np, operation), cases)

    return add


add = family("functions")


def function(name, reference=None, low=-2.0, high=2.0):
    exact = reference or getattr(np, name)
    add(
        name,
        lambda x: exact(x.astype(float)),
        case(real(N, low=low, high=high)),
        edge(WILD),
        edge(np.resize(ids(0, 1, 2, 3, dtype="uint8"), N)),
    )


for name in ["exp", "expm1", "sin", "cos", "atan", "sinh", "cosh", "tanh", "asinh"]:
    function(name)
for name in ["sqrt", "log", "log1p", "log2", "log10", "reciprocal"]:
    function(name, low=0.2)
for name in ["tan", "asin", "acos", "atanh"]:
    function(name, low=-0.9, high=0.9)
function("acosh", low=1.1)
function("rsqrt", lambda x: 1 / np.sqrt(x), low=0.2)
function("erf", ref.erf)
function("erfc", ref.erfc)
function("erfinv", ref.erfinv, low=-0.99, high=0.99)

add = family("unary")
for name in ["positive", "negative", "abs", "sign", "square"]:
    add(name, None, case(real(N)), edge(WILD), *(edge(extremes(t)) for t in INTEGERS))
for name in ["floor", "ceil", "trunc", "round"]:
    add(name, None, case(real(N)), edge(WILD), edge(extremes("int64")))
for name in ["isnan", "isinf", "isfinite", "signbit", "logical_not"]:
    add(name, None, edge(WILD), edge(extremes("int32")), edge(extremes("bool")))
add("bitwise_invert", None, *(edge(extremes(t)) for t in [*INTEGERS, "bool"]))
for name in ["real", "imag", "conj"]:
    add(name, None, case(real(N)))
add("stop_gradient", lambda x: x, edge(WILD))

add = family("binary")
FLOAT_PAIRS = edge(*pairs(WILD))
INTEGER_PAIRS = [edge(*pairs(extremes(t))) for t in INTEGERS]
BOOL_PAIRS = edge(*pairs(extremes("bool")))
SPREAD = case(real(3, 1, low=0.3), real(4, low=0.3))
for name in ["add", "multiply", "maximum", "minimum"]:
    add(name, None, SPREAD, FLOAT_PAIRS, BOOL_PAIRS, *INTEGER_PAIRS)
add("subtract", None, SPREAD, FLOAT_PAIRS, case(2, real(3, 4)), edge(EMPTY, 1.5), *INTEGER_PAIRS)
add("divide", None, SPREAD, FLOAT_PAIRS, edge(*pairs(extremes("int16"))))
MODEST_PAIRS = edge(*pairs(np.resize([nan, inf, -inf, 0, 1, -1, 0.125, 2.5, -2.5, 7, -7, 1e4], N)))
for name, reference in ("floor_divide", ref.floor_divide), ("remainder", None):
    add(name, reference, SPREAD, MODEST_PAIRS, *INTEGER_PAIRS)
add(
    "pow",
    None,
    SPREAD,
    MODEST_PAIRS,
    *(case(real(3, 4), exponent) for exponent in [0, 1, 2, 3.0, 4, 5, -1]),
    *(edge(a, b & 7) for a, b in (pair.args for pair in INTEGER_PAIRS)),
)
for name in ["atan2", "copysign", "hypot", "logaddexp"]:
    add(name, None, case(real(3, 1), real(4)), FLOAT_PAIRS)
for name in ["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"]:
    outside = edge(np.resize(extremes("uint8"), N * N), -1)
    add(name, None, FLOAT_PAIRS, BOOL_PAIRS, outside, *INTEGER_PAIRS[::3])
for name in ["logical_and", "logical_or", "logical_xor"]:
    add(name, None, FLOAT_PAIRS, BOOL_PAIRS)
for name in ["bitwise_and", "bitwise_or", "bitwise_xor"]:
    add(name, None, BOOL_PAIRS, *INTEGER_PAIRS[::3])
for name in ["bitwise_left_shift", "bitwise_right_shift"]:
    add(name, None, *INTEGER_PAIRS)
add("clip", None, case(real(3, 4), real(4, high=0), 1), edge(WILD, max=2), edge(COUNTS, -3, 3))
add("where", None, case(FLAGS[0], real(4, 1), real(5)), edge(WILD, WILD, 0), edge(FLAGS, COUNTS, 1))

add = family("creation")
add("asarray", None, case(CUBE), edge([[1, 2], [3, 4]]), edge(1.5), edge([1, 0], dtype="bool"))
add(
    "astype",
    np.ndarray.astype,
    edge(WILD, "bool"),
    edge(real(N, low=-99, high=99), "int8"),
    *(edge(extremes(a), b) for a in ["int8", "int64", "uint64"] for b in ["uint16", "float32"]),
)
for name in ["zeros", "ones"]:
    add(name, None, edge((2, 3)), edge(0), edge((), dtype="int64"), edge(3, dtype="bool"))
    add(f"{name}_like", None, edge(CUBE), edge(COUNTS), edge(CUBE, dtype="uint8"))
add("empty", np.zeros, edge((2, 3)), edge(2, dtype="int8"))
add("empty_like", np.zeros_like, edge(COUNTS))
add(
    "meshgrid",
    None,
    case(real(2), real(3), real(4)),
    edge(ids(1, 2), ids(3), indexing="ij"),
    edge(ids(1)),
)
add("full", None, edge((2, 3), 0.1), edge(3, 2**63 + 1, dtype="uint64"), case((2, 3), real(3)))
add("full_like", None, edge(CUBE, 0.1), edge(COUNTS, -3))
add(
    "arange",
    None,
    *(edge(*bounds) for bounds in [(5,), (7, -3, -2), (3, 1), (0, 1, 0.15)]),
    edge(2**62, 2**62 + 5, dtype="int64"),
)
add(
    "linspace",
    None,
    *(edge(0.1, 7, count) for count in [0, 1, 9]),
    edge(1, -1, 9, endpoint=False, dtype="float64"),
)
add("eye", None, edge(3), edge(3, 4, k=1, dtype="int32"), edge(3, 4, k=-5))
for name in ["tril", "triu"]:
    add(name, None, case(CUBE, k=1), edge(HOLES), edge(FLAGS, k=-1))

add = family("manipulation")
add("reshape", None, case(CUBE, (5, -1)), edge(EMPTY, (0, 7)), edge(real(1, 1), ()))
add("permute_dims", None, case(CUBE, (2, 0, -2)), edge(EMPTY, (2, 1, 0)), edge(FLAGS, (1, 0, 2)))
add("matrix_transpose", None, case(CUBE))
add("moveaxis", None, case(CUBE, 0, -1), edge(COUNTS, (0, 2), (1, 0)))
add("expand_dims", None, case(CUBE, axis=-1), edge(COUNTS, axis=(0, 2)))
add("squeeze", None, case(real(1, 3, 1), axis=(0, -1)))
add("broadcast_to", None, case(real(4, 1), (3, 4, 5)), edge(real(1), (0,)))
add("broadcast_arrays", None, case(real(4, 1), COUNTS))
add(
    "concat",
    None,
    case([CUBE, real(3, 0, 5), real(3, 2, 5)], axis=1),
    edge([COUNTS, FLAGS, ids(1, 2)], axis=None),
)
add("stack", None, case([real(2, 3), real(2, 3)], axis=-1), edge([FLAGS]))
add("unstack", None, case(real(3, 2), axis=1), edge(EMPTY, axis=1))
add("split", None, case(CUBE, 2, axis=1), edge(COUNTS, [1, -1, 9], axis=-1))
add("flip", None, case(CUBE, axis=(0, 2)), edge(COUNTS), edge(EMPTY))
add("roll", None, case(CUBE, (1, -7), axis=(0, 2)), edge(COUNTS, 11), edge(EMPTY, 1, axis=1))
add("tile", None, case(real(2, 3), (2, 1, 2)), edge(COUNTS, (2,)), edge(CUBE, (0, 1)))
add("repeat", None, case(CUBE, 2, axis=1), case(real(3, 2), [2, 0, 3], axis=0), edge(FLAGS, 2))
add(
    "pad",
    None,
    case(real(2, 3), [(1, 0), (2, 3)], constant_values=1.5),
    case(real(3, 1), (7, 2), mode="reflect"),
    *(edge(COUNTS[0], (9, 2), mode=mode) for mode in ["edge", "symmetric", "wrap"]),
    edge(EMPTY, 1),
)

add = family("reductions")
ALONG = [case(CUBE, axis=1), edge(HOLES, axis=-1, keepdims=True)]
EVERYWHERE = [*ALONG, case(CUBE, axis=(0, 2)), edge(real(7, 300, low=0.9, high=1.1))]
add(
    "sum",
    None,
    *EVERYWHERE,
    edge(real(5000, 3, low=0), axis=0),
    edge(EMPTY, axis=1),
    edge(CUBE, axis=()),
    edge(COUNTS, axis=0),
    edge(FLAGS),
    edge(extremes("uint64")),
    edge(COUNTS, dtype="float64"),
)
WITH_ZEROS = np.array([[2.0, 0, 3], [0, 0, 5], [1, 2, 3]])
add("prod", None, *ALONG, case(WITH_ZEROS, axis=1), edge(EMPTY, axis=1), edge(COUNTS, axis=0))
add("mean", None, *EVERYWHERE, edge(EMPTY, axis=1), edge(COUNTS, axis=0))
add("var", None, *ALONG, edge(np.arange(64.0) + 1e4, correction=1))
add("std", None, case(CUBE, axis=(0, 1), correction=1))
add("logsumexp", ref.logsumexp, *ALONG, edge(LOGITS), edge(EMPTY, axis=1))
add("max", None, *EVERYWHERE, edge(extremes("int64")), edge(extremes("uint64")), edge(FLAGS))
add("min", None, *ALONG, edge(extremes("int8")), edge(extremes("uint32")))
for name in ["argmax", "argmin"]:
    add(name, None, edge(HOLES, axis=1), edge(COUNTS, keepdims=True), edge(FLAGS, axis=0))
for name in ["any", "all"]:
    add(name, None, edge(FLAGS, axis=0), edge(HOLES, axis=1), edge(EMPTY, axis=1))
add(
    "cumulative_sum",
    None,
    case(CUBE, axis=1),
    edge(real(3000, low=0)),
    edge(COUNTS, axis=-1, include_initial=True),
    edge(EMPTY, axis=1, include_initial=True),
)
add("cumulative_prod", None, case(WITH_ZEROS, axis=1, include_initial=True), edge(HOLES, axis=0))

add("vecdot", None, case(CUBE, real(4, 1), axis=-2), edge(COUNTS, COUNTS[0]), edge(FLAGS, FLAGS))
add("count_nonzero", None, edge(HOLES, axis=0, keepdims=True), edge(COUNTS), edge(EMPTY, axis=1))
add(
    "diff",
    None,
    case(CUBE, axis=1, n=2, prepend=real(3, 2, 5), append=0.5),
    edge(FLAGS),
    edge(COUNTS, n=9),
    edge(COUNTS, n=0),
)

add = family("sorting")
TIES = np.resize(WILD, (2, 131, 3))
for name, reference in [("argsort", ref.argsort), ("sort", ref.sort)]:
    add(
        name,
        reference,
        case(CUBE, axis=1),
        edge(TIES, axis=1),
        edge(HOLES, descending=True),
        *(edge(extremes(t)) for t in ["int64", "uint64", "bool"]),
        edge(EMPTY, axis=1),
        edge(real(1)),
    )
add(
    "searchsorted",
    None,
    *(edge(np.sort(np.tile(WILD, 2)), WILD, side=side) for side in ["left", "right"]),
    edge(ids(5, 1, 3), COUNTS, sorter=ids(1, 2, 0)),
    edge(ids(1, 2, dtype="uint8"), -1),
    edge(ids(), 2.5),
)


add = family("quantiles")
METHODS = ["linear", "lower", "higher", "midpoint", "nearest"]
SHARES = np.array([0, 0.125, 0.5, 1], "float32")
for name, exact in [("quantile", np.quantile), ("nanquantile", np.nanquantile)]:
    add(
        name,
        lambda x, q, exact=exact, **options: exact(x.astype(float), q, **options),
        *(case(CUBE, SHARES, axis=2, method=method) for method in METHODS),
        case(CUBE, 0.3, axis=(2, 0), keepdims=True),
        case(real(6), real(2, 2, low=0.1, high=0.9)),
        edge(HOLES[[0, 3]], 0.25, axis=1),
        edge(COUNTS, 0.5),
    )

add = family("numeric")
add("fmod", None, SPREAD, MODEST_PAIRS, *INTEGER_PAIRS[::3])
FIBONACCI = edge(ids(4660046610375530309, dtype="int64"), ids(7540113804746346429, dtype="int64"))
add("gcd", None, FIBONACCI, edge(COUNTS, 6), *INTEGER_PAIRS[::3])
EXPONENTS = ids(-(2**31), -2000, -1, 0, 30, 2000, 2**31 - 1)[:, None]
add("ldexp", None, case(real(4), ids(-3, 0, 1, 2)), edge(WILD, EXPONENTS))
add(
    "bitcast",
    lambda x, dtype: x.view(dtype),
    *(edge(COUNTS[..., :4].copy(), dtype) for dtype in ["uint8", "int16", "uint32"]),
    *(edge(extremes("int64"), dtype) for dtype in ["int8", "uint32"]),
    edge(ids(0x3FC00000, -0x40000000), "float32"),
    edge(FLAGS[..., :4].copy(), "int16"),
)

add = family("indexing")
PICKS = ids([2, -1, 0], [0, 0, -3])
STRAYS = ids([2, 9, 0], [-1, -9, 2])
add(
    "take",
    ref.filled(np.take),
    case(CUBE, PICKS, axis=1),
    case(CUBE, STRAYS, axis=0, mode="drop", fill_value=7),
    edge(COUNTS, ids(), axis=2),
    edge(FLAGS, np.array(1, "uint8"), axis=0),
    edge(real(3), ids(2**64 - 1, 1, dtype="uint64"), mode="drop"),
    edge(EMPTY, PICKS, axis=1, mode="drop"),
)
add(
    "take_along_axis",
    ref.filled(np.take_along_axis),
    case(CUBE, PICKS.T[:, :, None], axis=1),
    case(real(2, 3), STRAYS, mode="drop", fill_value=-1),
    edge(real(1, 3), PICKS),
)
add(
    "Array.__getitem__",
    operator.getitem,
    case(CUBE, np.s_[1, ::-2, None, 1:4]),
    case(CUBE, np.s_[:, PICKS, PICKS[0]]),
    edge(COUNTS, np.s_[PICKS, :, 0]),
    edge(COUNTS, np.s_[..., np.array(-1)]),
    case(CUBE, FLAGS[..., 0]),
)
add(
    "dynamic_slice",
    lambda x, starts, shape: x[ref.block(x, starts, shape)],
    case(CUBE, [1, np.array(-3), np.array(2, "uint8")], (2, 2, 3)),
    edge(COUNTS, ids(0, 4, 1), (3, 0, 2)),
)
add(
    "dynamic_update_slice",
    ref.dynamic_update_slice,
    case(CUBE, real(1, 2, 5), [2, np.array(-3), 0]),
    edge(COUNTS, COUNTS[:2, :2, :2], ids(1, 0, 3)),
)
add(
    "scatter",
    ref.scatter,
    *(case(real(3, 2), PICKS, real(2, 3, 2), combine=how) for how in ["set", "add", "max", "min"]),
    edge(real(3, 2), PICKS, real(2), combine="multiply"),
    case(CUBE, (STRAYS, PICKS[0]), real(2, 3, 5), mode="drop"),
    edge(COUNTS, STRAYS, 1, combine="add", mode="drop"),
    edge(FLAGS, ids(), True),
)
add(
    "gather_nd",
    ref.gather_nd,
    case(CUBE, PICKS.T),
    case(CUBE, STRAYS.T, mode="drop", fill_value=7),
    edge(COUNTS, STRAYS.T[:, :, None], batch_dims=1, mode="drop"),
    edge(COUNTS, PICKS[0]),
    edge(FLAGS, np.zeros((2, 0), "int32")),
)
add(
    "scatter_nd",
    ref.scatter_nd,
    case(ids([1, 2], [0, -1], [1, 2]), real(3, 2), (2, 3, 2)),
    edge(STRAYS[..., None], COUNTS[:2, :3], (3, 5), mode="drop"),
)
add(
    "bincount",
    ref.bincount,
    case(ids(1, 4, 1, 0), real(4)),
    edge(ids(1, 4, 1, 0, dtype="uint8"), minlength=7),
    edge(STRAYS.ravel(), length=3, mode="drop"),
    edge(ids()),
)
for name, how in [("sum", "add"), ("max", "max"), ("min", "min")]:
    add(
        f"segment_{name}",
        ref.segments(how),
        case(real(2, 3, 4), ids([2, 9, 0], [-1, 1, 2]), 3, mode="drop"),
        edge(rng.integers(-99, 99, 700, "int32"), rng.integers(0, 9, 700), 10),
    )

add = family("products")
add(
    "matmul",
    None,
    case(real(3, 4), real(4, 5)),
    case(real(5), real(5)),
    case(CUBE, real(5)),
    case(real(4), CUBE),
    case(CUBE, real(5, 2)),
    case(real(2, 1, 2, 4), CUBE),
    edge(real(67, 130, low=0), real(130, 35, low=0)),
    edge(real(3, 0), real(0, 2)),
    edge(HOLES, HOLES),
    edge(COUNTS[0], COUNTS[1].T),
    edge(FLAGS[0], FLAGS[1].T),
)
add(
    "tensordot",
    None,
    case(CUBE, real(4, 5, 2)),
    edge(CUBE, real(5, 3), axes=([2, 0], [0, 1])),
    edge(real(2), real(3), axes=0),
)
add(
    "einsum",
    None,
    case("bij,bkj->kbi", CUBE, real(3, 2, 5)),
    case("iij", real(3, 3, 2)),
    edge("...j, ...j", CUBE, real(4, 1)),
    edge("ab,bc,cd->da", real(2, 3), real(3, 4), real(4, 2)),
    edge("i,j->ji", real(2), real(3)),
    edge("Ba...->...", CUBE),
)
add(
    "linalg.qr",
    np.linalg.qr,
    edge(CUBE),
    edge(real(5, 3)),
    edge(real(5, 3), mode="complete"),
    edge(EMPTY),
)

add = family("nn")
for name, reference in {
    "relu": lambda x: np.maximum(x, 0),
    "relu6": lambda x: np.clip(x, 0, 6),
    "leaky_relu": lambda x: np.where(x < 0, 0.01 * x, x),
    "selu": lambda x: 1.0507009873554805 * ref.elu(x, 1.6732632423543772),
    "sigmoid": ref.sigmoid,
    "log_sigmoid": lambda x: -np.logaddexp(0, -x),
    "hard_sigmoid": lambda x: np.clip(x / 6 + 0.5, 0, 1),
    "silu": lambda x: x * ref.sigmoid(x),
    "hard_silu": lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
    "softplus": lambda x: np.logaddexp(0, x),
    "softsign": lambda x: x / (1 + np.abs(x)),
}.items():
    add(f"nn.{name}", reference, case(real(N, low=-8, high=8)), edge(LOGITS))
add("nn.elu", ref.elu, case(real(N), 0.5), edge(WILD))
add(
    "nn.gelu",
    ref.gelu,
    *(f(x, approximate=a) for a in [False, True] for f, x in [(case, real(N)), (edge, LOGITS)]),
)
add(
    "nn.softmax",
    lambda x, **axis: np.exp(ref.log_softmax(x, **axis)),
    case(CUBE, axis=1),
    edge(LOGITS[:12]),
)
add("nn.log_softmax", ref.log_softmax, case(CUBE, axis=(0, 2)), edge(LOGITS[:12]))
add("nn.embedding", lambda table, rows: table[rows], case(CUBE, ids([2, 0], [2, 1])))
add(
    "nn.one_hot",
    ref.one_hot,
    edge(STRAYS, 3),
    edge(ids(255, 0, dtype="uint8"), 600, axis=0, dtype="bool"),
)
CHANCES = real(2, 3, 4, low=0.05, high=0.95)
add(
    "nn.binary_cross_entropy",
    ref.binary_cross_entropy,
    case(real(2, 3, 4), CHANCES),
    case(CHANCES, CHANCES[::-1], from_logits=False),
    edge(LOGITS, extremes("bool")),
    edge(np.array([0.0, 0, 1, 1]), ids(0, 1, 0, 1), from_logits=False, epsilon=2**-10),
)
add(
    "nn.categorical_cross_entropy",
    ref.categorical_cross_entropy,
    case(real(2, 3, 4), CHANCES, axis=1),
    case(CHANCES, CHANCES[::-1], from_logits=False),
    edge(np.array([[-inf, 1, 2], [1e4, -1e4, 0]]), ids([0, 1, 0], [0, 1, 0])),
)
add(
    "nn.sparse_categorical_cross_entropy",
    ref.sparse_categorical_cross_entropy,
    case(real(2, 4, 3), np.abs(PICKS), axis=1),
    case(CHANCES, np.abs(PICKS), from_logits=False),
    edge(np.array([[-inf, 1, 2], [1e4, -1e4, 0]]), ids(1, 1, dtype="uint8")),
)

add = family("recurrent")
for name, reference, gates, bias in [
    ("lstm", ref.recurrent(ref.lstm_cell, 2), 4, real(8)),
    ("gru", ref.recurrent(ref.gru_cell, 1), 3, real(2, 6)),
]:
    arguments = real(3, 4, 2), real(2, 2 * gates), real(2, 2 * gates), bias
    add(
        f"nn.{name}",
        reference,
        edge(*arguments),
        case(*arguments, mask=FLAGS[..., 0], go_backwards=True),
    )

add = family("random")
add("random.key", ref.key_words, edge(2**40 + 5), edge(-1), edge(np.array(7)), edge(ids(-1, 3)))
add("random.split", ref.split_key, edge(KEY, 3))
add(
    "random.uniform",
    ref.uniform,
    edge(KEY, (9, 7)),
    edge(5, (63,), minval=-3, maxval=2, dtype="float64"),
)
for name, reference in [("normal", ref.normal), ("truncated_normal", ref.truncated_normal)]:
    tails = [edge(KEY, (63,), lower=-9.0, upper=-7.0)] if name == "truncated_normal" else []
    add(f"random.{name}", reference, edge(KEY, (9, 7)), edge(5, (63,), dtype="float64"), *tails)
add(
    "random.randint",
    ref.randint,
    edge(KEY, (9, 7), minval=ids(*range(-7, 0)), maxval=10),
    edge(5, (63,), maxval=256, dtype="uint8"),
    edge(5, (63,), minval=-(2**40), maxval=2**50, dtype="int64"),
)
add(
    "random.bernoulli",
    lambda key, shape, p: ref.unit(key, shape, "float32") < p,
    edge(KEY, (9, 7), p=0.25),
)
add("random.categorical", ref.categorical, edge(KEY, ids(0, 1, -99, 2), (9, 7)))
add(
    "random.dropout",
    ref.dropout,
    case(KEY, CUBE, 0.3),
    edge(KEY, CUBE, 0.5, noise_shape=(3, 1, 5)),
    *(edge(KEY, CUBE, rate) for rate in [0, 1]),
)

add = family("rarer functions")
add("exp2", None, case(real(N)), edge(WILD), edge(np.arange(-160.0, 140, 0.5)))
add("cbrt", None, case(real(N)), edge(WILD))
add("sinc", None, case(np.array([0, 1e-9, 0.0099, 0.0101, 0.099, 0.101, -2.3])))
add("logaddexp2", None, SPREAD, MODEST_PAIRS)
add("heaviside", None, SPREAD, FLOAT_PAIRS)
for name in ["fmax", "fmin"]:
    add(name, None, SPREAD, FLOAT_PAIRS, INTEGER_PAIRS[0])
add("lcm", None, edge(COUNTS, 6), edge(ids(0, -4, 2**30, 0), ids(5, 6, 2**29, 0)))
add(
    "divide_no_nan",
    lambda a, b: np.where(b == 0, 0, a / b),
    SPREAD,
    FLOAT_PAIRS,
    case(real(3), ids(0, 2, 0)),
    *(case(real(3), b) for b in [0, 2]),
)
add("nan_to_num", None, case(real(3)), edge(WILD, nan=1.5, posinf=9, neginf=-7), edge(COUNTS))
add(
    "isclose",
    None,
    *(edge(*pairs(WILD), equal_nan=flag) for flag in [False, True]),
    edge(COUNTS, 4, rtol=0.25, atol=1),
)

add = family("statistics")
GAPS = np.where([[0, 1, 0, 0], [0, 0, 0, 0], [1, 0, 0, 1]], nan, real(3, 4))
for name in ["nansum", "nanmean", "nanvar", "nanstd", "nanmax", "nanmin"]:
    add(name, None, case(GAPS, axis=1), edge(HOLES[:1], axis=0, keepdims=True), edge(COUNTS))
for name in ["nanargmax", "nanargmin"]:
    add(name, None, edge(GAPS, axis=0, keepdims=True), edge(GAPS), edge(COUNTS, axis=1))
add(
    "average",
    None,
    case(CUBE, axis=(2, 0), weights=real(5, 3, low=0.5)),
    case(real(3), weights=real(3, low=0.5)),
    edge(COUNTS, axis=0),
)
for name in ["cov", "corrcoef"]:
    add(name, None, case(real(3, 6)), edge(real(4)), edge(COUNTS[0]))
add("trapezoid", None, case(CUBE, real(4), axis=1), case(CUBE, real(4, 5)), edge(COUNTS, dx=0.5))
add(
    "histogram",
    None,
    edge(CUBE, 4),
    edge(np.array([-1, 0, 2, 4, 5, nan]), 2, (0, 4)),
    edge(ids(3, 3), 2),
    edge(ids(), 2),
)

add = family("searching")
add("top_k", ref.top_k, edge(HOLES, 3), edge(COUNTS, 2), edge(CUBE, 0))
add(
    "in_top_k", ref.in_top_k, edge(COUNTS[..., 0].T, ids(2, -1, 3, 0), 2), edge(GAPS[:1], ids(1), 4)
)
add("digitize", None, *(edge(COUNTS, x) for x in [ids(-3, 0, 5), ids(5, 0, -3), ids(1)]))
add("isin", None, edge(WILD, HOLES), edge(COUNTS, PICKS), edge(COUNTS, ids()))
add("unravel_index", None, edge(ids(0, 13, 23), (2, 3, 4)))
add(
    "segment_prod",
    lambda data, *rest, **mode: ref.segments("multiply")(data * np.int64(1), *rest, **mode),
    edge(real(2, 3, 4), ids([2, 9, 0], [-1, 0, 2]), 3, mode="drop"),
    edge(ids(100, 100, 3, dtype="int8"), ids(1, 1, 0), 3),
)

add = family("rarer products")
add("kron", None, case(real(2), real(2, 3)), edge(COUNTS[0], PICKS))
add(
    "correlate",
    None,
    *(
        case(real(m), real(n), mode)
        for mode in ["valid", "same", "full"]
        for m, n in [(5, 4), (2, 5)]
    ),
)
add("cdist", lambda a, b: np.linalg.norm(a[:, :, None] - b, axis=-1), case(CUBE, real(2, 5)))
add("diag", None, case(real(3), -2), case(real(3, 4), 1), edge(FLAGS[0, 0], 1))

add = family("signals")
KINDS = ["bartlett", "blackman", "hamming", "hann"]
add(
    "fourier.window",
    ref.window,
    *(edge(kind, n, periodic=flag) for kind in KINDS for n in [0, 1, 6] for flag in [False, True]),
)
add("fourier.kaiser", np.kaiser, *(edge(n, 5.0) for n in [0, 1, 7]))
add(
    "fourier.stft",
    ref.stft,
    case(real(2, 9), real(4), 2),
    case(real(1, 9), real(3), 3, n=6, center=False),
)
add(
    "fourier.istft",
    ref.istft,
    *(case(real(4, 3), real(4, 3), real(4, low=0.5), 2, center=flag) for flag in [False, True]),
)
PIXELS = real(2, 6, 3, low=0.05, high=0.95)
GREYS = np.array([[0, 0, 0], [0.5, 0.5, 0.5], [1, 1, 0]])
for name in ["rgb_to_hsv", "hsv_to_rgb"]:
    add(f"image.{name}", ref.by_pixel(getattr(colorsys, name)), case(PIXELS), edge(GREYS))
add("image.rgb_to_grayscale", lambda x: x @ [[0.2989], [0.587], [0.114]], case(PIXELS))
add("image.sobel_edges", ref.sobel_edges, case(real(1, 3, 4, 2)), edge(COUNTS[None]))
for name in ["depth_to_space", "space_to_depth"]:
    add(
        f"image.{name}",
        getattr(ref, name),
        *(case(real(1, 8, 2, 8), 2, channels_first=flag) for flag in [False, True]),
    )
