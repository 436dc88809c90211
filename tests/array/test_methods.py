"""An array's methods against NumPy's."""

import numpy as np
import pytest

import tindra as td

pytestmark = pytest.mark.usefixtures("on_cpu")

HOST = np.random.default_rng(0).normal(0, 30, (2, 1, 3)).astype("float32")
CALLS = """
    x.sum() x.sum(0) x.sum((0,2),keepdims=True) x.prod(2) x.mean(axis=-1) x.std(ddof=1) x.var(0)
    x.max(2) x.min() x.argmax() x.argmin(-1) (x>0).any(0) (x>0).all() x.cumsum() x.cumprod(2)
    x.reshape(3,2) x.reshape((-1,)) x.flatten() x.ravel() x.squeeze() x.squeeze(1) x.transpose()
    x.transpose(1,0,2) x.transpose((2,0,1)) x.swapaxes(0,-1) x.astype("int32") x.astype(np.float16)
    x.clip(-1,1) x.clip(max=0) x.copy() x.round() x.round(1) x.round(-1) x.astype("int32").round(-1)
    x.dot(x[0,0]) x.dot(2) x.repeat(2) x.repeat(2,0) x.take([4,0]) x.take([1],0) x.argsort()
    x.diagonal(0,0,2) x.trace(0,0,2) (x>0).nonzero()[2] abs(x).cumsum().searchsorted(50)
    x.astype("f2") x.conj() divmod(x,7)[1] x.nbytes x.itemsize round(x.sum(),2) round(x.max())
""".split()  # noqa: SIM905


@pytest.mark.parametrize("call", CALLS)
def test_a_method_gives_what_numpys_does(call):
    found, expected = (np.asarray(eval(call, {"x": x, "np": np})) for x in (td.asarray(HOST), HOST))
    assert (found.shape, found.dtype.kind) == (expected.shape, expected.dtype.kind)
    np.testing.assert_allclose(found, expected, rtol=1e-5)


def test_numpys_functions_still_give_numpys_arrays():
    x = td.asarray(HOST)
    assert type(np.mean(x)) is np.float32
    assert type(np.reshape(x, -1)) is type(np.concatenate([x, x])) is type(x.numpy()) is np.ndarray
    assert td.jit(lambda x: x.reshape(np.shape(x)[::-1]))(x).shape == (3, 1, 2)


def test_a_type_equals_numpys():
    assert td.float32 == np.float32 == td.float32 == np.dtype("float32")
    assert (td.float64, td.bool) == (float, bool)
    assert td.float32 not in (np.float64, float, np.floating, object, None)


def test_pythons_types_narrow_nothing():
    assert td.asarray(np.array([0.1])).astype(float).item() == 0.1
    assert td.asarray(np.array([2**40 + 5])).astype(int).item() == 2**40 + 5
