"""The bijectors that map each element by itself."""

from typing import Any

import tindra
from tindra import Array
from tindra import bijectors as engine
from tindra.tf._tensors import tensor
from tindra.tfp.bijectors._base import Bijector, Plain


class Identity(Plain):
    """The map that changes nothing."""

    _engine = staticmethod(engine.Identity)


class Exp(Plain):
    """The exponential."""

    _engine = staticmethod(engine.Exp)


class Tanh(Plain):
    """The hyperbolic tangent."""

    _engine = staticmethod(engine.Tanh)


class Square(Plain):
    """`x ** 2`, for positive numbers."""

    _engine = staticmethod(engine.Square)


class Reciprocal(Plain):
    """`1 / x`."""

    _engine = staticmethod(engine.Reciprocal)


class NormalCDF(Plain):
    """The standard normal distribution function."""

    _engine = staticmethod(engine.NormalCDF)


class Log(Plain):
    """The natural logarithm."""

    def _engine(self) -> engine.Bijector:
        return engine.Invert(engine.Exp())


class Expm1(Plain):
    """`exp(x) - 1`."""

    _is_increasing = True
    _forward = staticmethod(tindra.expm1)
    _inverse = staticmethod(tindra.log1p)

    def _forward_log_det_jacobian(self, x: Array) -> Array:
        return x


class Log1p(Plain):
    """`log(1 + x)`."""

    def _engine(self) -> engine.Bijector:
        return engine.Invert(Expm1()._engine())


class Shift(Bijector):
    """Adds `shift`."""

    shift: Any

    def __init__(self, shift: Any, validate_args: bool = False, name: str | None = None) -> None:
        self._dtype = self._keep(locals(), "shift")

    def _engine(self) -> engine.Bijector:
        return engine.Shift(tensor(self.shift))


class Scale(Bijector):
    """Multiplies by `scale`, or by the exponential of `log_scale`."""

    scale: Any
    log_scale: Any

    def __init__(
        self,
        scale: Any = None,
        log_scale: Any = None,
        validate_args: bool = False,
        name: str | None = None,
    ) -> None:
        self._dtype = self._keep(locals(), "scale log_scale")
        if (scale is None) == (log_scale is None):
            raise ValueError("Scale: expected either scale or log_scale")

    def _engine(self) -> engine.Bijector:
        is_plain = self.log_scale is None
        return engine.Scale(tensor(self.scale) if is_plain else tindra.exp(tensor(self.log_scale)))


class Power(Bijector):
    """`x ** power`, for positive numbers only."""

    power: Any

    def __init__(self, power: Any, validate_args: bool = False, name: str | None = None) -> None:
        self._dtype = self._keep(locals(), "power")

    def _engine(self) -> engine.Bijector:
        return engine.Power(tensor(self.power))


class Softplus(Bijector):
    """The softplus above `low`, whose bend is `hinge_softness` wide."""

    hinge_softness: Any
    low: Any

    def __init__(
        self,
        hinge_softness: Any = None,
        low: Any = None,
        validate_args: bool = False,
        name: str | None = None,
    ) -> None:
        dtype = self._keep(locals(), "hinge_softness low")
        self._dtype = None if hinge_softness is None and low is None else dtype

    def _engine(self) -> engine.Bijector:
        inner: engine.Bijector = engine.Softplus()
        if self.hinge_softness is not None:
            stretch = engine.Scale(tensor(self.hinge_softness))
            inner = engine.Chain([stretch, inner, engine.Invert(stretch)])
        return inner if self.low is None else engine.Chain([engine.Shift(tensor(self.low)), inner])


class Sigmoid(Bijector):
    """The logistic function, stretched from `low` to `high` if they are given."""

    low: Any
    high: Any

    def __init__(
        self,
        low: Any = None,
        high: Any = None,
        validate_args: bool = False,
        name: str | None = None,
    ) -> None:
        dtype = self._keep(locals(), "low high")
        if (low is None) != (high is None):
            raise ValueError("Sigmoid: expected both low and high, or neither")
        self._dtype = None if low is None else dtype

    def _engine(self) -> engine.Bijector:
        return engine.Sigmoid(*[] if self.low is None else [tensor(self.low), tensor(self.high)])
