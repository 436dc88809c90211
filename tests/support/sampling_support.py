"""What the sampler's tests share."""

import warnings

import tindra as td
from tindra import mcmc


def quietly(log_density, parameters, **options):
    """A fit whose warnings are only in `fit.warnings`."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", mcmc.SamplingWarning)
        return mcmc.sample(log_density, parameters, **options)


def standard_normal(p):
    return -sum(td.sum(x**2) for x in p.values()) / 2
