"""The Kullback-Leibler divergence."""

import math
from collections.abc import Callable
from typing import Any

from tindra import distributions as engine
from tindra.tfp._tensors import sum_last
from tindra.tfp.distributions._base import checked, engine_of
from tindra.tfp.distributions._shaping import Independent, Sample

_Rule = Callable[..., Any]
_rules: dict[tuple[type, type], _Rule] = {}


class RegisterKL:
    """A decorator for the function that gives the divergence between `dist_cls_a` and
    `dist_cls_b`.
    """

    def __init__(self, dist_cls_a: type, dist_cls_b: type) -> None:
        self._classes = dist_cls_a, dist_cls_b

    def __call__(self, kl_fn: _Rule) -> _Rule:
        _rules[self._classes] = kl_fn
        return kl_fn


def kl_divergence(
    distribution_a: Any, distribution_b: Any, allow_nan_stats: bool = True, name: Any = None
) -> Any:
    """The Kullback-Leibler divergence of `distribution_b` from `distribution_a`."""
    a, b = checked("kl_divergence", distribution_a), checked("kl_divergence", distribution_b)
    for first in type(a).__mro__:
        for second in type(b).__mro__:
            if rule := _rules.get((first, second)):
                return rule(a, b, name=name)
    return engine.kl_divergence(engine_of(a), engine_of(b))


def _of_parts(a: Any, b: Any) -> Any:
    if a.event_shape != b.event_shape or a.distribution.event_shape != b.distribution.event_shape:
        raise ValueError(f"kl_divergence: received {a} and {b}, expected the same events")
    return kl_divergence(a.distribution, b.distribution)


RegisterKL(Sample, Sample)(lambda a, b, name: math.prod(a._draws) * _of_parts(a, b))
RegisterKL(Independent, Independent)(
    lambda a, b, name: sum_last(_of_parts(a, b), a.reinterpreted_batch_ndims)
)
