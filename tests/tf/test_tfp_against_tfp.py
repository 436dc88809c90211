"""`tindra.tfp` gives what the real TensorFlow Probability gives."""

import numpy as np
import pytest
import tf_cases
import tfp_programs
from tf_support import assert_same

import tindra.tf as tf
from tindra import mcmc, tfp


@pytest.mark.parametrize("is_compiled", [False, True], ids=["eager", "compiled"])
@pytest.mark.parametrize("family", tfp_programs.CASES)
def test_cases(reference, family, is_compiled):
    expected, failures = reference("probability"), []
    for case in tfp_programs.CASES[family]:
        try:
            found = tf_cases.outcome(tf, case, is_compiled, tfp_programs.names(tf, tfp))
            assert_same(found, expected[case], 1e-4, is_compiled)
        except Exception as error:
            failures.append(f"{case}\n{error!r}")
    assert not failures, "\n\n".join(failures)


def assert_same_law(found, expected, by_chain, place):
    """The means of each element agree within their Monte Carlo errors."""
    series = [
        x.astype(float)[None] if by_chain else x.astype(float).swapaxes(0, 1)
        for x in (found, expected)
    ]
    error = np.hypot(*map(mcmc.mcse, series))
    gap = abs(series[0].mean((0, 1)) - series[1].mean((0, 1)))
    assert (gap <= 5 * error).all(), f"{place}: {gap} against an error of {error}"


# These follow from the target alone, and the others from the step sizes too.
OF_THE_TARGET = "target_log_prob", "energy", "free", "square"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("sampler", tfp_programs.SAMPLERS)
def test_samplers(reference, sampler):
    if isinstance(expected := reference("probability")[sampler.__name__], Exception):
        raise expected
    (draws, trace), (their_draws, their_trace) = found = sampler(tf, tfp), expected
    types = [tf.nest.map_structure(lambda x: f"{x.dtype}{x.shape}", each) for each in found]
    assert types[0] == types[1]

    by_chain = sampler is tfp_programs.hamiltonian
    for ours, theirs in zip(*map(tf.nest.flatten, (draws, their_draws)), strict=True):
        assert_same_law(ours, theirs, by_chain, "draws")
        assert_same_law(ours**2, theirs**2, by_chain, "squares")
    for name in trace.keys() & OF_THE_TARGET:
        assert_same_law(trace[name], their_trace[name], by_chain, name)
    # Adapted steps differ, as the methods do.
    tolerance = 0.03 if sampler is tfp_programs.random_walk else 0.25
    assert trace["is_accepted"].mean() == pytest.approx(
        their_trace["is_accepted"].mean(), abs=tolerance
    )
