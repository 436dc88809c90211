"""The base of bijectors, which a program may subclass, and the ways to combine them."""

from collections.abc import Callable, Sequence
from typing import Any

from tindra import Array
from tindra import bijectors as engine
from tindra.tf._shapes import TensorShape
from tindra.tf._tensors import ints
from tindra.tfp._component import Component
from tindra.tfp._tensors import as_float, shape_tensor

_MAPS = "_forward", "_inverse", "_forward_log_det_jacobian", "_inverse_log_det_jacobian"
_SHAPES = "_forward_event_shape", "_inverse_event_shape"


class Bijector(Component):
    """A smooth one-to-one map of `dtype`, between events of `forward_min_event_ndims` and
    `inverse_min_event_ndims` axes.

    A subclass defines `_forward`, `_inverse` and, unless it is element-wise, a log determinant. A
    built-in one may instead define `_engine`. `parameters` are what `copy` passes on.
    `is_constant_jacobian` says that its slope is the same everywhere. `graph_parents` and
    `experimental_use_kahan_sum` have no effect.
    """

    _is_joint = False  # Whether it maps a structure of tensors.
    _ranks = 0, 0  # Of the least event, before and after.
    _dtype: Any = None
    _has_constant_jacobian = False

    def __init__(
        self,
        graph_parents: Any = None,
        is_constant_jacobian: bool = False,
        validate_args: bool = False,
        dtype: Any = None,
        forward_min_event_ndims: int | None = None,
        inverse_min_event_ndims: int | None = None,
        experimental_use_kahan_sum: bool = False,
        parameters: dict[str, Any] | None = None,
        name: str | None = None,
    ) -> None:
        given = [n for n in (forward_min_event_ndims, inverse_min_event_ndims) if n is not None]
        if not given:
            raise ValueError(f"{type(self).__name__}: expected forward_min_event_ndims")
        self._ranks = int(given[0]), int(given[-1])
        self._dtype, self._has_constant_jacobian, self._name = dtype, is_constant_jacobian, name
        self.validate_args = validate_args
        self.parameters = {
            k: x for k, x in (parameters or {}).items() if k not in ("self", "__class__")
        }

    def _engine(self) -> engine.Bijector:
        return _Defined(self)

    @property
    def dtype(self) -> Any:
        """The type of its parameters, or None."""
        return self._dtype

    @property
    def forward_min_event_ndims(self) -> Any:
        """The least number of axes of an event before the map."""
        return self._engine().input_rank

    @property
    def inverse_min_event_ndims(self) -> Any:
        """The least number of axes of an event after the map."""
        return self._engine().output_rank

    def forward(self, x: Any, name: Any = None) -> Any:
        """The image of `x`."""
        return self._engine().forward(as_float(x, self._dtype))

    def inverse(self, y: Any, name: Any = None) -> Any:
        """What `forward` maps to `y`."""
        return self._engine().inverse(as_float(y, self._dtype))

    def forward_log_det_jacobian(self, x: Any, event_ndims: Any = None, name: Any = None) -> Array:
        """The log determinant at `x`, for each event of `event_ndims` axes."""
        rank = None if event_ndims is None else int(event_ndims)
        return self._engine().forward_log_det_jacobian(as_float(x, self._dtype), rank)

    def inverse_log_det_jacobian(self, y: Any, event_ndims: Any = None, name: Any = None) -> Array:
        """The inverse's log determinant at `y`, for each event of `event_ndims` axes."""
        rank = None if event_ndims is None else int(event_ndims)
        return self._engine().inverse_log_det_jacobian(as_float(y, self._dtype), rank)

    def forward_event_shape(self, input_shape: Any) -> Any:
        """What `forward` makes of `input_shape`."""
        return TensorShape(self._engine().forward_event_shape(ints(input_shape)))

    def inverse_event_shape(self, output_shape: Any) -> Any:
        """What `inverse` makes of `output_shape`."""
        return TensorShape(self._engine().inverse_event_shape(ints(output_shape)))

    def forward_event_shape_tensor(self, input_shape: Any, name: Any = None) -> Any:
        """What `forward` makes of `input_shape`, as a tensor."""
        return shape_tensor(self.forward_event_shape(input_shape))

    def inverse_event_shape_tensor(self, output_shape: Any, name: Any = None) -> Any:
        """What `inverse` makes of `output_shape`, as a tensor."""
        return shape_tensor(self.inverse_event_shape(output_shape))

    def __call__(self, value: Any, name: Any = None) -> Any:
        """It transforms a distribution, follows a bijector, or maps a tensor."""
        from tindra.tfp import distributions  # It imports this module.

        if isinstance(value, distributions.Distribution):
            return distributions.TransformedDistribution(value, self, name=name)
        return Chain([self, value]) if isinstance(value, Bijector) else self.forward(value)

    def __repr__(self) -> str:
        return f"<tfp.bijectors.{type(self).__name__} '{self.name}'>"


