"""A joint distribution with some of its parts fixed, and the bijector onto the others."""

from typing import Any, NamedTuple

from tindra.tf import nest
from tindra.tf._tensors import ints
from tindra.tfp import bijectors
from tindra.tfp._tensors import as_float, shape_tensor
from tindra.tfp.bijectors._joint import Joint
from tindra.tfp.distributions._joint import JointDistribution, Parts


class UnnormalizedLogProbParts(NamedTuple):
    pinned: Any
    unpinned: Any


class JointDistributionPinned:
    """A joint `distribution`, with the parts in `args` or `kwargs` observed."""

    def __init__(
        self, distribution: JointDistribution, *args: Any, name: Any = None, **kwargs: Any
    ) -> None:
        if not isinstance(distribution, JointDistribution):
            kind = type(distribution).__name__
            raise TypeError(
                f"JointDistributionPinned: received {kind}, expected a joint distribution"
            )
        self.distribution, self.name = distribution, name or f"Pinned{distribution.name}"
        self.pins = distribution._parse(list(distribution._outline), args, kwargs, False)
        self._free = [each for each in distribution._outline if each not in self.pins]

    def _pack(self, parts: Parts, names: Any = None) -> Any:
        chosen = self._free if names is None else names
        return self.distribution._model.pack({name: parts[name] for name in chosen})

    def _terms(self, args: Any, kwargs: Parts) -> Parts:
        joint = self.distribution
        return joint._terms(self.pins | joint._parse(self._free, args, kwargs, True))

    @property
    def dtype(self) -> Any:
        """The types of the free parts."""
        return self._pack({name: d.dtype for name, d in self.distribution._outline.items()})

    @property
    def batch_shape(self) -> Any:
        """The shape of the batch."""
        return self.distribution._shapes("batch", self._free)

    @property
    def event_shape(self) -> Any:
        """The shapes of the free parts."""
        return self.distribution._shapes("event", self._free)

    def batch_shape_tensor(self) -> Any:
        """`batch_shape`, as tensors."""
        return nest.map_structure(shape_tensor, self.batch_shape)

    def event_shape_tensor(self) -> Any:
        """`event_shape`, as tensors."""
        return nest.map_structure(shape_tensor, self.event_shape)

    def experimental_pin(self, *args: Any, **kwargs: Any) -> "JointDistributionPinned":
        """The same, with the parts in `args` or `kwargs` observed too."""
        more = self.distribution._parse(self._free, args, kwargs, False)
        return JointDistributionPinned(self.distribution, self.pins | more)

    def sample_unpinned(self, sample_shape: Any = (), seed: Any = None) -> Any:
        """Draws of the free parts, of `sample_shape` from `seed`. They do not follow the
        posterior.
        """
        return self._pack(self.distribution._draw(ints(sample_shape), seed, self.pins))

    def sample_and_log_weight(self, sample_shape: Any = (), seed: Any = None) -> tuple[Any, Any]:
        """The draws of `sample_unpinned` for `sample_shape` and `seed`, and their `log_weight`."""
        draws = self.sample_unpinned(sample_shape, seed)
        return draws, self.log_weight(draws)

    def log_weight(self, *args: Any, **kwargs: Any) -> Any:
        """The log density of the observed parts, given the free ones in `args` or `kwargs`."""
        terms = self._terms(args, kwargs)
        return sum(terms[name] for name in self.pins)

    def unnormalized_log_prob(self, *args: Any, **kwargs: Any) -> Any:
        """The joint log density, at the free parts in `args` or `kwargs`."""
        return sum(self._terms(args, kwargs).values())

    def unnormalized_log_prob_parts(self, *args: Any, **kwargs: Any) -> UnnormalizedLogProbParts:
        """Its terms for the observed and the free parts, at those in `args` or `kwargs`."""
        terms = self._terms(args, kwargs)
        return UnnormalizedLogProbParts(self._pack(terms, self.pins), self._pack(terms))

    log_prob, log_prob_parts = unnormalized_log_prob, unnormalized_log_prob_parts

    def experimental_default_event_space_bijector(self, *args: Any, **kwargs: Any) -> Any:
        """The map onto the supports of the free parts, after pinning those in `args` or
        `kwargs`.
        """
        return _OntoSupport(self.experimental_pin(*args, **kwargs))


def _bijector_of(distribution: Any) -> Any:
    return distribution.experimental_default_event_space_bijector() or bijectors.Identity()


class _OntoSupport(Joint):
    """Each part's own bijector, which may depend on the values of the parts before it."""

    def __init__(self, pinned: JointDistributionPinned) -> None:
        self._pinned, self._joint = pinned, pinned.distribution
        self._outlines = {name: _bijector_of(self._joint._outline[name]) for name in pinned._free}
        self._order = nest.flatten(pinned._pack({name: name for name in pinned._free}))

    def _models(self) -> Any:
        return self._pinned._pack(self._outlines)

    def _apply(self, method: str, parts: list[Any]) -> list[Any]:
        joint, is_forward = self._joint, method.startswith("forward")
        names, ranks, given = list(joint._outline), joint._ranks, dict(self._pinned.pins)
        for name, x in zip(self._order, parts, strict=True):
            given[name] = as_float(x, joint._outline[name]._float)
            if is_forward:
                bijector = self._outlines[name]
                ranks[name] += bijector.forward_min_event_ndims - bijector.inverse_min_event_ndims

        def one(values: Parts) -> list[Any]:
            results = {}

            def choose(i: int, distribution: Any, is_root: bool) -> Any:
                x = values[names[i]]
                if names[i] not in self._outlines:
                    return x
                bijector = _bijector_of(distribution)
                results[names[i]] = getattr(bijector, method)(x)
                return bijector.forward(x) if is_forward else x

            joint._walk(choose)
            return [results[name] for name in self._order]

        mapped: list[Any] = joint._mapped(one, given, ranks)
        return mapped
