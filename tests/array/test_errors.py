"""A bad argument raises at once, naming the operation, what it received and what it expected."""

import re

import numpy as np
import pytest

import tindra as t
from tindra import nn, random

X = np.ones((2, 3), "float32")
I = np.zeros((2, 3), "int32")  # noqa: E741
ENDLESS = []
ENDLESS.append(ENDLESS)


def traced(f):
    return lambda: t.jit(f)(I)


# The call, the exception, and the parts of its message in order.
BAD_CALLS = [
    (lambda: t.add(X, X.T), ValueError, "add", "(2, 3) and (3, 2)", "broadcast"),
    (lambda: t.greater(X, X.T), ValueError, "greater", "(2, 3) and (3, 2)"),
    (lambda: t.add(I, 2**31), ValueError, "add", "2147483648", "int32"),
    (lambda: t.add(I, 2**70), ValueError, "add", str(2**70), "64-bit"),
    (lambda: t.subtract(I > 0, True), TypeError, "subtract", "bool", "numeric"),
    (lambda: t.bitwise_and(X, 1), TypeError, "bitwise_and", "float32", "integer"),
    (lambda: t.exp("text"), TypeError, "exp", "str", "an array"),
    (lambda: t.where(I, X, X.T), ValueError, "where", "(2, 3) and (3, 2)"),
    (lambda: t.asarray(np.ones(2, "complex64")), TypeError, "asarray", "complex64"),
    (lambda: t.ones(2, dtype="float8"), TypeError, "ones", "float8", "float32"),
    (lambda: t.asarray([1, 300], dtype="uint8"), ValueError, "asarray", "300", "uint8"),
    (lambda: t.asarray([1, None]), TypeError, "asarray", "object"),
    (lambda: t.asarray(ENDLESS), ValueError, "asarray", "nesting"),
    (lambda: t.asarray(X, copy=False), ValueError, "asarray", "copy=False"),
    (lambda: t.zeros((2, -1)), ValueError, "zeros", "(2, -1)", "negative"),
    (lambda: t.zeros((2**40, 2**40)), ValueError, "zeros", "2^48"),
    (lambda: t.zeros((2.5,)), TypeError, "zeros", "float", "integer"),
    (lambda: t.zeros(2, dtype=3), TypeError, "zeros", "int", "dtype"),
    (lambda: t.full(2, X), ValueError, "full", "(2, 3)", "(2,)"),
    (lambda: t.arange(0, 5, 0), ValueError, "arange", "step 0"),
    (lambda: t.arange(300, dtype="uint8"), ValueError, "arange", "299", "uint8"),
    (lambda: t.tril(X[0]), ValueError, "tril", "(3,)", "two axes"),
    (lambda: t.reshape(X, (4, -1)), ValueError, "reshape", "(4, -1)", "(2, 3)"),
    (lambda: t.reshape(X, (-1, -1)), ValueError, "reshape", "(-1, -1)", "one -1"),
    (lambda: t.permute_dims(X, (0,)), ValueError, "permute_dims", "(0,)", "all 2"),
    (lambda: t.moveaxis(X, (0, 1), 0), ValueError, "moveaxis", "equal lengths"),
    (lambda: t.squeeze(X, 0), ValueError, "squeeze", "(2, 3)", "extents of 1"),
    (lambda: t.broadcast_to(X, (3,)), ValueError, "broadcast_to", "(2, 3)", "(3,)"),
    (lambda: t.concat([]), ValueError, "concat", "no arrays"),
    (lambda: t.concat([X, X.T]), ValueError, "concat", "(2, 3) and (3, 2)", "axis 0"),
    (lambda: t.stack([X, X[0]]), ValueError, "stack", "(2, 3) and (3,)"),
    (lambda: t.split(X, 2, axis=1), ValueError, "split", "2 sections", "3"),
    (lambda: t.roll(X, (1, 2), axis=0), ValueError, "roll", "(1, 2)", "(0,)"),
    (lambda: t.tile(X, (-1,)), ValueError, "tile", "(-1,)", "negative"),
    (lambda: t.repeat(X, [1, 2], axis=1), ValueError, "repeat", "2 counts", "3"),
    (lambda: t.pad(X, -1), ValueError, "pad", "(-1, -1)", "negative"),
    (lambda: t.pad(X, 1, mode="mirror"), ValueError, "pad", "mirror", "reflect"),
    (lambda: t.meshgrid(X), ValueError, "meshgrid", "(2, 3)", "vectors"),
    (lambda: t.meshgrid(X[0], indexing="yx"), ValueError, "meshgrid", "yx", "'xy'"),
    (lambda: t.hypot(X, X.T), ValueError, "hypot", "(2, 3) and (3, 2)"),
    (lambda: t.vecdot(X, X[:, :1]), ValueError, "vecdot", "(2, 3) and (2, 1)", "equal extents"),
    (lambda: t.diff(X, n=-1), ValueError, "diff", "n=-1", "at least 0"),
    (lambda: t.diff(X, append=X.T), ValueError, "diff", "(3, 2)", "(2, 2)"),
    (lambda: t.sort(X, axis=2), ValueError, "sort", "axis 2"),
    (lambda: t.searchsorted(X, 1), ValueError, "searchsorted", "(2, 3)", "vector"),
    (lambda: t.searchsorted(X[0], 1, sorter=I), ValueError, "searchsorted", "(2, 3)", "(3,)"),
    (lambda: t.nonzero(1), ValueError, "nonzero", "scalar"),
    (traced(t.nonzero), TypeError, "nonzero", "traced", "shape"),
    (traced(t.unique_values), TypeError, "unique", "traced", "shape"),
    (lambda: t.gather_nd(X, I), ValueError, "gather_nd", "(2, 3)", "at most 2"),
    (lambda: t.gather_nd(X, X), TypeError, "gather_nd", "float32", "integer"),
    (lambda: t.gather_nd(X, I.T, 1), ValueError, "gather_nd", "(3, 2)", "batch_dims=1"),
    (lambda: t.gather_nd(X, I.T, -1), ValueError, "gather_nd", "batch_dims=-1"),
    (lambda: t.scatter_nd(I.T, X, (4, 4)), ValueError, "scatter_nd", "(2, 3)", "(3,)"),
    (lambda: t.bincount(I), ValueError, "bincount", "(2, 3)", "vector"),
    (lambda: t.bincount(X[0]), TypeError, "bincount", "float32", "integer"),
    (lambda: t.bincount(I[0], X), ValueError, "bincount", "(2, 3)", "(3,)"),
    (lambda: t.bincount(I[0], minlength=3, length=2), ValueError, "bincount", "length=2", "3"),
    (lambda: t.finfo(t.int8), ValueError, "finfo", "int8", "floating"),
    (lambda: t.iinfo(X), ValueError, "iinfo", "float32", "integer"),
    (lambda: t.isdtype(t.int8, "whole"), ValueError, "isdtype", "whole", "integral"),
    (lambda: t.can_cast(None, t.int8), TypeError, "can_cast", "NoneType", "dtype"),
    (lambda: t.sum(X, axis=2), ValueError, "sum", "axis 2", "-2 to 1"),
    (lambda: t.std(X, axis=(1, -1)), ValueError, "std", "(1, -1)", "twice"),
    (lambda: t.argmax(X[:0], axis=0), ValueError, "argmax", "(0, 3)", "elements"),
    (lambda: t.cumulative_sum(X), ValueError, "cumulative_sum", "no axis"),
    (lambda: t.asarray(X)[2], IndexError, "subscript", "index 2", "size 2"),
    (lambda: t.asarray(X)[0, 0, 0], IndexError, "subscript", "3 indices", "(2, 3)"),
    (lambda: t.asarray(X)[::0], ValueError, "subscript", "step 0"),
    (lambda: t.asarray(X)[0.5], TypeError, "subscript", "float32", "integer"),
    (traced(lambda i: i[i > 0]), NotImplementedError, "subscript", "traced", "where"),
    (traced(lambda i: i[i[0, 0] :]), TypeError, "subscript", "traced", "dynamic_slice"),
    (traced(lambda i: i[i[0, 0] : i[0, 1]]), TypeError, "subscript", "no known length"),
    (traced(lambda i: i[i[0, 0] : i[0, 0] + 3]), IndexError, "window of 3", "size 2"),
    (traced(lambda i: i[i : i + 1]), TypeError, "subscript", "(2, 3)", "scalar"),
    (lambda: t.take(X[:0], I, axis=0), IndexError, "take", "size 0"),
    (lambda: t.take(X, I, axis=0, mode="clip"), ValueError, "take", "clip", "drop"),
    (lambda: t.take_along_axis(X, I[0]), ValueError, "take_along_axis", "(3,)", "(2, 3)"),
    (lambda: t.dynamic_slice(X, [0, 2], (1, 2)), IndexError, "dynamic_slice", "start 2"),
    (lambda: t.dynamic_update_slice(X, X.T, [0, 0]), ValueError, "dynamic_update", "(3, 2)"),
    (lambda: t.scatter(I, [0], 0.5), TypeError, "scatter", "float32", "int32"),
    (lambda: t.scatter(X, [0], X), ValueError, "scatter", "(2, 3)", "(1, 3)"),
    (lambda: t.segment_sum(X, I[0], 2), ValueError, "segment_sum", "(3,)", "(2, 3)"),
    (lambda: t.matmul(X, X), ValueError, "matmul", "(2, 3) and (2, 3)", "columns"),
    (lambda: t.tensordot(X, X, axes=1), ValueError, "tensordot", "equal extents"),
    (lambda: t.einsum("ij,jk", X, X), ValueError, "einsum", "3 and 2", "'j'"),
    (lambda: t.einsum("ij->k", X), ValueError, "einsum", "ij->k", "input"),
    (lambda: t.einsum("i", X), ValueError, "einsum", "(2, 3)", "'i'"),
    (lambda: random.normal(I), ValueError, "normal", "(2, 3)", "(2,)"),
    (lambda: random.uniform(0.5), TypeError, "uniform", "float32", "integer"),
    (lambda: random.uniform(0, dtype="int32"), TypeError, "uniform", "int32", "floating"),
    (lambda: random.randint(0, maxval=0), ValueError, "randint", "[0, 0)", "not empty"),
    (lambda: random.dropout(0, X, 1.5), ValueError, "dropout", "rate 1.5", "0 to 1"),
    (lambda: nn.one_hot(X, 3), TypeError, "one_hot", "float32", "integer"),
    (lambda: nn.binary_cross_entropy(X, X[0]), ValueError, "binary", "(3,)", "(2, 3)"),
    (lambda: nn.sparse_categorical_cross_entropy(X, I), ValueError, "sparse", "(2, 3)", "(2,)"),
    (lambda: bool(t.asarray(X)), ValueError, "bool", "(2, 3)", "one element"),
    (lambda: len(t.asarray(1)), TypeError, "len", "scalar"),
    (lambda: t.Variable(X).assign(X.T), ValueError, "assign", "(3, 2)", "(2, 3)"),
    (lambda: t.Variable(1).assign(0.5), TypeError, "assign", "float32", "int32"),
    (lambda: t.grad(t.sum)(I), TypeError, "grad", "int32", "floating"),
    (lambda: t.grad(t.exp)(X), ValueError, "grad", "(2, 3)", "scalar"),
    (lambda: t.grad(t.sum, 1)(X), ValueError, "grad", "argnums=1", "1 positional"),
    (lambda: t.grad(t.sum, has_aux=True)(X), TypeError, "grad", "Array", "pair"),
    (lambda: t.variable_grad(lambda: 1.0, [X]), TypeError, "variable_grad", "ndarray", "Variable"),
    (lambda: t.jit(lambda s: s)({1}), TypeError, "jit", "hashable", "set"),
    (lambda: t.jit(t.exp).repeat(0, X), ValueError, "repeat", "0", "at least 1"),
    (lambda: t.scan(lambda c, x: c, 0, X), TypeError, "scan", "Array", "pair"),
    (lambda: t.scan(lambda c, x: ([c], x), 0, X), TypeError, "scan", "[array]", "array"),
    (lambda: t.scan(lambda c, x: (x, x), 0.0, X), ValueError, "scan", "(3,)"),
    (lambda: t.scan(lambda c, x: (c, x), 0), ValueError, "scan", "length"),
    (lambda: t.cond(True, lambda: 1, lambda: None), TypeError, "cond", "None", "array"),
    (lambda: t.Device("cuda:99"), t.DeviceError, "cuda"),
]


@pytest.mark.parametrize("row", BAD_CALLS, ids=[row[2] for row in BAD_CALLS])
def test_message(row):
    call, exception, *parts = row
    with t.device("cpu"), pytest.raises(exception, match=".*".join(map(re.escape, parts))):
        call()
