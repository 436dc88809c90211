"""Values, gradients and training histories agree with those of Keras on JAX."""

import pytest
from keras_support import assert_same
from reference_cases import CASES, compute

ON_OPENCL = {"lstm-masked", "gru-initial_state", "rnn-simple", "fit-lstm"}


@pytest.mark.filterwarnings("ignore:You are passing weight as `float`")
@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[pytest.mark.opencl] * (name in ON_OPENCL)) for name in CASES],
)
def test_agrees_with_jax(device, references, name):
    actual, expected = compute(name), references[name]
    assert_same(actual, expected, 1e-4 if name.startswith("fit") else 2e-5)
    assert [x.dtype for x in actual] == [x.dtype for x in expected]
