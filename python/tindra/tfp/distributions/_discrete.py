"""The discrete families. As in TensorFlow Probability, counts are floats and choices are int32."""

from typing import Any

import tindra
from tindra import Array, nn, special
from tindra import distributions as engine
from tindra.tf._documenting import documented
from tindra.tf._tensors import tensor
from tindra.tfp._tensors import floats
from tindra.tfp.distributions._family import Family, either, family


class _Trials(Family):
    """One with a chance of success."""

    logits: Any
    probs: Any

    def logits_parameter(self, name: Any = None) -> Any:
        """The logits, whichever form it was given."""
        return tensor(self.logits) if self.probs is None else special.logit(tensor(self.probs))

    def probs_parameter(self, name: Any = None) -> Any:
        """The probabilities, whichever form it was given."""
        return special.expit(tensor(self.logits)) if self.probs is None else tensor(self.probs)


class _Choices(_Trials):
    """One with a chance for each position along the last axis."""

    def logits_parameter(self, name: Any = None) -> Any:
        """The logits, whichever form it was given."""
        return tensor(self.logits) if self.probs is None else tindra.log(tensor(self.probs))

    def probs_parameter(self, name: Any = None) -> Any:
        """The probabilities, whichever form it was given."""
        return nn.softmax(tensor(self.logits)) if self.probs is None else tensor(self.probs)


class _SoftTrial(_Trials):
    """Programs score grey levels and other fractions by a Bernoulli's cross-entropy."""

    def _log_prob(self, x: Array) -> Array:
        inner = self._engine()
        heads, tails = inner.log_prob(1), inner.log_prob(0)
        return tindra.where(x == 0, 0, heads) * x + tindra.where(x == 1, 0, tails) * (1 - x)


class _Overdispersed(_Trials):
    @classmethod
    def experimental_from_mean_dispersion(cls, mean: Any, dispersion: Any, **kwargs: Any) -> Any:
        """The one with `mean`, and a variance of `mean + dispersion * mean ** 2`.

        `kwargs` go to the class.
        """
        mean, dispersion = floats(mean, dispersion)
        return cls(1 / dispersion, logits=tindra.log(mean * dispersion), **kwargs)


def _negative_binomial(total_count: Any, logits: Any = None, probs: Any = None) -> Any:
    if "probs" in either("NegativeBinomial", logits=logits, probs=probs):
        return engine.NegativeBinomial(total_count=total_count, probs=probs)
    return engine.NegativeBinomial(total_count * tindra.exp(logits), total_count)


def _beta_binomial(total_count: Any, concentration1: Any, concentration0: Any) -> Any:
    return engine.BetaBinomial(total_count, concentration1, concentration0)


def _chances(name: str, logits: Any, probs: Any) -> Any:
    return either(name, logits=logits, probs=probs)


Bernoulli = documented(
    family(
        "Bernoulli",
        lambda logits=None, probs=None, dtype=tindra.int32: engine.Bernoulli(
            **_chances("Bernoulli", logits, probs)
        ),
        base=_SoftTrial,
    ),
    "A 1 or a 0 of `dtype`, by `logits` or `probs`.",
)
Binomial = documented(
    family(
        "Binomial",
        lambda total_count, logits=None, probs=None: engine.Binomial(
            total_count, **_chances("Binomial", logits, probs)
        ),
        base=_Trials,
    ),
    "The successes in `total_count` trials, by `logits` or `probs`.",
)
BetaBinomial = documented(
    family("BetaBinomial", _beta_binomial),
    "The successes in `total_count` trials, with a chance from "
    "`Beta(concentration1, concentration0)`.",
)
Geometric = documented(
    family(
        "Geometric",
        lambda logits=None, probs=None: engine.Geometric(**_chances("Geometric", logits, probs)),
        base=_Trials,
    ),
    "The failures before the first success, by `logits` or `probs`.",
)
Poisson = documented(
    family(
        "Poisson",
        lambda rate=None, log_rate=None: engine.Poisson(
            **either("Poisson", rate=rate, log_rate=log_rate)
        ),
    ),
    "The Poisson distribution, with `rate` or `log_rate`.",
)
NegativeBinomial = documented(
    family("NegativeBinomial", _negative_binomial, base=_Overdispersed),
    "The successes before `total_count` failures, by `logits` or `probs`.",
)
Categorical = documented(
    family(
        "Categorical",
        lambda logits=None, probs=None, dtype=tindra.int32: engine.Categorical(
            **_chances("Categorical", logits, probs)
        ),
        base=_Choices,
    ),
    "A position along the last axis of `logits` or `probs`, as `dtype`.",
)
OneHotCategorical = documented(
    family(
        "OneHotCategorical",
        lambda logits=None, probs=None, dtype=tindra.int32: engine.Multinomial(
            1, **_chances("OneHotCategorical", logits, probs)
        ),
        base=_Choices,
    ),
    "The `Categorical` of `logits` or `probs`, as a one-hot vector of `dtype`.",
)
OrderedLogistic = documented(
    family(
        "OrderedLogistic",
        lambda cutpoints, loc, dtype=tindra.int32: engine.OrderedLogistic(cutpoints, loc),
    ),
    "How many `cutpoints` lie below a logistic variable around `loc`, as `dtype`.",
)
Multinomial = documented(
    family(
        "Multinomial",
        lambda total_count, logits=None, probs=None: engine.Multinomial(
            total_count, **_chances("Multinomial", logits, probs)
        ),
        base=_Choices,
    ),
    "How often each position comes up in `total_count` draws, by `logits` or `probs`.",
)
