"""The base of distributions, which a program may subclass."""

import math
from collections.abc import Callable
from typing import Any

import tindra
from tindra import Array
from tindra import distributions as engine
from tindra.tf._documenting import documented, name_functions
from tindra.tf._shapes import TensorShape
from tindra.tf._staging import is_traced
from tindra.tf._tensors import as_dtype, ints, tensor
from tindra.tfp import random
from tindra.tfp._component import Component
from tindra.tfp._tensors import as_float, shape_tensor

FULLY_REPARAMETERIZED = "FULLY_REPARAMETERIZED"
NOT_REPARAMETERIZED = "NOT_REPARAMETERIZED"

# The engine's name for each method that a subclass may define, after an underscore.
_METHODS = {
    name: name.removesuffix("_function")
    for name in """
        log_prob cdf log_cdf survival_function log_survival_function quantile mean variance stddev
        mode covariance entropy
    """.split()  # noqa: SIM905
}


def _of_value(method: str) -> Callable[..., Array]:
    def call(self: "Distribution", value: Any, name: Any = None) -> Any:
        return self._call(method, as_float(value, self._float))

    return call


def _statistic(method: str) -> Callable[..., Array]:
    def call(self: "Distribution", name: Any = None) -> Any:
        result = tensor(self._call(method), self.dtype if method == "mode" else None)
        if not (self.allow_nan_stats or is_traced(result)) and tindra.isnan(result).any():
            raise ValueError(
                f"{self.name}: its {method} is undefined, and allow_nan_stats is false"
            )
        return result

    return call


class Distribution(Component):
    """A batch of distributions over values of `dtype`.

    A subclass defines `_log_prob`, `_sample_n`, `_batch_shape`, `_event_shape` and so on. A
    built-in one may instead define `_engine`, which serves whatever it does not define.
    `reparameterization_type` says whether draws have gradients, `parameters` are what `copy` passes
    on, and `graph_parents` has no effect.
    """

    allow_nan_stats = True
    _dtype: Any  # Of an outcome.
    _float: Any  # Of a density.
    _is_discrete = False

    def __init__(
        self,
        dtype: Any,
        reparameterization_type: Any,
        validate_args: bool,
        allow_nan_stats: bool,
        parameters: dict[str, Any] | None = None,
        graph_parents: Any = None,
        name: str | None = None,
    ) -> None:
        self._dtype, self._name = as_dtype(dtype), name
        self._float = self._dtype if self._dtype.is_floating else tindra.float32
        self._is_discrete = not self._dtype.is_floating
        self.validate_args, self.allow_nan_stats = validate_args, allow_nan_stats
        self.parameters = {
            k: x for k, x in (parameters or {}).items() if k not in ("self", "__class__")
        }
        vars(self)["reparameterization_type"] = reparameterization_type

    def _inherit(self, part: Any) -> None:
        """Takes the types of a distribution that this one is made from."""
        self._dtype, self._float = checked(type(self).__name__, part)._dtype, part._float
        self._is_discrete = part._is_discrete

    def _engine(self) -> engine.Distribution:
        return _Defined(self)

    def _call(self, method: str, *args: Any) -> Any:
        own = getattr(self, f"_{method}", None)
        return own(*args) if own else getattr(self._engine(), _METHODS[method])(*args)

    def _shape_of(self, which: str) -> TensorShape:
        for name in f"_{which}_shape", f"_{which}_shape_tensor":
            if hasattr(self, name):
                return TensorShape(ints(getattr(self, name)()))
        if type(self)._engine is Distribution._engine:
            raise NotImplementedError(f"{type(self).__name__} must define _{which}_shape")
        return TensorShape(getattr(self._engine(), f"{which}_shape"))

    @property
    def name(self) -> str:
        """The name that it was given, or that of its class."""
        return self._name or type(self).__name__

    @property
    def dtype(self) -> Any:
        """The type of its values."""
        return self._dtype

    @property
    def reparameterization_type(self) -> Any:
        """Whether its draws have gradients for its parameters."""
        usual = NOT_REPARAMETERIZED if self._is_discrete else FULLY_REPARAMETERIZED
        return vars(self).get("reparameterization_type", usual)

    @property
    def batch_shape(self) -> Any:
        """The shape of the batch of distributions."""
        return self._shape_of("batch")

    @property
    def event_shape(self) -> Any:
        """The shape of one outcome."""
        return self._shape_of("event")

    def batch_shape_tensor(self, name: Any = None) -> Any:
        """`batch_shape`, as a tensor."""
        return shape_tensor(self.batch_shape)

    def event_shape_tensor(self, name: Any = None) -> Any:
        """`event_shape`, as a tensor."""
        return shape_tensor(self.event_shape)

    def is_scalar_batch(self, name: Any = None) -> Any:
        """Whether the batch has no axes."""
        return tensor(len(self.batch_shape) == 0)

    def is_scalar_event(self, name: Any = None) -> Any:
        """Whether an outcome has no axes."""
        return tensor(len(self.event_shape) == 0)

    def sample(self, sample_shape: Any = (), seed: Any = None, name: Any = None) -> Any:
        """Draws, with the axes of `sample_shape` first.

        A `seed` gives other draws than the library's.
        """
        shape, seed = ints(sample_shape), random.sanitize_seed(seed)
        if own := getattr(self, "_sample_n", None):
            draws = tensor(own(math.prod(shape), seed))
            return draws.reshape((*shape, *draws.shape[1:]))
        return tensor(self._engine().sample(tindra.astype(seed, tindra.uint32), shape), self.dtype)

    def prob(self, value: Any, name: Any = None) -> Any:
        """The density or mass at `value`."""
        return tindra.exp(self.log_prob(value))

    def unnormalized_log_prob(self, value: Any, name: Any = None) -> Any:
        """The log density at `value`, up to a constant."""
        return self.log_prob(value)

    log_prob = documented(
        _of_value("log_prob"), "The log density or mass at `value`, and -inf outside the support."
    )
    cdf = documented(_of_value("cdf"), "The chance of at most `value`.")
    log_cdf = documented(_of_value("log_cdf"), "The log of the chance of at most `value`.")
    survival_function = documented(
        _of_value("survival_function"), "The chance of more than `value`."
    )
    log_survival_function = documented(
        _of_value("log_survival_function"), "The log of the chance of more than `value`."
    )
    quantile = documented(_of_value("quantile"), "The outcome whose `cdf` is `value`.")
    mean = documented(_statistic("mean"), "The mean of each element.")
    variance = documented(_statistic("variance"), "The variance of each element.")
    stddev = documented(_statistic("stddev"), "The standard deviation of each element.")
    mode = documented(_statistic("mode"), "The likeliest outcome.")
    covariance = documented(
        _statistic("covariance"), "The covariance of outcomes that are vectors."
    )
    entropy = documented(_statistic("entropy"), "The entropy, in nats.")

    def kl_divergence(self, other: "Distribution", name: Any = None) -> Any:
        """The Kullback-Leibler divergence of `other` from it."""
        from tindra.tfp.distributions._divergence import kl_divergence  # It imports this module.

        return kl_divergence(self, other)

    def cross_entropy(self, other: "Distribution", name: Any = None) -> Any:
        """The mean under it of minus the log density of `other`."""
        return self.entropy() + self.kl_divergence(other)

    def experimental_sample_and_log_prob(
        self, sample_shape: Any = (), seed: Any = None, name: Any = None
    ) -> tuple[Any, Any]:
        """The draws for `sample_shape` and `seed`, and their log densities."""
        draws = self.sample(sample_shape, seed)
        return draws, self.log_prob(draws)

    def experimental_default_event_space_bijector(self) -> Any:
        """The map from all reals onto the support, or None if there is no such map."""
        return self._default_event_space_bijector()

    def _default_event_space_bijector(self) -> Any:
        raise NotImplementedError(f"{type(self).__name__} has no default event space bijector")

    def __repr__(self) -> str:
        return (
            f"<tfp.distributions.{type(self).__name__} '{self.name}' "
            f"batch_shape={list(self.batch_shape)} event_shape={list(self.event_shape)} "
            f"dtype={self.dtype.name}>"
        )


