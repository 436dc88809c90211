"""Sums of probabilities that are all zero."""

import numpy as np
from scipy import special

import tindra as td


def test_logsumexp_of_nothing_possible():
    x = np.array([[-np.inf, -np.inf], [0.5, -np.inf], [1, 2]])
    np.testing.assert_allclose(td.special.logsumexp(x, axis=1), special.logsumexp(x, 1))
    expected = np.vstack([[0, 0], special.softmax(x[1:], 1)])
    for first in 0, 1:
        gradient = td.grad(lambda x, first=first: td.sum(td.special.logsumexp(x, axis=1)[first:]))
        np.testing.assert_allclose(gradient(td.asarray(x)), expected)


def test_logsumexp_keeps_what_is_not_finite():
    x = np.array([[np.inf, 0], [np.inf, -np.inf], [np.nan, 0], [np.nan, -np.inf]])
    np.testing.assert_array_equal(td.special.logsumexp(x, axis=1), [np.inf, np.inf, np.nan, np.nan])
    np.testing.assert_array_equal(td.special.logsumexp(np.zeros((1, 0)), axis=1), [-np.inf])
