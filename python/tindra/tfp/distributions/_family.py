"""Makes the class of a family from a function that gives the engine's distribution."""

import inspect
from collections.abc import Callable
from typing import Any

from tindra import distributions as engine
from tindra.tf._tensors import as_dtype, tensor
from tindra.tfp.distributions._base import Distribution

# These change no result: sums are accurate, and densities are zero outside the support, anyway.
_OPTIONS = {
    "validate_args",
    "allow_nan_stats",
    "name",
    "experimental_use_kahan_sum",
    "force_probs_to_zero_outside_support",
    "require_integer_total_count",
}
_NOT_FLOATS = "dimension", "dtype"


class Family(Distribution):
    _make: Callable[..., engine.Distribution]
    __signature__: inspect.Signature
    _onto_support: Callable[[Any], Any] | None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        options = {name: kwargs.pop(name) for name in _OPTIONS & kwargs.keys()}
        try:
            call = self.__signature__.bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{type(self).__name__}{self.__signature__}: {error}") from None
        call.apply_defaults()
        numeric = " ".join(name for name in call.arguments if name not in _NOT_FLOATS)
        self._float = self._keep(call.arguments | options, numeric)
        self._dtype = as_dtype(call.arguments.get("dtype", self._float))
        self._engine()  # It checks the arguments.

    def _engine(self) -> engine.Distribution:
        given = {name: vars(self)[name] for name in self.__signature__.parameters}
        for name, x in given.items():
            if x is not None and name not in _NOT_FLOATS:
                given[name] = tensor(x, self._float)
        return self._make(**given)

    def _default_event_space_bijector(self) -> Any:
        return self._onto_support and self._onto_support(self)


def family(
    name: str,
    make: Callable[..., engine.Distribution],
    onto_support: Callable[[Any], Any] | None = None,
    base: type[Family] = Family,
) -> Any:
    """The parameters of `make` are the class's. A family with no `onto_support` is discrete."""
    plain = [p.replace(annotation=p.empty) for p in inspect.signature(make).parameters.values()]
    members = {
        "__module__": "tindra.tfp.distributions",
        "_make": staticmethod(make),
        "__signature__": inspect.Signature(plain),
        "_onto_support": onto_support and staticmethod(onto_support),
        "_is_discrete": onto_support is None,
    }
    return type(name, (base,), members)


def either(name: str, **given: Any) -> Any:
    """The one of these arguments that is not None, by its name."""
    found = {key: x for key, x in given.items() if x is not None}
    if len(found) != 1:
        raise ValueError(f"{name}: expected exactly one of {' and '.join(given)}")
    return found
