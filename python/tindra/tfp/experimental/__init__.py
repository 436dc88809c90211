"""`tfp.experimental`."""

from tindra.tfp._refusals import missing_from
from tindra.tfp.experimental import distributions as distributions
from tindra.tfp.experimental import mcmc as mcmc

__getattr__ = missing_from("experimental")
