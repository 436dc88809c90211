"""The parts of the array API standard that the table of operations cannot hold."""

import math
import operator

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tindra as t
from operation_table import HOLES, INTEGERS, WILD, pairs
from processes import run_python

FLOATS = ["float32", "float64"]
COMPLEX = ["complex64", "complex128"]


def test_an_array_leads_to_its_namespace():
    x = t.ones(2)
    assert x.__array_namespace__() is x.__array_namespace__(api_version="2023.12") is t
    assert t.__array_api_version__ == "2024.12"
    with pytest.raises(ValueError, match=r"__array_namespace__: received '1999\.01'"):
        x.__array_namespace__(api_version="1999.01")
    assert (t.e, t.pi, t.inf, math.isnan(t.nan)) == (math.e, math.pi, math.inf, True)
    assert x[t.newaxis].shape == (1, 2)


def test_the_namespace_describes_itself(device):
    info = t.__array_namespace_info__()
    assert info.default_device() == device
    assert device in info.devices()
    assert info.capabilities()["boolean indexing"]
    assert list(info.dtypes(device=device)) == ["bool", *INTEGERS, *FLOATS, *COMPLEX]
    assert list(info.dtypes(kind=("bool", "real floating"))) == ["bool", *FLOATS]
    with t.default_float("float64"):
        assert info.default_dtypes()["real floating"] == t.float64
    assert info.default_dtypes()["indexing"] == t.argsort(t.ones(2)).dtype


def test_types_are_described_as_numpy_describes_them():
    for name in FLOATS + INTEGERS:
        ours, theirs = (t.finfo, np.finfo) if name in FLOATS else (t.iinfo, np.iinfo)
        for field, value in ours(t.ones(1, dtype=name))._asdict().items():
            assert str(value) == name if field == "dtype" else value == getattr(theirs(name), field)
    kinds = ["bool", "signed integer", "unsigned integer", "integral", "real floating", "numeric"]
    for name in ["bool", *FLOATS, *COMPLEX, *INTEGERS]:
        for kind in [*kinds, "complex floating", ("bool", "real floating")]:
            assert t.isdtype(getattr(t, name), kind) == np.isdtype(np.dtype(name), kind)
    assert t.isdtype(t.int8, (t.int8, "bool"))
    for group in [FLOATS + COMPLEX, INTEGERS]:
        for a, b in zip(*pairs(np.array(group, object)), strict=True):
            assert t.can_cast(a, b) == np.can_cast(a, b)


def test_arrays_never_change(on_cpu):
    x = alias = t.asarray([1, 2])
    x += 3
    assert (x.tolist(), alias.tolist(), complex(x[0])) == ([4, 5], [1, 2], 4)
    with pytest.raises(TypeError, match="an array cannot be changed; scatter"):
        operator.setitem(x, 0, 1)


def test_scalar_and_empty_masks(on_cpu):
    x = t.ones((2, 3))
    assert [x[t.asarray(flag)].shape for flag in [True, False]] == [(1, 2, 3), (0, 2, 3)]
    assert x[t.zeros(0, dtype="bool")].shape == (0, 3)


@pytest.mark.parametrize("dtype", FLOATS)
def test_neighbours_and_lengths_at_the_ends_of_the_range(device, dtype):
    info = np.finfo(dtype)
    a, b = pairs(np.array([*WILD, info.max, -info.max, info.smallest_subnormal], dtype))
    far = np.array([info.max / 2, info.smallest_normal], dtype)
    neighbours, lengths = t.nextafter(a, b), t.hypot(far, far)
    slopes = t.grad(lambda x: t.hypot(*x))([t.zeros((), dtype=dtype)] * 2)
    t.evaluate(neighbours, lengths, *slopes)
    with np.errstate(over="ignore"):
        expected = np.nextafter(a, b)
    assert_array_equal(neighbours, expected, strict=True)
    assert_allclose(lengths, np.hypot(far, far), 4 * info.eps)
    assert [slope.item() for slope in slopes] == [0, 0]


def test_zeros_keep_their_signs(device):
    zeros = np.array([0.0, -0.0], "float32")
    a, b = pairs(np.array([*zeros, 2, -2, 3, -3], "float32"))
    calls = [(name, zeros) for name in ["expm1", "log1p", "sinh", "asinh", "atanh"]]
    calls += [(name, a[b != 0], b[b != 0]) for name in ["floor_divide", "remainder"]]
    results = [getattr(t, name)(*args) for name, *args in calls]
    t.evaluate(*results)
    for (name, *args), result in zip(calls, results, strict=True):
        assert np.asarray(result).tobytes() == getattr(np, name)(*args).tobytes(), name


def test_a_long_sort_is_stable(device):
    x = np.random.default_rng(0).integers(-50, 50, 5003).astype("int16")
    assert_array_equal(t.argsort(x), np.argsort(x, stable=True))


def test_nonzero_and_unique(device):
    more = [np.zeros((0, 2)), np.array([True, False, True])] if device.name == "cpu" else []
    for x in [HOLES, *more]:
        assert [at.tolist() for at in t.nonzero(x)] == [at.tolist() for at in np.nonzero(x)]
        found, expected = t.unique_all(x), np.unique_all(x)
        t.evaluate(*found)
        assert found._fields == expected._fields
        for ours, theirs in zip(found, expected, strict=True):
            assert ours.shape == theirs.shape
            assert_array_equal(ours, theirs)


def test_the_shorter_forms_of_unique():
    x = [3, 1, 3]
    with t.device("cpu"):
        assert t.unique_values(x).tolist() == [1, 3]
        assert t.unique_counts(x).counts.tolist() == [1, 2]
        assert t.unique_inverse(x).inverse_indices.tolist() == [1, 0, 1]
        assert t.jit(lambda w: w[t.unique_values(x)])(t.arange(4)).tolist() == [1, 3]


def test_statistical_modules_load_at_first_use():
    script = """
        import sys
        print("tindra.special" in sys.modules, t.special.__name__, hasattr(t, "absent"))
    """
    assert run_python(script, t.Device("cpu")).split() == ["False", "tindra.special", "False"]