class _Defined(engine.Distribution):
    """What a subclass's own methods make."""

    def __init__(self, owner: Distribution) -> None:
        self._owner = owner
        for ours, theirs in _METHODS.items():
            if method := getattr(owner, f"_{ours}", None):
                setattr(self, f"_{theirs}", lambda *args, f=method: tensor(f(*args)))
        if hasattr(owner, "_sample_n"):
            self._sample = self._draw
        super().__init__(
            {"type": tindra.zeros((), dtype=owner._float)},
            support=engine.Support(kind="integer" if owner._is_discrete else "continuous"),
            batch_shape=owner.batch_shape,
            event_shape=owner.event_shape,
        )

    def _draw(self, key: Array, batch: tuple[int, ...]) -> Any:
        return broadcast_draws(self._owner, batch, key)


def broadcast_draws(distribution: Distribution, batch: tuple[int, ...], seed: Any) -> Any:
    """Independent draws for each place of `batch`, which the distribution's own broadcasts to."""
    own = (1,) * (len(batch) - len(distribution.batch_shape)) + tuple(distribution.batch_shape)
    repeats = [n if m == 1 else 1 for n, m in zip(batch, own, strict=True)]
    event, rank = tuple(distribution.event_shape), len(batch)
    draws = distribution.sample(repeats, seed).reshape((*repeats, *own, *event))
    paired = [axis + side for axis in range(rank) for side in (0, rank)]
    return tindra.permute_dims(draws, (*paired, *range(2 * rank, draws.ndim))).reshape(
        batch + event
    )


def checked(operation: str, distribution: Any) -> Distribution:
    if not isinstance(distribution, Distribution) or not hasattr(distribution, "_float"):
        kind = type(distribution).__name__
        raise TypeError(f"{operation}: received {kind}, expected a distribution of one tensor")
    return distribution


def engine_of(distribution: Distribution) -> engine.Distribution:
    """For a combinator, which must also see the density that a subclass of a family defines."""
    own = getattr(distribution, "_log_prob", None)
    is_programs = own is not None and not own.__module__.startswith("tindra.")
    return _Defined(distribution) if is_programs else distribution._engine()


name_functions(vars(Distribution), "Distribution.")
