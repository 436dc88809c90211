"""PyMC's log density and gradient, from PyTensor's Python code, as the reference for ours."""

import numpy as np
import pytensor

import tindra as td
import tindra.pymc


def in_python():
    return pytensor.config.change_flags(cxx="", mode="FAST_COMPILE", linker="py")


def ours(model):
    """A function from a point to its log density and gradients."""
    compiled = td.jit(td.value_and_grad(tindra.pymc.log_density(model)))

    def function(point):
        with td.default_float("float64"), td.device("cpu"):
            value, gradients = compiled({name: np.asarray(x) for name, x in point.items()})
            return value.item(), {name: x.numpy() for name, x in gradients.items()}

    return function


def assert_same_density(model, spread=0.5, tolerance=1e-8):
    """At two random points around PyMC's start."""
    with in_python():
        density, inputs, start = model.logp(), model.value_vars, model.initial_point(0)
        gradients = pytensor.grad(density, inputs, disconnected_inputs="ignore")
        theirs = pytensor.function(inputs, [density, *gradients], on_unused_input="ignore")
    function, rng = ours(model), np.random.default_rng(0)
    for _ in range(2):
        point = {name: x + rng.uniform(-spread, spread, x.shape) for name, x in start.items()}
        with in_python():
            expected, *slopes = theirs(*(point[each.name] for each in inputs))
        assert np.isfinite(expected)
        value, found = function(point)
        np.testing.assert_allclose(value, expected, tolerance)
        for each, slope in zip(inputs, slopes, strict=True):
            np.testing.assert_allclose(
                found[each.name], slope, tolerance, tolerance, equal_nan=False, err_msg=each.name
            )
