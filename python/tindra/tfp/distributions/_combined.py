"""Transformed distributions and mixtures."""

from collections.abc import Sequence
from typing import Any

from tindra import distributions as engine
from tindra.tfp import bijectors
from tindra.tfp._refusals import unsupported
from tindra.tfp.bijectors._base import engine_of as engine_map
from tindra.tfp.distributions._base import NOT_REPARAMETERIZED, Distribution, checked, engine_of


class TransformedDistribution(Distribution):
    """The image of the continuous `distribution` under `bijector`.

    A subclass passes its own `parameters`.
    """

    distribution: Distribution
    bijector: bijectors.Bijector

    def __init__(
        self,
        distribution: Distribution,
        bijector: bijectors.Bijector,
        validate_args: bool = False,
        parameters: dict[str, Any] | None = None,
        name: str | None = None,
    ) -> None:
        self._keep({k: x for k, x in locals().items() if k != "parameters"})
        self._inherit(distribution)
        self._engine()  # It checks the arguments.

    def _engine(self) -> engine.Distribution:
        inner = engine_map("TransformedDistribution", self.bijector)
        return engine.Transformed(engine_of(self.distribution), inner)

    def _default_event_space_bijector(self) -> Any:
        inner = self.distribution.experimental_default_event_space_bijector()
        return inner and self.bijector(inner)


class _Mixed(Distribution):
    @property
    def reparameterization_type(self) -> Any:
        return NOT_REPARAMETERIZED

    def _default_event_space_bijector(self) -> None:
        return None


class Mixture(_Mixed):
    """A draw of the categorical `cat` picks one of the list `components`."""

    cat: Distribution

    def __init__(
        self,
        cat: Distribution,
        components: Sequence[Distribution],
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str | None = None,
    ) -> None:
        self._keep(locals())
        self.components = [checked("Mixture", each) for each in components]
        self.num_components = len(components)
        self._engine()  # It checks the arguments.
        self._inherit(components[0])

    def _engine(self) -> engine.Distribution:
        weights = engine_of(checked("Mixture", self.cat))
        return engine.Mixture(weights, [engine_of(each) for each in self.components])


class MixtureSameFamily(_Mixed):
    """A draw of `mixture_distribution` picks along the last batch axis of
    `components_distribution`.

    `reparameterize` is refused.
    """

    mixture_distribution: Distribution
    components_distribution: Distribution

    def __init__(
        self,
        mixture_distribution: Distribution,
        components_distribution: Distribution,
        reparameterize: bool = False,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str | None = None,
    ) -> None:
        self._keep(locals())
        unsupported("MixtureSameFamily", reparameterize=reparameterize)
        self._inherit(components_distribution)
        self._engine()  # It checks the arguments.

    def _engine(self) -> engine.Distribution:
        weights = engine_of(checked("MixtureSameFamily", self.mixture_distribution))
        return engine.Mixture(weights, engine_of(self.components_distribution))