class _Defined(engine.Bijector):
    """What a subclass's own methods make."""

    def __init__(self, owner: Bijector) -> None:
        for name in _MAPS + _SHAPES:
            if (method := getattr(owner, name, None)) is not None:
                setattr(self, name, (_on_tensors if name in _MAPS else _on_shapes)(method))
        increases = getattr(owner, "_is_increasing", None)
        super().__init__(
            input_rank=owner._ranks[0],
            output_rank=owner._ranks[1],
            increases=increases() if callable(increases) else increases,
            is_affine=owner._has_constant_jacobian,
            batch_shape=ints(getattr(owner, "_batch_shape", tuple)()),
        )


def _on_tensors(method: Callable[[Any], Any]) -> Callable[[Array], Any]:
    return lambda x: as_float(method(x), x.dtype)


def _on_shapes(method: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda shape: ints(method(TensorShape(shape)))


def engine_of(operation: str, bijector: Any) -> engine.Bijector:
    if not isinstance(bijector, Bijector):
        raise TypeError(f"{operation}: received {type(bijector).__name__}, expected a bijector")
    return bijector._engine()


class Chain(Bijector):
    """The composition of `bijectors`, of which the last is applied first.

    `validate_event_size` has no effect.
    """

    def __init__(
        self,
        bijectors: Sequence[Bijector] | None = None,
        validate_args: bool = False,
        validate_event_size: bool = False,
        name: str | None = None,
    ) -> None:
        self._keep(locals())
        self.bijectors = tuple(bijectors or ())
        types = [each._dtype for each in self.bijectors if isinstance(each, Bijector)]
        self._dtype = next((each for each in types if each is not None), None)

    def _engine(self) -> engine.Bijector:
        parts = [engine_of("Chain", each) for each in self.bijectors]
        return engine.Chain(parts) if parts else engine.Identity()


class Invert(Bijector):
    """The inverse of `bijector`."""

    bijector: Bijector

    def __init__(
        self, bijector: Bijector, validate_args: bool = False, name: str | None = None
    ) -> None:
        self._keep(locals())
        self._dtype = getattr(bijector, "_dtype", None)

    def _engine(self) -> engine.Bijector:
        return engine.Invert(engine_of("Invert", self.bijector))


class Inline(Bijector):
    """The map of `forward_fn` and `inverse_fn`, with `forward_log_det_jacobian_fn` or
    `inverse_log_det_jacobian_fn`.

    One that changes shapes also has `forward_event_shape_fn` and `inverse_event_shape_fn`, or
    `forward_event_shape_tensor_fn` and `inverse_event_shape_tensor_fn`. `is_increasing` gives its
    direction. `is_constant_jacobian`, `forward_min_event_ndims` and `inverse_min_event_ndims` are
    those of `Bijector`.
    """

    def __init__(
        self,
        forward_fn: Any = None,
        inverse_fn: Any = None,
        inverse_log_det_jacobian_fn: Any = None,
        forward_log_det_jacobian_fn: Any = None,
        forward_event_shape_fn: Any = None,
        forward_event_shape_tensor_fn: Any = None,
        inverse_event_shape_fn: Any = None,
        inverse_event_shape_tensor_fn: Any = None,
        is_constant_jacobian: bool = False,
        is_increasing: Any = None,
        validate_args: bool = False,
        forward_min_event_ndims: int | None = None,
        inverse_min_event_ndims: int | None = None,
        name: str | None = None,
    ) -> None:
        given = dict(locals())
        super().__init__(
            is_constant_jacobian=is_constant_jacobian,
            validate_args=validate_args,
            forward_min_event_ndims=forward_min_event_ndims,
            inverse_min_event_ndims=inverse_min_event_ndims,
            parameters=given,
            name=name,
        )
        self._is_increasing = is_increasing
        for method in _MAPS + _SHAPES:
            setattr(self, method, given[f"{method[1:]}_fn"])
        for method in _SHAPES:
            if getattr(self, method) is None and (f := given[f"{method[1:]}_tensor_fn"]):
                setattr(self, method, lambda shape, f=f: f(shape_tensor(shape)))


class Plain(Bijector):
    """One with no parameters."""

    def __init__(self, validate_args: bool = False, name: str | None = None) -> None:
        self._keep(locals())
