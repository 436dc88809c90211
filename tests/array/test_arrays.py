"""Arrays as Python objects: getting values in and out, types, operators and subscripts."""

import copy
import gc
import operator
import pickle
import weakref

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from numpy.testing import assert_array_equal

import tindra
from operation_table import INTEGERS

DTYPES = ["bool", *INTEGERS, "float32", "float64"]


@pytest.fixture(autouse=True)
def on_cpu():
    with tindra.device("cpu"):
        yield


@pytest.mark.parametrize("name", DTYPES)
def test_a_dtype_stands_for_its_name(name):
    dtype = getattr(tindra, name)
    assert dtype == name == dtype.name == str(dtype)
    assert dtype != "float16"
    assert {name: 1}[dtype] == 1
    assert np.dtype(dtype) == np.dtype(name) == dtype
    assert dtype.itemsize == np.dtype(name).itemsize
    assert pickle.loads(pickle.dumps(dtype)) is copy.deepcopy(dtype) is dtype
    for spelling in [dtype, name, np.dtype(name), np.dtype(name).type]:
        assert tindra.zeros(1, dtype=spelling).dtype is dtype


@pytest.mark.parametrize("name", DTYPES)
def test_numpy_arrays_come_back_unchanged(device, name):
    source = np.arange(24).reshape(2, 3, 4).astype(name)
    swapped = source.astype(source.dtype.newbyteorder())
    for x in [source, source.T, source[:, ::-2], swapped, source[0, 0, 1], source[:0]]:
        back = np.asarray(tindra.asarray(x).to_device(device))
        assert_array_equal(back, np.asarray(x, name), strict=True)


def test_an_array_shares_no_memory_with_numpy():
    source = np.ones(3)
    x = tindra.asarray(source)
    source[0] = np.asarray(x)[1] = 5
    assert x.tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        (True, "bool"),
        (3, "int32"),
        (2**31, "int64"),
        (2**63, "uint64"),
        (0.5, "float32"),
        ([], "float32"),
        ([[True], [False]], "bool"),
        ([1, True], "int32"),
        ([1, -(2**40)], "int64"),
        ((1, 0.5), "float32"),
        (range(3), "int32"),
        (np.float64(0.1), "float64"),
        ([np.ones(2, "int8")], "int8"),
    ],
)
def test_default_types(value, dtype):
    assert_array_equal(np.asarray(tindra.asarray(value)), np.asarray(value, dtype), strict=True)


def test_python_floats_reach_float64_unrounded():
    assert tindra.asarray([0.1], dtype="float64").tolist() == [0.1]
    assert (tindra.zeros((), dtype="float64") + 0.1).item() == 0.1


def test_lists_may_hold_traced_arrays():
    result = tindra.jit(lambda x: tindra.asarray([[x, 1], [2, x]]))(np.int8(5))
    assert (result.tolist(), result.dtype) == ([[5, 1], [2, 5]], "int8")


def test_floats_saturate_as_integers(device):
    x = np.array([np.nan, np.inf, -np.inf, 1e30, -1.9], "float32")
    results = {name: tindra.astype(x, name) for name in INTEGERS}
    tindra.evaluate(*results.values())
    for name, result in results.items():
        low, high = np.iinfo(name).min, np.iinfo(name).max
        assert result.tolist() == [0, high, low, high, max(low, -1)]


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        ("int64", "float32", "float32"),
        ("uint8", "int8", "int16"),
        ("uint32", "int32", "int64"),
        ("bool", "uint16", "uint16"),
        ("float32", "float64", "float64"),
        ("uint8", 1, "uint8"),
        ("bool", 1, "int32"),
        ("bool", True, "bool"),
        ("int64", 0.5, "float32"),
        ("float64", 0.5, "float64"),
        ("float32", np.sqrt(2), "float32"),
        ("float32", 2**40, "float32"),
    ],
)
def test_promotion(a, b, expected):
    x, y = tindra.ones(2, dtype=a), tindra.ones(2, dtype=b) if isinstance(b, str) else b
    assert (x + y).dtype == (y * x).dtype == tindra.result_type(a, b) == expected


OPERATORS = (
    "add sub mul truediv floordiv mod pow matmul and_ or_ xor lshift rshift eq ne lt le gt ge"
)


