"""Operations on values that a float32 would round or overflow on the way."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tindra as t


@pytest.mark.parametrize("dtype", [np.int32, np.uint32, np.int64])
@pytest.mark.parametrize("ends", [None, (1700000010, 1700000050)])
def test_a_histogram_of_times(dtype, ends):
    times = np.arange(1700000000, 1700000100, dtype=dtype)
    assert t.histogram(times, 4, ends)[0].tolist() == np.histogram(times, 4, ends)[0].tolist()


def test_a_histogram_refuses_a_falling_range():
    with pytest.raises(IndexError, match="a range that falls"):
        t.histogram([1.0, 2.0], 3, (3, 1))[0].tolist()


def test_large_integers_that_differ_are_not_close():
    a = np.array([2**24, 2**24, -(2**31), 100], np.int32)
    b = np.array([2**24 + 1, 2**24, 2**31 - 1, 101], np.int32)
    for tolerances in ({"rtol": 0, "atol": 0}, {"rtol": 0.01, "atol": 0}):
        assert t.isclose(a, b, **tolerances).tolist() == np.isclose(a, b, **tolerances).tolist()


@pytest.mark.parametrize("beta", [14.0, 85.0, 100.0, 500.0])
def test_a_sharp_kaiser_window(beta):
    assert_allclose(t.fourier.kaiser(9, beta).numpy(), np.kaiser(9, beta), rtol=1e-4, atol=1e-37)


def test_coordinates_that_the_index_type_cannot_hold():
    rows, columns = t.unravel_index(np.array([-1], np.int8), (2, 300))
    assert (rows.tolist(), columns.tolist()) == ([1], [299])


def test_the_slope_of_exp2_holds_to_the_end_of_its_range():
    slopes = t.grad(lambda x: t.sum(t.exp2(x)))(np.float32([-3, 127.5, 300]))
    assert_allclose(slopes, np.log(2) * np.array([2**-3, 2**127.5, np.inf]), rtol=1e-6)