@pytest.mark.parametrize("name", OPERATORS.split())
def test_operators_take_numpy_arrays_on_either_side(name):
    f = getattr(operator, name)
    a, b = np.array([[7, 2], [3, 4]], "int32"), np.array([[2, 2], [4, 1]], "int32")
    x, y = tindra.asarray(a), tindra.asarray(b)
    for result in [f(x, y), f(a, y), f(x, b), f(a.tolist(), y)]:
        assert isinstance(result, tindra.Array)
        assert result.tolist() == f(a, b).tolist()


def test_numpy_scalars_defer_and_numpy_functions_read():
    x = tindra.asarray([1.0, 4.0])
    assert isinstance(np.float32(2) * x, tindra.Array)
    assert isinstance(np.float64(2) < x, tindra.Array)
    assert (np.sum(x), np.sqrt(x).tolist()) == (5, [1, 2])


def test_unary_operators_and_transposes():
    a = np.arange(-3, 3).reshape(1, 2, 3)
    for f in [operator.neg, operator.pos, abs, operator.invert, lambda x: x.T, lambda x: x.mT]:
        assert f(tindra.asarray(a)).tolist() == f(a).tolist()


def test_operators_defer_to_unknown_types():
    class Other:
        def __radd__(self, _):
            return "deferred"

    x = tindra.ones(2)
    assert x + Other() == "deferred"
    assert operator.eq(x, None) is False
    with pytest.raises(TypeError, match="unsupported operand"):
        x - "text"


def test_conversions_to_python():
    x = tindra.asarray([[1.5, 2], [3, 4]])
    assert (x.shape, x.ndim, x.size, len(x)) == ((2, 2), 2, 4, 2)
    assert [row.tolist() for row in x] == x.tolist() == [[1.5, 2], [3, 4]]
    assert (float(x[0, 0]), int(x[0, 0]), bool(x[0, 0]), x[0, 0].item()) == (1.5, 1, True, 1.5)
    assert "abc"[tindra.asarray(1)] == "b"
    assert f"{x[0, 0]:.2f} {x[0]}" == "1.50 [1.5 2. ]"
    assert repr(x[1]) == "Array([3., 4.], dtype=float32)"
    assert repr(tindra._core.placeholder((2,), "int8")) == "Array(traced, shape=(2,), dtype=int8)"
    assert pickle.loads(pickle.dumps(x)).tolist() == copy.deepcopy(x).tolist() == x.tolist()


def test_attributes_weak_references_and_identity():
    x = tindra.ones(2)
    x.mask = x
    assert tindra.asarray(x) is tindra.astype(x, "float32", copy=False) is x
    assert not hasattr(tindra.asarray(x, copy=True), "mask")
    assert len({x, x, tindra.ones(2)}) == 2
    reference = weakref.ref(x)
    del x
    gc.collect()
    assert reference() is None


def test_choosing_devices(device):
    x = tindra.ones(2)
    with tindra.device(device) as entered:
        assert entered == tindra.current_device() == tindra.Device(device.name)
        with tindra.device("cpu"):
            assert tindra.current_device().name == "cpu"
        assert tindra.current_device() == device
    assert x.to_device("cpu").device.name == tindra.zeros(1, device="cpu").device.name == "cpu"
    assert (x.to_device("cpu") + x.to_device(device)).tolist() == [2, 2]
    assert device in tindra.devices()


SHAPE = (3, 4, 2, 3)
BOUNDS = st.none() | st.integers(-6, 6) | st.just(10**30)
INDICES = st.one_of(
    st.integers(-2, 1),
    st.builds(slice, BOUNDS, BOUNDS, BOUNDS.filter(lambda step: step != 0)),
    st.sampled_from([None, ...]),
    hnp.arrays("int64", st.sampled_from([(), (1,), (3,), (2, 1)]), elements=st.integers(-2, 1)),
    hnp.arrays("bool", st.sampled_from([(3,), (4,), (4, 2)])),
)


@settings(max_examples=600, deadline=None, derandomize=True, database=None)
@given(st.lists(INDICES, max_size=5).map(tuple))
def test_subscripts_agree_with_numpy(key):
    source = np.arange(72).reshape(SHAPE)
    try:
        expected = source[key]
    except IndexError:
        with pytest.raises((IndexError, ValueError), match="subscript"):
            tindra.asarray(source)[key]
    else:
        assert_array_equal(np.asarray(tindra.asarray(source)[key]), expected, strict=True)
